// Turns figures and times into text.
"use strict";

const DAY_MS = 86_400_000;
const GROUPED = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const THREE_DIGITS = new Intl.NumberFormat("en-US", {
  minimumSignificantDigits: 3,
  maximumSignificantDigits: 3,
});

const formatCount = (count) => GROUPED.format(count);
const formatFigure = (value) => (value >= 100 ? GROUPED : THREE_DIGITS).format(value);
const formatSeconds = (seconds) => (seconds ? `${formatFigure(seconds)} s` : "");
const plural = (count, noun) => `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
const joinKnown = (parts, separator = " · ") => parts.filter(Boolean).join(separator);

function formatBytes(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), units.length - 1);
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${units[power]}`;
}

function formatTime(unixSeconds) {
  const time = new Date(unixSeconds === null ? NaN : unixSeconds * 1000);
  if (Number.isNaN(time.getTime())) return "";
  return `${time.toISOString().slice(0, 16).replace("T", " ")} UTC`;
}

function formatHost(host) {
  return joinKnown([host.cpu, host.cores && plural(host.cores, "core")], ", ");
}

function formatSettings(settings) {
  return settings.map(([key, value]) => `${key}=${value}`).join(" ");
}

/** The age at the time of the run, which does not change while the page lies on a server. */
function formatImageAge(stack, run) {
  const builtMs = Date.parse(stack.image_created);
  if (Number.isNaN(builtMs)) return stack.image_created;
  const built = `built ${new Date(builtMs).toISOString().slice(0, 10)}`;
  if (run.start_time === null) return built;
  const days = Math.floor((run.start_time * 1000 - builtMs) / DAY_MS);
  return `${built}, ${days < 1 ? "under a day" : plural(days, "day")} old when run`;
}
