// The frame of the experiments. Each kind has its own file.
"use strict";

const EXAMPLE_RUN = "quicrig run -s quiche -c quiche -t bulkgoodput";

/**
 * @typedef {object} Experiment
 * @property {string} label
 * @property {(cells: Cell[]) => Cell[]} select Picks the cells that `draw` can show.
 * @property {(cells: Cell[], state: URLSearchParams) => {controls?: unknown, panels: unknown[]}} draw
 * @property {string} lack Said if there are none.
 * @property {string} command It would make some.
 */

const EXPERIMENTS = new Map(/** @type {[string, Experiment][]} */ ([
  ["sweeps", {
    label: "Settings",
    select: sweptCells,
    draw: sweepCharts,
    lack: "No measurement here was swept over a setting",
    command: `${EXAMPLE_RUN} --sweep gso=off,on --sweep gro=off,on -l DIR`,
  }],
  ["load", {
    label: "Latency under load",
    select: (cells) => cells.filter((cell) => hasFigure(cell) && settingOf(cell, "load")),
    draw: loadCharts,
    lack: "No latency here was measured at a fixed load",
    command: "quicrig run -s quiche -c quiche -t latency --sweep load=1000,10000,50000 -l DIR",
  }],
  ["latency", {
    label: "Latency distribution",
    select: (cells) => cells.filter((cell) => cell.latencyTail.length > 0),
    draw: tailCharts,
    lack: "No requests were timed here",
    command: "quicrig run -s quiche -c quiche -t latency -l DIR",
  }],
  ["series", {
    label: "Over time",
    select: (cells) => cells.filter((cell) => cell.series),
    draw: seriesCharts,
    lack: "Nothing here crossed a shaped link",
    command: `${EXAMPLE_RUN} --set delay=10ms --set bandwidth=1Gbps -l DIR`,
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
    label: "Links and hosts",
    select: cellsOnSeveralProfiles,
    draw: profileCharts,
    lack: "No pair here was measured on two profiles",
    command: ["local", "local-memif"]
      .map((name) => `quicrig run -s quiche-dpdk -c quiche-dpdk -t bulkgoodput --profile ${name} -l ${name}\n`)
      .join("") + "quicrig report local local-memif -o SITE",
  }],
]));

/** @param {Run[]} runs @param {URLSearchParams} state */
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
