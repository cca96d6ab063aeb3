// What a measurement's samples add up to, and the conditions that they were taken under.
"use strict";

const MARKS = new Map([
  ["stock", "an image that is not tuned for speed took part"],
  ["unverified", "the bytes were not checked"],
  ["link-limited", "the link set the pace, not the stacks"],
  ["simulated", "it crossed a simulated link, and did not fill it"],
  ["mean only", "the imported file gave a mean and a deviation, but no samples"],
  ["disturbed", "other work or a hypervisor took time from every sample"],
  ["short", "a transfer was too short to trust"],
  ["client-limited", "the client set the pace, so it tells little of the server"],
  ["flaky", "it passed only after an attempt that failed"],
  ["warning", "the runner has a doubt, which the cell's details give"],
  ["earlier image", "a later run has another image of one of its stacks"],
]);
const MAX_NAMED = 3;
const LIMITS = new Map([
  ["server", "the server's CPU"],
  ["client", "the client's CPU"],
  ["both", "the CPUs of both sides"],
  ["link", "the link"],
  ["neither", "neither side's CPU, nor the link"],
]);
const COSTS = new Map([
  ["cpu_s_per_gib", { label: "CPU time", unit: "s/GiB", format: formatFigure }],
  ["useful_cpu_s_per_gib", { label: "Useful CPU time", unit: "s/GiB", format: formatFigure }],
  ["cpu_us_per_request", { label: "CPU time per request", unit: "µs", format: formatFigure }],
  ["useful_cpu_us_per_request", { label: "Useful CPU time per request", unit: "µs", format: formatFigure }],
  ["cycles_per_byte", { label: "Cycles", unit: "per byte", format: formatFigure }],
  ["busy_share", { label: "Busy", unit: "share of the time", format: formatShare }],
  ["packets_per_burst", { label: "Packets", unit: "per burst", format: formatFigure }],
  ["retransmissions", { label: "Retransmissions", unit: "per transfer", format: formatCount }],
]);
/** What a shaped link tells of each sample, as in quicrig.results.metrics. */
const LINK_METRICS = [
  ["tcp_goodput_mbps", "Competing TCP", "Mbit/s"],
  ["flow_share_percent", "Share against TCP", "%"],
  ["queue_delay_ms", "Queueing delay", "ms"],
  ["queue_peak_bytes", "Longest queue", "bytes"],
  ["queue_drops_percent", "Drops at the queue", "%"],
  ["random_loss_percent", "Random loss", "%"],
  ["ecn_marks_percent", "ECN marks", "%"],
  ["link_late_percent", "Packets that the link delivered late", "%"],
  ["link_max_lag_ms", "The link's worst lateness", "ms"],
  ["link_busy_percent", "The link's own work", "% of a core"],
].map(([name, label, unit]) => ({ name, label, unit, higher_is_better: ["tcp_goodput_mbps", "flow_share_percent"].includes(name) }));

/** @param {Cell} cell */
const isSimulated = (cell) => cell.capacity !== null;
/**
 * The samples of a cell that failed are no result.
 * @param {Cell} cell
 */
const hasFigure = (cell) => cell.outcome === "passed" && cell.figures.has(headlineOf(cell).name);
/** @param {Cell} cell */
const marksOf = (cell) => (hasFigure(cell) ? [...cell.marks, ...(hasEarlierImage(cell) ? ["earlier image"] : [])] : []);
/** @param {Cell} cell */
const headlineOf = (cell) => cell.test.metrics[0];
/** @param {Sample} sample @param {TestMetric} metric @returns {number | undefined} */
const valueIn = (sample, { name }) => sample.metrics?.[name] ?? ([GOODPUT.name, "tcp_goodput_mbps"].includes(name) ? sample[name] : undefined);
/** @param {Cell} cell @param {TestMetric} metric */
function metricValues(cell, metric) {
  if (cell.average) return metric.name === GOODPUT.name ? [cell.average.mean_mbps] : [];
  return cell.samples.map((sample) => valueIn(sample, metric)).filter((value) => !isAbsent(value));
}
/** @param {Cell} cell */
const headlineValues = (cell) => metricValues(cell, headlineOf(cell));

/** @param {Cell} cell */
const summaryOf = (cell) => (hasFigure(cell) ? { ...cell.figures.get(headlineOf(cell).name), deviation: cell.average?.deviation_mbps } : null);
/** @param {Cell} cell */
const medianFigure = (cell) => (hasFigure(cell) ? cell.figures.get(headlineOf(cell).name).median : null);
/** @param {Cell} cell */
const medianWithUnit = (cell) => `${formatFigure(medianFigure(cell))} ${headlineOf(cell).unit}`;
/**
 * For a column that names Mbit/s, in a table that may hold other metrics too.
 * @param {Cell} cell
 */
const medianMbps = (cell) => (headlineOf(cell).name === GOODPUT.name ? medianFigure(cell) : null);
/**
 * The larger, the better.
 * @param {Cell} cell
 */
const meritOf = (cell) => (headlineOf(cell).higher_is_better ? medianFigure(cell) : 1 / medianFigure(cell));

/** @param {Cell} cell @param {Role} role @param {string} name */
function costsOf(cell, role, name) {
  return cell.samples.map((sample) => sample.costs?.[role]?.[name]).filter((value) => !isAbsent(value));
}

/** @param {Cell} cell @param {Role} role @param {string} name */
const medianCost = (cell, role, name) => cell.figures.get(`${role}_${name}`)?.median ?? null;

/**
 * What limited most samples, and how many.
 * @param {Cell} cell
 */
function limitOf(cell) {
  const told = cell.samples.filter((sample) => sample.limit);
  const most = largest([...groupBy(told, (sample) => sample.limit).values()], (group) => group.length);
  return most ? { side: most[0].limit, count: most.length } : null;
}

/**
 * The same images on kernel sockets, with the same settings and footing, and from the same run if it has them.
 * @param {Cell} cell
 */
function kernelTwinOf(cell) {
  const { run, server, client } = cell;
  const isOnKernel = (pair) => ROLES.every((role) => pair[role].datapath === "udp");
  if (!hasFigure(cell) || isSimulated(cell) || isOnKernel(cell)) return null;
  const variant = cell.id.slice(`${server.name}/${client.name}`.length);
  const twin = run.cellsById.get(`${server.kernelName}/${client.kernelName}${variant}`) ?? standingTwin(cell, server.kernelName, client.kernelName);
  const isBaseline = twin && isOnKernel(twin) && isSameFooting(twin, cell) && hasSameImages(twin, cell);
  return isBaseline && medianFigure(twin) > 0 ? twin : null;
}

/** @param {Cell} a @param {Cell} b */
const hasSameImages = (a, b) => ROLES.every((role) => a[role].image_id === b[role].image_id);

/** @param {Cell} cell */
function speedUpOf(cell) {
  const twin = kernelTwinOf(cell);
  return twin && meritOf(cell) / meritOf(twin);
}

/** @param {Cell} cell */
function comparisonOf(cell) {
  if (cell.capacity) return `${formatShare(medianFigure(cell) / cell.capacity)} of link`;
  const speedUp = speedUpOf(cell);
  return speedUp === null ? "" : `${formatRatio(speedUp)} kernel`;
}

/** @param {string} link @param {number | null} simulatedMbps */
function describeLink(link, simulatedMbps = null) {
  const bandwidth = /--bandwidth=([\d.]+)([kMG])bps/i.exec(link);
  if (!bandwidth) return simulatedMbps === null ? link : `simulated, ${simulatedMbps} Mbit/s`;
  const [kind] = link.split(" ");
  const delay = /--delay=([\d.]+)(\w+)/.exec(link);
  const rates = distinct([...link.matchAll(/--rate_to_\w+=([\d.]+)/g)].map(([, rate]) => rate));
  const harm = rates.length > 0 ? `${rates.join("% and ")}% ${kind === "corrupt-rate" ? "damaged" : "lost"}` : kind !== "simple-p2p" && kind;
  return joinKnown(["simulated", `${bandwidth[1]} ${bandwidth[2]}bit/s`, delay && `${delay[1]} ${delay[2]} each way`, harm], ", ");
}

/** @param {Shape} shape */
function describeShape({ delay_ms, bandwidth_mbps, queue_bytes, loss, aqm, competitor }) {
  return joinKnown([
    `${formatFigure(bandwidth_mbps)} Mbit/s`,
    `${delay_ms} ms each way`,
    `a queue of ${formatBytes(queue_bytes)}`,
    loss && `${formatFigure(100 * loss)}% lost`,
    aqm,
    competitor && `against kernel TCP with ${competitor}`,
  ], ", ");
}

/** @param {Cell} cell */
const linkOf = (cell) => describeLink(cell.link, cell.capacity);

/** @param {Cell} cell */
function hardwareOf({ hardware, host }) {
  if (!hardware) return formatHost(host);
  const [server, client] = ROLES.map((role) => joinKnown([hardware[role].cpu, hardware[role].model], ", "));
  return server === client ? server : `server ${server}; client ${client}`;
}

/**
 * Figures compare only if all of these are equal.
 * @param {Cell} cell
 */
const footingOf = (cell) => [cell.test.name, cell.profile, cell.link, hardwareOf(cell)];

/** @param {Cell} a @param {Cell} b */
const isSameFooting = (a, b) => JSON.stringify(footingOf(a)) === JSON.stringify(footingOf(b));

/**
 * Parts the cells by test and footing, and by what `keysOf` gives, which is their run unless it is named.
 * @param {Cell[]} cells @param {(cell: Cell) => unknown} keysOf
 */
function comparableGroups(cells, keysOf = (cell) => cell.run.key) {
  return groupsOf(cells, (cell) => [cell.test.name, cell.profile, keysOf(cell)]).flatMap((group) => {
    // A merged run may span links. A cell that never ran names none, and joins the first.
    const first = group.find((cell) => cell.link) ?? group[0];
    return groupsOf(group, (cell) => footingOf(cell.link ? cell : first));
  });
}

/**
 * [term, text] pairs to stand beside the figures of these cells.
 * @param {Cell[]} cells @returns {Conditions}
 */
function conditionsOf(cells) {
  const all = (valueOf) => joinKnown(distinct(cells.map(valueOf)), "; ");
  const isDirect = (cell) => cell.test.is_measurement && !isSimulated(cell);
  const ceiling = (cell) => isDirect(cell) && !cell.shape && headlineOf(cell).name === GOODPUT.name && cell.run.tcp_ceiling_mbps;
  const [links, runs] = [distinct(cells.map(linkOf)).filter(Boolean), distinct(cells.map((cell) => cell.run))];
  return [
    ["Profile", all((cell) => isDirect(cell) && cell.profile)],
    ["Set up with", all((cell) => (isDirect(cell) || cell.server.source) && formatSettings(cell.run.setup))],
    ["Link", links.length > MAX_NAMED ? "simulated, as each test prescribes" : links.join("; ") || "not recorded"],
    ["Kernel TCP on this link", all((cell) => ceiling(cell) && `${formatFigure(ceiling(cell))} Mbit/s`)],
    ["Hardware", all(hardwareOf) || "not recorded"],
    ["Governor", all((cell) => isDirect(cell) && cell.host.governor)],
    runs.length > MAX_NAMED ? ["Runs", `the latest results of ${runs.length}`] : ["Run", runs.map(formatRun).join("; ")],
  ].filter(([, text]) => text);
}

/**
 * The same in one line, for a figure that stands alone.
 * @param {Cell} cell
 */
function whereMeasured(cell) {
  const [link, hardware] = [linkOf(cell), hardwareOf(cell)];
  const unknown = joinKnown([!link && "link", !hardware && "hardware"], " and ");
  return joinKnown([cell.profile, link, hardware, unknown && `${unknown} not recorded`]);
}
