// Menus that narrow a view's cells.
"use strict";

const FILTERS = new Map([
  ["stack", { label: "Stack, either role", valuesOf: (cell) => [cell.server.name, cell.client.name] }],
  ["server", { label: "Server", valuesOf: (cell) => [cell.server.name] }],
  ["client", { label: "Client", valuesOf: (cell) => [cell.client.name] }],
  ["datapath", {
    label: "Datapath",
    valuesOf: (cell) => [cell.server.datapath, cell.client.datapath],
    show: datapathLabel,
  }],
  ["test", { label: "Test", valuesOf: (cell) => [cell.test.name] }],
  ["outcome", {
    label: "Outcome",
    valuesOf: (cell) => [cell.outcome, cell.knownFailure && "known failure", cell.flaky && "flaky", cell.warnings.length > 0 && "with warnings"],
  }],
  ["pairs", {
    label: "Pairs",
    valuesOf: (cell) => [cell.server === cell.client ? "a stack with itself" : "two stacks"],
  }],
]);

/**
 * Gives the cells that pass the URL's filters, and the menus for those named in `keys`.
 * @param {Cell[]} cells @param {URLSearchParams} state @param {string[]} keys
 */
function filtered(cells, state, keys) {
  const active = keys.filter((key) => state.get(key));
  const tests = active.map((key) => ({ ...FILTERS.get(key), wanted: state.get(key) }));
  const passes = (cell) => tests.every(({ valuesOf, wanted }) => valuesOf(cell).includes(wanted));
  const clear = () => changeState(Object.fromEntries(keys.map((key) => [key, null])));
  const clearButton = el("button",
    { id: "clear-filters", class: "action", "aria-disabled": String(active.length === 0), onclick: clear },
    "Clear filters");
  return { shown: cells.filter(passes), menus: [keys.map((key) => filterMenu(key, cells, state)), clearButton] };
}

/** @param {string} key @param {Cell[]} cells @param {URLSearchParams} state */
function filterMenu(key, cells, state) {
  const { label, show = String } = FILTERS.get(key);
  const options = valuesAmong(cells, key).map((value) => [value, show(value)]);
  return choice(key, label, [["", "All"], ...options], state.get(key));
}

// Choosing a filter changes no menu, so the last cells' values are kept.
let offered = { cells: [], values: new Map() };

/** @param {Cell[]} cells @param {string} key */
function valuesAmong(cells, key) {
  const isSame = cells === offered.cells ||
    (cells.length === offered.cells.length && cells.every((cell, place) => cell === offered.cells[place]));
  offered = { cells, values: isSame ? offered.values : new Map() };
  if (!offered.values.has(key)) {
    const values = new Set();
    for (const cell of cells) for (const value of FILTERS.get(key).valuesOf(cell)) if (value) values.add(value);
    offered.values.set(key, [...values]);
  }
  return offered.values.get(key);
}

const nothingMatches = () => emptyState("No result matches these filters");
