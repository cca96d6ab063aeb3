// An attempt's datagrams as a sequence chart, below a plot of the bytes delivered. trace/ladder.py writes the data.
"use strict";

// styles/detail.css has the same height.
const RUNG_HEIGHT = 44;
const SPARE_RUNGS = 6;
const PLOT = { width: 600, height: 90 };
const LEAST_PAUSE_US = 500_000;

/** @typedef {[number, number | null, Role, string, number, number, number, string, number]} Rung */

/** @param {Rung} rung */
const isHarmed = ([, , , fate]) => fate !== "delivered" && fate !== "unknown";
/** @param {number} micros */
const formatMoment = (micros) => (micros / 1e6).toFixed(4);

/**
 * Only the rows in sight are built, so their number costs next to nothing.
 * @param {Element} holder @param {{rows: Rung[], cited: number[], counts: string, end_us: number, left_out: number}} ladder
 */
function showPackets(holder, { rows, cited, counts, end_us: endUs, left_out: leftOut }) {
  const marked = new Set(cited);
  const harmed = [...rows.keys()].filter((place) => isHarmed(rows[place]));
  const sheet = el("div", { style: `height: ${rows.length * RUNG_HEIGHT}px` });
  const scroller = el("div", { class: "ladder", tabindex: 0, role: "region", "aria-label": "Sequence of the datagrams", onscroll: draw }, sheet);
  const spanUs = Math.max(1, endUs, rows.at(-1)?.[0] ?? 0);
  const cursor = el("i", { class: "cursor" });
  let target = -1;

  function draw() {
    const first = Math.floor(scroller.scrollTop / RUNG_HEIGHT);
    const from = Math.max(0, first - SPARE_RUNGS);
    const visible = rows.slice(from, first + Math.ceil(scroller.clientHeight / RUNG_HEIGHT) + SPARE_RUNGS);
    fill(sheet, visible.map((_, step) => rungElement(rows, from + step, marked.has(from + step))));
    cursor.style.left = `${(100 * (rows[Math.min(first + 2, rows.length - 1)]?.[0] ?? 0)) / spanUs}%`;
  }
  function goTo(place) {
    target = place;
    scroller.scrollTop = (place - 2) * RUNG_HEIGHT;
    draw();
  }
  const button = (label, onclick) => el("button", { class: "action", onclick }, label);
  const next = (label, places) => places.length > 0 && button(label, () => goTo(places.find((place) => place > target) ?? places[0]));
  function seek({ currentTarget, clientX }) {
    const { left, width } = currentTarget.getBoundingClientRect();
    goTo(Math.max(0, rows.findLastIndex(([time]) => time <= (spanUs * (clientX - left)) / width)));
  }
  const harms = [...groupBy(harmed, (place) => rows[place][3])].map(([fate, { length }]) => `${formatCount(length)} ${fate}`);
  fill(holder,
    el("p", { class: "muted" }, joinKnown([
      plural(rows.length + leftOut, "datagram"),
      ...(harms.length > 0 ? harms : ["none seen to be lost"]),
      leftOut > 0 && `${formatCount(leftOut)} from the middle are left out`,
    ], ", ")),
    el("figure", {},
      el("figcaption", {}, el("span", {}, `${formatBytes(rows.at(-1)?.[8] ?? 0)} of ${counts} reached the client`)),
      el("div", { class: "delivery", onclick: seek }, deliveryPlot(rows, harmed, cited, spanUs), cursor),
      el("figcaption", {}, el("span", {}, "0 s"), harmed.length > 0 && el("span", {}, "red ticks are losses"), el("span", {}, formatSeconds(spanUs / 1e6)))),
    el("div", { class: "jumps" }, button("Start", () => goTo(0)), next("Next cited", cited), next("Next loss", harmed), button("End", () => goTo(rows.length - 1))),
    el("div", { class: "lifelines" }, el("b", {}, "client"), el("span", {}, "seconds, and frame in its capture"), el("b", {}, "server")),
    scroller);
  goTo(cited[0] ?? 0);
}

/** @param {Rung[]} rows @param {number[]} harmed @param {number[]} cited @param {number} spanUs */
function deliveryPlot(rows, harmed, cited, spanUs) {
  const { width, height } = PLOT;
  const xOf = (place) => Math.round((width * rows[place][0]) / spanUs);
  const total = Math.max(1, rows.at(-1)?.[8] ?? 0);
  // One step for each column of pixels, however many datagrams it has.
  const reached = new Map(rows.map((row, place) => [xOf(place), row[8]]));
  const steps = [...reached].map(([x, bytes]) => `H${x}V${((height - 2) * (1 - bytes / total) + 1).toFixed(1)}`).join("");
  const ticks = (places, from) => distinct(places.map(xOf)).map((x) => `M${x} ${from}V${height}`).join("");
  return svgEl("svg", { viewBox: `0 0 ${width} ${height}`, preserveAspectRatio: "none", role: "img", "aria-label": "Bytes delivered over time" },
    svgEl("path", { class: "cited", d: ticks(cited, 0) }),
    svgEl("path", { class: "bytes", d: `M0 ${height - 1}${steps}H${width}` }),
    svgEl("path", { class: "losses", d: ticks(harmed, height - 9) }));
}

/** @param {Rung[]} rows @param {number} place @param {boolean} isCited */
function rungElement(rows, place, isCited) {
  const [time, transit, sender, fate, leftFrame, rightFrame, size, text] = rows[place];
  const pause = place > 0 ? time - rows[place - 1][0] : 0;
  const end = (role, frame) => el("small", {}, frame > 0 && [formatMoment(role === sender ? time : time + (transit ?? 0)), el("br"), `#${frame}`]);
  const remark = joinKnown([pause >= LEAST_PAUSE_US && `after ${formatSeconds(pause / 1e6)}`, `${formatCount(size)} B`, isHarmed(rows[place]) && fate, isCited && "cited"]);
  return el("div", { class: `rung from-${sender} is-${fate}${isCited ? " cited" : ""}`, style: `top: ${place * RUNG_HEIGHT}px` },
    end("client", leftFrame),
    el("div", { title: text }, el("span", {}, text), el("i"), el("small", {}, remark)),
    end("server", rightFrame));
}
