// The small parts that every view is made of.
"use strict";

function viewHead(title, explanation, ...controls) {
  return el("header", { class: "view-head" },
    el("div", {}, el("h2", {}, title), el("p", {}, explanation)), controls);
}

/** `heading` holds the title and whatever stands beside it. */
function panel(className, [title, ...beside], actions, ...children) {
  return el("article", { class: `panel ${className}` },
    el("header", {}, el("h3", {}, title), beside, actions), children);
}

/** A list of [term, value] pairs, without those whose value is unknown. */
function factList(facts, className = "facts") {
  const known = facts.filter(([, value]) => !isAbsent(value) && value !== "");
  const items = known.map(([term, value]) => el("div", {}, el("dt", {}, term), el("dd", {}, value)));
  return items.length > 0 && el("dl", { class: className }, items);
}

/** @param {Conditions} conditions */
const conditionList = (conditions) => factList(conditions, "conditions");
const codeIfAny = (text) => text !== "" && el("code", {}, text);
const footnote = (...text) => el("p", { class: "footnote" }, text);

/** Only web addresses become links; `javascript:` and the like stay text. */
function webLink(url) {
  if (!/^https?:\/\//i.test(url)) return url;
  return el("a", { href: url, rel: "noreferrer" }, url.replace(/^https?:\/\//i, ""));
}

function tag(text, title = null) {
  return el("span", { class: "tag", title }, text);
}

const markTags = (marks) => marks.map((mark) => tag(mark, MARKS.get(mark)));

function markLegend(marks) {
  return distinct(marks).map((mark) => el("li", {}, tag(mark), " ", MARKS.get(mark)));
}

/** @param {Outcome} outcome @param {string} text */
function outcomeBadge(outcome, text = outcome) {
  const symbol = el("span", { "aria-hidden": "true" }, OUTCOMES.get(outcome).symbol);
  return el("span", { class: `badge ${outcome}` }, symbol, " ", text);
}

/**
 * One badge for each outcome that occurs, given a Map of counts.
 * @param {Counts} counts
 */
function outcomeCounts(counts) {
  const present = [...OUTCOMES.keys()].filter((outcome) => counts.get(outcome) > 0);
  const badge = (outcome) => outcomeBadge(outcome, `${formatCount(counts.get(outcome))} ${outcome}`);
  return el("span", { class: "badges" }, present.map(badge));
}

/**
 * The same as proportions. It only ever stands beside the counts in words.
 * @param {Counts} counts
 */
function outcomeBar(counts) {
  const part = ([outcome, count]) => count > 0 && el("span", { class: outcome, style: `flex: ${count}` });
  return el("span", { class: "outcome-bar", "aria-hidden": "true" }, [...counts].map(part));
}

/** @param {Outcome[]} outcomes */
function outcomeLegend(outcomes) {
  return [...OUTCOMES].filter(([outcome]) => outcomes.includes(outcome))
    .map(([outcome, { meaning }]) => el("li", {}, outcomeBadge(outcome), " ", meaning));
}

const legend = (...items) => el("ul", { class: "legend" }, items);

function notice(subject, text, isSevere = false) {
  return el("p", { class: isSevere ? "notice severe" : "notice" }, el("strong", {}, `${subject}: `), text);
}

/** Its content is drawn when it is first opened. */
function folded(summary, draw) {
  const details = el("details", {}, el("summary", {}, summary));
  details.addEventListener("toggle", () => details.append(draw()), { once: true });
  return details;
}

function copyButton(text) {
  // Browsers keep the clipboard from a page that comes over plain HTTP.
  if (!navigator.clipboard) return null;
  async function onclick({ target }) {
    const outcome = navigator.clipboard.writeText(text).then(() => "Copied", () => "Not allowed");
    target.textContent = await outcome;
  }
  return el("button", { class: "action", "aria-live": "polite", onclick }, "Copy");
}

const commandBlock = (command) => el("div", { class: "command" }, el("pre", {}, command), copyButton(command));

function emptyState(title, advice = null, command = null) {
  return el("div", { class: "empty" },
    el("h3", {}, title), advice && el("p", {}, advice), command && commandBlock(command));
}

/** app.js opens the detail of any element that has `data-cell`. */
function cellLink(address, ...children) {
  return el("button", { class: "link", "data-cell": address }, children);
}

/** A menu whose choice is the URL's `key`. Options are [value, text]; "" removes the key. */
function choice(key, label, options, chosen, alsoChange = {}) {
  // A value from the URL is offered even if nothing has it, so that it can be seen and undone.
  const isOffered = !chosen || options.some(([value]) => value === chosen);
  const onchange = ({ target }) => changeState({ ...alsoChange, [key]: target.value || null });
  const option = ([value, text]) => el("option", { value, selected: value === chosen }, text);
  return el("label", { class: "choice" }, el("span", {}, label),
    el("select", { id: `choice-${key}`, name: key, onchange }, options.map(option), !isOffered && option([chosen, chosen])));
}

const asOptions = (values) => values.map((value) => [value, value]);
const toolbar = (...controls) => el("div", { class: "toolbar" }, controls);

/** Links that choose one of a Map's `{label}` values. */
function tabs(entries, current, fragmentOf) {
  const link = ([name, { label }]) =>
    el("a", { id: `tab-${name}`, href: fragmentOf(name), "aria-current": name === current && "true" }, label);
  return el("nav", { class: "tabs", "aria-label": "Parts of this view" }, [...entries].map(link));
}

/** The key that the URL chooses, or else the first. */
function chosenKey(entries, state, key) {
  return entries.has(state.get(key)) ? state.get(key) : entries.keys().next().value;
}
