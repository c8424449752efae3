// The pool form's lists: backends, users, access rules and mirrors.
import { all, onClick, one } from "./dom.js";
import { collect, controlAt, controlsOf, fill } from "./fields.js";

/** @typedef {import("./fields.js").Fields} Fields */

export const LISTS = ["backends", "users", "access", "mirrors"];

/**
 * What each row began with. A field that has no control stays so.
 * @type {WeakMap<HTMLElement, Fields>}
 */
const originals = new WeakMap();

/** @param {string} list */
export const rowsOf = (list) => all(`[data-list="${list}"] [data-row]`);

/**
 * @param {string} list
 * @param {Fields} fields
 */
export function addRow(list, fields) {
  const section = one(`[data-list="${list}"]`, HTMLElement);
  const blank = document.importNode(one("template", HTMLTemplateElement, section).content, true);
  const row = one("[data-row]", HTMLElement, blank);
  one("[data-rows]", HTMLElement, section).append(row);
  originals.set(row, fields);
  fill(row, fields);
  showPasswords(row, fields);
  return row;
}

/**
 * The page never has a stored password. A user's field "stored" lists those that it has, and an empty one is to go.
 * @param {HTMLElement} row
 * @param {Fields} user
 */
function showPasswords(row, user) {
  for (const forget of /** @type {HTMLInputElement[]} */ (all("[data-forget]", row))) {
    const path = forget.dataset.forget ?? "";
    const stored = Array.isArray(user.stored) && user.stored.includes(path);
    controlAt(row, path)?.setAttribute("placeholder", stored ? "unchanged" : "none");
    forget.closest("label")?.toggleAttribute("hidden", !stored);
    forget.checked = stored && user[path] === "";
    if (forget.checked) forget.closest("details")?.setAttribute("open", "");
  }
  if (typeof user.password === "string") one("[data-again]", HTMLInputElement, row).value = user.password;
}

/**
 * @param {string} list
 * @param {import("./fields.js").Complain} complain
 */
export function collectRows(list, complain) {
  return rowsOf(list).map((row) => {
    const again = row.querySelector("[data-again]");
    if (again instanceof HTMLInputElement && again.value !== controlAt(row, "password")?.value)
      complain(again, "differs from the password beside it");
    const fields = collect(row, originals.get(row) ?? {}, complain);
    for (const forget of all("[data-forget]:checked", row)) {
      const path = forget.dataset.forget ?? "";
      if (fields[path]) complain(forget, "is ticked, though a new one is given");
      fields[path] = "";
    }
    return fields;
  });
}

onClick("[data-add]", (button) =>
  controlsOf(addRow(button.closest("[data-list]")?.getAttribute("data-list") ?? "", {}))[0]?.focus(),
);
onClick("[data-remove]", (button) => button.closest("[data-row]")?.remove());
onClick("[data-up]", (button) => {
  const row = button.closest("[data-row]");
  // The other one moves, so that this keeps the focus.
  if (row?.previousElementSibling) row.after(row.previousElementSibling);
});
