// The table that both matrices share: clients by servers, grouped by datapath.
"use strict";

/**
 * The servers and the clients that these cells have, in the order of the matrix.
 * @param {Cell[]} cells
 */
function axesOf(cells) {
  const runs = distinctOf(cells, (cell) => cell.run);
  return ROLES.map((role) => {
    const present = new Set(distinctOf(cells, (cell) => cell[role]));
    return sortByDatapath(byLabel(runs.flatMap((run) => [...run.stacks.values()].filter((stack) => present.has(stack)))));
  });
}

/**
 * `drawPair` gives the buttons for one pair's cells, and `styleOf` the size that so many cells take.
 * @param {Cell[]} cells @param {string} label
 */
function matrixTable(cells, label, drawPair, styleOf = (_count) => null) {
  const [servers, clients] = axesOf(cells);
  const byDatapath = (stacks) => [...groupBy(stacks, (stack) => stack.datapath)];
  const groupStarts = new Set(byDatapath(servers).map(([, [first]]) => first));
  const edge = (server) => groupStarts.has(server) && "group-start";
  const byClient = groupBy(cells, (cell) => cell.client.label);

  function row(client) {
    const byServer = groupBy(byClient.get(client.label), (cell) => cell.server.label);
    const box = (own) => own
      ? gridBox(() => drawPair(own), styleOf(own.length))
      : gridBox(() => el("span", {}, "no result"), styleOf(1), "pair no-result");
    const entries = () => servers.map((server) => el("td", { class: edge(server) }, box(byServer.get(server.label))));
    const fullest = largest([...byServer.values()], (own) => own.length);
    return gridRow(el("th", { scope: "row", title: client.name }, client.name), entries, styleOf(fullest.length));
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
  return scrollingGrid(table, cells.length);
}

/** @param {Cell} cell @param {string} className @param {string} summary */
function cellButton(cell, className, summary, ...children) {
  const label = `${cell.test.name}, server ${cell.server.name}, client ${cell.client.name}: ${summary}`;
  return gridButton(label, { class: className, "data-cell": addressOf(cell) }, children);
}
