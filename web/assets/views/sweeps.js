// Box plots over a swept setting.
"use strict";

function sweptCells(cells) {
  const isSweep = (group) => group.some(hasFigure) && sweptKeys(group).length > 0;
  return groupsOf(cells, (cell) => [cell.run.key, cell.test.name]).filter(isSweep).flat();
}

function sweepCharts(cells, state) {
  const groups = comparableGroups(cells).map((group) => ({ group, swept: sweptKeys(group) }));
  const keys = distinct(groups.flatMap(({ swept }) => swept));
  const chosen = keys.includes(state.get("setting")) ? state.get("setting") : "";
  const { metric, menu } = chooseMetric(cells, state);
  return {
    controls: [choice("setting", "Setting", [["", "All swept"], ...asOptions(keys)], chosen), menu],
    panels: groups
      .filter(({ swept }) => (chosen ? swept.includes(chosen) : swept.length > 0))
      .map(({ group, swept }) => sweepPanel(group, chosen ? [chosen] : swept, metric)),
  };
}

/** A row for each value of `keys`. Any other setting that differs makes a group of its own. */
function sweepPanel(cells, keys, metric) {
  const others = differingKeys(cells).filter((key) => !keys.includes(key));
  const rowLabel = (cell) => (keys.length > 1 ? settingsAmong(cell, keys) : settingOf(cell, keys[0])) || "not set";
  const groups = [...groupBy(cells, (cell) => joinKnown([pairOf(cell), settingsAmong(cell, others)]))]
    .map(([label, own]) => ({ label, rows: own.map((cell) => ({ label: rowLabel(cell), cell })) }));
  return boxPanel(chartHeading("sweep", `${metric.label} by ${keys.join(" and ")}`, cells), groups, metric);
}
