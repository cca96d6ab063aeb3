// A table of buttons that scrolls, answers to the arrow keys, and builds only what can be seen.
"use strict";

// A table of no more results than this is built whole.
const MAX_RESULTS_AT_ONCE = 300;

const postponedContent = new WeakMap();

function postponed(element, draw) {
  postponedContent.set(element, draw);
  element.classList.add("postponed");
  return element;
}

function build(element) {
  if (!postponedContent.has(element)) return element;
  fill(element, postponedContent.get(element)());
  postponedContent.delete(element);
  element.classList.remove("postponed");
  return element;
}

/** Until it is built, the row is as tall as a box of this style. */
function gridRow(heading, drawEntries, style = null) {
  const row = el("tr", {}, heading, el("td", {}, el("div", { class: "pair", style })));
  return postponed(row, () => [heading, drawEntries()]);
}

/** The style sheet must give the box its size before it has its buttons. */
function gridBox(drawButtons, style = null, className = "pair") {
  return postponed(el("div", { class: className, style }), drawButtons);
}

function gridButton(label, attributes, ...children) {
  return el("button", { ...attributes, "aria-label": label, title: label, tabindex: -1 }, children);
}

function scrollingGrid(table, resultCount) {
  const scroller = el("div", { class: "scroller tall" }, withArrowKeys(table));
  if (resultCount > MAX_RESULTS_AT_ONCE) return whenShown(scroller, buildAsSeen);
  buildWhere(table, () => true);
  return scroller;
}

/** Rows come first, since they hold the boxes. Each round measures before it changes anything. */
function buildWhere(table, isWanted) {
  for (const selector of ["tr.postponed", ".pair.postponed"]) {
    [...table.querySelectorAll(selector)].filter(isWanted).forEach(build);
  }
}

function buildAsSeen(scroller) {
  // What is on the screen cannot wait for the observer, which reports only after a frame.
  buildWhere(scroller, (element) => {
    const { left, top, right, bottom } = element.getBoundingClientRect();
    return right > 0 && bottom > 0 && left < innerWidth && top < innerHeight;
  });
  const watch = (scope) => scope.querySelectorAll(".postponed").forEach((element) => observer.observe(element));
  const observer = new IntersectionObserver((entries) => {
    for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
      observer.unobserve(target);
      watch(build(target));
    }
  }, { root: scroller, rootMargin: "200px" });
  watch(scroller);
}

const entriesOf = (row) => [...build(row).querySelectorAll("td")];

function buttonsIn(entry) {
  entry.querySelectorAll(".pair").forEach(build);
  return [...entry.querySelectorAll("button")];
}

/** A table can hold thousands of buttons, so it is one tab stop and the arrows move within it. */
function withArrowKeys(table) {
  const rows = [...table.querySelectorAll("tbody tr")].filter((row) => row.querySelector("td"));
  const hasButtons = (entry) => buttonsIn(entry).length > 0;
  const firstRow = rows.find((row) => entriesOf(row).some(hasButtons));
  if (!firstRow) return table;
  let [tabStop] = buttonsIn(entriesOf(firstRow).find(hasButtons));
  tabStop.tabIndex = 0;
  table.addEventListener("focusin", ({ target }) => {
    tabStop.tabIndex = -1;
    tabStop = target;
    tabStop.tabIndex = 0;
  });
  table.addEventListener("keydown", (event) => {
    if (event.altKey || event.ctrlKey || event.metaKey || !event.key.startsWith("Arrow")) return;
    event.preventDefault();
    neighbourOf(event.target, event.key, rows)?.focus();
  });
  return table;
}

/** Left and right go through every button; up and down keep the place within a pair. */
function neighbourOf(button, key, rows) {
  const entry = button.closest("td");
  const isSideways = key === "ArrowLeft" || key === "ArrowRight";
  const step = key === "ArrowLeft" || key === "ArrowUp" ? -1 : 1;
  const place = buttonsIn(entry).indexOf(button);
  if (isSideways && buttonsIn(entry)[place + step]) return buttonsIn(entry)[place + step];
  for (const next of entriesBeyond(entry, rows, step, isSideways)) {
    const buttons = buttonsIn(next);
    if (buttons.length === 0) continue;
    return isSideways ? buttons.at(step > 0 ? 0 : -1) : buttons[Math.min(place, buttons.length - 1)];
  }
  return null;
}

function* entriesBeyond(entry, rows, step, isSideways) {
  const inOrder = (items) => (step > 0 ? items : items.toReversed());
  const beyond = (items, item) => inOrder(items).slice(inOrder(items).indexOf(item) + 1);
  if (isSideways) yield* beyond(entriesOf(entry.parentElement), entry);
  for (const row of beyond(rows, entry.parentElement)) {
    yield* inOrder(entriesOf(row)).filter(({ cellIndex }) => isSideways || cellIndex === entry.cellIndex);
  }
}
