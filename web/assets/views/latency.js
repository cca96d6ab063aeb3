// The time that requests take: against the offered load, and as a distribution.
"use strict";

/**
 * Links meet in one chart, since that is where the datapaths differ. Each curve then names its own.
 * @param {Cell[]} cells
 */
const byTestAndHardware = (cells) => groupsOf(cells, (cell) => [cell.test.name, hardwareOf(cell)]);
/** @param {Cell} cell */
const loadOf = (cell) => Number(settingOf(cell, "load"));

/** @param {Cell[]} cells @param {string[]} omitted @returns {(cell: Cell) => string} */
function curveNamer(cells, omitted = []) {
  const differing = differingKeys(cells).filter((key) => !omitted.includes(key));
  const hasProfiles = distinct(cells.map((cell) => cell.profile)).length > 1;
  const plain = (cell) => joinKnown([pairOf(cell), settingsAmong(cell, differing), hasProfiles && cell.profile]);
  const alike = groupBy(cells, plain);
  return (cell) => joinKnown([plain(cell), alike.get(plain(cell)).some((other) => other.run !== cell.run) && formatRun(cell.run)]);
}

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

/**
 * Both axes are logarithmic.
 * @param {Theme} theme @param {number} width
 */
function linesFigure(curves, axes, theme, width) {
  const names = curves.map(({ name }) => shorten(name, Math.floor((width - 60) / 6.4)));
  const data = curves.map(({ points }, index) => ({
    type: "scatter",
    mode: axes.mode,
    name: plotText(names[index]),
    x: points.map(({ x }) => x),
    y: points.map(({ y }) => y),
    line: { color: seriesColour(theme, index), dash: DASHES[index % DASHES.length], width: 2 },
    customdata: points.map(({ cell }) => addressOf(cell)),
    hovertext: points.map(({ text }) => plotText(text)),
    hoverinfo: "text",
  }));
  const key = legendAbove(names, width);
  const axis = (name, tickformat) => {
    const values = data.flatMap((curve) => curve[name]);
    const isWide = Math.max(...values) > (width > 600 ? 100 : 20) * Math.min(...values);
    return { title: axisTitle(plotText(axes[name]), theme), type: "log", dtick: isWide ? 1 : "D2", minorloglabels: "complete", tickformat };
  };
  const margin = { l: 56, r: 16, t: key.room, b: 48 };
  return { data, layout: { ...key.layout, height: 360 + key.room, margin, xaxis: axis("x", ",~r"), yaxis: axis("y", axes.yFormat) } };
}
