// Makes each grid of streams one tab stop, with the arrow keys inside it.
import { all } from "./dom.js";

/** The stop is the cell that last had the focus, or else the first. */
function placeStops() {
  for (const grid of all(".cells")) {
    const cells = all(".cell", grid);
    const stop =
      cells.find((cell) => cell === document.activeElement) ??
      cells.find((cell) => cell.getAttribute("tabindex") === "0") ??
      cells[0];
    for (const cell of cells) cell.tabIndex = cell === stop ? 0 : -1;
  }
}

/** @param {KeyboardEvent} event */
function move(event) {
  const cell = event.target;
  if (!(cell instanceof HTMLElement && cell.matches(".cell") && cell.parentElement) || event.altKey) return;
  const cells = all(".cell", cell.parentElement);
  const at = cells.indexOf(cell);
  const width = cells.filter((each) => each.offsetTop === cells[0]?.offsetTop).length;
  /** @type {Record<string, number>} */
  const targets = {
    ArrowLeft: at - 1,
    ArrowRight: at + 1,
    ArrowUp: at - width,
    ArrowDown: at + width,
    Home: 0,
    End: cells.length - 1,
  };
  const to = targets[event.key];
  if (to === undefined) return;
  event.preventDefault();
  cells[to]?.focus();
  placeStops();
}

document.addEventListener("keydown", move);
document.addEventListener("refreshed", placeStops);
placeStops();
