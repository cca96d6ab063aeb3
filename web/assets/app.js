// Draws the page from the URL, and again whenever the URL or a followed run changes.
"use strict";

const FOLLOW_PERIOD_MS = 1500;
const VIEWS = new Map([
  ["overview", { label: "Overview", draw: overviewView }],
  ["interop", { label: "Interop", draw: interopView }],
  ["goodput", { label: "Performance", draw: goodputView }],
  ["experiments", { label: "Experiments", draw: experimentsView }],
  ["history", { label: "History", draw: historyView, isAcrossRuns: true }],
  ["runs", { label: "Runs", draw: runsView }],
]);

const part = (id) => document.getElementById(id);
const main = document.querySelector("main");
let lastRender = 0;
let drawn = { view: null, inputs: null };

/** Gives null in place of data that is missing, and notes why. */
async function unlessMissing(promise, problems) {
  try {
    return await promise;
  } catch (error) {
    if (!(error instanceof MissingData)) throw error;
    problems.push(error.message);
    return null;
  }
}

async function render() {
  const thisRender = ++lastRender;
  main.setAttribute("aria-busy", "true");
  const state = readState();
  const address = state.get("cell");
  state.delete("cell");
  const name = chosenKey(VIEWS, state, "view");
  const view = VIEWS.get(name);
  const keys = state.has("run") ? distinct(state.getAll("run")).filter(Boolean) : site.latest;
  const problems = [];
  const keyOrder = (run) => site.runs.indexOf(runEntry(run.key));
  const load = state.has("run") ? loadRun : loadStanding;
  const wanted = view.isAcrossRuns ? [] : keys;
  const runs = (await Promise.all(wanted.map((key) => unlessMissing(load(key), problems)))).filter(Boolean)
    .sort((a, b) => keyOrder(a) - keyOrder(b));
  markEarlierImages(runs);
  const cell = address && (await unlessMissing(loadCell(address), problems));
  // Opening a cell leaves the view as it is, with its scroll position and its focus.
  const inputs = JSON.stringify([`${state}`, keys, site.revision, DARK_SCHEME.matches, problems]);
  const content = inputs !== drawn.inputs && (await unlessMissing(view.draw(runs, state), problems));
  if (thisRender !== lastRender) return;

  if (content !== false) {
    fill(part("context"),
      !view.isAcrossRuns && runsOnShow(runs, state.has("run")),
      site.unreadable.map((message) => notice("Unreadable run", message, true)),
      distinct(problems).map((message) => notice("Not shown", message, true)));
    showView(name, `${state}`, content);
    drawn = { view: name, state: `${state}`, inputs };
  }
  showFrame(name, keys);
  showDetail(cell);
  await finishShown();
  if (thisRender === lastRender) main.setAttribute("aria-busy", "false");
}

function showFrame(name, keys) {
  document.title = `${VIEWS.get(name).label} · quicrig`;
  for (const link of part("views").querySelectorAll("a")) {
    link.href = fragmentOfView(link.dataset.view);
    link.ariaCurrent = link.dataset.view === name ? "page" : null;
  }
  // It names the runs and what the menus chose by themselves, so that it shows the same after later reports.
  const chosen = [...main.querySelectorAll("select")].map(({ name, value }) => [name, value || null]);
  part("permalink").setAttribute("href", fragmentWith({ ...Object.fromEntries(chosen), run: keys.length > 0 ? keys : "" }));
  part("live").hidden = !isLive;
}

function showView(name, state, content) {
  const container = part("view");
  const focused = document.activeElement;
  const scrollers = () => [...container.querySelectorAll(".scroller")];
  const isSamePlace = state === drawn.state;
  const offsets = isSamePlace ? scrollers().map(({ scrollLeft, scrollTop }) => ({ left: scrollLeft, top: scrollTop })) : [];
  // Charts come later than the rest, and until then the page must not shrink under the reader.
  container.style.minHeight = isSamePlace ? `${container.offsetHeight}px` : "";
  disposeCharts(container);
  fill(container, content);
  offsets.forEach((offset, place) => scrollers()[place]?.scrollTo(offset));
  if (drawn.view !== null && drawn.view !== name) {
    scrollTo(0, 0);
    container.focus({ preventScroll: true });
  } else if (!focused.isConnected) {
    (part(focused.id) ?? container).focus({ preventScroll: true });
  }
}

/** @param {OpenCell} cell */
function showDetail(cell) {
  const dialog = document.querySelector("dialog");
  if (!cell) return dialog.close();
  const shown = `${cell.run.revision} ${addressOf(cell)}`;
  if (dialog.open && dialog.dataset.shown === shown) return;
  dialog.dataset.shown = shown;
  disposeCharts(dialog);
  fill(dialog, detailView(cell, closeDetail));
  if (dialog.open) part("close-detail").focus({ preventScroll: true });
  else dialog.showModal();
}

function closeDetail() {
  changeState({ cell: null });
}

async function follow() {
  while (isLive) {
    await new Promise((resume) => setTimeout(resume, FOLLOW_PERIOD_MS));
    const before = JSON.stringify(site);
    await loadSite();
    if (!isLive || JSON.stringify(site) !== before) await render();
  }
}

function listen() {
  main.addEventListener("click", ({ target }) => {
    const opener = /** @type {Element} */ (target).closest("[data-cell]");
    if (opener) changeState({ cell: opener.getAttribute("data-cell") });
  });
  part("detail").addEventListener("cancel", closeDetail);
  part("detail").addEventListener("click", ({ target }) => target === part("detail") && closeDetail());
  part("skip").addEventListener("click", () => part("view").focus());
  DARK_SCHEME.addEventListener("change", render);
  addEventListener("hashchange", render);
  addEventListener("statechange", render);
}

async function start() {
  if (!(await loadSite())) {
    fill(part("view"), emptyState("No results", "site.js is missing or in another format. This writes it:", "quicrig report RUN -o SITE"));
    main.setAttribute("aria-busy", "false");
    return;
  }
  fill(part("views"), [...VIEWS].map(([name, { label }]) => el("a", { "data-view": name }, label)));
  listen();
  await render();
  await follow();
}

start();
