// Any two runs, cell by cell.
"use strict";

const MAX_COMPARED_ROWS = 200;
const SIDES = ["a", "b"];

/** @param {URLSearchParams} state @param {HistoryIndex} index */
async function sideBySide(state, index) {
  const likeliest = index.comparable?.map((position) => index.runs[position]) ?? site.runs.slice(-2);
  const keys = SIDES.map((side, place) => state.get(side) ?? likeliest[place].key);
  const runs = await Promise.all(keys.map(loadRun));
  const options = [...site.runs].reverse().map((entry) => [entry.key, formatRun(entry)]);
  const rows = matchCells(runs[0], runs[1], index.min_effect);
  const showsAll = state.get("rows") === "all";
  const shown = rows.filter((row) => showsAll || row.difference);
  const count = `${formatCount(rows.filter((row) => row.difference).length)} of ${plural(rows.length, "cell")} differ`;
  const mixed = rows.some(({ a, b }) => a && b && hasFigure(a) && hasFigure(b) && !isSameFooting(a, b));
  return [
    toolbar(
      choice("a", "Run A", options, keys[0], { b: keys[1] }),
      choice("b", "Run B", options, keys[1], { a: keys[0] }),
      choice("rows", "Cells", [["", "Those that differ"], ["all", "All"]], state.get("rows"))),
    panel("run-facts", ["The two runs"], exportButtons("two-runs", FACT_COLUMNS, runFacts(runs)),
      dataTable(FACT_COLUMNS, runFacts(runs), "stacking")),
    panel("compared", [count], exportButtons("side-by-side", COMPARED_COLUMNS, shown),
      mixed && notice("Not like for like", "these runs measured on different profiles, links or hardware."),
      shown.length > 0 && longTable(COMPARED_COLUMNS, shown, MAX_COMPARED_ROWS, "stacking"),
      footnote(`Figures count as different if their medians are ${formatShare(index.min_effect)} apart or more and their ranges do not overlap. `,
        el("code", {}, "quicrig compare A B"), " tests them for significance.")),
  ];
}

/**
 * Changes of outcome come first, then those of figures by their size, then cells that one run lacks.
 * @param {Run} runA @param {Run} runB @param {number} minEffect
 */
function matchCells(runA, runB, minEffect) {
  const rows = distinct([...runB.cellsById.keys(), ...runA.cellsById.keys()]).map((id) => {
    const [a, b] = [runA.cellsById.get(id), runB.cellsById.get(id)];
    const row = { a, b, cell: b ?? a, change: null, difference: "", rank: 0 };
    if (!a || !b) return { ...row, difference: `only in ${a ? "A" : "B"}`, rank: 1 };
    if (a.outcome !== b.outcome) return { ...row, difference: `now ${b.outcome}`, rank: isFault(b) ? 4 : 3 };
    const [old, now] = [summaryOf(a), summaryOf(b)];
    if (!old?.median || !now) return row;
    const change = now.median / old.median - 1;
    const isApart = Math.abs(change) >= minEffect && (now.min > old.max || now.max < old.min);
    return isApart ? { ...row, change, difference: meritOf(b) > meritOf(a) ? "faster" : "slower", rank: 2 } : { ...row, change };
  });
  return rows.sort((x, y) => y.rank - x.rank || Math.abs(y.change) - Math.abs(x.change));
}

/** @param {Cell} cell */
function sideEntry(cell) {
  const summary = summaryOf(cell);
  if (!summary) return cellLink(addressOf(cell), outcomeBadge(cell.outcome));
  return [
    cellLink(addressOf(cell), medianWithUnit(cell)),
    " ",
    markTags(cell.marks),
    el("small", { class: "below" }, joinKnown([formatSpread(summary), linkOf(cell)])),
  ];
}

const COMPARED_COLUMNS = [
  ...viaCell(forExportOnly(IDENTITY_COLUMNS)),
  { label: "Server → client", value: ({ cell }) => pairOf(cell) },
  { label: "Test", value: ({ cell }) => joinKnown([cell.test.name, formatSettings(cell.settings)], " ") },
  ...SIDES.flatMap((side) => [
    { label: side.toUpperCase(), value: (row) => row[side], show: sideEntry },
    ...[...OUTCOME_COLUMNS.slice(0, 2), { name: "median_mbps", value: medianMbps }, MARKS_COLUMN, ...CONDITION_COLUMNS, ...HEADLINE_COLUMNS]
      .map(({ name, value }) => ({ name: `${side}_${name}`, value: (row) => row[side] && value(row[side]) })),
  ]),
  numberColumn("change", "Change", (row) => row.change, formatChange),
  { name: "difference", label: "Difference", value: (row) => row.difference },
];

/**
 * Rows of [what, A, B]: the runs' conditions, and each stack whose image is not the same.
 * @param {Run[]} runs
 */
function runFacts(runs) {
  const image = (name) => (run) => {
    const { version, image_id } = run.stacks.get(name);
    return joinKnown([version, formatImageId(image_id)], " ");
  };
  const shared = [...runs[1].stacks.keys()].filter((name) => runs[0].stacks.has(name));
  /** @type {(fact: string, valueOf: (run: Run) => string) => string[]} */
  const row = (fact, valueOf) => [fact, ...runs.map(valueOf)];
  return [
    row("Run", formatRun),
    row("Profile", (run) => run.profile),
    row("Hardware", (run) => formatHost(run.host)),
    row("Kernel", (run) => run.host.kernel),
    ...shared.map((name) => row(`Image of ${name}`, image(name))).filter(([, a, b]) => a !== b),
  ].filter(([, a, b]) => a || b);
}

const FACT_COLUMNS = ["fact", ...SIDES].map((name, place) => ({ name, label: capitalise(name), value: (row) => row[place] }));
