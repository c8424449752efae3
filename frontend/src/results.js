// The banner that says how an action went stays only while it is known to be true.
import { all } from "./dom.js";

/** A page cannot tell of every change, so all but a lasting warning go after this time. */
const SHOWN_MS = 12_000;

/** What the page's actions bear on, such as whether its pool is paused. */
const stateOf = () => document.querySelector("main")?.dataset.state;
const stateAtFirst = stateOf();

/** @param {string} selector */
function drop(selector) {
  for (const banner of all(selector)) banner.remove();
}

/** @param {boolean} current whether the page has just been brought up to date */
export function reviewResults(current) {
  if (!current) drop("[data-result].good, [data-result=present].warn");
  if (stateOf() !== stateAtFirst) drop("[data-result=present]");
}

export function expireResults() {
  setTimeout(() => drop("[data-result].good, [data-result=past]"), SHOWN_MS);
}
