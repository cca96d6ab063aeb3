// The interop matrix: every test of every pair, a summary of each pair, or each test by stack.
"use strict";

// Up to this many tests, chips have room for whole names.
const MAX_SPELLED_OUT = 4;
const CHIP_COLUMNS = 5;
const MAX_CHIP_LETTERS = 24;
/** @type {Outcome[]} */
const WORST_FIRST = ["failed", "error", "unfinished"];
const INTEROP_LAYOUTS = new Map([
  ["chips", { label: "Every test", draw: chipMatrix }],
  ["pairs", { label: "By pair", draw: pairMatrix }],
  ["tests", { label: "By test", draw: testsByStack }],
]);

/** @param {Run[]} runs @param {URLSearchParams} state */
function interopView(runs, state) {
  const layout = chosenKey(INTEROP_LAYOUTS, state, "layout");
  const title = ["Interop", "Each cell's latest result. Select one for its reason, its packets, its logs and the command that runs it again."];
  const cells = interopCells(standingCells(runs));
  if (cells.length === 0) {
    return [viewHead(...title), emptyState("No interop test has a result here", "To get some:", "quicrig run -t interop -l DIR")];
  }
  const { shown, menus } = filtered(cells, state, ["stack", "server", "client", "datapath", "test", "outcome"]);
  const matrices = isOneMatrix(cells) ? [shown] : [...groupBy(shown, matrixKeyOf).values()].sort((a, b) => b.length - a.length);
  return [
    viewHead(...title, tabs(INTEROP_LAYOUTS, layout, (name) => fragmentWith({ layout: name }))),
    toolbar(menus),
    shown.length > 0 ? matrices.map((own) => interopPanel(own, layout)) : nothingMatches(),
  ];
}

// A filter is to cost no more than what it shows, so these are kept for as long as the runs stay.
const interopCells = remembered((/** @type {Cell[]} */ cells) => cells.filter((cell) => !cell.test.is_measurement));
const isOneMatrix = remembered((/** @type {Cell[]} */ cells) => groupBy(cells, matrixKeyOf).size === 1);

/** A run's tests may differ in settings and still share a matrix. Only a swept setting splits it. */
const matrixConditionsOf = remembered((/** @type {Run} */ run) => {
  const cells = run.cells.filter((cell) => !cell.test.is_measurement);
  const swept = sweptKeys(cells);
  const essential = (cell) => cell.settings.filter(([key, value]) => !swept.includes(key) && cell.variant.includes(`${key}=${value}`));
  const shared = groupsOf(cells.flatMap(essential), (pair) => pair).map(([pair]) => pair);
  const { source } = cells[0].server;
  return { swept, shared, source: source && joinKnown([`Imported from ${source}`, run.profile], ", ") };
});

/** @param {Cell} cell */
function matrixSettingsOf(cell) {
  const { swept, shared } = matrixConditionsOf(cell.run);
  return formatSettings([...shared, ...cell.settings.filter(([key]) => swept.includes(key))].sort(([a], [b]) => compareText(a, b)));
}

/** @param {Cell} cell */
function matrixKeyOf(cell) {
  const { swept, shared, source } = matrixConditionsOf(cell.run);
  return swept.length + shared.length > 0 ? source + matrixSettingsOf(cell) : source;
}

/**
 * One for each name, in running order as far as the runs agree on one.
 * @param {Cell[]} cells
 */
function testsOf(cells) {
  const tests = distinctOf(cells, (cell) => cell.test).sort((a, b) => b.among - a.among || a.position - b.position);
  return [...groupBy(tests, (test) => test.name).values()].map(([test]) => test);
}

/**
 * One cell for each run and each link says all that there is to say about the conditions.
 * @param {Cell[]} cells
 */
function examplesOf(cells) {
  const examples = new Map();
  cells.forEach((cell, place) => {
    if (cell.run !== cells[place - 1]?.run) examples.set(cell.run, cell);
    if (cell.link !== cells[place - 1]?.link) examples.set(cell.link, cell);
  });
  return [...examples.values()];
}

/** @param {Cell[]} cells @param {string} layout */
function interopPanel(cells, layout) {
  const [title, settings] = [matrixConditionsOf(cells[0].run).source || "Latest results", matrixSettingsOf(cells[0])];
  const counts = countOutcomes(cells);
  const tests = testsOf(cells);
  const columns = [...IDENTITY_COLUMNS, ...OUTCOME_COLUMNS, ...CONDITION_COLUMNS];
  return panel("interop", [title, codeIfAny(settings), outcomeCounts(counts)], exportButtons("interop", columns, cells),
    conditionList(conditionsOf(examplesOf(cells))),
    tests.length === 1 && tests[0].description !== "" && el("p", { class: "lead" }, tests[0].description),
    INTEROP_LAYOUTS.get(layout).draw(cells, tests, joinKnown(["Interop", title, settings])),
    legend(
      outcomeLegend([...counts.keys()].filter((outcome) => counts.get(outcome) > 0)),
      cells.some((cell) => cell.flaky) && el("li", {}, el("b", {}, "~"), " flaky: passed after a failed attempt"),
      cells.some((cell) => cell.warnings.length > 0) && el("li", {}, el("b", {}, "*"), " with warnings"),
      cells.some(hasEarlierImage) && el("li", {}, el("b", {}, "°"), " ", MARKS.get("earlier image"))));
}

/** @param {Cell[]} cells @param {Test[]} tests @param {string} label */
function chipMatrix(cells, tests, label) {
  const isSpelledOut = tests.length <= MAX_SPELLED_OUT;
  const nameOf = (test) => (isSpelledOut ? test.name : shorten(test.abbreviation, MAX_CHIP_LETTERS));
  const columns = isSpelledOut ? 1 : CHIP_COLUMNS;
  const letters = Math.min(MAX_CHIP_LETTERS, Math.max(...tests.map((test) => nameOf(test).length)));
  const styleOf = (count) => `--columns: ${columns}; --rows: ${Math.ceil(count / columns)}; --letters: ${letters}`;
  const places = new Map(tests.map(({ name }, place) => [name, place]));
  const drawPair = (own) =>
    [...own].sort((a, b) => places.get(a.test.name) - places.get(b.test.name)).map((cell) => testChip(cell, nameOf(cell.test)));
  const abbreviation = (test) => test.abbreviation !== test.name &&
    el("li", { title: test.description }, el("b", {}, test.abbreviation), " ", test.name);
  return el("div", { class: isSpelledOut ? "chips spelled-out" : "chips" },
    matrixTable(cells, label, drawPair, styleOf),
    !isSpelledOut && legend(tests.map(abbreviation)));
}

/** @param {Cell} cell @param {string} name */
function testChip(cell, name) {
  const isWarned = cell.warnings.length > 0;
  const summary = joinKnown([cell.outcome, cell.flaky && "flaky", isWarned && "with warnings", hasEarlierImage(cell) && "earlier image", shorten(cell.reason, 120)], ", ");
  const text = `${OUTCOMES.get(cell.outcome).symbol} ${name}${cell.flaky ? "~" : ""}${isWarned ? "*" : ""}${hasEarlierImage(cell) ? "°" : ""}`;
  return cellButton(cell, `chip ${cell.outcome}`, summary, text);
}

/** @param {Cell[]} cells @param {Test[]} _tests @param {string} label */
function pairMatrix(cells, _tests, label) {
  const drawPair = (own) => {
    const [server, client] = ROLES.map((role) => own[0][role].name);
    return tallyButton(own, `server ${server}, client ${client}`, { server, client });
  };
  return [matrixTable(cells, label, drawPair), footnote("Tests with that outcome, of those that were neither unsupported nor skipped. Select one for its tests.")];
}

/**
 * Tests by stacks: how each stack fares in each test over all its peers, in each role.
 * @param {Cell[]} cells @param {Test[]} tests @param {string} label
 */
function testsByStack(cells, tests, label) {
  const stacks = sortByDatapath(byLabel(axesOf(cells).flat()));
  const byTest = groupBy(cells, (cell) => cell.test.name);
  function entries(test) {
    const byRole = ROLES.map((role) => groupBy(byTest.get(test.name), (cell) => cell[role].label));
    return stacks.map((stack) => ROLES.map((role, index) => {
      const own = byRole[index].get(stack.label);
      const narrowed = { test: test.name, [role]: stack.name };
      return el("td", { class: index === 0 && "group-start" },
        gridBox(() => own && tallyButton(own, `${test.name}, ${stack.name} as ${role}`, narrowed)));
    }));
  }
  const row = (test) => gridRow(el("th", { scope: "row", title: test.description }, test.name), () => entries(test));
  const roleHeadings = () =>
    ROLES.map((role, index) => el("th", { scope: "col", class: index === 0 ? "role group-start" : "role" }, role));
  const table = el("table", { class: "matrix", style: `--servers: ${stacks.length}`, "aria-label": label },
    el("thead", {},
      el("tr", {},
        el("td", { class: "axis" }, "stack →"),
        stacks.map((stack) => el("th", { scope: "colgroup", colspan: 2, class: "group-start" }, stack.name))),
      el("tr", {}, el("td", { class: "axis" }, "test ↓"), stacks.map(roleHeadings))),
    el("tbody", {}, tests.map(row)));
  return [
    scrollingGrid(table, cells.length),
    footnote("Peers with that outcome, of those with which the test was neither unsupported nor skipped. Select one for its pairs."),
  ];
}

/**
 * Takes the look of its worst cell, and narrows the matrix to its cells.
 * @param {Cell[]} cells @param {string} subject
 */
function tallyButton(cells, subject, filters) {
  const counts = countOutcomes(cells);
  const { passed, tried } = passRateOf(counts);
  const present = [...counts].filter(([, count]) => count > 0);
  const worst = WORST_FIRST.find((outcome) => counts.get(outcome) > 0) ?? present[0][0];
  const label = `${subject}: ${present.map(([outcome, count]) => `${count} ${outcome}`).join(", ")}`;
  const onclick = () => changeState({ ...filters, layout: null });
  return gridButton(label, { class: `tally ${worst}${worst === "failed" && passed > 0 ? " partly" : ""}`, onclick },
    joinKnown([OUTCOMES.get(worst).symbol, tried > 0 && `${counts.get(worst)} of ${tried}`], " "));
}
