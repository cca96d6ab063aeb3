// Builds elements. Strings always become text nodes: nothing on the page is parsed as HTML.
"use strict";

const isAbsent = (value) => value === null || value === undefined || value === false;

/** Children may be nested in arrays; absent ones and absent attributes are left out. */
function el(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.replace(/^on/, ""), value);
    else if (!isAbsent(value)) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => !isAbsent(child)));
  return element;
}

/** A list of [term, value] pairs, without those whose value is unknown. */
function factList(facts, className = "facts") {
  const known = facts.filter(([, value]) => !isAbsent(value) && value !== "");
  const items = known.map(([term, value]) => el("div", {}, el("dt", {}, term), el("dd", {}, value)));
  return items.length > 0 && el("dl", { class: className }, items);
}

function plainTable(headings, rows, className = "") {
  const row = ([first, ...rest]) =>
    el("tr", {}, el("th", { scope: "row" }, first), rest.map((value) => el("td", {}, value)));
  return el("div", { class: "scroller" },
    el("table", { class: `plain ${className}` },
      el("thead", {}, el("tr", {}, headings.map((text) => el("th", { scope: "col" }, text)))),
      el("tbody", {}, rows.map(row))));
}

/** Only web addresses become links; `javascript:` and the like stay text. */
function webLink(url) {
  if (!/^https?:\/\//i.test(url)) return url;
  return el("a", { href: url, rel: "noreferrer" }, url.replace(/^https?:\/\//i, ""));
}

function tag(text, title = null) {
  return el("span", { class: "tag", title }, text);
}

function outcomeBadge(outcome, text = outcome) {
  const symbol = el("span", { "aria-hidden": "true" }, OUTCOMES.get(outcome).symbol);
  return el("span", { class: `badge ${outcome}` }, symbol, " ", text);
}

/** One badge for each outcome that occurs, given [outcome, count] pairs. */
function outcomeCounts(counts) {
  const byOutcome = new Map(counts);
  const present = [...OUTCOMES.keys()].filter((outcome) => byOutcome.get(outcome) > 0);
  return el("span", { class: "badges" },
    present.map((outcome) => outcomeBadge(outcome, `${byOutcome.get(outcome)} ${outcome}`)));
}

function sectionHead(title, explanation) {
  return el("header", { class: "section-head" }, el("h2", {}, title), el("p", {}, explanation));
}

function emptyState(text, command = null) {
  return el("p", { class: "empty" }, text, command && [" ", el("code", {}, command)]);
}
