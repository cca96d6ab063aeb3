// Draws the page from the URL, and again whenever the URL changes.
"use strict";

const VIEWS = ["stacks", "interop", "goodput", "runs"];

const main = document.querySelector("main");
const dialog = document.getElementById("detail");
const drawnFrom = new Map();
let lastView = null;

/** Redraws a part only if its inputs changed, so opening a cell keeps scroll and focus. */
function draw(id, inputs, view) {
  const signature = JSON.stringify(inputs);
  if (drawnFrom.get(id) === signature) return;
  drawnFrom.set(id, signature);
  const focused = document.activeElement;
  fill(document.getElementById(id), view());
  if (!focused.isConnected) document.getElementById(focused.id)?.focus();
}

async function render() {
  const fragment = location.hash;
  const state = readState();
  const keys = state.has("run") ? distinct(state.getAll("run")).filter(Boolean) : site.latest;
  main.setAttribute("aria-busy", "true");
  const loaded = await Promise.all(keys.map(loadRun));
  if (location.hash !== fragment) return;

  const runs = loaded.map(({ run }) => run).filter(Boolean);
  const problems = loaded.map(({ problem }) => problem).filter(Boolean);
  const cell = runs.map((run) => run.cellsById.get(state.get("cell"))).find(Boolean);
  if (state.has("cell") && !cell) problems.push("This link names a result that these runs do not hold.");

  draw("summary", [keys, problems], () => summaryView(runs, problems));
  draw("stacks", keys, () => stacksView(runs));
  draw("interop", [keys, INTEROP_FILTERS.map(({ key }) => state.get(key))], () => interopView(runs, state));
  draw("goodput", keys, () => goodputView(runs));
  draw("runs", keys, () => runsView(keys));
  if (state.get("view") !== lastView) goToView(state.get("view"));
  showDetail(cell);
  main.setAttribute("aria-busy", "false");
}

function goToView(view) {
  lastView = view;
  if (!VIEWS.includes(view)) return;
  const section = document.getElementById(view);
  section.scrollIntoView();
  section.focus({ preventScroll: true });
}

function showDetail(cell) {
  if (!cell) return dialog.close();
  fill(dialog, detailView(cell, closeDetail));
  if (!dialog.open) dialog.showModal();
}

function closeDetail() {
  changeState({ cell: null });
}

function openDetail(event) {
  const button = event.target.closest("[data-cell]");
  if (!button) return;
  // The link names its runs, so that it still works after later reports.
  const state = readState();
  changeState({ run: state.has("run") ? state.getAll("run") : site.latest, cell: button.dataset.cell });
}

function start() {
  main.addEventListener("click", openDetail);
  dialog.addEventListener("cancel", closeDetail);
  dialog.addEventListener("click", (event) => event.target === dialog && closeDetail());
  for (const link of document.querySelectorAll("[data-view]")) {
    link.addEventListener("click", (event) => {
      event.preventDefault();
      lastView = null;
      changeState({ view: link.dataset.view });
    });
  }
  addEventListener("hashchange", render);
  addEventListener("statechange", render);
  render();
}

if (site?.format === SITE_FORMAT) {
  start();
} else {
  fill(main, notice("No results", "site.js is missing or in another format. `quicrig report RUN -o SITE` writes it.", true));
  main.setAttribute("aria-busy", "false");
}
