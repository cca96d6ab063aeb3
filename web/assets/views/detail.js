// Everything about one cell, in a dialog.
"use strict";

const FILE_KINDS = new Map([
  ["Captures", /\.pcap(ng)?$/],
  ["qlog", /\.s?qlog\b|(^|\/)qlog\//],
  ["Logs", /(?:)/],
]);
const PURPOSES = new Map([["warmup", "warm-up"], ["perf", "for the CPU profile"], ["gaps", "for the packet gaps"]]);

/** @param {OpenCell} cell */
function detailView(cell, close) {
  const { run, test, server, client } = cell;
  const section = (title, ...content) => el("section", {}, el("h3", {}, title), content);
  const overTimeLink = fragmentOfView("history", { server: server.label, client: client.label, test: test.name });
  return el("div", { class: "sheet" },
    el("header", {},
      el("div", {},
        el("h2", { id: "detail-title" }, test.name),
        outcomeBadge(cell.outcome),
        markTags(hasFigure(cell) ? marksOf(cell) : [cell.flaky && "flaky", hasEarlierImage(cell) && "earlier image"].filter(Boolean))),
      el("button", { id: "close-detail", class: "action", onclick: close, autofocus: true }, "Close"),
      el("p", {}, "server ", el("b", {}, server.name), " → client ", el("b", {}, client.name))),
    cell.reason && el("p", { class: `reason of-${cell.outcome}` }, cell.reason),
    cell.knownFailure && notice("Known failure", cell.knownFailure),
    cell.warnings.map((warning) => notice("Warning", warning)),
    hasFigure(cell) && figureHeadline(cell),
    cell.figure && el("div", { class: "headline" },
      el("p", {}, el("strong", {}, cell.figure.text)),
      cell.figure.values && el("p", {}, cell.figure.values.map(formatFigure).join("; "))),
    test.description && el("p", { class: "muted" }, test.description),
    packetsSection(cell, section),
    cell.command && section("Run it again", commandBlock(cell.command)),
    cell.samples.length > 0 && section("Samples", samplesTable(cell)),
    linkSection(cell, section),
    seriesSection(cell, section),
    rolesTable("Cost, median of the samples", costRows(cell), section),
    cell.attempts.length > 0 && section("Attempts and files",
      !runEntry(run.key).has_logs && notice("Pruned", "this run's files have been removed from the site."),
      el("ol", { class: "attempts" }, cell.attempts.map((attempt) => attemptItem(cell, attempt)))),
    flameGraphLinks(cell, section),
    section("Conditions", factList([
      ["Settings", formatSettings(cell.settings)],
      ...conditionsOf([cell]),
      ["Shape", cell.shape && describeShape(cell.shape)],
      ["Scenario", cell.link !== linkOf(cell) && cell.link],
      ...ROLES.map((role) => [capitalise(role), describeImage(cell[role])]),
      ...ROLES.map((role) => [`${capitalise(role)}'s card`, cell.hardware && describeCard(cell.hardware[role])]),
      ["Duration", formatSeconds(cell.duration_s)],
    ])),
    rolesTable("Counters, median of the samples", reportedRows(cell, "counters", (values) => formatCount(medianOf(values))), section),
    rolesTable("Settings in effect", reportedRows(cell, "effective", (values) => distinct(values).join(", ")), section),
    site.runs.length > 1 && el("p", {}, el("a", { href: overTimeLink }, "This cell over time")));
}

/** @param {Log} file */
const isLadder = ({ name, href }) => name === "sim/packets.json" && Boolean(href);

/**
 * Of the attempt that gave the cell its reason, or else of the last one.
 * @param {OpenCell} cell
 */
function packetsSection({ run, attempts, outcome, reason }, section) {
  const drawable = runEntry(run.key).has_logs ? attempts.filter((attempt) => attempt.files.some(isLadder)) : [];
  const attempt = drawable.find((each) => each.outcome === outcome && each.reason === reason) ?? drawable.at(-1);
  if (!attempt) return null;
  async function draw(holder) {
    const ladder = await runScript(`runs/${run.key}/logs/${attempt.files.find(isLadder).href}?${run.revision}`);
    if (ladder) showPackets(holder, ladder);
    else fill(holder, notice("No packets", "their file is missing or damaged. Report the run again.", true));
  }
  const title = attempts.length > 1 ? `Packets of attempt ${attempts.indexOf(attempt) + 1}` : "Packets";
  return section(title, whenShown(el("div", { class: "packets" }), draw));
}

/** @param {Stack} stack */
function describeImage(stack) {
  const libraries = stack.libraries.slice(1).map(({ name, version }) => joinKnown([name, version], " "));
  const build = stack.is_profile_guided && "profile-guided";
  return joinKnown([stack.version, build, stack.image, formatImageId(stack.image_id), formatImageAge(stack), libraries.join(", ")]);
}

/** @param {Card} card */
function describeCard({ host, port, vf, driver, firmware, speed_mbps, mtu }) {
  return joinKnown([
    host,
    port,
    !isAbsent(vf) && `VF ${vf}`,
    driver,
    firmware && `firmware ${firmware}`,
    speed_mbps && `${formatCount(speed_mbps)} Mbit/s`,
    mtu && `MTU ${mtu}`,
  ]);
}

/** @param {Cell} cell */
function figureHeadline(cell) {
  const [summary, limit] = [summaryOf(cell), limitOf(cell)];
  const basis = summary.count > 1 ? `median of ${summary.count}, range ${formatSpread(summary)}` : formatSpread(summary);
  return el("div", { class: "headline" },
    el("p", {}, el("strong", {}, formatFigure(summary.median)), ` ${headlineOf(cell).unit}`),
    el("p", {}, joinKnown([basis, summary.interval && `${formatShare(summary.confidence)} interval ${summary.interval.map(formatFigure).join("–")}`, comparisonOf(cell)])),
    limit && el("p", {}, "Limited by ", el("b", {}, LIMITS.get(limit.side) ?? limit.side), ` in ${limit.count} of ${plural(summary.count, "sample")}`),
    el("p", { class: "muted" }, whereMeasured(cell)),
    isSimulated(cell) && simulatedLinkNotice(cell.capacity),
    legend(markLegend(marksOf(cell))));
}

/** @param {OpenCell} cell */
function samplesTable(cell) {
  const { samples, test: { metrics: [headline, ...others] } } = cell;
  const leftOut = (what, taken) => taken.length > 0 &&
    footnote(`${what}, part of no figure: ${taken.map((sample) => formatFigure(valueIn(sample, headline))).join("; ")} ${headline.unit}.`);
  const top = Math.max(...headlineValues(cell));
  const withBar = (rate) => [el("span", { class: "sample-bar", style: `--share: ${rate / top || 0}` }), formatFigure(rate)];
  const clockOf = ({ clock, sampling_period_ms: period }) => joinKnown([clock, period && `every ${formatFigure(period)} ms`], ", ");
  const columns = [
    { name: "sample", label: "#", value: (sample) => samples.indexOf(sample) + 1 },
    numberColumn(headline.name, headline.unit, (sample) => valueIn(sample, headline), withBar),
    ...others.map((metric) => numberColumn(metric.name, `${metric.label} (${metric.unit})`, (sample) => valueIn(sample, metric))),
    numberColumn("tcp_goodput_mbps", "TCP Mbit/s", (sample) => sample.tcp_goodput_mbps),
    ...["requests", "failed", "unfinished"].map((name) =>
      numberColumn(name, samples.some((sample) => sample[name]) && capitalise(name), (sample) => sample[name], formatCount)),
    numberColumn("bytes", "Size", (sample) => sample.bytes, formatBytes),
    numberColumn("duration_s", "Time", (sample) => sample.duration_s, formatSeconds),
    { name: "limit", label: "Limit", value: (sample) => sample.limit },
    { name: "clock", label: "Clock", value: clockOf },
    { name: "verified", label: headline.name === GOODPUT.name && "Verified", value: (sample) => (sample.verified ? "yes" : "no") },
    { name: "marks", label: cell.samples.some((sample) => sample.marks.length > 0) && "Marks", value: (sample) => sample.marks, show: markTags },
    { name: "checks", value: (sample) => sample.checks },
  ];
  const checks = distinct(samples.flatMap((sample) => sample.checks));
  return [
    exportButtons("samples", columns, samples),
    dataTable(columns, samples, "samples"),
    leftOut("Warm-up", cell.warmups),
    leftOut("Disturbed", cell.set_aside),
    checks.length > 0 && footnote(`Checked by the runner: ${checks.join(", ")}.`),
  ];
}

/** @param {Cell} cell */
function linkSection(cell, section) {
  const known = LINK_METRICS.filter(({ name }) => cell.shape && cell.figures.has(name));
  const facts = known.map(({ name, label, unit }) => [label, `${formatFigure(cell.figures.get(name).median)} ${unit}`]);
  return facts.length > 0 && section("On the link, median of the samples", factList(facts));
}

/** Rows are [name, the server's text, the client's text]. */
function rolesTable(title, rows, section) {
  const columns = ["name", ...ROLES].map((name, place) =>
    ({ name, label: capitalise(name), value: (row) => row[place], isNumber: place > 0 }));
  return rows.length > 0 && section(title, exportButtons("endpoints", columns, rows), dataTable(columns, rows, "endpoints"));
}

/** @param {Cell} cell */
function costRows(cell) {
  const costs = [...COSTS].map(([name, { label, unit, format }]) => [
    `${label} (${unit})`,
    ...ROLES.map((role) => medianCost(cell, role, name)).map((value) => (value === null ? null : format(value))),
  ]);
  const medianDrops = (values) => (values.includes(null) ? "not counted" : formatCount(medianOf(values)));
  const drops = rowsByKey(cell, (sample, role) => sample.costs[role]?.drops, medianDrops);
  return [...costs.filter(([, server, client]) => server || client), ...drops.map(([place, ...counts]) => [`Drops, ${place}`, ...counts])];
}

/** @param {Cell} cell @param {string} field */
const reportedRows = (cell, field, combine) => rowsByKey(cell, (sample, role) => sample[role]?.[field], combine);

/**
 * `combine` makes one text of the values that a key has in all the samples.
 * @param {Cell} cell
 */
function rowsByKey(cell, entriesOf, combine) {
  const roles = ROLES.map((role) =>
    groupBy(cell.samples.flatMap((sample) => Object.entries(entriesOf(sample, role) ?? {})), ([key]) => key));
  return distinct(roles.flatMap((entries) => [...entries.keys()])).map((key) => [
    key,
    ...roles.map((entries) => (entries.has(key) ? combine(entries.get(key).map(([, value]) => value)) : null)),
  ]);
}

/** @param {Cell} cell */
function flameGraphLinks(cell, section) {
  const rows = profiledRoles(cell).filter((row) => row.profile.flame_graph?.file);
  const link = (row) => el("li", {}, el("a", { href: flameGraphUrl(row) }, row.label));
  return rows.length > 0 && section("Flame graphs", el("ul", { class: "files" }, rows.map(link)));
}

/** @param {Cell} cell @param {Attempt} attempt */
function attemptItem({ run, test }, attempt) {
  const facts = joinKnown([
    test.is_measurement && (PURPOSES.get(attempt.purpose) ?? `repetition ${attempt.repetition}`),
    formatSeconds(attempt.duration_s),
    attempt.seed !== null && `seed ${attempt.seed}`,
    attempt.unfaithful && "the link fell behind",
  ]);
  const byKind = groupBy(attempt.files.filter((file) => !isLadder(file)), (file) => [...FILE_KINDS].find(([, pattern]) => pattern.test(file.name))[0]);
  const list = (files) => el("ul", { class: "files" }, files.map((file) => el("li", {}, fileLink(run, file))));
  return el("li", {},
    el("p", {}, outcomeBadge(attempt.outcome), " ", el("span", { class: "muted" }, facts)),
    attempt.reason && el("p", { class: "verbatim" }, attempt.reason),
    runEntry(run.key).has_logs && factList([
      ...[...byKind].map(([kind, files]) => [kind, list(files)]),
      ["Only in the run's directory", attempt.others?.join(", ")],
    ]));
}

/** @param {Run} run @param {Log} file */
function fileLink(run, file) {
  if (file.problem) return [file.name, el("span", { class: "muted" }, ` not copied: ${file.problem}`)];
  // A qlog is served as text, but its viewers go by its own name.
  const download = /\.s?qlog(\.gz)?$/.test(file.name) && file.name.split("/").at(-1);
  return [
    el("a", { href: `runs/${run.key}/logs/${file.href}`, download }, file.name),
    el("span", { class: "muted size" }, ` ${formatBytes(file.bytes)}`),
  ];
}
