// The goodput heat maps: one for each run, measurement and set of settings.
"use strict";

const HEAT_STEPS = 6;

function goodputView(runs) {
  const head = sectionHead("Goodput",
    "The median in Mbit/s, the range of the samples, and the speed-up over the same pair on kernel sockets.");
  const groups = runs.flatMap((run) => {
    const measured = run.cells.filter((cell) => cell.test.is_measurement);
    return [...groupBy(measured, (cell) => JSON.stringify([cell.test.name, cell.settings])).values()];
  });
  if (groups.length === 0) {
    return [head, emptyState("No measurement has a result here. To get some:", "quicrig run -t bulkgoodput -l DIR")];
  }
  const direct = groups.filter((cells) => capacityOf(cells) === null);
  const simulated = groups.filter((cells) => capacityOf(cells) !== null);
  return [head, el("div", { class: "panels" }, [...direct, ...simulated].map(goodputPanel))];
}

/** A cell that never ran may name no link, so one that has a figure speaks for the matrix. */
function capacityOf(cells) {
  return simulatedMbps(cells.find(goodputOf) ?? cells[0]);
}

function goodputPanel(cells) {
  const [{ run, test, settings }] = cells;
  const capacity = capacityOf(cells);
  const simulated = capacity !== null;
  const top = Math.max(0, ...cells.map((cell) => goodputOf(cell)?.median ?? 0));
  const title = `${test.name}${simulated ? " on a simulated link" : run.profile && ` on ${run.profile}`}`;
  const marks = distinct(cells.filter(goodputOf).flatMap(marksOf));
  return el("article", { class: `panel goodput${simulated ? " simulated" : ""}` },
    el("header", {}, el("h3", {}, title), settings.length > 0 && el("code", {}, formatSettings(settings))),
    factList([
      ["Link", joinKnown(distinct(cells.map(describeLink)), "; ") || "not recorded"],
      ["Hardware", formatHost(run.host) || "not recorded"],
      ["Run", joinKnown([run.name, formatTime(run.start_time)], ", ")],
    ], "conditions"),
    simulated && linkLimitNote(capacity),
    matrixTable(cells, joinKnown([title, formatSettings(settings), run.name]), (cell) => goodputTile(cell, top)),
    el("ul", { class: "legend" },
      !simulated && top > 0 && heatScale(top),
      marks.map((mark) => el("li", {}, tag(mark), " ", MARKS.get(mark)))));
}

function linkLimitNote(capacity) {
  return el("p", { class: "link-limit" },
    `Link-limited: this shows how much of a simulated ${capacity} Mbit/s link is used, not how fast a stack is.`);
}

function goodputTile(cell, top) {
  const goodput = goodputOf(cell);
  if (!goodput) {
    const text = cell.outcome === "passed" ? "no samples" : cell.outcome;
    return cellButton(cell, `tile ${cell.outcome}`, text, `${OUTCOMES.get(cell.outcome).symbol} ${text}`);
  }
  const share = top > 0 ? goodput.median / top : 0;
  const heat = Math.max(0, Math.min(HEAT_STEPS - 1, Math.floor(share * HEAT_STEPS)));
  const median = formatFigure(goodput.median);
  const notes = [formatSpread(goodput), comparisonOf(cell)].filter(Boolean);
  const marks = [...marksOf(cell), ...(cell.warnings.length > 0 ? ["warning"] : [])];
  return cellButton(cell, `tile heat-${heat}`, [`${median} Mbit/s`, ...notes, ...marks].join(", "),
    el("strong", {}, median),
    notes.map((note) => el("small", {}, note)),
    marks.length > 0 && el("span", { class: "badges" }, markTags(marks)));
}

function formatSpread({ min, max, count }) {
  return count === 1 ? "1 sample" : `${formatFigure(min)}–${formatFigure(max)}`;
}

function comparisonOf(cell) {
  const capacity = simulatedMbps(cell);
  if (capacity) return `${Math.round((100 * goodputOf(cell).median) / capacity)}% of link`;
  const speedUp = speedUpOf(cell);
  return speedUp === null ? "" : `${speedUp.toFixed(2)}× kernel`;
}

function heatScale(top) {
  const steps = Array.from({ length: HEAT_STEPS }, (_, step) => el("span", { class: `heat-${step}` }));
  return el("li", { class: "scale" }, "0", el("span", { "aria-hidden": "true" }, steps), `${formatFigure(top)} Mbit/s`);
}
