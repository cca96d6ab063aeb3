// Saves tables as CSV and JSON, and drawings as SVG.
"use strict";

const EXPORT_FORMAT = 1;
const SVG_FONT = "system-ui, 'Segoe UI', Helvetica, Arial, sans-serif";
const SVG_MARGIN = 20;

/**
 * Columns are as for dataTable. `drawSvg`, if given, resolves to an SVG element.
 * @param {string} name @param {Column[]} columns
 */
function exportButtons(name, columns, rows, drawSvg = null) {
  const button = (kind, type, contentOf) => {
    const onclick = async () => saveFile(`${name}.${kind.toLowerCase()}`, type, await contentOf());
    return el("button", { class: "action", title: `Save as ${kind}`, onclick }, kind);
  };
  const exported = columns.filter((column) => column.name);
  return el("div", { class: "exports", role: "group", "aria-label": "Save as" },
    drawSvg && button("SVG", "image/svg+xml", async () => svgText(await drawSvg())),
    button("CSV", "text/csv", () => csvText(exported, rows)),
    button("JSON", "application/json", () => jsonText(exported, rows)));
}

function saveFile(name, type, content) {
  const href = URL.createObjectURL(new Blob([content], { type }));
  el("a", { href, download: `quicrig-${name}` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** @param {Column[]} columns */
function csvText(columns, rows) {
  const lines = rows.map((row) => columns.map(({ value }) => csvField(value(row))).join(","));
  return [columns.map(({ name }) => name).join(","), ...lines, ""].join("\r\n");
}

function csvField(value) {
  if (typeof value === "number" || typeof value === "boolean") return String(value);
  const text = [value ?? []].flat().join("; ");
  // A spreadsheet would run these as a formula, even in quotes.
  const defused = /^(\s*[=+\-@]|[\t\r])/.test(text) ? `'${text}` : text;
  return `"${defused.replaceAll('"', '""')}"`;
}

/** @param {Column[]} columns */
function jsonText(columns, rows) {
  const record = (row) => Object.fromEntries(columns.map(({ name, value }) => [name, value(row) ?? null]));
  return `${JSON.stringify({ format: EXPORT_FORMAT, rows: rows.map(record) }, null, 1)}\n`;
}

/** XML has no way to hold most control characters, half a surrogate pair, U+FFFE or U+FFFF. */
const withoutControls = (text) => text.replace(/[^\P{Cc}\t\n]|[\p{Cs}\ufffe\uffff]/gu, "\ufffd");
const svgText = (svg) => withoutControls(new XMLSerializer().serializeToString(svg));

/**
 * Puts a title and the conditions above a drawing, so that they travel with its figures.
 * @param {string} title @param {Conditions} conditions @param {number} width @param {number} height
 */
function captionedSvg(title, conditions, drawing, width, height) {
  const pageWidth = Math.max(width, 640);
  const lines = conditions.flatMap(([term, text]) => wrapped(`${term}: ${text}`, Math.floor(pageWidth / 7)));
  const top = SVG_MARGIN + 34 + 17 * lines.length;
  const size = { width: pageWidth + 2 * SVG_MARGIN, height: top + height + SVG_MARGIN };
  const caption = (line, row) =>
    svgEl("text", { x: SVG_MARGIN, y: SVG_MARGIN + 34 + 17 * row, fill: "#566277" }, line);
  return svgEl("svg", { ...size, "font-family": SVG_FONT, "font-size": 12, fill: "#17202e" },
    svgEl("rect", { ...size, fill: "#fff" }),
    svgEl("text", { x: SVG_MARGIN, y: SVG_MARGIN + 12, "font-size": 16, "font-weight": 600 }, title),
    lines.map(caption),
    svgEl("g", { transform: `translate(${SVG_MARGIN} ${top})` }, drawing));
}
