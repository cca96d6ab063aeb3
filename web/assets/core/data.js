// Loads the site's data on demand. It comes as scripts, since a page on file:// cannot fetch.
"use strict";

const SITE_FORMAT = 3;

/** @type {Site} */
let site = null;
let isLive = false;
const requests = new Map();

/** Something that the page should have had. Its message is shown. */
class MissingData extends Error {}

// The site's scripts call these two.
globalThis.receiveData = (data) => Object.assign(document.currentScript, { data });
globalThis.markAsLive = () => (isLive = true);

/**
 * Resolves to what the script passed to receiveData, if it did.
 * @param {string} src
 */
function runScript(src) {
  return new Promise((resolve) => {
    function settle({ target: script }) {
      script.remove();
      resolve(script.data);
    }
    document.head.append(el("script", { src, onload: settle, onerror: settle }));
  });
}

/**
 * Keeps one revision of each file, so that following a run does not fill the memory.
 * @param {string} path @param {string} revision @param {string} subject
 */
function loadData(path, revision, subject, prepare = (data) => data) {
  if (requests.get(path)?.revision !== revision) {
    const data = runScript(`${path}?${revision}`).then((received) => {
      if (received) return prepare(received);
      throw new MissingData(`The data of ${subject} is missing or damaged. Report it again.`);
    });
    requests.set(path, { revision, data });
  }
  return requests.get(path).data;
}

/** Whether the list of runs could be read. */
async function loadSite() {
  isLive = false;
  const manifest = await runScript(`site.js?${Date.now()}`);
  if (manifest?.format !== SITE_FORMAT) return false;
  site = manifest;
  return true;
}

/** @param {string} key */
const runEntry = (key) => site.runs.find((entry) => entry.key === key);

/** @param {string} key @returns {Promise<Run>} */
async function loadRun(key) {
  const entry = runEntry(key);
  if (!entry) throw new MissingData(`This link names the run ${key}, which is not in this site.`);
  const prepare = (outline) => prepareRun(entry, outline);
  // What sets a run apart changes with the site's other runs.
  const revision = `${entry.revision}-${entry.variant.length}-${Object.keys(entry.labels).length}`;
  return await loadData(`runs/${key}/run.js`, revision, entry.name, prepare);
}

/**
 * As much of a run as holds latest results.
 * @param {string} key @returns {Promise<Run>}
 */
async function loadStanding(key) {
  if (!site.partial.includes(key)) return await loadRun(key);
  const prepare = (remainders) => new Map(remainders.map(([own, outline]) => [own, prepareRun(runEntry(own), outline)]));
  return (await loadData("history/remainders.js", site.revision, "the earlier runs", prepare)).get(key);
}

/**
 * The cell that a link names, with its attempts and its samples in full.
 * @param {string} address @returns {Promise<OpenCell>}
 */
async function loadCell(address) {
  const [key] = address.split("/");
  const run = await loadRun(key);
  const cell = run.cellsById.get(address.slice(key.length + 1));
  if (!cell) throw new MissingData(`This link names a result that ${run.name} does not hold.`);
  const details = await loadData(`runs/${key}/${cell.server.details}`, run.revision, run.name);
  return { ...cell, ...details.find(({ id }) => id === cell.id) };
}

/** @param {string} name */
const loadHistory = (name) => loadData(`history/${name}.js`, site.revision, "the history");
