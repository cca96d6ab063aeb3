// The first view: the totals, what bypass gains, what failed, and a card for each stack.
"use strict";

/** @param {Cell} cell */
const isDownload = (cell) => cell.test.name.endsWith("goodput");

const OLD_IMAGE_DAYS = 180;
const ORDERS = new Map([
  ["", { label: "As in the run", compare: () => 0 }],
  ["name", { label: "Name", compare: (a, b) => compareText(a.name, b.name) }],
  ["pass", { label: "Pass rate", compare: (a, b) => (b.rate.percent ?? -1) - (a.rate.percent ?? -1) }],
]);

/** @param {Run[]} runs @param {URLSearchParams} state */
function overviewView(runs, state) {
  const cells = standingCells(runs);
  const order = chosenKey(ORDERS, state, "order");
  const stacks = stackSummaries(runs, cells).sort(ORDERS.get(order).compare);
  if (stacks.length === 0) {
    return emptyState("No stack has a result here", "To get some:", "quicrig run -s quiche -c picoquic -l DIR");
  }
  const [chart] = datapathCharts(cells);
  return [
    el("div", { class: "totals" }, totalTiles(runs, cells, stacks)),
    chart && datapathPanel(chart, state, false),
    faultsPanel(cells.filter(isFault)),
    viewHead("Stacks", "The pass rate is of a stack's newest image in both roles. It leaves out what is unsupported, skipped or a peer's fault.",
      toolbar(
        choice("order", "Order", [...ORDERS].map(([value, { label }]) => [value, label]), order),
        exportButtons("stacks", STACK_COLUMNS, stacks.flatMap(stackRecords)))),
    el("div", { class: "cards" }, stacks.map(stackCard)),
  ];
}

/** @param {Run[]} runs @param {Cell[]} cells */
function stackSummaries(runs, cells) {
  const byStack = cellsByStack(cells);
  const appearances = groupBy(runs.flatMap((run) => sortByDatapath([...run.stacks.values()])), (stack) => stack.label);
  return [...appearances].map(([name, images]) => {
    const [image, all] = [images.at(-1), byStack.get(name) ?? []];
    const own = all.filter((cell) => !cell[cell.server.label === name ? "server" : "client"].isEarlier);
    const judged = own.filter((cell) => !isPeersFault(cell, name));
    const counts = countOutcomes(judged);
    const bestAs = (role, group) => largest(group.filter((cell) => cell[role].label === name), meritOf);
    const bests = directGroups(own).map((group) => ({
      where: group[0],
      server: bestAs("server", group),
      client: bestAs("client", group),
    }));
    const isWhole = isComplete(runs.findLast((run) => run.stacks.get(image.name) === image));
    const apart = { byPeers: own.length - judged.length, earlier: all.length - own.length };
    return { name, image, counts, rate: passRateOf(counts, isWhole), bests, ...apart };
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
    return tile(joinKnown([isDownload(best) ? "Fastest" : `Best ${best.test.name}`, best.profile], " on "),
      [cellLink(addressOf(best), el("strong", {}, formatFigure(medianFigure(best)))), ` ${headlineOf(best).unit} `, markTags(marksOf(best))],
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

function stackCard({ name, image, counts, rate, bests, byPeers, earlier }) {
  const others = new Map([...counts].filter(([outcome]) => outcome !== "passed"));
  const badge = new Map(site.badges).get(name);
  return el("article", { class: "card", "aria-label": name },
    el("header", {},
      el("h3", {}, name),
      tag(datapathLabel(image.datapath)),
      image.tier === "stock" && markTags(["stock"]),
      image.ageDays > OLD_IMAGE_DAYS && tag("old image", `built over ${OLD_IMAGE_DAYS} days before the run`)),
    el("div", { class: "pass-rate" },
      el("p", {}, passRateText(rate)),
      outcomeBar(counts),
      outcomeCounts(others),
      byPeers + earlier > 0 && el("small", { class: "muted" }, "Not counted: ",
        joinKnown([byPeers > 0 && `${formatCount(byPeers)} failed by a peer`, earlier > 0 && `${formatCount(earlier)} of an earlier image`], ", "))),
    bests.map((best) => el("div", { class: "best" },
      ROLES.map((role) => bestFigure(role, best[role])),
      el("p", {}, joinKnown([!isDownload(best.where) && best.where.test.name, whereMeasured(best.where)])))),
    factList([
      ["Version", formatVersion(image.version)],
      ["Image", formatImageAge(image)],
      ["Imported from", image.source],
      ["Origin", image.origin],
      ["Build", image.is_profile_guided ? "Profile-guided" : ""],
      ["Project", webLink(image.url)],
    ]),
    el("footer", {},
      el("a", { href: fragmentOfView("interop", { stack: image.name }) }, "Interop"),
      el("a", { href: fragmentOfView("goodput", { stack: image.name }) }, "Performance"),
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
    el("span", { class: "badges" }, markTags(marksOf(cell))));
}

/** A row for each set of conditions, since a stack has a best figure under each. */
function stackRecords(stack) {
  return stack.bests.length > 0 ? stack.bests.map((best) => ({ ...stack, ...best })) : [stack];
}

const STACK_COLUMNS = [
  { name: "stack", value: (row) => row.name },
  ...["datapath", "tier", "version", "image_created", "url"].map((name) => ({ name, value: (row) => row.image[name] ?? "" })),
  ...[...OUTCOMES.keys()].map((name) => ({ name, value: (row) => row.counts.get(name) })),
  { name: "failed_by_peers", value: (row) => row.byPeers },
  ...ROLES.flatMap((role) => [
    { name: `best_${role}_mbps`, value: (row) => row[role] && medianMbps(row[role]) },
    { name: `${role}_cpu_s_per_gib`, value: (row) => row[role] && medianCost(row[role], role, "cpu_s_per_gib") },
    { name: `${role}_marks`, value: (row) => row[role] && marksOf(row[role]) },
  ]),
  ...CONDITION_COLUMNS.slice(0, 3).map(({ name, value }) => ({ name, value: (row) => row.where && value(row.where) })),
];
