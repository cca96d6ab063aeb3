// Box plots of a cell's samples, for sweeps and for profile against profile.
"use strict";

// Quartiles of fewer samples would suggest a distribution that was never seen.
const MIN_SAMPLES_FOR_BOX = 5;

/** @param {TestMetric} metric @returns {Metric} */
const plottable = (metric) => ({ ...metric, format: formatFigure, valuesOf: (cell) => metricValues(cell, metric) });

/**
 * The costs that can be plotted of a sample, by their name in the URL and in exports.
 * @type {Map<string, Metric>}
 */
const COST_METRICS = new Map();
for (const [name, cost] of COSTS) {
  for (const role of ROLES) {
    COST_METRICS.set(`${role}_${name}`, { ...cost, label: `${cost.label}, ${role}`, valuesOf: (cell) => costsOf(cell, role, name) });
  }
}

/**
 * The metric that the URL chooses among those that these cells have, and its menu.
 * @param {Cell[]} cells @param {URLSearchParams} state
 */
function chooseMetric(cells, state) {
  const declared = distinct(cells.map((cell) => cell.test)).flatMap((test) => test.metrics);
  const all = new Map([GOODPUT, ...declared, ...LINK_METRICS].map((metric) => [metric.name, plottable(metric)]));
  for (const [name, cost] of COST_METRICS) all.set(name, cost);
  const offered = new Map([...all].filter(([name]) => cells.some((cell) => cell.figures.has(name))));
  const name = chosenKey(offered, state, "metric");
  const options = [...offered].map(([value, { label }]) => [value, label]);
  return { metric: { name, ...all.get(name) }, menu: choice("metric", "Figure", options, name) };
}

/**
 * Tests differ in their metrics, so a chart whose cells lack the chosen one has their headline.
 * @param {Cell[]} cells @param {Metric} metric @returns {Metric}
 */
const metricFor = (cells, metric) => (cells.some((cell) => cell.figures.has(metric.name)) ? metric : plottable(headlineOf(cells[0])));

/**
 * Groups are {label, rows}, and rows {label, cell}. Each row is compared with its group's first.
 * @param {any} given @param {Metric} metric
 */
function boxPanel({ name, title, settings, conditions }, groups, metric, ...more) {
  const described = groups.map((group) => ({ ...group, rows: describeRows(group.rows, metric) }));
  const rows = described.flatMap((group) => group.rows);
  const statistic = (key, label) => numberColumn(key, label, (row) => row.summary?.[key], metric.format);
  const columns = [
    ...viaCell(IDENTITY_COLUMNS),
    { name: "variant", label: "Variant", value: (row) => row.label },
    { name: "metric", value: () => metric.name },
    statistic("median", "Median"),
    statistic("mean", "Mean"),
    statistic("min", "Lowest"),
    statistic("max", "Highest"),
    numberColumn("ratio_to_first", "Ratio", (row) => row.ratio, formatRatio),
    { name: "samples", label: "Samples", value: (row) => row.values, show: ({ length }) => length, isNumber: true },
    ...viaCell([MARKS_COLUMN, ...OUTCOME_COLUMNS.slice(0, 2), ...CONDITION_COLUMNS]),
  ];
  const figureOf = (theme, width) => boxFigure(described.slice(0, MAX_CHART_GROUPS), metric, theme, width);
  const marks = rows.flatMap((row) => marksOf(row.cell));
  return chartPanel({ name, title, settings, conditions, figureOf, columns, rows, marks },
    footnote("A box spans the quartiles, with the median as a line and the mean dashed. Dots are samples, ",
      `and under ${MIN_SAMPLES_FOR_BOX} of them get no box. `,
      "On the right stand the median and its ratio to the group's first."),
    tooManyNote(groups.length),
    more);
}

/** @param {Metric} metric */
function describeRows(rows, metric) {
  const figureIn = ({ cell }) => hasFigure(cell) && cell.figures.get(metric.name);
  const first = rows.find(figureIn);
  const base = first && figureIn(first).median;
  return rows.map((row) => {
    const [summary, { outcome }] = [figureIn(row), row.cell];
    if (!summary) return { ...row, values: [], note: outcome === "passed" ? "no figure" : outcome };
    const values = metric.valuesOf(row.cell);
    const ratio = row !== first && base > 0 ? summary.median / base : null;
    const note = joinKnown([metric.format(summary.median), ratio !== null && formatRatio(ratio)]);
    return { ...row, values, summary, ratio, note };
  });
}

/** @param {Metric} metric @param {Theme} theme @param {number} width */
function boxFigure(groups, metric, theme, width) {
  const marked = (row) => ({ ...row, series: row.label, label: withMarks(row.label, row.cell) });
  const { rows, layout } = rowLayout(groups.map((group) => ({ ...group, rows: group.rows.map(marked) })), theme, width);
  const allSeries = distinct(rows.map((row) => row.series));
  const data = rows.filter((row) => row.summary).flatMap(({ cell, series, summary, values, y }) => {
    const color = seriesColour(theme, allSeries.indexOf(series));
    // The quartiles are given, so that the boxes agree with the tables.
    const box = {
      type: "box",
      orientation: "h",
      y: [y],
      lowerfence: [summary.min],
      q1: [summary.lower],
      median: [summary.median],
      q3: [summary.upper],
      upperfence: [summary.max],
      mean: [summary.mean],
      width: 0.7,
      line: { color, width: 1.5 },
      fillcolor: `${color}30`,
      hoverinfo: "skip",
    };
    const dots = {
      type: "scatter",
      mode: "markers",
      x: values,
      y: values.map(() => y),
      marker: { color, size: 5, opacity: 0.75 },
      customdata: values.map(() => addressOf(cell)),
      hovertext: values.map((value) => `${metric.format(value)} ${metric.unit}`),
      hoverinfo: "text",
    };
    // A narrow box far from its label is hard to follow without this.
    const lead = { type: "bar", orientation: "h", x: [summary.median], y: [y], width: 0.7, marker: { color: `${color}22` }, hoverinfo: "skip" };
    return values.length < MIN_SAMPLES_FOR_BOX ? [lead, dots] : [lead, box, dots];
  });
  return { data, layout: { ...layout, barmode: "overlay", xaxis: metricAxis(metric, theme) } };
}

/** @param {Metric} metric @param {Theme} theme */
function metricAxis({ label, unit, format }, theme) {
  const tickformat = format === formatShare ? ".0%" : ",~g";
  return { title: axisTitle(`${label} (${unit})`, theme), rangemode: "tozero", tickformat };
}
