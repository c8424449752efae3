// Joins two people's edits of one pool. A named row is known by "was", the name under which it is stored.

/** @typedef {import("./fields.js").Fields} Fields */

const NAMED_LISTS = ["backends", "users", "mirrors"];

/**
 * @param {unknown} value
 * @returns {value is Fields}
 */
const isGroup = (value) => typeof value === "object" && value !== null && !Array.isArray(value);

/** @param {object[]} groups */
const keysOf = (...groups) => [...new Set(groups.flatMap(Object.keys))];

/**
 * A field that is undefined counts as absent, and the order of fields does not count.
 * @param {unknown} one
 * @param {unknown} other
 * @returns {boolean}
 */
export function isSame(one, other) {
  if (Array.isArray(one) && Array.isArray(other))
    return one.length === other.length && one.every((item, at) => isSame(item, other[at]));
  if (isGroup(one) && isGroup(other)) return keysOf(one, other).every((key) => isSame(one[key], other[key]));
  return one === other;
}

/**
 * @param {string} path
 * @param {unknown} base
 * @param {unknown} mine
 * @param {unknown} theirs
 * @param {string[]} clashes gets the paths that both have changed
 * @returns {unknown}
 */
function mergeValue(path, base, mine, theirs, clashes) {
  if (isSame(mine, base)) return theirs;
  if (isSame(theirs, base) || isSame(theirs, mine)) return mine;
  if (NAMED_LISTS.includes(path) && Array.isArray(base) && Array.isArray(mine) && Array.isArray(theirs))
    return mergeRows(path, base, mine, theirs, clashes);
  if (isGroup(mine) && isGroup(theirs)) {
    const old = isGroup(base) ? base : {};
    return Object.fromEntries(
      keysOf(mine, theirs).map((key) => [
        key,
        mergeValue(path ? `${path}.${key}` : key, old[key], mine[key], theirs[key], clashes),
      ]),
    );
  }
  clashes.push(path);
  return mine;
}

/**
 * @param {string} list
 * @param {Fields[]} base
 * @param {Fields[]} mine
 * @param {Fields[]} theirs
 * @param {string[]} clashes
 */
function mergeRows(list, base, mine, theirs, clashes) {
  const [old, own, other] = [base, mine, theirs].map((rows) => new Map(rows.map((row) => [row.was, row])));
  const mergeRow = (/** @type {unknown} */ was) =>
    mergeValue(`${list}[${was}]`, old?.get(was), own?.get(was), other?.get(was), clashes);
  const orderOf = (/** @type {Fields[]} */ rows) =>
    rows.map((row) => row.was).filter((was) => old?.has(was) && own?.has(was) && other?.has(was));
  // Rows that I have left in their order take theirs.
  const theirOrder = isSame(orderOf(mine), orderOf(base)) ? orderOf(theirs) : [];
  const places = [...theirOrder];
  const ordered = mine.map((row) => (theirOrder.includes(row.was) ? (own?.get(places.shift()) ?? row) : row));
  const kept = ordered.map((row) => {
    if (row.was === undefined) return row;
    const joined = mergeRow(row.was);
    // A row that they removed and I edited comes back as a new one.
    return isGroup(joined) && !other?.has(row.was) ? { ...joined, was: undefined, stored: undefined } : joined;
  });
  return [...kept, ...theirs.filter((row) => !own?.has(row.was)).map((row) => mergeRow(row.was))].filter(isGroup);
}

/**
 * Where both have changed a field, mine counts.
 * @param {Fields} base what both began with
 * @param {Fields} mine
 * @param {Fields} theirs
 */
export function merge(base, mine, theirs) {
  /** @type {string[]} */
  const clashes = [];
  return { pool: /** @type {Fields} */ (mergeValue("", base, mine, theirs, clashes)), clashes };
}
