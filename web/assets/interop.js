// The interop matrix: one chip for each test of each pair, and the filters.
"use strict";

// Up to this many tests, chips have room for whole names.
const MAX_SPELLED_OUT = 4;

const INTEROP_FILTERS = [
  { key: "stack", label: "Stack", valuesOf: (cell) => [cell.server.name, cell.client.name] },
  { key: "datapath", label: "Datapath", valuesOf: (cell) => [cell.server.datapath, cell.client.datapath], show: datapathLabel },
  { key: "test", label: "Test", valuesOf: (cell) => [cell.test.name] },
  { key: "outcome", label: "Outcome", valuesOf: (cell) => (cell.flaky ? [cell.outcome, "flaky"] : [cell.outcome]) },
];

function interopView(runs, state) {
  const head = sectionHead("Interop", "Each chip is one test of one pair. Select it for the reason and the logs.");
  const cells = runs.flatMap((run) => run.cells).filter((cell) => !cell.test.is_measurement);
  if (cells.length === 0) {
    return [head, emptyState("No interop test has a result here. To get some:", "quicrig run -t interop -l DIR")];
  }
  const active = INTEROP_FILTERS.filter(({ key }) => state.get(key));
  const matches = (cell) => active.every(({ key, valuesOf }) => valuesOf(cell).includes(state.get(key)));
  const panels = [...groupBy(cells, (cell) => cell.run).values()].flatMap(splitBySweep)
    .map(({ cells: group, swept }) => ({ cells: group.filter(matches), swept }))
    .filter((group) => group.cells.length > 0)
    .map(interopPanel);
  const clear = () => changeState(Object.fromEntries(INTEROP_FILTERS.map(({ key }) => [key, null])));
  return [
    head,
    el("div", { class: "filters" },
      INTEROP_FILTERS.map((filter) => filterSelect(filter, cells, state.get(filter.key))),
      el("button", { id: "clear-filters", class: "control", "aria-disabled": String(active.length === 0), onclick: clear },
        "Clear filters")),
    panels.length > 0 ? [panels, outcomeLegend()] : emptyState("No result matches these filters."),
  ];
}

function filterSelect({ key, label, valuesOf, show = String }, cells, chosen) {
  // A value from the URL is offered even if no cell has it, so that the filter can be seen.
  const values = distinct([...cells.flatMap(valuesOf), chosen]).filter(Boolean);
  const onchange = (event) => changeState({ [key]: event.target.value || null });
  return el("label", {}, el("span", {}, label),
    el("select", { id: `filter-${key}`, class: "control", onchange },
      el("option", { value: "" }, "All"),
      values.map((value) => el("option", { value, selected: value === chosen }, show(value)))));
}

/** Tests may differ in settings and still share a matrix. Only a swept setting splits it. */
function splitBySweep(cells) {
  const sweptKeys = new Set();
  const configured = cells.some((cell) => cell.settings.length > 0) ? cells : [];
  const pairAndTest = (cell) => cellId(cell.run, cell.server.name, cell.client.name, cell.test.name, []);
  for (const variants of groupBy(configured, pairAndTest).values()) {
    for (const [key, value] of variants.flatMap((cell) => cell.settings)) {
      if (variants.some((cell) => new Map(cell.settings).get(key) !== value)) sweptKeys.add(key);
    }
  }
  const sweptOf = (cell) => formatSettings(cell.settings.filter(([key]) => sweptKeys.has(key)));
  return [...groupBy(cells, sweptOf)].map(([swept, group]) => ({ swept, cells: group }));
}

function interopPanel({ cells, swept }) {
  const { run } = cells[0];
  const position = new Map([...run.tests.values()].map((test, index) => [test, index]));
  const ordered = [...cells].sort((a, b) => position.get(a.test) - position.get(b.test));
  const tests = distinct(ordered.map((cell) => cell.test));
  const spelledOut = tests.length <= MAX_SPELLED_OUT;
  const chip = (cell) => testChip(cell, spelledOut ? cell.test.name : cell.test.abbreviation);
  return el("article", { class: `panel interop${spelledOut ? " spelled-out" : ""}` },
    el("header", {}, el("h3", {}, run.name), swept !== "" && el("code", {}, swept), outcomeCounts(countOutcomes(cells))),
    factList([
      ["Link", joinKnown(distinct(cells.map(describeLink)), "; ")],
      ["Hardware", formatHost(run.host)],
      ["Started", formatTime(run.start_time)],
    ], "conditions"),
    matrixTable(ordered, joinKnown([`Interop in ${run.name}`, swept]), chip),
    !spelledOut && abbreviationLegend(tests));
}

function testChip(cell, name) {
  const warned = cell.warnings.length > 0;
  const summary = joinKnown([cell.outcome, cell.flaky && "flaky", warned && "with warnings"], ", ");
  const text = `${OUTCOMES.get(cell.outcome).symbol} ${name}${cell.flaky ? "~" : ""}${warned ? "*" : ""}`;
  return cellButton(cell, `chip ${cell.outcome}${cell.flaky ? " flaky" : ""}`, summary, text);
}

function abbreviationLegend(tests) {
  const abbreviated = tests.filter((test) => test.abbreviation !== test.name);
  return el("ul", { class: "legend" },
    abbreviated.map((test) => el("li", { title: test.description }, el("b", {}, test.abbreviation), " ", test.name)));
}

function outcomeLegend() {
  return el("ul", { class: "legend" },
    [...OUTCOMES].map(([outcome, { meaning }]) => el("li", {}, outcomeBadge(outcome), " ", meaning)),
    el("li", {}, el("b", {}, "~"), " flaky ", el("b", {}, "*"), " warnings"));
}
