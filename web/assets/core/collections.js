// Small steps on lists. Names from a run are only ever keys of Maps, never of objects.
"use strict";

/**
 * @template T
 * @param {T[]} values
 */
const distinct = (values) => [...new Set(values)];
/**
 * The same for a value of each item. Neighbours mostly share theirs, which this takes for next to nothing.
 * @template T, V
 * @param {T[]} items @param {(item: T) => V} valueOf
 */
function distinctOf(items, valueOf) {
  /** @type {Set<V>} */
  const values = new Set();
  let last;
  for (const item of items) if (valueOf(item) !== last) values.add((last = valueOf(item)));
  return [...values];
}

/**
 * Works out a value once for each object.
 * @template {WeakKey} T
 * @template V
 * @param {(subject: T) => V} workOut @returns {(subject: T) => V}
 */
function remembered(workOut) {
  const known = new WeakMap();
  return (subject) => known.get(subject) ?? known.set(subject, workOut(subject)).get(subject);
}

const compareText = new Intl.Collator("en", { numeric: true }).compare;

/**
 * @template T, K
 * @param {T[]} items
 * @param {(item: T) => K} keyOf
 * @returns {Map<K, T[]>}
 */
function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (groups.has(key)) groups.get(key).push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

/**
 * The groups alone, for keys that are lists.
 * @template T
 * @param {T[]} items
 * @param {(item: T) => unknown} keysOf
 */
function groupsOf(items, keysOf) {
  return [...groupBy(items, (item) => JSON.stringify(keysOf(item))).values()];
}

/**
 * @template T
 * @param {T[]} items
 * @param {(item: T) => number} valueOf
 */
function largest(items, valueOf) {
  return items.reduce((best, item) => (valueOf(item) > valueOf(best) ? item : best), items[0]);
}

/**
 * For what the site has no figure of. Null for an empty list.
 * @param {number[]} values
 */
function medianOf(values) {
  if (values.length === 0) return null;
  const sorted = [...values].sort((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}
