// The colours of the goodput heat map, and the map as a drawing to save.
"use strict";

// styles/matrix.css has the same steps for the page.
const HEAT_FILLS = ["#eef4fd", "#d3e3fa", "#aecbf5", "#7eabec", "#2f69c9", "#183f8c"];
const FIRST_DARK_HEAT = 4;
const SVG_TILE = { width: 132, height: 76 };

/**
 * The best figure, which ends the scale.
 * @param {Cell[]} cells
 */
function topOf(cells) {
  const best = largest(cells.filter(hasFigure), meritOf);
  return best ? medianFigure(best) : 0;
}

/**
 * Null on a simulated link: a full one must not look like a fast stack.
 * @param {Cell} cell @param {number} top
 */
function heatOf(cell, top) {
  if (!hasFigure(cell) || isSimulated(cell) || top <= 0) return null;
  const share = headlineOf(cell).higher_is_better ? medianFigure(cell) / top : top / medianFigure(cell);
  const step = Math.floor(HEAT_FILLS.length * share);
  return Math.max(0, Math.min(HEAT_FILLS.length - 1, step));
}

/**
 * A tile's headline, and the lines below it.
 * @param {Cell} cell
 */
function tileText(cell) {
  if (hasFigure(cell)) {
    const summary = summaryOf(cell);
    return [formatFigure(summary.median), formatSpread(summary), comparisonOf(cell)].filter(Boolean);
  }
  const headline = `${OUTCOMES.get(cell.outcome).symbol} ${cell.outcome === "passed" ? shorten(cell.figure?.text ?? "no samples", 24) : cell.outcome}`;
  const isUnderWay = cell.outcome === "unfinished" && cell.samples.length > 0;
  return isUnderWay ? [headline, `${formatFigure(medianOf(headlineValues(cell)))} so far`] : [headline];
}

/** @param {string} title @param {Cell[]} cells @param {number} top */
function heatMapSvg(title, cells, top) {
  const [servers, clients] = axesOf(cells);
  const [left, above] = [150, 44];
  // A gap parts one datapath from the next.
  const offset = (stacks, stack, size) => {
    const datapaths = distinct(stacks.map(({ datapath }) => datapath));
    return size * stacks.findIndex(({ label }) => label === stack.label) + 10 * datapaths.indexOf(stack.datapath);
  };
  const xOf = (server) => left + offset(servers, server, SVG_TILE.width);
  const yOf = (client) => above + offset(clients, client, SVG_TILE.height);
  const name = (stack, x, y, anchor) => [
    svgEl("text", { x, y, "text-anchor": anchor, "font-weight": 600 }, shorten(stack.name, 18)),
    svgEl("text", { x, y: y + 14, "text-anchor": anchor, "font-size": 10 }, datapathLabel(stack.datapath)),
  ];
  const drawing = [
    svgEl("text", { x: 0, y: 20, "font-size": 10 }, "server →, client ↓"),
    servers.map((server) => name(server, xOf(server) + SVG_TILE.width / 2, 20, "middle")),
    clients.map((client) => name(client, 0, yOf(client) + SVG_TILE.height / 2 - 4, "start")),
    cells.map((cell) => svgTile(cell, heatOf(cell, top), xOf(cell.server), yOf(cell.client))),
  ];
  const marks = distinct(cells.flatMap(marksOf)).map((mark) => [mark, MARKS.get(mark)]);
  const told = [["Figures", `median in ${headlineOf(cells[0]).unit}, and the range of the samples`], ...conditionsOf(cells), ...marks];
  return captionedSvg(title, told, drawing, xOf(servers.at(-1)) + SVG_TILE.width, yOf(clients.at(-1)) + SVG_TILE.height);
}

/** @param {Cell} cell @param {number | null} heat @param {number} x @param {number} y */
function svgTile(cell, heat, x, y) {
  const { width, height } = SVG_TILE;
  const [headline, ...notes] = tileText(cell);
  const lines = [...notes, marksOf(cell).join(" ")].filter(Boolean);
  const top = (height - 13 * lines.length) / 2 + 3;
  const text = (row, content, more) => svgEl("text", { x: width / 2, y: top + 13 * row, ...more }, content);
  const ink = heat >= FIRST_DARK_HEAT ? "#fff" : "#12203a";
  return svgEl("g", { transform: `translate(${x} ${y})`, "text-anchor": "middle", fill: ink },
    svgEl("rect", { x: 2, width: width - 4, height: height - 4, rx: 5, fill: HEAT_FILLS[heat] ?? "#eef1f6" }),
    text(0, headline, { "font-size": 14, "font-weight": 600 }),
    lines.map((line, row) => text(row + 1, line, { "font-size": line.length > 22 ? 8 : 10 })));
}
