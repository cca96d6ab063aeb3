// The frame of the views that span all of the site's runs.
"use strict";

const HISTORY_PARTS = new Map([
  ["time", { label: "Over time", draw: overTime }],
  ["changes", { label: "What changed", draw: changesPanel }],
  ["compare", { label: "Side by side", draw: sideBySide }],
]);

/** @param {Run[]} _runs @param {URLSearchParams} state */
async function historyView(_runs, state) {
  const part = chosenKey(HISTORY_PARTS, state, "part");
  const head = viewHead("History", `Across the ${plural(site.runs.length, "run")} of this site.`,
    tabs(HISTORY_PARTS, part, (name) => fragmentOfView("history", { part: name })));
  const index = await loadHistory("index");
  if (site.runs.length < 2 || index.servers.length === 0) {
    return [head, emptyState("History needs two runs with results", "Report a later run into this site:", "quicrig report RUN -o SITE")];
  }
  return [head, await HISTORY_PARTS.get(part).draw(state, { ...index, runs: index.runs.map(runEntry) })];
}

