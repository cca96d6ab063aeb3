// What each side of a measurement cost.
"use strict";

/** @param {Cell[]} cells */
function costNames(cells) {
  const isKnown = (name) => cells.some((cell) => ROLES.some((role) => medianCost(cell, role, name) !== null));
  return [...COSTS.keys()].filter(isKnown);
}

/** @param {Cell[]} cells @param {URLSearchParams} state */
function costCharts(cells, state) {
  const offered = new Map(costNames(cells).map((name) => [name, COSTS.get(name).label]));
  const name = chosenKey(offered, state, "cost");
  return {
    controls: choice("cost", "Figure", [...offered], name),
    panels: comparableGroups(cells).filter((group) => costNames(group).includes(name)).map((group) => costPanel(group, name)),
  };
}

/** @param {Cell[]} cells @param {string} name */
function costPanel(cells, name) {
  const cost = COSTS.get(name);
  const differing = differingKeys(cells);
  const groups = cells.slice(0, MAX_CHART_GROUPS).map((cell) => ({
    label: joinKnown([variantLabel(cell, differing), medianWithUnit(cell).replace(" ", "\u00a0")]),
    rows: ROLES.map((role) => {
      const value = medianCost(cell, role, name);
      const isLimit = [role, "both"].includes(limitOf(cell)?.side);
      return { label: role, cell, value, note: joinKnown([value === null ? "unknown" : cost.format(value), isLimit && "limit"]) };
    }),
  }));
  const costColumn = ([key, { label, unit, format }]) => ROLES.map((role) =>
    numberColumn(`${role}_${key}`, key === name && `${label}, ${role} (${unit})`, (cell) => medianCost(cell, role, key), format));
  const columns = [
    ...IDENTITY_COLUMNS,
    numberColumn("median_mbps", cells.some(medianMbps) && "Mbit/s", medianMbps),
    ...HEADLINE_COLUMNS,
    ...[...COSTS].flatMap(costColumn),
    { name: "limit", label: "Limit", value: (cell) => limitOf(cell)?.side },
    MARKS_COLUMN,
    ...CONDITION_COLUMNS,
  ];
  const figureOf = (theme, width) => costFigure(groups, cost, theme, width);
  const marks = cells.flatMap(marksOf);
  return chartPanel({ ...chartHeading("costs", `${cost.label} of each side`, cells), figureOf, columns, rows: cells, marks },
    footnote("Medians of the samples. “limit” marks a side whose CPU set the pace."),
    tooManyNote(cells.length));
}

/** @param {Metric} cost @param {Theme} theme @param {number} width */
function costFigure(groups, cost, theme, width) {
  const { rows, layout } = rowLayout(groups, theme, width);
  const bars = {
    type: "bar",
    orientation: "h",
    x: rows.map((row) => row.value),
    y: rows.map((row) => row.y),
    width: 0.72,
    marker: { color: rows.map((row) => seriesColour(theme, ROLES.indexOf(row.label))), cornerradius: 3 },
    customdata: rows.map((row) => addressOf(row.cell)),
    hovertext: rows.map((row) => `${row.label}: ${row.note}`),
    hoverinfo: "text",
  };
  return { data: [bars], layout: { ...layout, xaxis: metricAxis(cost, theme) } };
}
