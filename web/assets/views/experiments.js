// The frame of the experiments. Each kind has its own file.
"use strict";

const MAX_CHART_GROUPS = 24;
const EXAMPLE_RUN = "quicrig run -s quiche -c quiche -t bulkgoodput";

/** `select` picks the cells that `draw` can show; `command` would make some. */
const EXPERIMENTS = new Map([
  ["sweeps", {
    label: "Settings",
    select: sweptCells,
    draw: sweepCharts,
    lack: "No measurement here was swept over a setting",
    command: `${EXAMPLE_RUN} --sweep gso=off,on --sweep gro=off,on -l DIR`,
  }],
  ["costs", {
    label: "CPU cost",
    select: (cells) => cells.filter((cell) => hasFigure(cell) && costNames([cell]).length > 0),
    draw: costCharts,
    lack: "No sample here has a CPU cost",
    command: `${EXAMPLE_RUN} -l DIR`,
  }],
  ["cpu", {
    label: "CPU profile",
    select: (cells) => cells.filter((cell) => cell.cpuProfiles),
    draw: cpuProfileCharts,
    lack: "No endpoint here was profiled",
    command: `${EXAMPLE_RUN} --collect perf -l DIR`,
  }],
  ["spacing", {
    label: "Packet spacing",
    select: (cells) => cells.filter((cell) => cell.gaps?.cdf.length > 0),
    draw: spacingCharts,
    lack: "The gaps between packets were not collected here",
    command: `${EXAMPLE_RUN} --collect gaps -l DIR`,
  }],
  ["profiles", {
    label: "Profiles",
    select: cellsOnSeveralProfiles,
    draw: profileCharts,
    lack: "No pair here was measured on two profiles",
    command: ["local", "local-memif"]
      .map((name) => `quicrig run -s quiche-dpdk -c quiche-dpdk -t bulkgoodput --profile ${name} -l ${name}\n`)
      .join("") + "quicrig report local local-memif -o SITE",
  }],
]);

function experimentsView(runs, state) {
  const measured = cellsOf(runs).filter((cell) => cell.test.is_measurement);
  const firstFilled = [...EXPERIMENTS].find(([, { select }]) => select(measured).length > 0);
  const kind = state.has("kind") || !firstFilled ? chosenKey(EXPERIMENTS, state, "kind") : firstFilled[0];
  const { select, draw, lack, command } = EXPERIMENTS.get(kind);
  const head = viewHead("Experiments", "What a setting, a datapath or a link changes, and where the CPU's time goes.",
    tabs(EXPERIMENTS, kind, (name) => fragmentOfView("experiments", { kind: name })));
  const cells = select(measured);
  if (cells.length === 0) {
    const advice = runs.length < site.runs.length ? "Choose other runs, or make one:" : "This would fill the view:";
    return [head, emptyState(lack, advice, command)];
  }
  const { shown, menus } = filtered(cells, state, ["stack", "datapath", "pairs"]);
  if (shown.length === 0) return [head, toolbar(menus), nothingMatches()];
  const { controls, panels } = draw(shown, state);
  return [head, toolbar(controls, menus), panels.length > 0 ? panels : nothingMatches()];
}

/** The title, the settings that all the cells share and the conditions, for chartPanel. */
function chartHeading(name, subject, cells) {
  const differing = differingKeys(cells);
  return {
    name,
    title: subject,
    settings: formatSettings(cells[0].settings.filter(([key]) => !differing.includes(key))),
    conditions: [["Experiment", cells[0].run.experiment], ["Test", cells[0].test.name], ...conditionsOf(cells)]
      .filter(([, text]) => text),
  };
}

/** Names a cell by what tells it from the others in its chart. */
function variantLabel(cell, differing) {
  const marks = cell.marks.length > 0 && `(${cell.marks.join(", ")})`;
  return joinKnown([joinKnown([pairOf(cell), settingsAmong(cell, differing)]), marks], " ");
}

function tooManyNote(count, limit = MAX_CHART_GROUPS) {
  return count > limit && footnote(`The chart shows ${limit} of ${count}. Filter it, or see the table.`);
}
