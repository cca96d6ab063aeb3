// What kernel bypass gains: each stack with itself, on every datapath and link that it was measured on.
"use strict";

const BAR_HEIGHT = 22;
// Places among a theme's series, by a way's rank, so that a way has one colour in every chart.
const WAY_COLOURS = [4, 6, 7, 0, 0, 5, 2, 1];
const MEMIF_COLOUR = 3;

/** @param {Cell} cell @param {Theme} theme */
const wayColour = ({ way, link }, theme) => seriesColour(theme, link === "memif" ? MEMIF_COLOUR : WAY_COLOURS[way.rank]);

/**
 * It is the first thing on the first page, so it does without plotly's 5 MB.
 * @param {ReturnType<typeof waysAmong>} chart @param {URLSearchParams} state
 */
function datapathPanel({ bars, ways, baseline: usual }, state, hasMenu = true) {
  const baseline = ways.includes(state.get("baseline")) ? state.get("baseline") : usual;
  const groups = barsAgainst(bars, baseline);
  const cells = bars.map((bar) => bar.cell);
  const [{ test, way }] = cells;
  const [metric] = test.metrics;
  const top = Math.max(...cells.map((cell) => summaryOf(cell).interval?.[1] ?? medianFigure(cell)));
  const title = `${metric.label} by stack and datapath`;
  const conditions = [
    ["Figure", `median of ${test.name} in ${metric.unit}, each stack with itself`],
    ["Baseline", baseline],
    ...conditionsOf(cells).filter(([term]) => ["Hardware", "Run", "Runs"].includes(term)),
  ];
  const columns = [
    ...viaCell(IDENTITY_COLUMNS),
    { name: "way", value: (row) => row.label },
    { name: "baseline", value: () => baseline },
    { name: "ratio", value: (row) => row.ratio },
    ...viaCell([...HEADLINE_COLUMNS, MARKS_COLUMN, ...CONDITION_COLUMNS]),
  ];
  const isBehind = isBypassBehindOnVeth(cells);
  const told = [...conditions, ...(isBehind ? [["Note", VETH_NOTE]] : [])];
  const drawSvg = () => datapathSvg(joinKnown([title, way.settings]), told, groups, ways, top);
  const row = (bar) => datapathBar(bar, top, bar.label === baseline);
  return panel("datapaths", [title, codeIfAny(way.settings)], exportButtons("datapaths", columns, groups.flatMap((group) => group.rows), drawSvg),
    conditionList(conditions),
    el("div", { class: "ways" }, groups.map(({ label, rows }) => el("section", {}, el("h4", {}, label), rows.map(row)))),
    isBehind && el("p", { class: "lead" }, VETH_NOTE),
    legend(
      cells.some((cell) => summaryOf(cell).interval) && el("li", {}, "A line spans the median's interval."),
      distinct(cells.map((cell) => cell.run)).length > 1 && el("li", {}, "Separate runs did not take turns, so a small difference may be the machine's."),
      markLegend(cells.flatMap(marksOf))),
    hasMenu && toolbar(choice("baseline", "Baseline", asOptions(ways), baseline)));
}

/** @param {{cell: Cell, label: string, ratio: number | null}} bar @param {number} top */
function datapathBar({ cell, label, ratio }, top, isBaseline) {
  const { median, interval } = summaryOf(cell);
  const percent = (value) => `${(100 * value) / top || 0}%`;
  return el("button", { "data-cell": addressOf(cell), "aria-label": `${cell.way.stack}, ${label}: ${medianWithUnit(cell)}` },
    el("span", { class: "way" }, label, " ", markTags(marksOf(cell))),
    el("span", { class: "track" },
      el("span", { style: `width: ${percent(median)}; background: ${wayColour(cell, DARK_SCHEME.matches ? DARK_THEME : LIGHT_THEME)}` }),
      interval && el("i", { style: `left: ${percent(interval[0])}; width: ${percent(interval[1] - interval[0])}` })),
    el("strong", {}, formatFigure(median)),
    el("span", { class: "ratio" }, isBaseline ? "baseline" : ratio !== null && formatRatio(ratio)));
}

/** @param {string} title @param {Conditions} conditions @param {string[]} ways @param {number} top */
function datapathSvg(title, conditions, groups, ways, top) {
  const [left, room] = [CHARACTER_WIDTH * Math.max(...ways.map((way) => way.length)), 420];
  const lines = groups.flatMap(({ label, rows }) => [{ label }, ...rows]);
  const line = ({ label, cell, ratio }, place) => {
    const y = BAR_HEIGHT * place;
    if (!cell) return svgEl("text", { y: y + 16, "font-weight": 600 }, label);
    const width = (room * medianFigure(cell)) / top || 0;
    return [
      svgEl("text", { y: y + 15 }, label),
      svgEl("rect", { x: left, y: y + 3, width, height: BAR_HEIGHT - 6, fill: wayColour(cell, LIGHT_THEME) }),
      svgEl("text", { x: left + width + 6, y: y + 15 }, joinKnown([formatFigure(medianFigure(cell)), ratio !== null && formatRatio(ratio), ...marksOf(cell)])),
    ];
  };
  return captionedSvg(title, conditions, lines.map(line), left + room + 220, BAR_HEIGHT * lines.length);
}
