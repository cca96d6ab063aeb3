// The site's runs and badges, and the line above every view that says which runs are on show.
"use strict";

/** @param {Run[]} runs */
function runsView(runs) {
  const keys = runs.map((run) => run.key);
  const columns = [
    { name: "run", label: "Run", value: (entry) => entry.name, show: (_, entry) => runToggle(entry, keys) },
    { name: "started", label: "Started", value: (entry) => formatTime(entry.start_time) },
    { name: "experiment", label: "Experiment", value: (entry) => entry.experiment },
    { name: "profile", label: "Profile", value: profileOf },
    { name: "hardware", label: "Hardware", value: (entry) => formatHost(entry.host) },
    numberColumn("stacks", "Stacks", (entry) => entry.stack_count, formatCount),
    { label: "Results", value: (entry) => new Map(Object.entries(entry.outcomes)), show: outcomeCounts },
    ...FINAL_OUTCOMES.map((name) => ({ name, value: (entry) => entry.outcomes[name] ?? 0 })),
    { name: "logs", label: "Logs", value: (entry) => (entry.has_logs ? "kept" : "pruned") },
    { label: "By itself", value: (entry) => entry.key, show: (key) => el("a", { href: fragmentOfView("overview", { run: key }) }, "Open") },
  ];
  const entries = [...site.runs].reverse();
  return [
    viewHead("Runs", "Tick the runs that Overview, Interop, Performance and Experiments should show. Unless you choose, they show every run that holds a latest result."),
    entries.length === 0 ? emptyState("This site has no run yet", "To add one:", "quicrig report RUN -o SITE") : [
      panel("runs", [plural(entries.length, "run")], exportButtons("runs", columns, entries), dataTable(columns, entries, "stacking")),
      site.badges.length > 0 && badgesPanel(),
    ],
  ];
}

/** @param {RunEntry} runentry @param {string[]} shownKeys */
function runToggle({ key, name }, shownKeys) {
  function onchange({ target }) {
    const isShown = (entry) => (entry.key === key ? target.checked : shownKeys.includes(entry.key));
    const keys = site.runs.filter(isShown).map((entry) => entry.key);
    // An empty value tells "none" from the absent key, which means the latest.
    changeState({ run: keys.length > 0 ? keys : "" });
  }
  return el("label", { class: "toggle" },
    el("input", { type: "checkbox", id: `run-${key}`, checked: shownKeys.includes(key), onchange }), name);
}

function badgesPanel() {
  const item = ([name, file]) => {
    const [picture, page] = [`badges/${file}`, `index.html#${new URLSearchParams({ view: "interop", stack: name })}`]
      .map((path) => new URL(path, location.href).href);
    return el("li", {},
      el("a", { href: `badges/${file}` }, el("img", { src: `badges/${file}?${site.revision}`, alt: `Status of ${name}`, height: 20 })),
      copyButton(`[![QUIC interop](${picture})](${page})`));
  };
  return panel("badge-list", ["Status badges"], null,
    el("ul", {}, site.badges.map(item)),
    footnote("A badge counts the latest outcome of every cell that the stack's newest image has run. Copy gives its Markdown."));
}

/**
 * One line, however many runs and notes there are. Only a run that lacks results speaks up by itself.
 * @param {Run[]} runs @param {boolean} isChosen
 */
function runsOnShow(runs, isChosen) {
  const notes = runs.flatMap((run) => run.notes.map((note) => notice(run.name, note)));
  const gaps = runs.map(gapNotice);
  const earlierGaps = gaps.slice(0, -1).filter(Boolean);
  const subject = runs.length === 1 ? formatRun(runs[0]) : `the latest results of ${plural(runs.length, isChosen ? "chosen run" : "run")}`;
  const count = notes.length + earlierGaps.length;
  return [
    el("div", { class: "on-show" },
      el("span", { class: "muted" }, runs.length > 0 ? `Showing ${subject}` : "No run is on show."),
      site.runs.length > 1 && el("a", { href: fragmentOfView("runs") }, `Choose from ${site.runs.length}`),
      count > 0 && el("details", { class: "notes" }, el("summary", {}, plural(count, "note")), earlierGaps, notes)),
    gaps.at(-1),
  ];
}

/** @param {Run} run */
function gapNotice(run) {
  const [done, planned] = [finishedCount(run), plannedCount(run)];
  const state = isLive && run.end_time === null ? "in progress" : "incomplete";
  if (planned === 0) return notice(run.name, "This run holds no results.");
  return done < planned && notice(run.name, [
    `This run is ${state}: it holds ${formatCount(done)} of ${formatCount(planned)} planned results. `,
    el("progress", { value: done, max: planned }),
  ]);
}
