// Refreshes the regions marked data-live at each of the appliance's samples, and says when they stop.
import { all, one } from "./dom.js";

const STALE_AFTER_MS = 6000;

/** @type {EventSource | undefined} */
let events;
let heardAt = Date.now();

/**
 * A region that is being used must not move.
 * @param {Element} region
 */
function isInUse(region) {
  const selection = getSelection();
  const selected = selection !== null && !selection.isCollapsed && region.contains(selection.anchorNode);
  const pointed = matchMedia("(hover: hover)").matches && region.matches('[data-live="hold"]:hover');
  return selected || pointed || region.querySelector(":focus-visible, :active, :is(a, button):hover") !== null;
}

/** htmx fetches the page again, and swaps in each live region that is not in use. */
function refreshOnSamples() {
  const refresher = one("#refresher", HTMLElement);
  refresher.setAttribute(
    "hx-select-oob",
    all("[data-live]")
      .map((region) => `#${region.id}:innerHTML`)
      .join(","),
  );
  let address = "";
  refresher.addEventListener("htmx:configRequest", (event) => {
    address = location.pathname + location.search;
    /** @type {CustomEvent} */ (event).detail.path = address;
  });
  refresher.addEventListener("htmx:beforeOnLoad", (event) => {
    const status = /** @type {CustomEvent} */ (event).detail.xhr.status;
    if (status === 401 || status === 404) location.reload();
    // A filter may have changed the address meanwhile.
    if (status !== 200 || address !== location.pathname + location.search) event.preventDefault();
  });
  document.addEventListener("htmx:oobBeforeSwap", (event) => {
    const swap = /** @type {CustomEvent} */ (event).detail;
    swap.shouldSwap = !isInUse(swap.target);
    document.getElementById("held")?.toggleAttribute("hidden", swap.shouldSwap);
    const scrolled = all(".scroll", swap.target).map((table) => table.scrollLeft);
    queueMicrotask(() => {
      for (const [index, table] of all(".scroll", swap.target).entries()) table.scrollLeft = scrolled[index] ?? 0;
    });
  });
}

/** Browsers allow few connections to one host, so a hidden tab gives its stream up. */
function listen() {
  events?.close();
  if (document.hidden) return;
  events = new EventSource("/live/events");
  events.onopen = () => document.dispatchEvent(new Event("connected"));
  events.onmessage = (message) => {
    heardAt = Date.now();
    document.dispatchEvent(new CustomEvent("sample", { detail: JSON.parse(message.data) }));
  };
}

function watch() {
  const stale = !document.hidden && Date.now() - heardAt > STALE_AFTER_MS;
  const banner = one("#stale", HTMLElement);
  if (stale && banner.hidden)
    banner.textContent = `The appliance is out of reach. These figures are stale: they are from ${new Date(heardAt).toLocaleTimeString()}.`;
  banner.hidden = !stale;
  document.body.classList.toggle("is-stale", stale);
  if (stale && events?.readyState === EventSource.CLOSED) {
    document.dispatchEvent(new Event("retry"));
    listen();
  }
}

export function keepLive() {
  refreshOnSamples();
  listen();
  document.addEventListener("visibilitychange", () => {
    heardAt = Date.now();
    listen();
  });
  setInterval(watch, 1000);
}
