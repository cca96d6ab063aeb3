// What is on show and what is wrong with it, and the list of all the site's runs.
"use strict";

function summaryView(runs, problems) {
  const cells = runs.flatMap((run) => run.cells);
  const stacks = distinct(runs.flatMap((run) => [...run.stacks.keys()]));
  const shown = runs.length < site.runs.length
    ? `${runs.length} of ${plural(site.runs.length, "run")}`
    : plural(runs.length, "run");
  return [
    el("p", { class: "totals" },
      el("span", {}, [shown, plural(stacks.length, "stack"), plural(cells.length, "result")].join(" · ")),
      outcomeCounts(countOutcomes(cells))),
    site.unreadable.map((message) => notice("Unreadable run", message, true)),
    problems.map((message) => notice("Not shown", message, true)),
    runs.map((run) => remarksOn(run).map((remark) => notice(run.name, remark))),
  ];
}

function notice(subject, text, severe = false) {
  return el("p", { class: severe ? "notice severe" : "notice" }, el("strong", {}, `${subject}: `), text);
}

function remarksOn(run) {
  const count = run.cells.length;
  if (run.planned_cells > count) {
    return [`This run is incomplete: it holds ${count} of ${run.planned_cells} planned results.`, ...run.notes];
  }
  return count === 0 ? ["This run holds no results.", ...run.notes] : run.notes;
}

function runsView(shownKeys) {
  const newestFirst = [...site.runs].reverse().sort((a, b) => (b.start_time ?? 0) - (a.start_time ?? 0));
  const rows = newestFirst.map((entry) => [
    runToggle(entry, shownKeys),
    formatTime(entry.start_time),
    entry.profile,
    joinKnown([formatHost(entry.host), entry.host.kernel && `kernel ${entry.host.kernel}`, entry.host.engine]),
    entry.stacks.join(", "),
    outcomeCounts(Object.entries(entry.outcomes)),
  ]);
  return [
    sectionHead("Runs", "The page opens with the runs that were reported last. Tick others to add them."),
    el("div", { class: "panel" }, plainTable(["Run", "Started", "Profile", "Host", "Stacks", "Results"], rows, "run-list")),
  ];
}

function runToggle({ key, name }, shownKeys) {
  function onchange(event) {
    const others = shownKeys.filter((other) => other !== key);
    const keys = event.target.checked ? [...others, key] : others;
    // An empty value tells "none" from the absent key, which means the last report.
    changeState({ run: keys.length > 0 ? keys : "" });
  }
  return el("label", {}, el("input", { type: "checkbox", id: `run-${key}`, checked: shownKeys.includes(key), onchange }), name);
}
