// The table that both matrices share: clients by servers, grouped by datapath.
"use strict";

// With more buttons than this, a pair gets its own only when it comes near the screen.
const MAX_BUTTONS_AT_ONCE = 1000;
const PAIRS_IN_SIGHT = 8;

const unfilledPairs = new WeakMap();

/** The servers and the clients that these cells have, in the order of the matrix. */
function axesOf(cells) {
  return ROLES.map((role) => {
    const present = new Set(cells.map((cell) => cell[role]));
    return sortByDatapath([...cells[0].run.stacks.values()].filter((stack) => present.has(stack)));
  });
}

/**
 * `drawPair` gives the buttons for one pair's cells. `styleOf` must give the pair its size from the
 * cells alone; only then may it be filled late.
 */
function matrixTable(cells, label, drawPair, styleOf = null) {
  const [servers, clients] = axesOf(cells);
  const byDatapath = (stacks) => [...groupBy(stacks, (stack) => stack.datapath)];
  const groupStarts = new Set(byDatapath(servers).map(([, [first]]) => first));
  const edge = (server) => groupStarts.has(server) && "group-start";
  const byClient = groupBy(cells, (cell) => cell.client);
  const isLazy = styleOf !== null && cells.length > MAX_BUTTONS_AT_ONCE;
  const scroller = el("div", { class: "scroller tall" });
  const watcher = isLazy && new IntersectionObserver(
    (entries) => entries.forEach(({ isIntersecting, target }) => isIntersecting && fillPair(target)),
    { root: scroller, rootMargin: "300px" });

  function pairBox(own, isInSight) {
    if (!own) return el("span", { class: "no-result" }, "no result");
    const box = el("div", { class: "pair", style: styleOf?.(own) });
    if (!isLazy || isInSight) return fill(box, drawPair(own));
    unfilledPairs.set(box, () => drawPair(own));
    watcher.observe(box);
    return box;
  }

  function row(client) {
    const byServer = groupBy(byClient.get(client), (cell) => cell.server);
    const isInSight = (column) => Math.max(column, clients.indexOf(client)) < PAIRS_IN_SIGHT;
    const entry = (server, column) =>
      el("td", { class: edge(server) }, pairBox(byServer.get(server), isInSight(column)));
    return el("tr", {}, el("th", { scope: "row", title: client.name }, client.name), servers.map(entry));
  }

  const serverGroup = ([datapath, { length }]) =>
    el("th", { class: "group group-start", scope: "colgroup", colspan: length }, el("span", {}, datapathLabel(datapath)));
  const clientGroup = ([datapath, stacks]) =>
    el("tbody", {},
      el("tr", {}, el("th", { class: "group", scope: "rowgroup" }, datapathLabel(datapath))),
      stacks.map(row));
  const table = el("table", { class: "matrix", style: `--servers: ${servers.length}`, "aria-label": label },
    el("thead", {},
      el("tr", {}, el("td", { class: "axis" }, "server →"), byDatapath(servers).map(serverGroup)),
      el("tr", {},
        el("td", { class: "axis" }, "client ↓"),
        servers.map((server) => el("th", { scope: "col", class: edge(server) }, server.name)))),
    byDatapath(clients).map(clientGroup));
  return fill(scroller, withArrowKeys(table));
}

function fillPair(box) {
  if (unfilledPairs.has(box)) fill(box, unfilledPairs.get(box)());
  unfilledPairs.delete(box);
}

function cellButton(cell, className, summary, ...children) {
  const label = `${cell.test.name}, server ${cell.server.name}, client ${cell.client.name}: ${summary}`;
  return gridButton(label, { class: className, "data-cell": addressOf(cell) }, children);
}

function gridButton(label, attributes, ...children) {
  return el("button", { ...attributes, "aria-label": label, title: label, tabindex: -1 }, children);
}

/** A table can hold thousands of buttons, so it is one tab stop and the arrows move within it. */
function withArrowKeys(table) {
  const entries = [...table.querySelectorAll("tbody td")];
  const first = entries.find((entry) => buttonsIn(entry).length > 0);
  let tabStop = buttonsIn(first)[0];
  tabStop.tabIndex = 0;
  table.addEventListener("focusin", ({ target }) => {
    tabStop.tabIndex = -1;
    tabStop = target;
    tabStop.tabIndex = 0;
  });
  table.addEventListener("keydown", (event) => {
    if (event.altKey || event.ctrlKey || event.metaKey || !event.key.startsWith("Arrow")) return;
    event.preventDefault();
    neighbourOf(event.target, event.key, entries)?.focus();
  });
  return table;
}

function buttonsIn(entry) {
  entry.querySelectorAll(".pair").forEach(fillPair);
  return [...entry.querySelectorAll("button")];
}

/** Left and right go through every button; up and down keep the place within a pair. */
function neighbourOf(button, key, entries) {
  const entry = button.closest("td");
  const isSideways = key === "ArrowLeft" || key === "ArrowRight";
  const step = key === "ArrowLeft" || key === "ArrowUp" ? -1 : 1;
  const place = buttonsIn(entry).indexOf(button);
  if (isSideways && buttonsIn(entry)[place + step]) return buttonsIn(entry)[place + step];
  const line = isSideways ? entries : entries.filter(({ cellIndex }) => cellIndex === entry.cellIndex);
  for (let next = line.indexOf(entry) + step; line[next]; next += step) {
    const buttons = buttonsIn(line[next]);
    if (buttons.length === 0) continue;
    return isSideways ? buttons.at(step > 0 ? 0 : -1) : buttons[Math.min(place, buttons.length - 1)];
  }
  return null;
}
