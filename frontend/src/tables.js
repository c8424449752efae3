// A narrow screen has no room for a table's headings, so each cell that needs its heading carries it.
import { all } from "./dom.js";

function labelCells() {
  for (const table of all("table.record")) {
    const headings = all("thead th", table).map((heading) => heading.textContent ?? "");
    for (const cell of all("td:is(.n, .labelled):not(:has(button))", table))
      if (cell instanceof HTMLTableCellElement) cell.dataset.label = headings[cell.cellIndex] ?? "";
  }
}

document.addEventListener("refreshed", labelCells);
labelCells();
