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
  const title = ["Interop", "Select a result for its reason, its logs and the command that runs it again."];
  const cells = cellsOf(runs).filter((cell) => !cell.test.is_measurement);
  if (cells.length === 0) {
    return [viewHead(...title), emptyState("No interop test has a result here", "To get some:", "quicrig run -t interop -l DIR")];
  }
  const { shown, menus } = filtered(cells, state, ["stack", "server", "client", "datapath", "test", "outcome"]);
  const panels = [...groupBy(shown, (cell) => cell.run)].flatMap(([run, own]) => {
    // Tests may differ in settings and still share a matrix. Only a swept setting splits it.
    const swept = sweptKeys(run.cells);
    return [...groupBy(own, (cell) => settingsAmong(cell, swept))].map(([settings, group]) => interopPanel(group, settings, layout));
  });
  return [
    viewHead(...title, tabs(INTEROP_LAYOUTS, layout, (name) => fragmentWith({ layout: name }))),
    toolbar(menus),
    panels.length > 0 ? panels : nothingMatches(),
  ];
}

/** @param {Cell[]} cells @param {string} layout */
function interopPanel(cells, settings, layout) {
  const [{ run }] = cells;
  const counts = countOutcomes(cells);
  const tests = distinct(cells.map((cell) => cell.test)).sort((a, b) => a.position - b.position);
  const columns = [...IDENTITY_COLUMNS, ...OUTCOME_COLUMNS, ...CONDITION_COLUMNS];
  // One cell for each link says all that there is to say about the conditions.
  const examples = [...groupBy(cells, (cell) => cell.link).values()].map(([cell]) => cell);
  return panel("interop", [run.name, codeIfAny(settings), outcomeCounts(counts)], exportButtons("interop", columns, cells),
    conditionList(conditionsOf(examples)),
    tests.length === 1 && tests[0].description !== "" && el("p", { class: "lead" }, tests[0].description),
    INTEROP_LAYOUTS.get(layout).draw(cells, tests, joinKnown([`Interop in ${run.name}`, settings])),
    legend(
      outcomeLegend([...counts.keys()].filter((outcome) => counts.get(outcome) > 0)),
      cells.some((cell) => cell.flaky) && el("li", {}, el("b", {}, "~"), " flaky: passed after a failed attempt"),
      cells.some((cell) => cell.warnings.length > 0) && el("li", {}, el("b", {}, "*"), " with warnings")));
}

/** @param {Cell[]} cells @param {Test[]} tests @param {string} label */
function chipMatrix(cells, tests, label) {
  const isSpelledOut = tests.length <= MAX_SPELLED_OUT;
  const nameOf = (test) => (isSpelledOut ? test.name : shorten(test.abbreviation, MAX_CHIP_LETTERS));
  const columns = isSpelledOut ? 1 : CHIP_COLUMNS;
  const letters = Math.min(MAX_CHIP_LETTERS, Math.max(...tests.map((test) => nameOf(test).length)));
  const styleOf = (count) => `--columns: ${columns}; --rows: ${Math.ceil(count / columns)}; --letters: ${letters}`;
  const drawPair = (own) =>
    [...own].sort((a, b) => a.test.position - b.test.position).map((cell) => testChip(cell, nameOf(cell.test)));
  const abbreviation = (test) => test.abbreviation !== test.name &&
    el("li", { title: test.description }, el("b", {}, test.abbreviation), " ", test.name);
  return el("div", { class: isSpelledOut ? "chips spelled-out" : "chips" },
    matrixTable(cells, label, drawPair, styleOf),
    !isSpelledOut && legend(tests.map(abbreviation)));
}

/** @param {Cell} cell @param {string} name */
function testChip(cell, name) {
  const isWarned = cell.warnings.length > 0;
  const summary = joinKnown([cell.outcome, cell.flaky && "flaky", isWarned && "with warnings", shorten(cell.reason, 120)], ", ");
  const text = `${OUTCOMES.get(cell.outcome).symbol} ${name}${cell.flaky ? "~" : ""}${isWarned ? "*" : ""}`;
  return cellButton(cell, `chip ${cell.outcome}`, summary, text);
}

/** @param {Cell[]} cells @param {Test[]} _tests @param {string} label */
function pairMatrix(cells, _tests, label) {
  const drawPair = (own) => {
    const [server, client] = ROLES.map((role) => own[0][role].name);
    return tallyButton(own, `server ${server}, client ${client}`, { server, client });
  };
  return [matrixTable(cells, label, drawPair), footnote("Passed, of those that were neither unsupported nor skipped. Select one for its tests.")];
}

/**
 * Tests by stacks: how each stack fares in each test over all its peers, in each role.
 * @param {Cell[]} cells @param {Test[]} tests @param {string} label
 */
function testsByStack(cells, tests, label) {
  const stacks = sortByDatapath(distinct(axesOf(cells).flat()));
  const byTest = groupBy(cells, (cell) => cell.test);
  function entries(test) {
    const byRole = ROLES.map((role) => groupBy(byTest.get(test), (cell) => cell[role]));
    return stacks.map((stack) => ROLES.map((role, index) => {
      const own = byRole[index].get(stack);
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
    footnote("Peers with which the test passed, of those with which it was neither unsupported nor skipped. Select one for its pairs."),
  ];
}

/**
 * Takes the look of its worst cell, and narrows the matrix to its cells.
 * @param {Cell[]} cells @param {string} subject
 */
function tallyButton(cells, subject, filters) {
  const counts = countOutcomes(cells);
  const { passed, tried, hasVerdict } = passRateOf(counts);
  const present = [...counts].filter(([, count]) => count > 0);
  const worst = WORST_FIRST.find((outcome) => counts.get(outcome) > 0) ?? present[0][0];
  const label = `${subject}: ${present.map(([outcome, count]) => `${count} ${outcome}`).join(", ")}`;
  const onclick = () => changeState({ ...filters, layout: null });
  return gridButton(label, { class: `tally ${worst}${worst === "failed" && passed > 0 ? " partly" : ""}`, onclick },
    joinKnown([OUTCOMES.get(worst).symbol, hasVerdict && `${passed}/${tried}`], " "));
}
