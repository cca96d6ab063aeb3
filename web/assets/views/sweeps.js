// Box plots over a swept setting.
"use strict";

/** @param {Cell[]} cells */
const byRunAndTest = (cells) => groupsOf(cells, (cell) => [cell.run.key, cell.test.name]);
/** @param {Cell[]} cells */
const isSweep = (cells) => cells.some(hasFigure) && sweptKeys(cells).length > 0;
/** @param {Cell[]} cells */
const unsweptCells = (cells) => byRunAndTest(cells).filter((group) => !isSweep(group)).flat();

/**
 * Equal for the same pair, on whichever datapath, in any part of one experiment.
 * @param {Cell} cell
 */
function experimentAndPair({ run, test, server, client }) {
  const title = run.experiment.replace(/: [^:]*$/, "") || run.key;
  return JSON.stringify([title, test.name, server.kernelName, client.kernelName]);
}

/**
 * The cells of sweeps, and what their experiments set beside them: DPDK beside the offloads, say.
 * @param {Cell[]} cells
 */
function sweptCells(cells) {
  const swept = byRunAndTest(cells).filter(isSweep).flat();
  const wanted = new Set(swept.map(experimentAndPair));
  return [...swept, ...unsweptCells(cells).filter((cell) => wanted.has(experimentAndPair(cell)))];
}

/** @param {Cell[]} cells @param {URLSearchParams} state */
function sweepCharts(cells, state) {
  const groups = comparableGroups(cells).map((group) => ({ group, swept: sweptKeys(group) }));
  const keys = distinct(groups.flatMap(({ swept }) => swept));
  const chosen = keys.includes(state.get("setting")) ? state.get("setting") : "";
  const { metric, menu } = chooseMetric(cells, state);
  const references = groupBy(unsweptCells(cells), experimentAndPair);
  return {
    controls: [choice("setting", "Setting", [["", "All swept"], ...asOptions(keys)], chosen), menu],
    panels: groups
      .filter(({ swept }) => (chosen ? swept.includes(chosen) : swept.length > 0))
      .map(({ group, swept }) => sweepPanel(group, chosen ? [chosen] : swept, metricFor(group, metric), references)),
  };
}

/**
 * A row for each value of `keys`. Any other setting that differs makes a group of its own.
 * @param {Cell[]} cells @param {string[]} keys @param {Metric} metric
 */
function sweepPanel(cells, keys, metric, references) {
  const others = differingKeys(cells).filter((key) => !keys.includes(key));
  const valueLabel = (cell) => (keys.length > 1 ? settingsAmong(cell, keys) : settingOf(cell, keys[0])) || "not set";
  const referenceRow = (cell) => ({ label: joinKnown([cell.run.name.split("/").at(-1), cell.profile], " on "), cell });
  const rowsOf = (own) => [
    ...own.map((cell) => ({ label: valueLabel(cell), cell })),
    ...(references.get(experimentAndPair(own[0])) ?? []).map(referenceRow),
  ];
  const groups = [...groupBy(cells, (cell) => joinKnown([pairOf(cell), settingsAmong(cell, others)]))]
    .map(([label, own]) => ({ label, rows: rowsOf(own) }));
  const heading = chartHeading("sweep", `${metric.label} by ${keys.join(" and ")}`, cells);
  const beside = groups.flatMap((group) => group.rows).filter(({ cell }) => cell.run !== cells[0].run);
  for (const [label, [{ cell }]] of groupBy(beside, (row) => row.label)) {
    heading.conditions.push([label, joinKnown([linkOf(cell), hardwareOf(cell), formatSettings(cell.settings)])]);
  }
  return boxPanel(heading, groups, metric);
}
