// The time that requests take: against the offered load, and as a distribution.
"use strict";

/** @param {Cell} cell */
const loadOf = (cell) => Number(settingOf(cell, "load"));

/** @param {Cell[]} cells @param {URLSearchParams} state */
function loadCharts(cells, state) {
  const { metric, menu } = chooseMetric(cells, state);
  return { controls: menu, panels: byTestAndHardware(cells).map((group) => loadPanel(group, metricFor(group, metric))) };
}

/** @param {Cell[]} cells @param {Metric} metric */
function loadPanel(cells, metric) {
  const valueOf = (cell) => cell.figures.get(metric.name)?.median;
  const pointOf = (cell) => ({
    cell,
    x: loadOf(cell),
    y: valueOf(cell),
    text: withMarks(`${metric.format(valueOf(cell))} ${metric.unit} at ${formatCount(loadOf(cell))} requests/s`, cell),
  });
  const curves = [...groupBy(cells.filter(valueOf), curveNamer(cells, ["load"]))]
    .map(([name, own]) => ({ name, points: own.map(pointOf).sort((a, b) => a.x - b.x) }));
  const columns = [...IDENTITY_COLUMNS, numberColumn("load", "Load", loadOf, formatCount), ...metricColumns(cells)];
  const axes = { x: "Offered load (requests/s)", y: `${metric.label} (${metric.unit})`, mode: "lines+markers", yFormat: ",~r" };
  return linesPanel(chartHeading("load", `${metric.label} against load`, cells), curves, axes, columns, cells,
    "Each request is timed from its planned departure. Where a curve turns upwards, one side can no longer keep up.");
}

/** @param {Cell[]} cells */
const tailCharts = (cells) => ({ panels: byTestAndHardware(cells).map(tailPanel) });

/** @param {Cell[]} cells */
function tailPanel(cells) {
  const nameOf = curveNamer(cells);
  const curves = cells.map((cell) => ({
    name: nameOf(cell),
    points: cell.latencyTail.map(([x, y]) => ({ cell, x, y, text: `${formatFigure(100 * y)}% took ${formatFigure(x)} µs or longer` })),
  }));
  const columns = [
    ...IDENTITY_COLUMNS,
    { name: "tail_us", value: (cell) => cell.latencyTail.map(([us]) => us) },
    { name: "tail_shares", value: (cell) => cell.latencyTail.map(([, share]) => share) },
    ...metricColumns(cells),
  ];
  const axes = { x: "Latency (µs)", y: "Share that took so long", mode: "lines", yFormat: ".5~%" };
  return linesPanel(chartHeading("latency", "Distribution of the latency", cells), curves, axes, columns, cells,
    "A curve holds the requests of all samples. It crosses 1% at p99, and cannot fall below the share that stayed unanswered.");
}

/** @param {Cell[]} cells */
const metricColumns = ([{ test }]) => [
  ...test.metrics.map(({ name, label, unit }) => numberColumn(name, `${label} (${unit})`, (cell) => cell.figures.get(name)?.median)),
  MARKS_COLUMN,
  ...CONDITION_COLUMNS,
];

/** @param {Column[]} columns @param {Cell[]} cells @param {string} reading */
function linesPanel(heading, curves, axes, columns, cells, reading) {
  const figureOf = (theme, width) => linesFigure(curves.slice(0, MAX_CURVES), axes, theme, width);
  return chartPanel({ ...heading, figureOf, columns, rows: cells, marks: cells.flatMap(marksOf) },
    footnote(reading), tooManyNote(curves.length, MAX_CURVES));
}
