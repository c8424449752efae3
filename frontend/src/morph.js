// Changes a page in place, so that focus, selections and scrolling outlast a refresh.
import { holdFocus } from "./focus.js";

/** The reader sets these, not the server. */
const READERS_OWN = new Set(["open", "tabindex"]);

/**
 * Nodes with equal keys can stand for each other. A form has its action in it, so that no button turns into another.
 * @param {Node} node
 */
function keyOf(node) {
  return node instanceof Element
    ? `${node.nodeName} ${node.getAttribute("id") ?? node.getAttribute("action")}`
    : node.nodeName;
}

/**
 * @param {Element} old
 * @param {Element} fresh
 */
function copyAttributes(old, fresh) {
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (READERS_OWN.has(name) || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
}

/**
 * @param {Element} old
 * @param {Element} fresh
 */
function updateChildren(old, fresh) {
  /** @type {Map<string, ChildNode[]>} */
  const spare = new Map();
  // Spacing between elements is left out, or it would push the elements themselves around.
  const isSpacing = (/** @type {Node} */ node) => node instanceof Text && node.data.trim() === "";
  for (const child of [...old.childNodes]) {
    if (isSpacing(child)) child.remove();
    else spare.set(keyOf(child), [...(spare.get(keyOf(child)) ?? []), child]);
  }
  const wanted = [...fresh.childNodes].map((child) => {
    const match = isSpacing(child) ? undefined : spare.get(keyOf(child))?.shift();
    if (match) update(match, child);
    return match ?? child;
  });
  for (const unused of [...spare.values()].flat()) unused.remove();
  let next = old.firstChild;
  for (const child of wanted) {
    if (child === next) next = child.nextSibling;
    else old.insertBefore(child, next);
  }
}

/**
 * @param {Node} old
 * @param {Node} fresh
 */
function update(old, fresh) {
  if (!(old instanceof Element && fresh instanceof Element)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
  } else if (!old.hasAttribute("data-keep") && !old.isEqualNode(fresh)) {
    copyAttributes(old, fresh);
    updateChildren(old, fresh);
  }
}

/**
 * Makes an element like another, which it uses up. What is marked data-keep stays as it is.
 * @param {Element} old
 * @param {Element} fresh
 */
export function morph(old, fresh) {
  const restoreFocus = holdFocus(old);
  update(old, fresh);
  restoreFocus();
}
