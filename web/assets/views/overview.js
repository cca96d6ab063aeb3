// The first view: the totals, a card for each stack, and what failed.
"use strict";

const OLD_IMAGE_DAYS = 180;
const MAX_LISTED_CAUSES = 12;
const MAX_PAIRS_PER_CAUSE = 3;
const ORDERS = new Map([
  ["", { label: "As in the run", compare: () => 0 }],
  ["name", { label: "Name", compare: (a, b) => compareText(a.name, b.name) }],
  ["pass", { label: "Pass rate", compare: (a, b) => (b.rate.percent ?? -1) - (a.rate.percent ?? -1) }],
]);

/** @param {Run[]} runs @param {URLSearchParams} state */
function overviewView(runs, state) {
  const cells = cellsOf(runs);
  const order = chosenKey(ORDERS, state, "order");
  const stacks = stackSummaries(runs, cells).sort(ORDERS.get(order).compare);
  if (stacks.length === 0) {
    return emptyState("No stack has a result here", "To get some:", "quicrig run -s quiche -c picoquic -l DIR");
  }
  return [
    el("div", { class: "totals" }, totalTiles(runs, cells, stacks)),
    viewHead("Stacks", "The pass rate is over both roles, and leaves out only what is unsupported or skipped.",
      toolbar(
        choice("order", "Order", [...ORDERS].map(([value, { label }]) => [value, label]), order),
        exportButtons("stacks", STACK_COLUMNS, stacks.flatMap(stackRecords)))),
    el("div", { class: "cards" }, stacks.map(stackCard)),
    faultsPanel(cells.filter(isFault)),
  ];
}

/** @param {Run[]} runs @param {Cell[]} cells */
function stackSummaries(runs, cells) {
  const byStack = cellsByStack(cells);
  const appearances = groupBy(runs.flatMap((run) => sortByDatapath([...run.stacks.values()])), (stack) => stack.label);
  return [...appearances].map(([name, images]) => {
    const own = byStack.get(name) ?? [];
    const counts = countOutcomes(own);
    const bestAs = (role, group) => largest(group.filter((cell) => cell[role].label === name), meritOf);
    const bests = directGroups(own).map((group) => ({
      where: group[0],
      server: bestAs("server", group),
      client: bestAs("client", group),
    }));
    const isWhole = runs.filter((run) => images.includes(run.stacks.get(images[0].name))).every(isComplete);
    return { name, images, counts, rate: passRateOf(counts, isWhole), bests };
  });
}

/**
 * The figures from direct links, in groups that may be compared within.
 * @param {Cell[]} cells
 */
function directGroups(cells) {
  return groupsOf(cells.filter((cell) => hasFigure(cell) && !isSimulated(cell)), footingOf);
}

function passRateText({ passed, tried, hasVerdict, percent }) {
  if (!hasVerdict) return "Nothing passed or failed";
  return [el("strong", {}, percent === null ? "Incomplete" : `${percent}%`), ` ${formatCount(passed)} of ${formatCount(tried)} passed`];
}

/** @param {Run[]} runs @param {Cell[]} cells */
function totalTiles(runs, cells, stacks) {
  const counts = countOutcomes(cells);
  const tile = (label, figure, ...more) => el("div", { class: "total" }, el("h2", {}, label), el("p", {}, figure), more);
  const fastest = (group) => {
    const best = largest(group, meritOf);
    return tile(joinKnown(["Fastest", best.profile], " on "),
      [cellLink(addressOf(best), el("strong", {}, formatFigure(medianFigure(best)))), ` ${headlineOf(best).unit} `, markTags(best.marks)],
      el("small", { class: "who" }, pairOf(best)),
      el("small", {}, whereMeasured(best)));
  };
  return [
    tile(`${plural(cells.length, "result")} of ${plural(stacks.length, "stack")}`,
      passRateText(passRateOf(counts, runs.every(isComplete))),
      outcomeBar(counts),
      el("div", {}, outcomeCounts(counts), cells.some(isFault) && el("button", { class: "link why", onclick: goToFaults }, "Why?"))),
    directGroups(cells).map(fastest),
  ];
}

function goToFaults() {
  const faults = document.querySelector(".faults");
  /** @type {HTMLElement} */ (faults.querySelector(".link")).focus({ preventScroll: true });
  faults.scrollIntoView();
}

function stackCard({ name, images, counts, rate, bests }) {
  // Runs may have used different images under one name, so every value is listed.
  const values = (valueOf) => distinct(images.map(valueOf)).filter(Boolean);
  const lines = (items) => items.length > 0 && items.map((item) => el("div", {}, item));
  const isOld = images.some((image) => image.ageDays > OLD_IMAGE_DAYS);
  const others = new Map([...counts].filter(([outcome]) => outcome !== "passed"));
  const badge = new Map(site.badges).get(name);
  return el("article", { class: "card", "aria-label": name },
    el("header", {},
      el("h3", {}, name),
      values((image) => datapathLabel(image.datapath)).map((label) => tag(label)),
      markTags(values((image) => image.tier === "stock" && "stock")),
      isOld && tag("old image", `built over ${OLD_IMAGE_DAYS} days before the run`)),
    el("div", { class: "pass-rate" },
      el("p", {}, passRateText(rate)),
      outcomeBar(counts),
      outcomeCounts(others)),
    bests.map((best) => el("div", { class: "best" },
      ROLES.map((role) => bestFigure(role, best[role])),
      el("p", {}, whereMeasured(best.where)))),
    factList([
      ["Version", lines(values((image) => formatVersion(image.version)))],
      ["Image", lines(values(formatImageAge))],
      ["Imported from", lines(values((image) => image.source))],
      ["Origin", lines(values((image) => image.origin))],
      ["Project", lines(values((image) => image.url).map(webLink))],
    ]),
    el("footer", {},
      el("a", { href: fragmentOfView("interop", { stack: images[0].name }) }, "Interop"),
      el("a", { href: fragmentOfView("goodput", { stack: images[0].name }) }, "Goodput"),
      badge && el("a", { href: `badges/${badge}` }, "Badge")));
}

/** @param {Role} role @param {Cell} cell */
function bestFigure(role, cell) {
  const caption = el("small", {}, `Best as ${role}`);
  if (!cell) return el("div", {}, caption, el("span", { class: "muted" }, "not measured"));
  const cost = medianCost(cell, role, "cpu_s_per_gib");
  const title = joinKnown([cell.test.name, pairOf(cell), formatSettings(cell.settings)]);
  return el("button", { "data-cell": addressOf(cell), title },
    caption,
    el("strong", {}, formatFigure(medianFigure(cell))), el("span", { class: "unit" }, ` ${headlineOf(cell).unit}`),
    cost !== null && el("small", { class: "cost" }, `${formatFigure(cost)} CPU s/GiB`),
    el("span", { class: "badges" }, markTags(cell.marks)));
}

/** A row for each set of conditions, since a stack has a best figure under each. */
function stackRecords(stack) {
  return stack.bests.length > 0 ? stack.bests.map((best) => ({ ...stack, ...best })) : [stack];
}

const STACK_COLUMNS = [
  { name: "stack", value: (row) => row.name },
  ...["datapath", "tier", "version", "image_created", "url"].map((name) => ({
    name,
    value: (row) => joinKnown(distinct(row.images.map((image) => image[name])), "; "),
  })),
  ...[...OUTCOMES.keys()].map((name) => ({ name, value: (row) => row.counts.get(name) })),
  ...ROLES.flatMap((role) => [
    { name: `best_${role}_mbps`, value: (row) => row[role] && medianMbps(row[role]) },
    { name: `${role}_cpu_s_per_gib`, value: (row) => row[role] && medianCost(row[role], role, "cpu_s_per_gib") },
    { name: `${role}_marks`, value: (row) => row[role]?.marks },
  ]),
  ...CONDITION_COLUMNS.slice(0, 3).map(({ name, value }) => ({ name, value: (row) => row.where && value(row.where) })),
];

/**
 * Faults whose reasons differ only in their numbers are most likely one fault.
 * @param {Cell[]} faults
 */
function faultsPanel(faults) {
  if (faults.length === 0) return null;
  const causes = groupsOf(faults, (cell) => [cell.outcome, cell.test.name, cell.reason.replace(/\d[\d,.]*/g, "")])
    .sort((a, b) => b.length - a.length);
  const pairs = (cells) => el("div", { class: "pair-list" },
    cells.slice(0, MAX_PAIRS_PER_CAUSE).map((cell) => cellLink(addressOf(cell), pairOf(cell))),
    cells.length > MAX_PAIRS_PER_CAUSE && allOfCause(cells));
  const columns = [
    { label: "Outcome", value: (cells) => cells, show: (cells) => outcomeBadge(cells[0].outcome, `${cells.length} ${cells[0].outcome}`) },
    { label: "Test", value: ([cell]) => cell.test.name },
    { label: "Reason", value: ([cell]) => cell.reason || "none recorded", show: (text) => el("span", { class: "clamped" }, text) },
    { label: "Server → client", value: (cells) => cells, show: pairs },
  ];
  return panel("faults", ["Why did it fail?"],
    exportButtons("faults", [...IDENTITY_COLUMNS, ...OUTCOME_COLUMNS, ...CONDITION_COLUMNS], faults),
    longTable(columns, causes, MAX_LISTED_CAUSES, "stacking"));
}

/** @param {Cell[]} cell */
function allOfCause([{ test, outcome }, ...rest]) {
  const href = fragmentOfView(test.is_measurement ? "goodput" : "interop", { test: test.name, outcome });
  return el("a", { href }, `and ${rest.length + 1 - MAX_PAIRS_PER_CAUSE} more`);
}
