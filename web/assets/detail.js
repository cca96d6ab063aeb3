// Everything about one cell, in a dialog.
"use strict";

function detailView(cell, close) {
  const { run, test } = cell;
  return el("div", { class: "sheet" },
    el("header", {},
      el("h2", { id: "detail-title" }, test.name),
      outcomeBadge(cell.outcome),
      markTags(marksOf(cell)),
      el("button", { class: "control", onclick: close, autofocus: true }, "Close")),
    el("p", { class: "pairing" }, "server ", el("b", {}, cell.server.name), ", client ", el("b", {}, cell.client.name)),
    test.description && el("p", { class: "muted" }, test.description),
    cell.reason && el("p", { class: `reason ${cell.outcome}` }, cell.reason),
    cell.warnings.map((warning) => notice("Warning", warning)),
    goodputHeadline(cell),
    factList([
      ...marksOf(cell).map((mark) => [mark[0].toUpperCase() + mark.slice(1), MARKS.get(mark)]),
      ["Settings", formatSettings(cell.settings)],
      ["Link", cell.link || describeLink(cell)],
      ["Profile", run.profile],
      ["Hardware", formatHost(run.host)],
      ["Server", describeImage(cell.server, run)],
      ["Client", describeImage(cell.client, run)],
      ["Duration", formatSeconds(cell.duration_s)],
      ["Run", joinKnown([run.name, run.id !== run.name && run.id, formatTime(run.start_time)])],
    ]),
    cell.command && [el("h3", {}, "Run it again"), el("pre", {}, cell.command)],
    cell.samples.length > 0 && [
      el("h3", {}, "Samples"),
      samplesTable(cell.samples),
      endpointTable("Settings in effect", cell.samples, "effective", (values) => distinct(values).join(", ")),
      endpointTable("Counters, median of the samples", cell.samples, "counters", (values) => formatCount(medianOf(values))),
    ],
    cell.attempts.length > 0 && [
      el("h3", {}, "Attempts and logs"),
      el("ol", { class: "attempts" }, cell.attempts.map((attempt) => attemptItem(cell, attempt))),
    ]);
}

function describeImage(stack, run) {
  const shortId = stack.image_id.replace(/^sha256:/, "").slice(0, 12);
  return joinKnown([stack.version, stack.image, shortId, formatImageAge(stack, run)]);
}

function goodputHeadline(cell) {
  const goodput = goodputOf(cell);
  if (!goodput) return null;
  const capacity = simulatedMbps(cell);
  const basis = goodput.count > 1 ? `median of ${goodput.count}, range ${formatSpread(goodput)}` : formatSpread(goodput);
  return [
    el("p", { class: "headline" },
      el("strong", {}, `${formatFigure(goodput.median)} Mbit/s`), " ", joinKnown([basis, comparisonOf(cell)])),
    capacity !== null && linkLimitNote(capacity),
  ];
}

function samplesTable(samples) {
  const columns = [
    ["Mbit/s", (sample) => formatFigure(sample.goodput_mbps)],
    ["TCP Mbit/s", (sample) => sample.tcp_goodput_mbps !== null && formatFigure(sample.tcp_goodput_mbps)],
    ["Size", (sample) => sample.bytes !== null && formatBytes(sample.bytes)],
    ["Time", (sample) => formatSeconds(sample.duration_s)],
    ["Clock", (sample) => joinKnown([sample.clock, sample.sampling_period_ms && `every ${formatFigure(sample.sampling_period_ms)} ms`], ", ")],
    ["Verified", (sample) => (sample.verified ? "yes" : "no")],
    ["Checks", (sample) => sample.checks.join(", ")],
  ].filter(([, valueOf]) => samples.some(valueOf));
  return plainTable(
    ["#", ...columns.map(([heading]) => heading)],
    samples.map((sample, index) => [index + 1, ...columns.map(([, valueOf]) => valueOf(sample))]),
    "samples");
}

/** Server and client side by side; `combine` makes one text of a key's values in all samples. */
function endpointTable(title, samples, field, combine) {
  const roles = ["server", "client"].map((role) =>
    groupBy(samples.flatMap((sample) => Object.entries(sample[role]?.[field] ?? {})), ([key]) => key));
  const rows = distinct(roles.flatMap((entries) => [...entries.keys()])).map((key) => [
    key,
    ...roles.map((entries) => (entries.has(key) ? combine(entries.get(key).map(([, value]) => value)) : "–")),
  ]);
  return rows.length > 0 && [el("h3", {}, title), plainTable(["Name", "Server", "Client"], rows, "endpoints")];
}

function attemptItem(cell, attempt) {
  const facts = joinKnown([
    cell.test.is_measurement && `repetition ${attempt.repetition}`,
    formatSeconds(attempt.duration_s),
    attempt.seed !== null && `seed ${attempt.seed}`,
  ]);
  return el("li", {},
    el("p", {}, outcomeBadge(attempt.outcome), " ", el("span", { class: "muted" }, facts)),
    attempt.reason && el("p", { class: "verbatim" }, attempt.reason),
    el("ul", { class: "logs" }, attempt.files.map((file) => el("li", {}, logLink(cell.run, file)))));
}

function logLink(run, file) {
  if (file.problem) return [file.name, el("span", { class: "muted" }, ` not copied: ${file.problem}`)];
  return [
    el("a", { href: `runs/${run.key}/logs/${file.href}` }, file.name),
    el("span", { class: "muted" }, ` ${formatBytes(file.bytes)}`),
  ];
}
