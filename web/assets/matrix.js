// The table that both matrices share: clients by servers, grouped by datapath.
"use strict";

/** `drawCell` gives each cell's button; a pair may have many cells, or none. */
function matrixTable(cells, label, drawCell) {
  const [servers, clients] = ["server", "client"].map((role) => {
    const present = new Set(cells.map((cell) => cell[role]));
    return sortByDatapath([...cells[0].run.stacks.values()].filter((stack) => present.has(stack)));
  });
  const serverGroups = [...groupBy(servers, (stack) => stack.datapath)];
  const groupStarts = new Set(serverGroups.map(([, stacks]) => stacks[0]));
  const edge = (server) => groupStarts.has(server) && "group-start";
  const byClient = groupBy(cells, (cell) => cell.client);

  function row(client) {
    const byServer = groupBy(byClient.get(client), (cell) => cell.server);
    const pair = (server) => byServer.get(server)?.map(drawCell)
      ?? el("span", { class: "no-result" }, "no result");
    return el("tr", {},
      el("th", { scope: "row" }, client.name),
      servers.map((server) => el("td", { class: edge(server) }, el("div", { class: "pair" }, pair(server)))));
  }

  const table = el("table", { class: "matrix", "aria-label": label, onkeydown: moveFocus, onfocusin: keepTabStop },
    el("thead", {},
      el("tr", {},
        el("td", { class: "axis" }, "server →"),
        serverGroups.map(([datapath, stacks]) =>
          el("th", { class: "group group-start", scope: "colgroup", colspan: stacks.length }, datapathLabel(datapath)))),
      el("tr", {},
        el("td", { class: "axis" }, "client ↓"),
        servers.map((server) => el("th", { scope: "col", class: edge(server) }, server.name)))),
    [...groupBy(clients, (stack) => stack.datapath)].map(([datapath, stacks]) =>
      el("tbody", {},
        el("tr", {}, el("th", { class: "group", scope: "rowgroup" }, datapathLabel(datapath))),
        stacks.map(row))));
  table.querySelector("button").tabIndex = 0;
  return el("div", { class: "scroller" }, table);
}

/** app.js opens the detail of any button that has `data-cell`. */
function cellButton(cell, className, summary, ...children) {
  const label = `${cell.test.name}, server ${cell.server.name}, client ${cell.client.name}: ${summary}`;
  const attributes = { class: className, "data-cell": cell.id, "aria-label": label, title: label, tabindex: -1 };
  return el("button", attributes, children);
}

function markTags(marks) {
  return marks.map((mark) => tag(mark, MARKS.get(mark)));
}

// A matrix can hold thousands of buttons, so it is one tab stop and the arrows move within it.
function keepTabStop({ currentTarget: table, target }) {
  table.querySelector('button[tabindex="0"]').tabIndex = -1;
  target.tabIndex = 0;
}

function moveFocus(event) {
  const { currentTarget: table, target, key } = event;
  const step = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 }[key];
  if (!step || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  const pair = target.closest("td");
  if (key === "ArrowLeft" || key === "ArrowRight") {
    const buttons = [...table.querySelectorAll("button")];
    buttons[buttons.indexOf(target) + step]?.focus();
    return;
  }
  const column = [...table.rows].map((row) => row.cells[pair.cellIndex])
    .filter((candidate) => candidate?.querySelector("button"));
  const buttons = column[column.indexOf(pair) + step]?.querySelectorAll("button") ?? [];
  const position = [...pair.querySelectorAll("button")].indexOf(target);
  buttons[Math.min(position, buttons.length - 1)]?.focus();
}
