// Each figure by datapath, and a heat map for each measurement, link and set of settings.
"use strict";

/**
 * A column's name ends as its metric's does, in the unit.
 * @param {TestMetric} metric
 */
const figureColumns = ({ name }) => [
  ...IDENTITY_COLUMNS,
  ...["median", "min", "max"].map((key) => ({ name: `${key}_${name.split("_").at(-1)}`, value: (cell) => summaryOf(cell)?.[key] })),
  { name: `samples_${name.split("_").at(-1)}`, value: (cell) => (cell.average ? null : headlineValues(cell)) },
  { name: "other_figure", value: (cell) => cell.figure?.text },
  { name: "speed_up", value: speedUpOf },
  { name: "limit", value: (cell) => limitOf(cell)?.side },
  MARKS_COLUMN,
  ...OUTCOME_COLUMNS,
  ...CONDITION_COLUMNS,
];

/** @param {Run[]} runs @param {URLSearchParams} state */
function goodputView(runs, state) {
  const head = viewHead("Performance",
    "Each pair's latest median, the range of its samples, and the speed-up over the same pair on kernel sockets.");
  const cells = standingCells(runs).filter((cell) => cell.test.is_measurement);
  if (cells.length === 0) {
    return [head, emptyState("No measurement has a result here", "To get some:", "quicrig run -t bulkgoodput -l DIR")];
  }
  const { shown, menus } = filtered(cells, state, ["stack", "datapath", "test", "outcome"]);
  const kept = new Set(shown);
  const links = comparableGroups(cells, () => null).sort((a, b) => Number(isSimulated(a[0])) - Number(isSimulated(b[0])) || b.length - a.length);
  const panels = links.flatMap((onLink) => {
    // The scale comes from all cells of a link, so that its maps compare and a filter changes no colour.
    const top = topOf(onLink);
    const maps = groupsOf(onLink.filter((cell) => kept.has(cell)), (cell) => cell.slot);
    return maps.sort((a, b) => b.length - a.length).map((own) => goodputPanel(own, top));
  });
  const charts = datapathCharts(shown).map((chart, place) => datapathPanel(chart, state, place === 0));
  return [head, toolbar(menus), charts, shown.length > 0 ? el("div", { class: "panels" }, panels) : nothingMatches()];
}

/** @param {Cell[]} cells @param {number} top */
function goodputPanel(cells, top) {
  const [{ test, variant }] = cells;
  const [metric] = test.metrics;
  const ran = cells.some((cell) => cell.link) ? cells.filter((cell) => cell.link) : cells;
  const [{ capacity, profile }] = ran;
  const title = joinKnown([test.name, capacity === null ? profile : "a simulated link"], " on ");
  const label = joinKnown([title, variant]);
  const drawSvg = () => heatMapSvg(label, cells, top);
  return panel("goodput", [title, codeIfAny(variant)], exportButtons("goodput", figureColumns(metric), cells, drawSvg),
    conditionList([["Figure", `${metric.label} in ${metric.unit}`], ...conditionsOf(ran)]),
    capacity !== null && simulatedLinkNotice(capacity),
    matrixTable(cells, label, (own) => own.map((cell) => goodputTile(cell, heatOf(cell, top)))),
    isBypassBehindOnVeth(cells) && footnote(VETH_NOTE),
    legend(capacity === null && top > 0 && heatScale(top, metric, linkOf(ran[0])), markLegend(cells.flatMap(marksOf))));
}

function simulatedLinkNotice(capacity) {
  return notice("Simulated", `this shows how much of a simulated ${capacity} Mbit/s link is used, not how fast a stack is.`);
}

/** @param {Cell} cell @param {number | null} heat */
function goodputTile(cell, heat) {
  const [headline, ...notes] = tileText(cell);
  if (!hasFigure(cell)) {
    const summary = joinKnown([cell.outcome, shorten(cell.reason, 120)], ", ");
    return cellButton(cell, `tile ${cell.outcome}`, summary, headline, notes.map((note) => el("small", {}, note)));
  }
  const marks = marksOf(cell);
  return cellButton(cell, `tile heat-${heat ?? "none"}`, [medianWithUnit(cell), ...notes, ...marks].join(", "),
    el("strong", {}, headline),
    notes.map((note) => el("small", {}, note)),
    marks.length > 0 && el("span", { class: "badges" }, markTags(marks)));
}

/** @param {number} top @param {TestMetric} metric @param {string} link */
function heatScale(top, { unit, higher_is_better }, link) {
  const steps = HEAT_FILLS.map((_, step) => el("span", { class: `heat-${step}` }));
  return el("li", { class: "scale" }, higher_is_better ? "0" : "worse", el("span", { "aria-hidden": "true" }, steps), joinKnown([`${formatFigure(top)} ${unit}`, link && `the best on ${link}`], ", "));
}
