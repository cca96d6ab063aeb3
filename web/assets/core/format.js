// Turns figures and times into text.
"use strict";

const GROUPED = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const THREE_DIGITS = new Intl.NumberFormat("en-US", {
  minimumSignificantDigits: 3,
  maximumSignificantDigits: 3,
});

/** @param {number} count */
const formatCount = (count) => GROUPED.format(count);
/** @param {number} value */
const formatFigure = (value) => (value >= 100 || value === 0 ? GROUPED : THREE_DIGITS).format(value);
/** @param {number} seconds */
const formatSeconds = (seconds) => (seconds ? `${formatFigure(seconds)} s` : "");
/** @param {number} share */
const formatShare = (share) => `${Math.round(100 * share)}%`;
/** @param {number} share */
const formatChange = (share) => `${share < 0 ? "−" : "+"}${Math.abs(100 * share).toFixed(1)}%`;
/** @param {number} ratio */
const formatRatio = (ratio) => `${ratio.toFixed(2)}×`;
/** @param {number} count @param {string} noun */
const plural = (count, noun) => `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
/** @param {unknown[]} parts @param {string} separator */
const joinKnown = (parts, separator = " · ") => parts.filter(Boolean).join(separator);
/** @param {string} text @param {number} length */
const shorten = (text, length) => (text.length > length ? `${text.slice(0, length - 1)}…` : text);
/** @param {string} text */
const capitalise = (text) => text[0].toUpperCase() + text.slice(1);
/** @param {Pairs} settings */
const formatSettings = (settings) => settings.map(([key, value]) => `${key}=${value}`).join(" ");
/** @param {string} id */
const formatImageId = (id) => id.replace(/^sha256:/, "").slice(0, 12);
/** @param {string} version */
const formatVersion = (version) => version.replace(/\b([0-9a-f]{12})[0-9a-f]{28}\b/g, "$1");
/** @param {string} server @param {string} client */
const formatPair = (server, client) => `${server} → ${client}`;

/**
 * Lines of about this many characters, broken at spaces.
 * @param {string} text @param {number} length
 */
const wrapped = (text, length) => text.match(new RegExp(`\\S.{0,${length - 1}}(?= |$)|\\S{1,${length}}`, "g")) ?? [];

/** @param {number} bytes */
function formatBytes(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), units.length - 1);
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${units[power]}`;
}

/** @param {number | null} unixSeconds */
function formatTime(unixSeconds) {
  const time = new Date(unixSeconds === null ? NaN : unixSeconds * 1000);
  if (Number.isNaN(time.getTime())) return "";
  return `${time.toISOString().slice(0, 16).replace("T", " ")} UTC`;
}

/**
 * Takes a run, or its entry in the site's list.
 * @param {Run | RunEntry} run
 */
const formatRun = (run) => joinKnown([run.name, formatTime(run.start_time)], ", ");

/** @param {Host} host */
function formatHost({ cpu, cores }) {
  return joinKnown([cpu, cores && plural(cores, "core")], ", ");
}

/** @param {{min: number, max: number, count: number, deviation?: number}} figure */
function formatSpread({ min, max, count, deviation }) {
  if (!isAbsent(deviation)) return `± ${formatFigure(deviation)}`;
  return count === 1 ? "1 sample" : `${formatFigure(min)}–${formatFigure(max)}`;
}

/** @param {Stack} stack */
function formatImageAge(stack) {
  if (stack.built === null) return stack.image_created;
  const built = `built ${formatTime(stack.built).slice(0, 10)}`;
  if (stack.ageDays === null) return built;
  return `${built}, ${stack.ageDays < 1 ? "under a day" : plural(stack.ageDays, "day")} before the run`;
}
