// Builds elements. Strings always become text nodes: nothing on the page is parsed as HTML.
"use strict";

const SVG_NAMESPACE = "http://www.w3.org/2000/svg";

/** @param {unknown} value */
const isAbsent = (value) => value === null || value === undefined || value === false;

/**
 * Children may be nested in arrays; absent ones and absent attributes are left out.
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} name
 * @param {Record<string, any>} attributes
 */
function el(name, attributes = {}, ...children) {
  return furnish(document.createElement(name), attributes, children);
}

/** @param {string} name @param {Record<string, any>} attributes */
function svgEl(name, attributes = {}, ...children) {
  return furnish(document.createElementNS(SVG_NAMESPACE, name), attributes, children);
}

/**
 * @template {Element} T
 * @param {T} element
 * @param {Record<string, any>} attributes
 * @param {any[]} children
 */
function furnish(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.replace(/^on/, ""), value);
    else if (!isAbsent(value)) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

/**
 * @template {Element} T
 * @param {T} element
 */
function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => !isAbsent(child)));
  return element;
}

const waitingForLayout = [];

/**
 * For work that needs the element's size, and so must wait until it is on the page.
 * @template {Element} T
 * @param {T} element
 * @param {(element: T) => unknown} work
 */
function whenShown(element, work) {
  waitingForLayout.push({ element, work });
  return element;
}

async function finishShown() {
  for (const { element, work } of waitingForLayout.splice(0)) {
    if (element.isConnected) await work(element);
  }
}
