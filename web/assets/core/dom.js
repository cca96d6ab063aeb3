// Builds elements. Strings always become text nodes: nothing on the page is parsed as HTML.
"use strict";

const SVG_NAMESPACE = "http://www.w3.org/2000/svg";

const isAbsent = (value) => value === null || value === undefined || value === false;

/** Children may be nested in arrays; absent ones and absent attributes are left out. */
function el(name, attributes = {}, ...children) {
  return furnish(document.createElement(name), attributes, children);
}

function svgEl(name, attributes = {}, ...children) {
  return furnish(document.createElementNS(SVG_NAMESPACE, name), attributes, children);
}

function furnish(element, attributes, children) {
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

const waitingForLayout = [];

/** For work that needs the element's size, and so must wait until it is on the page. */
function whenShown(element, work) {
  waitingForLayout.push({ element, work });
  return element;
}

async function finishShown() {
  for (const { element, work } of waitingForLayout.splice(0)) {
    if (element.isConnected) await work(element);
  }
}
