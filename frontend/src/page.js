// What every page has: guarded actions, filters, copy buttons, the theme switch and refreshes.
import { guardActions } from "./actions.js";
import { all, onClick, one } from "./dom.js";
import { focusNamedRow, holdFocusOverClicks } from "./focus.js";
import { keepLive, refresh } from "./live.js";
import { expireResults } from "./results.js";

/** @param {Event} event */
function filter(event) {
  const form = event.currentTarget;
  if (!(form instanceof HTMLFormElement)) return;
  event.preventDefault();
  const given = [...new FormData(form)]
    .filter(([, value]) => value !== "")
    .map(([name, value]) => [name, String(value)]);
  history.replaceState(null, "", `?${new URLSearchParams(given)}`);
  clearTimeout(typing);
  typing = setTimeout(refresh, 200);
}

/** @type {ReturnType<typeof setTimeout> | undefined} */
let typing;
for (const form of all("[data-filter]")) {
  for (const type of ["input", "submit"]) form.addEventListener(type, filter);
  // Typing may have begun while this script was on its way.
  if (form.contains(document.activeElement)) form.dispatchEvent(new Event("input"));
}

onClick("[data-copy]", async (button) => {
  const code = one("code", HTMLElement, button.parentElement ?? document);
  getSelection()?.selectAllChildren(code);
  try {
    await navigator.clipboard.writeText(code.textContent ?? "");
    button.textContent = "Copied";
  } catch {
    // Browsers keep the clipboard from pages on plain HTTP.
    button.textContent = "Press Ctrl+C";
  }
  setTimeout(() => button.replaceChildren("Copy"), 2000);
});

onClick("[data-theme-switch]", () => {
  const root = document.documentElement.dataset;
  const dark = root.theme ? root.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.theme = dark ? "light" : "dark";
  localStorage.setItem("theme", root.theme);
  document.dispatchEvent(new Event("theme"));
});

guardActions();
expireResults();
holdFocusOverClicks();
// The browser moves the focus itself when it has scrolled to the row.
addEventListener("load", focusNamedRow);
keepLive();
