// Refreshes a page whose main is marked data-live, and every page's faults. It says when that stops.
import { allowActions } from "./actions.js";
import { all, one } from "./dom.js";
import { morph } from "./morph.js";
import { reviewResults } from "./results.js";

const EVERY_MS = 2000;
const PATIENCE_MS = 5000;

const live = document.querySelector("main[data-live]");
const banner = one("#stale", HTMLElement);
let heardAt = new Date();
/** @type {AbortController | undefined} */
let asking;
/** @type {ReturnType<typeof setTimeout> | undefined} */
let timer;

/** @param {string} trouble empty if there is none */
function report(trouble) {
  const age = live ? ` These figures are stale: they are from ${heardAt.toLocaleTimeString()}.` : "";
  const text = trouble && `${trouble}${age} Actions are off for now.`;
  if (banner.textContent !== text) banner.textContent = text;
  banner.hidden = !trouble;
  live?.classList.toggle("is-stale", Boolean(trouble));
  allowActions(!trouble);
  reviewResults(!trouble);
}

/**
 * Returns what went wrong, if anything.
 * @param {AbortSignal} replaced
 */
async function fetchAndShow(replaced) {
  const reply = await fetch(live ? location.href : "/live/faults", {
    headers: { "X-Refresh": "1" },
    signal: AbortSignal.any([replaced, AbortSignal.timeout(PATIENCE_MS)]),
  });
  // A page with a form is not loaded again, which would lose what was typed.
  if (reply.status === 401 && live) location.reload();
  if (reply.status === 401) return "Your login has ended. Log in again in another tab, or load this page again.";
  const fresh = new DOMParser().parseFromString(await reply.text(), "text/html");
  if (!reply.ok) return `This page has stopped. ${fresh.querySelector("main p")?.textContent ?? ""}`;
  for (const selector of ["main[data-live]", "#faults"]) {
    const [before, after] = [document, fresh].map((page) => page.querySelector(selector));
    if (before && after) morph(before, after);
  }
  const token = reply.headers.get("X-CSRF-TOKEN") ?? "";
  for (const field of all("[name=_csrf]")) field.setAttribute("value", token);
  for (const form of all("[data-csrf]")) form.dataset.csrf = token;
  heardAt = new Date();
  document.dispatchEvent(new Event("refreshed"));
  return "";
}

/** Takes the place of one that is under way, whose address may be out of date. */
export async function refresh() {
  clearTimeout(timer);
  asking?.abort();
  if (document.hidden) return;
  asking = new AbortController();
  const { signal } = asking;
  const trouble = await fetchAndShow(signal).catch(() => "The appliance is out of reach.");
  if (signal.aborted) return;
  report(trouble);
  timer = setTimeout(refresh, EVERY_MS);
}

export function keepLive() {
  timer = setTimeout(refresh, EVERY_MS);
  document.addEventListener("visibilitychange", refresh);
}
