// One pair's cells over time. It loads no run.
"use strict";

const MAX_TIME_CHARTS = 6;
const OUTCOME_BY_INITIAL = new Map(FINAL_OUTCOMES.map((name) => [name[0], name]));

/** @param {Pick<Series, "test" | "profile" | "settings">} series */
const seriesName = (series) => joinKnown([series.test, series.profile && `on ${series.profile}`, series.settings], " ");
const describeImageChange = (change) =>
  [change.from, change.to].map(([id, version]) => joinKnown([version, formatImageId(id)], " ")).join(" → ");

/** @param {URLSearchParams} state @param {HistoryIndex} index */
async function overTime(state, index) {
  // The pair with the latest change is the likeliest to be looked for.
  const [latest] = index.changes;
  const byName = new Map(index.servers.map((server) => [server.name, server]));
  const server = byName.get(state.get("server") ?? latest?.server) ?? index.servers[0];
  const wanted = state.get("client") ?? latest?.client;
  const client = server.clients.includes(wanted) ? wanted : server.clients[0];
  const ofPair = (await loadHistory(server.file)).filter((series) => series.client === client);
  const test = state.get("test");
  const shown = ofPair.filter((series) => !test || series.test === test);
  const menus = toolbar(
    choice("server", "Server", asOptions([...byName.keys()]), server.name, { client }),
    choice("client", "Client", asOptions(server.clients), client, { server: server.name }),
    choice("test", "Test", [["", "All"], ...asOptions(distinct(ofPair.map((series) => series.test)))], test));
  if (shown.length === 0) return [menus, nothingMatches()];
  const measured = shown.filter((series) => series.figures.length > 1);
  return [
    menus,
    outcomeStrip(shown, index),
    measured.slice(0, MAX_TIME_CHARTS).map((series) => timeChart(series, index)),
    measured.length > MAX_TIME_CHARTS &&
      footnote(`Charts are drawn for ${MAX_TIME_CHARTS} of ${measured.length} measurements. The table above has them all.`),
  ];
}

/**
 * What changed about a pair's images or machine after the run at `before`, up to that at `after`.
 * @param {any} given @param {number} before @param {number} after @param {HistoryIndex} index
 */
function eventsBetween({ server, client }, before, after, index) {
  const images = index.image_changes
    .filter(({ stack, run }) => (stack === server || stack === client) && before < run && run <= after)
    .map((change) => `new image of ${change.stack}: ${describeImageChange(change)}`);
  const [old, now] = [before, after].map((position) => formatHost(index.runs[position].host));
  return [...images, old && now && old !== now && `other machine: ${now}`].filter(Boolean);
}

/**
 * For the positions of some runs, a Map from each to what changed since the one before it.
 * @param {number[]} positions @param {HistoryIndex} index
 */
function eventsAlong(pair, positions, index) {
  const since = (position, place) => (place > 0 ? eventsBetween(pair, positions[place - 1], position, index) : []);
  return new Map(positions.map((position, place) => [position, since(position, place)]));
}

/** @param {Series} series @param {number} position @param {HistoryIndex} index */
function pointOf(series, position, index) {
  const outcome = OUTCOME_BY_INITIAL.get(series.outcomes[position]);
  const at = ({ run }) => run === position;
  const run = index.runs[position];
  return outcome && {
    series,
    position,
    run,
    outcome,
    address: `${run.key}/${series.cell}`,
    figure: series.figures.find(at),
    shift: series.shifts.find(at),
  };
}

const POINT_COLUMNS = [
  { name: "run", label: "Run", value: ({ run }) => run.name, show: (name, point) => cellLink(point.address, name) },
  { name: "started", label: "Started", value: ({ run }) => formatTime(run.start_time) },
  ...["server", "client", "test", "settings", "profile"].map((name) => ({ name, value: ({ series }) => series[name] })),
  { name: "outcome", value: (point) => point.outcome },
  ...[["median", "Median"], ["min", "Lowest"], ["max", "Highest"]].map(([key, label]) =>
    numberColumn(key, label, ({ figure }) => figure?.[key])),
  { name: "metric", value: ({ series }) => series.metric?.name },
  ...["median", "min", "max"].map((key) =>
    ({ name: `${key}_mbps`, value: ({ series, figure }) => (series.metric?.name === GOODPUT.name ? figure?.[key] : null) })),
  numberColumn("shift", "Shift", ({ shift }) => shift?.effect, formatChange),
  { name: "p_value", value: ({ shift }) => shift?.p_value },
  { name: "marks", label: "Marks", value: ({ figure }) => figure?.marks, show: markTags },
  { name: "link", value: ({ figure }) => figure?.link },
  { name: "hardware", value: ({ run }) => formatHost(run.host) },
  { name: "changes", label: "Changed", value: (point) => point.events, show: (events) => events.join("; ") },
];

/** @param {Series[]} allSeries @param {HistoryIndex} index */
function outcomeStrip(allSeries, index) {
  const [pair] = allSeries;
  const positions = [...index.runs.keys()].filter((position) => allSeries.some(({ outcomes }) => outcomes[position] !== "."));
  const events = eventsAlong(pair, positions, index);
  const rows = allSeries.map((series) => positions.map((position) => {
    const point = pointOf(series, position, index);
    return point && { ...point, events: events.get(position) };
  }));
  const points = rows.flat().filter(Boolean);
  const eventClass = (position) => events.get(position).length > 0 && "event";
  const heading = (position) => {
    const run = index.runs[position];
    return el("th", { scope: "col", class: eventClass(position), title: [formatRun(run), ...events.get(position)].join("\n") },
      el("span", { class: "upright" }, shorten(runTick(run), 16)),
      el("span", { class: "event-mark" }, eventClass(position) && "◆"));
  };
  const table = el("table", { class: "matrix strip", "aria-label": "Outcomes over time" },
    el("thead", {}, el("tr", {}, el("td", { class: "axis" }, "run →"), positions.map(heading))),
    el("tbody", {}, rows.map((row, place) => el("tr", {},
      el("th", { scope: "row", title: seriesName(allSeries[place]) }, seriesName(allSeries[place])),
      row.map((point, column) => el("td", { class: eventClass(positions[column]) }, point && pointButton(point)))))));
  const toNewest = (scroller) => (scroller.scrollLeft = scroller.scrollWidth);
  const told = positions.flatMap((position) => events.get(position).map((event) => [formatRun(index.runs[position]), event]));
  return panel("outcomes", [formatPair(pair.server, pair.client)], exportButtons("history", POINT_COLUMNS, points),
    whenShown(el("div", { class: "scroller tall" }, withArrowKeys(table)), toNewest),
    legend(
      outcomeLegend(points.map((point) => point.outcome)),
      points.some((point) => point.shift) && el("li", {}, el("b", {}, "▲ ▼"), " significant shift of a figure"),
      told.length > 0 && el("li", {}, el("b", { class: "event-mark" }, "◆"), " new image or other machine")),
    told.length > 0 && el("details", {}, el("summary", {}, plural(told.length, "change"), " of image or machine"), factList(told.reverse())));
}

/** @param {RunEntry} run */
const runTick = (run) => formatTime(run.start_time).slice(5, 16) || run.name;
const shiftLook = (shift) => (shift.is_better ? "up" : "down");
const shiftSymbol = (shift) => (shift.effect > 0 ? "▲" : "▼");

function pointButton({ series, run, outcome, address, figure, shift }) {
  const summary = joinKnown([
    outcome,
    figure && `${formatFigure(figure.median)} ${series.metric.unit}`,
    ...(figure?.marks ?? []),
    shift && `significant shift of ${formatChange(shift.effect)}`,
  ], ", ");
  const look = shift ? `shift ${shiftLook(shift)}` : outcome;
  return gridButton(`${seriesName(series)} in ${formatRun(run)}: ${summary}`, { class: `dot ${look}`, "data-cell": address },
    shift ? shiftSymbol(shift) : OUTCOMES.get(outcome).symbol);
}

/** @param {HistoryIndex} historyindex */
function shiftRule({ false_alarm_rate, min_effect, min_samples, beyond_a_machine }) {
  return `A shift is significant if the median moves by ${formatShare(min_effect)} or more from the run before, with ` +
    `p ≤ ${false_alarm_rate} over all cells, as in quicrig compare. That takes ${min_samples} samples or more in each run, the same conditions, ` +
    `and either other cells that did not move or a shift of over ${formatShare(beyond_a_machine)}.`;
}

/** @param {Series} series @param {HistoryIndex} index */
function timeChart(series, index) {
  const positions = series.figures.map(({ run }) => run);
  const events = eventsAlong(series, positions, index);
  const points = positions.map((position) => ({ ...pointOf(series, position, index), events: events.get(position) }));
  const all = (valueOf) => joinKnown(distinct(points.map(valueOf)), "; ") || "not recorded";
  const chart = {
    name: "goodput-history",
    title: `${formatPair(series.server, series.client)}: ${joinKnown([series.test, series.profile], " on ")}`,
    settings: series.settings,
    conditions: [["Link", all(({ figure }) => describeLink(figure.link))], ["Hardware", all(({ run }) => formatHost(run.host))]],
    figureOf: (theme, width) => timeFigure(points, theme, width),
    columns: POINT_COLUMNS,
    rows: points,
    marks: series.figures.flatMap((figure) => figure.marks),
  };
  return chartPanel(chart, footnote("Medians, with the range of the samples. ◆ marks a new image or another machine. ", shiftRule(index)));
}

/** @param {Theme} theme @param {number} width */
function timeFigure(points, theme, width) {
  const [color, { metric }] = [seriesColour(theme, 0), points[0].series];
  const places = [...points.keys()];
  const line = (y, more) => ({ type: "scatter", x: places, y, mode: "lines", line: { width: 0 }, hoverinfo: "skip", ...more });
  const shiftColour = ({ shift }) => (shift.is_better ? theme.good : theme.bad);
  const hover = ({ run, figure, events }) =>
    [formatRun(run), joinKnown([`${formatFigure(figure.median)} ${metric.unit}`, ...figure.marks]), ...events].map(plotText).join("<br>");
  const data = [
    line(points.map(({ figure }) => figure.min)),
    line(points.map(({ figure }) => figure.max), { fill: "tonexty", fillcolor: `${color}28` }),
    line(points.map(({ figure }) => figure.median), {
      mode: "lines+markers",
      line: { color, width: 2 },
      marker: {
        color: points.map((point) => (point.shift ? shiftColour(point) : color)),
        size: points.map(({ shift }) => (shift ? 13 : 6)),
        symbol: points.map(({ shift }) => (shift ? `triangle-${shift.effect > 0 ? "up" : "down"}` : "circle")),
        opacity: 1,
      },
      customdata: points.map((point) => point.address),
      hovertext: points.map(hover),
      hoverinfo: "text",
    }),
  ];
  const [shapes, annotations] = [[], []];
  for (const [x, point] of points.entries()) {
    if (point.events.length > 0) {
      shapes.push({ type: "line", x0: x, x1: x, yref: "paper", y0: 0, y1: 1, layer: "below", line: { color: theme.series[3], width: 1, dash: "dot" } });
      annotations.push({ x, yref: "paper", y: 1, yanchor: "bottom", text: "◆", font: { color: theme.series[3] }, showarrow: false });
    }
    if (point.shift) {
      const text = `<b>${formatChange(point.shift.effect)}</b>`;
      annotations.push({ x, y: point.figure.median, yshift: -20, text, font: { color: shiftColour(point) }, bgcolor: theme.surface, showarrow: false });
    }
  }
  const every = Math.ceil(points.length / Math.max(2, Math.floor(width / 120)));
  const tickvals = places.filter((place) => (points.length - 1 - place) % every === 0);
  const layout = {
    height: 300,
    margin: { l: 64, r: 24, t: 22, b: 32 },
    shapes,
    annotations,
    xaxis: { tickvals, ticktext: tickvals.map((place) => plotText(shorten(runTick(points[place].run), 14))), showgrid: false, zeroline: false },
    yaxis: metricAxis(plottable(metric), theme),
  };
  return { data, layout };
}
