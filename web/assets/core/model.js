// A run as the views use it. No DOM here.
"use strict";

/** @type {Role[]} */
const ROLES = ["server", "client"];
/** @type {Map<Outcome, {symbol: string, meaning: string}>} */
const OUTCOMES = new Map([
  ["passed", { symbol: "✓", meaning: "the check held" }],
  ["failed", { symbol: "✕", meaning: "an endpoint's fault" }],
  ["error", { symbol: "!", meaning: "quicrig's or the host's fault" }],
  ["unsupported", { symbol: "?", meaning: "an endpoint does not do what the test needs" }],
  ["skipped", { symbol: "–", meaning: "cannot run here" }],
  ["unfinished", { symbol: "…", meaning: "attempts are still to come" }],
]);
const FINAL_OUTCOMES = [...OUTCOMES.keys()].filter((outcome) => outcome !== "unfinished");
const DATAPATHS = new Map([["udp", "Kernel sockets"], ["xdp", "AF_XDP"], ["dpdk", "DPDK"], ["unknown", "Datapath unknown"]]);
/** @type {TestMetric} */
const GOODPUT = { name: "goodput_mbps", label: "Goodput", unit: "Mbit/s", higher_is_better: true };
const DAY_S = 86_400;
const NONE = Object.freeze([]);
const NO_FIGURES = new Map();

/** @param {string} datapath */
const datapathLabel = (datapath) => DATAPATHS.get(datapath) ?? datapath;
/** @param {Cell} cell */
const isFault = (cell) => cell.outcome === "failed" || cell.outcome === "error";
/**
 * The stack at fault, if that is known.
 * @param {Cell} cell
 */
const culpritOf = (cell) => (cell.cause?.side ? cell[cell.cause.side] : null);
/** @param {Cell} cell @param {string} label */
const isPeersFault = (cell, label) => culpritOf(cell) !== null && culpritOf(cell).label !== label;
/** @param {Cell} cell */
const pairOf = (cell) => formatPair(cell.server.name, cell.client.name);
/** @param {Cell} cell */
const addressOf = (cell) => `${cell.run.key}/${cell.id}`;
/** @param {Run[]} runs */
const cellsOf = (runs) => runs.flatMap((run) => run.cells);

/**
 * A profile's name, with what sets its conditions apart from those of its namesakes in the site.
 * @param {{profile: string, variant: string}} entry
 */
const profileOf = ({ profile, variant }) => joinKnown([profile, variant && `(${variant})`], " ");

/**
 * Links each cell to its run, stacks and test, and gives it the defaults that it left out.
 * @param {RunEntry} runentry @param {any} outline @returns {Run}
 */
function prepareRun({ key, name, revision, variant = "", labels = {} }, outline) {
  const run = { setup: NONE, ...outline, key, name, revision, profile: profileOf({ profile: outline.profile, variant }) };
  const labelled = new Map(Object.entries(labels));
  run.stacks = new Map(outline.stacks.map((stack) =>
    [stack.name, prepareStack({ ...stack, label: labelled.get(stack.name) ?? stack.name }, run)]));
  run.tests = new Map(outline.tests.map((test, position) => [test.name, { metrics: [GOODPUT], ...test, position, among: outline.tests.length }]));
  run.cells = outline.cells.map((cell) => ({
    id: cell.id,
    run,
    server: run.stacks.get(cell.server),
    client: run.stacks.get(cell.client),
    test: run.tests.get(cell.test),
    settings: cell.settings ? Object.entries(cell.settings).sort(([a], [b]) => compareText(a, b)) : NONE,
    variant: cell.variant ?? "",
    slot: cell.slot ?? cell.test,
    outcome: cell.outcome,
    reason: cell.reason ?? "",
    cause: cell.cause ? { side: cell.cause[0], summary: cell.cause[1], likeness: cell.cause[2] } : null,
    warnings: cell.warnings ?? NONE,
    flaky: cell.flaky ?? false,
    link: cell.link ?? "",
    shape: cell.shape ?? null,
    hardware: cell.hardware ?? null,
    profile: profileOf({ profile: cell.hardware?.profile || outline.profile, variant }),
    samples: cell.samples ?? NONE,
    figures: cell.figures ? new Map(Object.entries(cell.figures)) : NO_FIGURES,
    capacity: cell.capacity ?? run.tests.get(cell.test).simulated_mbps,
    way: cell.way ?? null,
    average: cell.average ?? null,
    figure: cell.figure ?? null,
    host: cell.host ?? run.host,
    knownFailure: cell.known_failure ?? "",
    marks: cell.marks ?? NONE,
    cpuProfiles: cell.cpu_profiles ?? null,
    gaps: cell.gaps ?? null,
    series: cell.series ?? null,
    latencyTail: cell.latency_tail ?? NONE,
  }));
  run.cellsById = new Map(run.cells.map((cell) => [cell.id, cell]));
  return run;
}

/** @param {any} info @param {Run} run @returns {Stack} */
function prepareStack(info, run) {
  const { name } = info;
  const datapath = info.datapath ?? /-(dpdk|xdp)$/.exec(name)?.[1] ?? "udp";
  const kernelName = name.endsWith(`-${datapath}`) ? name.slice(0, -datapath.length - 1) : name;
  const built = Date.parse(info.image_created) / 1000 || null;
  // At the time of the run, so that it does not change while the page lies on a server.
  const ageDays = built && run.start_time ? Math.floor((run.start_time - built) / DAY_S) : null;
  const unknown = { image: "", image_id: "", image_created: "", url: "", version: "", origin: "", source: "" };
  return { ...unknown, libraries: NONE, ...info, datapath, kernelName, built, ageDays, isEarlier: false };
}

/**
 * Kernel sockets first, then each bypass; otherwise in the order given.
 * @param {Stack[]} stacks
 */
function sortByDatapath(stacks) {
  const order = distinct([...DATAPATHS.keys(), ...stacks.map((stack) => stack.datapath)]);
  return [...stacks].sort((a, b) => order.indexOf(a.datapath) - order.indexOf(b.datapath));
}

/** @param {Cell[]} cells @returns {Counts} */
function countOutcomes(cells) {
  const counts = new Map([...OUTCOMES.keys()].map((outcome) => [outcome, 0]));
  for (const { outcome } of cells) counts.set(outcome, counts.get(outcome) + 1);
  return counts;
}

/**
 * A cell that should have had a verdict counts, and the percentage is rounded down: 100 means that all passed.
 * @param {Counts} counts @param {boolean} isWhole
 */
function passRateOf(counts, isWhole = true) {
  const passed = counts.get("passed");
  const tried = passed + counts.get("failed") + counts.get("error") + counts.get("unfinished");
  const hasVerdict = passed + counts.get("failed") > 0;
  return { passed, tried, hasVerdict, percent: hasVerdict && isWhole ? Math.floor((100 * passed) / tried) : null };
}

const finishedCount = remembered((/** @type {Run} */ run) => run.cells.filter((cell) => cell.outcome !== "unfinished").length);
/** @param {Run} run */
const plannedCount = (run) => Math.max(run.planned_cells, run.cells.length);
/** @param {Run} run */
const isComplete = (run) => finishedCount(run) === plannedCount(run);

/**
 * For each stack's label, the cells in which it has either role.
 * @param {Cell[]} cells
 */
function cellsByStack(cells) {
  const byStack = groupBy(cells, (cell) => cell.server.label);
  for (const cell of cells) {
    if (cell.client === cell.server) continue;
    if (!byStack.has(cell.client.label)) byStack.set(cell.client.label, []);
    byStack.get(cell.client.label).push(cell);
  }
  return byStack;
}

/** @param {Cell} cell @param {string} key */
const settingOf = (cell, key) => cell.settings.find(([name]) => name === key)?.[1];
/** @param {Cell} cell @param {string[]} keys */
const settingsAmong = (cell, keys) => formatSettings(cell.settings.filter(([key]) => keys.includes(key)));

/**
 * The settings that are not the same in all of these cells.
 * @param {Cell[]} cells
 */
function differingKeys(cells) {
  const keys = distinct(cells.flatMap((cell) => cell.settings.map(([key]) => key)));
  return keys.filter((key) => cells.some((cell) => settingOf(cell, key) !== settingOf(cells[0], key)));
}

/**
 * The settings for which some pair ran one test with several values.
 * @param {Cell[]} cells
 */
function sweptKeys(cells) {
  const configured = cells.filter((cell) => cell.settings.length > 0);
  const variants = groupsOf(configured, (cell) => [cell.server.name, cell.client.name, cell.test.name]);
  return distinct(variants.flatMap(differingKeys));
}
