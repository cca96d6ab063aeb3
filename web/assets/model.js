// What the views need to know about a run. No DOM here, and names are only ever keys of Maps.
"use strict";

const OUTCOMES = new Map([
  ["passed", { symbol: "✓", meaning: "the check held" }],
  ["failed", { symbol: "✕", meaning: "an endpoint's fault" }],
  ["error", { symbol: "!", meaning: "quicrig's or the host's fault" }],
  ["unsupported", { symbol: "?", meaning: "the endpoint said so" }],
  ["skipped", { symbol: "–", meaning: "cannot run here" }],
]);
const DATAPATHS = new Map([["udp", "Kernel sockets"], ["xdp", "AF_XDP"], ["dpdk", "DPDK"]]);
const MARKS = new Map([
  ["stock", "an image that is not tuned for speed took part"],
  ["unverified", "the bytes were not checked"],
  ["flaky", "passed only after an attempt that failed"],
]);

// Upstream defines these two on a 10 Mbit/s link, which holds for a run that records no link.
const SIMULATED_MEASUREMENTS = ["goodput", "crosstraffic"];
const UPSTREAM_LINK_MBPS = 10;

const distinct = (values) => [...new Set(values)];
const datapathLabel = (datapath) => DATAPATHS.get(datapath) ?? datapath;

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

function countOutcomes(cells) {
  const groups = groupBy(cells, (cell) => cell.outcome);
  return new Map([...OUTCOMES.keys()].map((outcome) => [outcome, groups.get(outcome)?.length ?? 0]));
}

/** Links a recorded run's cells to their run, stacks and test. */
function prepareRun(entry, recorded) {
  const run = { ...recorded, key: entry.key, name: entry.name };
  const described = new Map(Object.entries(recorded.stacks));
  run.stacks = new Map(entry.stacks.map((name) => [name, prepareStack(name, described.get(name))]));
  run.tests = prepareTests(recorded);
  run.cellsById = new Map();
  run.cells = recorded.cells.map((recordedCell) => {
    const settings = Object.entries(recordedCell.settings).sort(([a], [b]) => (a < b ? -1 : 1));
    const cell = {
      ...recordedCell,
      run,
      settings,
      server: run.stacks.get(recordedCell.server),
      client: run.stacks.get(recordedCell.client),
      test: run.tests.get(recordedCell.test),
      id: cellId(run, recordedCell.server, recordedCell.client, recordedCell.test, settings),
    };
    while (run.cellsById.has(cell.id)) cell.id += "*";
    run.cellsById.set(cell.id, cell);
    return cell;
  });
  return run;
}

function cellId(run, server, client, test, settings) {
  return joinKnown([run.key, server, client, test, formatSettings(settings)], "/");
}

function prepareStack(name, info) {
  const datapath = info?.datapath ?? /-(dpdk|xdp)$/.exec(name)?.[1] ?? "udp";
  const suffix = `-${datapath}`;
  const kernelName = name.endsWith(suffix) ? name.slice(0, -suffix.length) : name;
  const unknown = { image: "", image_id: "", image_created: "", tier: "", url: "", version: "", origin: "" };
  return { ...unknown, ...info, name, datapath, kernelName };
}

function prepareTests(recorded) {
  const tests = new Map(Object.entries(recorded.tests).map(([name, info]) => [name, { ...info, name }]));
  for (const [name, cells] of groupBy(recorded.cells, (cell) => cell.test)) {
    if (tests.has(name)) continue;
    const is_measurement = name === "bulkgoodput" || SIMULATED_MEASUREMENTS.includes(name)
      || cells.some((cell) => cell.samples.length > 0);
    tests.set(name, { name, abbreviation: name, description: "", is_measurement });
  }
  return tests;
}

/** Kernel sockets first, then each faster datapath; otherwise in the order given. */
function sortByDatapath(stacks) {
  const order = distinct([...DATAPATHS.keys(), ...stacks.map((stack) => stack.datapath)]);
  return [...stacks].sort((a, b) => order.indexOf(a.datapath) - order.indexOf(b.datapath));
}

function medianOf(values) {
  const sorted = [...values].sort((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return (sorted[Math.floor(middle)] + sorted[Math.ceil(middle)]) / 2;
}

/** Null unless the cell passed: the samples of a cell that failed are no result. */
function goodputOf(cell) {
  if (cell.outcome !== "passed" || cell.samples.length === 0) return null;
  const rates = cell.samples.map((sample) => sample.goodput_mbps);
  return { median: medianOf(rates), min: Math.min(...rates), max: Math.max(...rates), count: rates.length };
}

/** The capacity of the cell's simulated link, or null on a direct link. */
function simulatedMbps(cell) {
  const bandwidth = /--bandwidth=(\d+(?:\.\d+)?)([kmg])bps/i.exec(cell.link);
  if (bandwidth) return bandwidth[1] * { k: 0.001, m: 1, g: 1000 }[bandwidth[2].toLowerCase()];
  return SIMULATED_MEASUREMENTS.includes(cell.test.name) ? UPSTREAM_LINK_MBPS : null;
}

function describeLink(cell) {
  const capacity = simulatedMbps(cell);
  return capacity === null ? cell.link : `simulated, ${capacity} Mbit/s`;
}

/** Against the same pair on kernel sockets, in the same run and with the same settings. */
function speedUpOf(cell) {
  const { run, server, client } = cell;
  if (simulatedMbps(cell) !== null) return null;
  const id = cellId(run, server.kernelName, client.kernelName, cell.test.name, cell.settings);
  const kernel = run.cellsById.get(id);
  const onKernel = (pair) => pair.server.datapath === "udp" && pair.client.datapath === "udp";
  if (!kernel || onKernel(cell) || !onKernel(kernel)) return null;
  const [own, baseline] = [goodputOf(cell), goodputOf(kernel)];
  return own && baseline?.median > 0 ? own.median / baseline.median : null;
}

/** The keys of MARKS that qualify this cell's result. */
function marksOf(cell) {
  const measured = cell.samples.length > 0;
  return [
    measured && [cell.server, cell.client].some((stack) => stack.tier === "stock") && "stock",
    cell.samples.some((sample) => !sample.verified) && "unverified",
    cell.flaky && "flaky",
  ].filter(Boolean);
}
