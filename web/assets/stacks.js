// A card for each stack of the runs on show.
"use strict";

function stacksView(runs) {
  const appearances = runs.flatMap((run) => [...run.stacks.values()].map((stack) => ({ stack, run })));
  const cards = [...groupBy(appearances, ({ stack }) => stack.name).values()].map(stackCard);
  return [
    sectionHead("Stacks", "The pass rate counts tests and measurements that passed or failed, in either role."),
    cards.length > 0 ? el("div", { class: "cards" }, cards) : emptyState("No stack has a result here."),
  ];
}

function stackCard(appearances) {
  const { name } = appearances[0].stack;
  const cells = appearances.flatMap(({ stack, run }) =>
    run.cells.filter((cell) => cell.server === stack || cell.client === stack));
  // Runs may have used different images under one name, so every value is listed.
  const values = (valueOf) => distinct(appearances.map(({ stack, run }) => valueOf(stack, run))).filter(Boolean);
  const lines = (items) => items.length > 0 && items.map((item) => el("div", {}, item));
  return el("article", { class: "card", "aria-label": name },
    el("header", {},
      el("h3", {}, name),
      values((stack) => datapathLabel(stack.datapath)).map((label) => tag(label)),
      markTags(values((stack) => stack.tier === "stock" && "stock"))),
    passRate(cells),
    bestGoodput(name, cells),
    factList([
      ["Version", lines(values((stack) => stack.version))],
      ["Origin", lines(values((stack) => stack.origin))],
      ["Image", lines(values(formatImageAge))],
      ["Project", lines(values((stack) => stack.url).map(webLink))],
    ]));
}

function passRate(cells) {
  const counts = countOutcomes(cells);
  const passed = counts.get("passed");
  const judged = passed + counts.get("failed");
  if (judged === 0) return el("div", { class: "pass-rate" }, el("p", {}, "Nothing passed or failed"), outcomeCounts(counts));
  // Rounded down, so that 100% means no failure.
  const percent = Math.floor((100 * passed) / judged);
  counts.delete("passed");
  return el("div", { class: "pass-rate" },
    el("p", {}, el("strong", {}, `${percent}%`), ` ${passed} of ${judged} passed`),
    el("div", { class: "bar", "aria-hidden": "true" }, el("div", { style: `width: ${percent}%` })),
    outcomeCounts(counts));
}

/** One block for each measurement, profile, link and machine: figures across them do not compare. */
function bestGoodput(name, cells) {
  const measured = cells.filter((cell) => goodputOf(cell) && simulatedMbps(cell) === null);
  const conditions = (cell) => JSON.stringify([cell.test.name, cell.run.profile, cell.link, cell.run.host]);
  return [...groupBy(measured, conditions).values()].map((group) => {
    const [{ run, link, test }] = group;
    const where = joinKnown([run.profile && `profile ${run.profile}`, link, formatHost(run.host)]);
    return el("div", { class: "best" },
      ["server", "client"].map((role) => bestFigure(role, group.filter((cell) => cell[role].name === name))),
      el("p", {}, `${test.name} · ${where || "link and hardware not recorded"}`));
  });
}

function bestFigure(role, cells) {
  const caption = el("small", {}, `Best as ${role}`);
  if (cells.length === 0) return el("div", {}, caption, el("span", { class: "muted" }, "not measured"));
  const best = cells.reduce((a, b) => (goodputOf(b).median > goodputOf(a).median ? b : a));
  const peer = role === "server" ? best.client : best.server;
  return el("button", { "data-cell": best.id, title: joinKnown([`with ${peer.name}`, formatSettings(best.settings)]) },
    caption, el("strong", {}, formatFigure(goodputOf(best).median)), " Mbit/s ", markTags(marksOf(best)));
}
