// Loads runs on demand. site.js calls receiveSite, and each run's script calls receiveRun.
"use strict";

const SITE_FORMAT = 1;

let site = null;
const receivedRuns = new Map();
const runRequests = new Map();

function receiveSite(manifest) {
  site = manifest;
}

function receiveRun({ key, run }) {
  receivedRuns.set(key, run);
}

/** Resolves to {run}, or to {problem} for the page to show. */
function loadRun(key) {
  if (!runRequests.has(key)) runRequests.set(key, requestRun(key));
  return runRequests.get(key);
}

async function requestRun(key) {
  const entry = site.runs.find((candidate) => candidate.key === key);
  if (!entry) return { problem: `This link names the run ${key}, which is not in this site.` };
  await new Promise((settle) => {
    const src = `runs/${key}/run.js?${entry.revision}`;
    document.head.append(el("script", { src, onload: settle, onerror: settle }));
  });
  if (!receivedRuns.has(key)) {
    return { problem: `The data of ${entry.name} is missing or damaged. Report that run again.` };
  }
  return { run: prepareRun(entry, receivedRuns.get(key)) };
}
