// Charts with a line for each cell.
"use strict";

/**
 * Links meet in one chart, since that is where the datapaths differ. Each curve then names its own.
 * @param {Cell[]} cells
 */
const byTestAndHardware = (cells) => groupsOf(cells, (cell) => [cell.test.name, hardwareOf(cell)]);

/** @param {Cell[]} cells @param {string[]} omitted @returns {(cell: Cell) => string} */
function curveNamer(cells, omitted = []) {
  const differing = differingKeys(cells).filter((key) => !omitted.includes(key));
  const hasProfiles = distinct(cells.map((cell) => cell.profile)).length > 1;
  const plain = (cell) => joinKnown([pairOf(cell), settingsAmong(cell, differing), hasProfiles && cell.profile]);
  const alike = groupBy(cells, plain);
  return (cell) => joinKnown([plain(cell), alike.get(plain(cell)).some((other) => other.run !== cell.run) && formatRun(cell.run)]);
}

/**
 * Both axes are logarithmic, unless `axes` says that they are linear.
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
    const scale = axes.isLinear ? { rangemode: "tozero" } : { type: "log", dtick: isWide ? 1 : "D2", minorloglabels: "complete" };
    return { title: axisTitle(plotText(axes[name]), theme), ...scale, tickformat };
  };
  const margin = { l: 56, r: 16, t: key.room, b: 48 };
  return { data, layout: { ...key.layout, height: (axes.isLinear ? 240 : 360) + key.room, margin, xaxis: axis("x", ",~r"), yaxis: axis("y", axes.yFormat) } };
}
