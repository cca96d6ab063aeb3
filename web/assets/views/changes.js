// The latest changes of verdict and significant shifts, over all pairs.
"use strict";

const MAX_LISTED_CHANGES = 100;

/** @param {URLSearchParams} _state @param {HistoryIndex} index */
function changesPanel(_state, index) {
  if (index.changes.length === 0) {
    return emptyState("No verdict has changed, and no figure has shifted", shiftRule(index));
  }
  const runOf = (change) => index.runs[change.run];
  const overTimeLink = (text, { server, client, test }) =>
    el("a", { href: fragmentOfView("history", { server, client, test }) }, text);
  const showChange = (change) => cellLink(`${runOf(change).key}/${change.cell}`,
    change.to ? [outcomeBadge(change.from), " → ", outcomeBadge(change.to)] : shiftBadge(change));
  const columns = [
    { name: "run", value: (change) => runOf(change).name },
    { name: "started", value: (change) => formatTime(runOf(change).start_time) },
    { label: "Run", value: (change) => formatRun(runOf(change)) },
    { label: "Server → client", value: ({ server, client }) => formatPair(server, client), show: overTimeLink },
    { label: "Test", value: seriesName },
    { label: "Change", value: (change) => change, show: showChange },
    ...["server", "client", "test", "settings", "profile", "from", "to", "effect", "p_value"]
      .map((name) => ({ name, value: (change) => change[name] })),
    {
      name: "coincides_with",
      label: "Meanwhile",
      value: (change) => eventsBetween(change, change.before, change.run, index),
      show: (events) => events.map((event) => el("div", { class: "muted" }, event)),
    },
  ];
  const count = index.changes.length;
  const title = count < index.change_count ? `The latest ${count} of ${formatCount(index.change_count)} changes` : plural(count, "change");
  return panel("changes", [title], exportButtons("changes", columns, index.changes),
    longTable(columns, index.changes, MAX_LISTED_CHANGES, "stacking"),
    footnote(shiftRule(index)));
}

function shiftBadge(shift) {
  return el("span", { class: `badge shift ${shiftLook(shift)}`, title: `p = ${shift.p_value.toPrecision(2)}` },
    `${shiftSymbol(shift)} ${formatChange(shift.effect)}`);
}
