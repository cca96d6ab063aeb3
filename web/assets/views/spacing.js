// How the server spaces its packets: the distribution of the gaps between them.
"use strict";

const GAP_SOURCES = new Map([
  ["capture", "a capture"],
  ["capture-host", "a capture host"],
  ["datapath", "the sender's own timestamps"],
]);
const GAP_RANGES = new Map([["", "All, logarithmic"], ["8", "Up to 8 µs"], ["100", "Up to 100 µs"]]);

/** @param {Cell} cell */
const gapSource = ({ gaps }) => GAP_SOURCES.get(gaps.source) ?? gaps.source;
/** @param {Cell} cell @param {number} share */
const gapAt = (cell, share) => cell.gaps.cdf.find(([, reached]) => reached >= share)?.[0];

/** @param {Cell[]} cells @param {URLSearchParams} state */
function spacingCharts(cells, state) {
  const range = chosenKey(GAP_RANGES, state, "gaps");
  return {
    controls: choice("gaps", "Gaps", [...GAP_RANGES], range),
    panels: comparableGroups(cells).map((group) => spacingPanel(group, Number(range))),
  };
}

/** @param {Cell[]} cells @param {number} upToUs */
function spacingPanel(cells, upToUs) {
  const [differing, sources] = [differingKeys(cells), distinct(cells.map(gapSource))];
  const curves = cells.slice(0, MAX_CURVES).map((cell) => ({
    cell,
    name: joinKnown([variantLabel(cell, differing), sources.length > 1 && cell.gaps.source]),
  }));
  const columns = [
    ...IDENTITY_COLUMNS,
    { name: "source", label: "Timed by", value: (cell) => cell.gaps.source },
    numberColumn("packets", "Packets", (cell) => cell.gaps.packets, formatCount),
    ...[50, 90, 99].map((percent) => numberColumn(`p${percent}_us`, `${percent}% within (µs)`, (cell) => gapAt(cell, percent / 100))),
    { name: "cdf_gaps_us", value: (cell) => cell.gaps.cdf.map(([gap]) => gap) },
    { name: "cdf_shares", value: (cell) => cell.gaps.cdf.map(([, share]) => share) },
    MARKS_COLUMN,
    ...CONDITION_COLUMNS,
  ];
  const heading = chartHeading("spacing", "Gaps between the server's packets", cells);
  heading.conditions.push(["Timed by", sources.join("; ")]);
  const figureOf = (theme, width) => spacingFigure(curves, upToUs, theme, width);
  return chartPanel({ ...heading, figureOf, columns, rows: cells, marks: cells.flatMap(marksOf) },
    footnote("A curve that starts high sends in bursts: that share of packets follows with no gap. One steep step means even pacing."),
    tooManyNote(cells.length, MAX_CURVES));
}

/** @param {number} upToUs @param {Theme} theme @param {number} width */
function spacingFigure(curves, upToUs, theme, width) {
  const names = curves.map(({ name }) => shorten(name, Math.floor((width - 60) / 6.4)));
  const gaps = curves.flatMap(({ cell }) => cell.gaps.cdf.map(([gap]) => gap)).filter((gap) => gap > 0);
  // A logarithmic axis has no zero, so packets that left together are drawn at its left edge.
  const floor = upToUs ? 0 : Math.min(1, ...gaps) / 2;
  const data = curves.map(({ cell }, index) => ({
    type: "scatter",
    mode: "lines",
    name: plotText(names[index]),
    x: cell.gaps.cdf.map(([gap]) => Math.max(gap, floor)),
    y: cell.gaps.cdf.map(([, share]) => share),
    line: { color: seriesColour(theme, index), dash: DASHES[index % DASHES.length], width: 2, shape: "hv" },
    customdata: cell.gaps.cdf.map(() => addressOf(cell)),
    hovertext: cell.gaps.cdf.map(([gap, share]) => `${formatShare(share)} within ${formatFigure(gap)} µs`),
    hoverinfo: "text",
  }));
  const key = legendAbove(names, width);
  const scale = upToUs ? { range: [0, upToUs] } : { type: "log", dtick: 1, tickformat: ",~g" };
  // Most packets may leave in bursts, and the curves then differ only in their last few percent.
  const lowest = Math.min(...curves.map(({ cell }) => cell.gaps.cdf[0][1]));
  const bottom = lowest > 0.5 ? Math.floor(100 * (lowest - (1 - lowest) / 5) - 0.1) / 100 : 0;
  const shareTitle = `Share of gaps up to it${bottom > 0 ? `, from ${formatShare(bottom)}` : ""}`;
  const layout = {
    ...key.layout,
    height: 360 + key.room,
    margin: { l: 56, r: 16, t: key.room, b: 48 },
    xaxis: { title: axisTitle("Gap (µs)", theme), ...scale },
    yaxis: { title: axisTitle(shareTitle, theme), range: [bottom, 1 + (1 - bottom) / 50], tickformat: ".1~%" },
  };
  return { data, layout };
}
