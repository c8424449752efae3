// What every page has: confirmations, copy buttons, the theme switch and live regions.
import { confirmed, onClick, one } from "./dom.js";
import { keepLive } from "./live.js";

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!(form instanceof HTMLFormElement) || !form.dataset.confirm) return;
  event.preventDefault();
  if (await confirmed(form.dataset.confirm)) {
    // A refresh may have taken the form off the page meanwhile.
    if (!form.isConnected) document.body.append(form);
    form.submit();
  }
});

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

if (document.querySelector("[data-live]")) keepLive();
