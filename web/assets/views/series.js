// A sample on a shaped link, over time.
"use strict";

/** As in quicrig.results.metrics. */
const QUANTITIES = new Map([
  ["goodput_mbps", { label: "Goodput", unit: "Mbit/s" }],
  ["tcp_goodput_mbps", { label: "Competing TCP", unit: "Mbit/s" }],
  ["queue_delay_ms", { label: "Queueing delay", unit: "ms" }],
  ["drops_per_s", { label: "Drops", unit: "packets/s" }],
  ["marks_per_s", { label: "ECN marks", unit: "packets/s" }],
  ["cwnd_kib", { label: "Congestion window", unit: "KiB" }],
  ["rtt_ms", { label: "Smoothed RTT", unit: "ms" }],
]);

/** @typedef {{name: string, cell: Cell, series: TimeSeries}} Course */

/** @param {Cell[]} cells @param {URLSearchParams} state */
function seriesCharts(cells, state) {
  const offered = new Map([...QUANTITIES].filter(([name]) => cells.some((cell) => name in cell.series.values)));
  const quantity = chosenKey(offered, state, "quantity");
  const panelOf = (group) => {
    const nameOf = curveNamer(group);
    const courses = group.map((cell) => ({ name: nameOf(cell), cell, series: cell.series }));
    return seriesPanel(courses, quantity, chartHeading("series", `${offered.get(quantity).label} over time`, group),
      footnote("Each curve is its cell's median sample. Choose one to see all of them."));
  };
  return {
    controls: choice("quantity", "Figure", [...offered].map(([name, { label }]) => [name, label]), quantity),
    panels: byTestAndHardware(cells.filter((cell) => quantity in cell.series.values)).map(panelOf),
  };
}

/** @param {OpenCell} cell */
function seriesSection(cell, section) {
  const courses = cell.samples.map(({ series }, index) => ({ name: `Sample ${index + 1}`, cell, series })).filter(({ series }) => series);
  const panels = [...QUANTITIES]
    .map(([quantity, { label }]) => ({ quantity, label, own: courses.filter(({ series }) => quantity in series.values) }))
    .filter(({ own }) => own.length > 0)
    .map(({ quantity, label, own }) => seriesPanel(own, quantity, { name: "series", title: label, conditions: [] }));
  return panels.length > 0 && section("Over time", panels);
}

/** @param {Course[]} courses @param {string} quantity */
function seriesPanel(courses, quantity, heading, ...more) {
  const { label, unit } = QUANTITIES.get(quantity);
  const curves = courses.map(({ name, cell, series }) => ({
    name,
    points: series.values[quantity].map((y, step) => {
      const x = Number(((step + 0.5) * series.step_s).toPrecision(6));
      return { name, cell, x, y, text: y === null ? "" : `${formatFigure(y)} ${unit} at ${formatFigure(x)} s` };
    }),
  }));
  const columns = [
    { name: "curve", label: "Curve", value: (point) => point.name },
    numberColumn("time_s", "Time (s)", (point) => point.x),
    numberColumn(quantity, `${label} (${unit})`, (point) => point.y),
  ];
  const axes = { x: "Time (s)", y: `${label} (${unit})`, mode: "lines", yFormat: ",~r", isLinear: true };
  const figureOf = (theme, width) => linesFigure(curves.slice(0, MAX_CURVES), axes, theme, width);
  return chartPanel({ ...heading, figureOf, columns, rows: curves.flatMap(({ points }) => points) },
    quantity === GOODPUT.name && footnote("This is the payload that the link delivered, with QUIC's own headers."),
    more, tooManyNote(curves.length, MAX_CURVES));
}
