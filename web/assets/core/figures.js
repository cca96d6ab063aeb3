// What a measurement's samples add up to, and the conditions that they were taken under.
"use strict";

const MARKS = new Map([
  ["stock", "an image that is not tuned for speed took part"],
  ["unverified", "the bytes were not checked"],
  ["link-limited", "the link set the pace, not the stacks"],
  ["mean only", "the imported file gave a mean and a deviation, but no samples"],
  ["disturbed", "other work or a hypervisor took time from every sample"],
  ["short", "a transfer was too short to trust"],
  ["flaky", "it passed only after an attempt that failed"],
  ["warning", "the runner has a doubt, which the cell's details give"],
]);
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
  ["cycles_per_byte", { label: "Cycles", unit: "per byte", format: formatFigure }],
  ["busy_share", { label: "Busy", unit: "share of the time", format: formatShare }],
  ["packets_per_burst", { label: "Packets", unit: "per burst", format: formatFigure }],
  ["retransmissions", { label: "Retransmissions", unit: "per transfer", format: formatCount }],
]);

/** @param {Cell} cell */
const isSimulated = (cell) => cell.test.simulated_mbps !== null;
/**
 * The samples of a cell that failed are no result.
 * @param {Cell} cell
 */
const hasFigure = (cell) => cell.outcome === "passed" && (cell.samples.length > 0 || cell.average !== null);
/** @param {Cell} cell */
const headlineOf = (cell) => cell.test.metrics[0];
/** @param {Sample} sample @param {TestMetric} metric @returns {number | undefined} */
const valueIn = (sample, { name }) => (name === GOODPUT.name ? sample.goodput_mbps : sample.metrics?.[name]);
/** @param {Cell} cell @param {TestMetric} metric */
function metricValues(cell, metric) {
  if (cell.average) return metric.name === GOODPUT.name ? [cell.average.mean_mbps] : [];
  return cell.samples.map((sample) => valueIn(sample, metric)).filter((value) => !isAbsent(value));
}
/** @param {Cell} cell */
const headlineValues = (cell) => metricValues(cell, headlineOf(cell));

/** @param {number[]} values */
function summarise(values) {
  const [min, lower, median, upper, max] = [0, 0.25, 0.5, 0.75, 1].map((share) => quantile(values, share));
  const mean = values.reduce((sum, value) => sum + value, 0) / values.length;
  return { min, lower, median, upper, max, mean, count: values.length };
}

/** @param {Cell} cell */
const summaryOf = (cell) => (hasFigure(cell) ? { ...summarise(headlineValues(cell)), deviation: cell.average?.deviation_mbps } : null);
/** @param {Cell} cell */
const medianFigure = (cell) => (hasFigure(cell) ? medianOf(headlineValues(cell)) : null);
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
const medianCost = (cell, role, name) => medianOf(costsOf(cell, role, name));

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
 * Against the same pair on kernel sockets, in the same run and with the same settings.
 * @param {Cell} cell
 */
function speedUpOf(cell) {
  const { run, server, client } = cell;
  const isOnKernel = (pair) => ROLES.every((role) => pair[role].datapath === "udp");
  if (!hasFigure(cell) || isSimulated(cell) || isOnKernel(cell)) return null;
  const variant = cell.id.slice(`${server.name}/${client.name}`.length);
  const kernel = run.cellsById.get(`${server.kernelName}/${client.kernelName}${variant}`);
  const isBaseline = kernel && isOnKernel(kernel) && kernel.profile === cell.profile;
  return isBaseline && medianFigure(kernel) > 0 ? meritOf(cell) / meritOf(kernel) : null;
}

/** @param {Cell} cell */
function comparisonOf(cell) {
  const capacity = cell.test.simulated_mbps;
  if (capacity) return `${formatShare(medianFigure(cell) / capacity)} of link`;
  const speedUp = speedUpOf(cell);
  return speedUp === null ? "" : `${formatRatio(speedUp)} kernel`;
}

/** @param {string} link @param {number | null} simulatedMbps */
function describeLink(link, simulatedMbps = null) {
  if (simulatedMbps !== null) return `simulated, ${simulatedMbps} Mbit/s`;
  const bandwidth = /--bandwidth=([\d.]+)([kMG])bps/.exec(link);
  return bandwidth ? `simulated, ${bandwidth[1]} ${bandwidth[2]}bit/s` : link;
}

/** @param {Cell} cell */
const linkOf = (cell) => describeLink(cell.link, cell.test.simulated_mbps);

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

/**
 * Parts the cells by run, test and footing, and by whatever else `keysOf` gives.
 * @param {Cell[]} cells @param {(cell: Cell) => unknown} keysOf
 */
function comparableGroups(cells, keysOf = () => []) {
  return groupsOf(cells, (cell) => [cell.run.key, cell.test.name, keysOf(cell)]).flatMap((group) => {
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
  const ceiling = (cell) => isDirect(cell) && cell.run.tcp_ceiling_mbps;
  return [
    ["Profile", all((cell) => isDirect(cell) && cell.profile)],
    ["Set up with", all((cell) => (isDirect(cell) || cell.server.source) && formatSettings(cell.run.setup))],
    ["Link", all(linkOf) || "not recorded"],
    ["Kernel TCP on this link", all((cell) => ceiling(cell) && `${formatFigure(ceiling(cell))} Mbit/s`)],
    ["Hardware", all(hardwareOf) || "not recorded"],
    ["Governor", all((cell) => isDirect(cell) && cell.host.governor)],
    ["Run", joinKnown(distinct(cells.map((cell) => cell.run)).map(formatRun), "; ")],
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
