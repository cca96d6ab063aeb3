// Charts, drawn by plotly. It is 5 MB, so it loads only when the first chart is shown.
"use strict";

const DARK_SCHEME = matchMedia("(prefers-color-scheme: dark)");
const LIGHT_THEME = {
  text: "#17202e",
  muted: "#566277",
  grid: "#e3e7ee",
  surface: "#ffffff",
  good: "#1a7f45",
  bad: "#c22a2a",
  series: ["#2563c9", "#d9730d", "#0f8b73", "#9b4fc4", "#6b778c", "#c43d6b", "#8a7a00", "#1493b8"],
};
const DARK_THEME = {
  text: "#e6ebf3",
  muted: "#9ba8bd",
  grid: "#2a3446",
  surface: "#171e2a",
  good: "#5fd18c",
  bad: "#ff8080",
  series: ["#6ea5ff", "#f5a054", "#43c6aa", "#c792ea", "#9ba8bd", "#f283a8", "#d4c552", "#5cc8e8"],
};
const EXPORT_WIDTH = 900;
const MAX_CHART_GROUPS = 24;
const MAX_CURVES = 8;
const DASHES = ["solid", "dash", "dot", "dashdot", "longdash", "longdashdot"];
const MAX_TABLE_ROWS = 300;
const ROW_HEIGHT = 26;
const MAX_HEADING_LINES = 3;
const CHARACTER_WIDTH = 7.2;

let plotlyRequest = null;

/** @param {Theme} theme @param {number} index */
const seriesColour = (theme, index) => theme.series[index % theme.series.length];

/** Plotly reads some HTML in its labels, links included. */
function plotText(text) {
  return withoutControls(text).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

/**
 * A chart with its conditions, its table and its exports. `figureOf(theme, width)` gives plotly's
 * `data` and `layout`; a point's `customdata` is the address of the cell that a click opens.
 */
function chartPanel({ name, title, settings = "", conditions, figureOf, columns, rows, marks = [] }, ...more) {
  const fullTitle = joinKnown([title, settings]);
  const told = [...conditions, ...distinct(marks).map((mark) => [mark, MARKS.get(mark)])];
  const drawSvg = () => chartAsSvg(fullTitle, told, figureOf);
  const chart = el("div", { class: "chart", role: "img", "aria-label": `${fullTitle}. Its table follows.` });
  return panel(name, [title, codeIfAny(settings)], exportButtons(name, columns, rows, drawSvg),
    conditionList(conditions),
    whenShown(chart, () => drawChart(chart, figureOf)),
    legend(markLegend(marks)),
    more,
    el("details", {}, el("summary", {}, "Figures as a table"), longTable(columns, rows, MAX_TABLE_ROWS)));
}

/**
 * The title, the settings that all the cells share and the conditions, for chartPanel.
 * @param {string} name @param {string} subject @param {Cell[]} cells
 */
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

/**
 * Names a cell by what tells it from the others in its chart.
 * @param {Cell} cell @param {string[]} differing
 */
const variantLabel = (cell, differing) => withMarks(joinKnown([pairOf(cell), settingsAmong(cell, differing)]), cell);

/** @param {string} label @param {Cell} cell */
const withMarks = (label, cell) => (marksOf(cell).length > 0 ? `${label} (${marksOf(cell).join(", ")})` : label);

function tooManyNote(count, limit = MAX_CHART_GROUPS) {
  return count > limit && footnote(`The chart shows ${limit} of ${count}. Filter it, or see the table.`);
}

async function drawChart(chart, figureOf) {
  await (plotlyRequest ??= runScript("assets/plotly.min.js"));
  if (!globalThis.Plotly) {
    chart.replaceWith(notice("No chart", "assets/plotly.min.js is missing. Report again.", true));
    return;
  }
  if (!chart.isConnected) return;
  const { data, layout } = themed(figureOf, DARK_SCHEME.matches ? DARK_THEME : LIGHT_THEME, chart.clientWidth);
  chart.style.height = `${layout.height}px`;
  await globalThis.Plotly.newPlot(chart, data, layout, { displayModeBar: false, responsive: true });
  chart.on("plotly_click", ({ points: [{ customdata }] }) => customdata && changeState({ cell: customdata }));
}

/** A chart listens to the window until it is told not to. */
function disposeCharts(container) {
  for (const chart of container.querySelectorAll(".js-plotly-plot")) globalThis.Plotly.purge(chart);
}

/** @param {string} title @param {Conditions} conditions */
async function chartAsSvg(title, conditions, figureOf) {
  const figure = themed(figureOf, LIGHT_THEME, EXPORT_WIDTH);
  const { height } = figure.layout;
  const options = { format: "svg", width: EXPORT_WIDTH, height, imageDataOnly: true };
  const text = await globalThis.Plotly.toImage(figure, options);
  const drawing = new DOMParser().parseFromString(text, "image/svg+xml").documentElement;
  return captionedSvg(title, conditions, drawing, EXPORT_WIDTH, height);
}

/** @param {Theme} theme @param {number} width */
function themed(figureOf, theme, width) {
  const { data, layout } = figureOf(theme, width);
  const axis = (own) => ({
    gridcolor: theme.grid,
    linecolor: theme.grid,
    zerolinecolor: theme.grid,
    tickfont: { color: theme.muted },
    fixedrange: true,
    automargin: true,
    ...own,
  });
  const common = {
    font: { family: SVG_FONT, size: 12, color: theme.text },
    paper_bgcolor: theme.surface,
    plot_bgcolor: theme.surface,
    hovermode: "closest",
    dragmode: false,
    showlegend: false,
  };
  return { data, layout: { ...common, ...layout, xaxis: axis(layout.xaxis), yaxis: axis(layout.yaxis) } };
}

/** @param {string} text @param {Theme} theme */
const axisTitle = (text, theme) => ({ text, standoff: 8, font: { size: 12, color: theme.muted } });

/** A legend above the plot, with the room that its names need at this width. */
function legendAbove(names, width) {
  const entryWidth = (name) => 50 + CHARACTER_WIDTH * name.length;
  const fitsOneLine = names.reduce((sum, name) => sum + entryWidth(name), 0) < width - 20;
  const perLine = Math.max(1, Math.floor((width - 20) / Math.max(...names.map(entryWidth))));
  const place = { xref: "container", x: 0, yref: "container", y: 1, yanchor: "top" };
  return {
    room: 16 + 20 * (fitsOneLine ? 1 : Math.ceil(names.length / perLine)),
    layout: { showlegend: true, legend: { ...place, orientation: "h", traceorder: "normal", maxheight: 1 } },
  };
}

/**
 * Lays out groups of labelled rows, top down: unlike columns, they stay legible on a phone and
 * need no colour key. A group is {label, rows}, a row {label, note}. Gives the rows with their `y`.
 * @param {Theme} theme @param {number} width
 */
function rowLayout(groups, theme, width, legendNames = []) {
  const all = groups.flatMap((group) => group.rows);
  const [labelRoom, noteRoom] = ["label", "note"].map((key) => CHARACTER_WIDTH * Math.max(0, ...all.map((row) => row[key]?.length ?? 0)));
  // Where the texts would crowd the plot out, each row has them on a line above it.
  const isStacked = labelRoom + noteRoom > 0.45 * width;
  const [left, right] = isStacked ? [8, 20] : [14 + labelRoom, 12 + noteRoom];
  const fitted = (text, room) => plotText(shorten(text, Math.floor(room / CHARACTER_WIDTH)));
  const written = (x, y, text, more) => ({ xref: "paper", x, y, text, xanchor: "left", showarrow: false, ...more });
  const muted = { font: { color: theme.muted } };
  const textsOf = ({ label, note = "", y }) => (isStacked
    ? [written(0, y - 0.72, fitted(label, width - noteRoom - 20), muted), written(1, y - 0.72, plotText(note), { xanchor: "right" })]
    : [written(0, y, plotText(label), { ...muted, xanchor: "right", xshift: -6 }), written(1, y, plotText(note), { xshift: 6 })]);
  const [rows, headings] = [[], []];
  let y = 0;
  for (const group of groups) {
    const lines = wrapped(group.label, Math.floor((0.94 * width) / CHARACTER_WIDTH)).slice(0, MAX_HEADING_LINES);
    for (const [place, line] of lines.entries()) {
      y += place > 0 ? 0.65 : 0;
      headings.push(written(0, y + 0.1, `<b>${plotText(line)}</b>`, { xshift: -left, bgcolor: theme.surface }));
    }
    for (const row of group.rows) rows.push({ ...row, y: (y += isStacked ? 1.6 : 1) });
    y += 1.3;
  }
  const annotations = [...headings, ...rows.flatMap(textsOf).filter(({ text }) => text)];
  const key = legendNames.length > 0 ? legendAbove(legendNames, width) : { room: 4 };
  const margin = { l: left, r: right, t: key.room, b: 48 };
  const yaxis = { range: [y - 0.6, -0.5], visible: false, automargin: false };
  return { rows, layout: { ...key.layout, annotations, margin, yaxis, height: ROW_HEIGHT * y + margin.t + margin.b } };
}
