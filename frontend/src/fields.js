// Moves values between a JSON document and the controls that name their place in it with data-path.
import { all } from "./dom.js";

/** @typedef {{[field: string]: unknown}} Fields */

/**
 * The controls of a form or of one row, but not those of rows inside it.
 * @param {HTMLElement} scope
 */
export function controlsOf(scope) {
  return all("[data-path]", scope)
    .filter((control) => control.closest("[data-row], form") === scope)
    .filter((control) => control instanceof HTMLInputElement || control instanceof HTMLSelectElement);
}

/**
 * The object that holds a control's value, and its key there.
 * @param {Fields} fields
 * @param {HTMLElement} control
 * @returns {[Fields, string]}
 */
function place(fields, control) {
  const [first = "", second] = (control.dataset.path ?? "").split(".");
  if (second === undefined) return [fields, first];
  fields[first] ??= {};
  return [/** @type {Fields} */ (fields[first]), second];
}

/**
 * Shows a document in the controls, and returns the fields that have no control.
 * @param {HTMLElement} scope
 * @param {Fields} fields
 */
export function fill(scope, fields) {
  const rest = structuredClone(fields);
  for (const control of controlsOf(scope)) {
    const [holder, key] = place(rest, control);
    if (control instanceof HTMLInputElement && control.type === "checkbox") control.checked = holder[key] === true;
    else if (holder[key] !== undefined) control.value = String(holder[key]);
    delete holder[key];
  }
  return rest;
}

/**
 * Adds the controls' values to a document. An empty control adds nothing.
 * @param {HTMLElement} scope
 * @param {Fields} fields
 */
export function collect(scope, fields) {
  for (const control of controlsOf(scope)) {
    const [holder, key] = place(fields, control);
    if (control instanceof HTMLInputElement && control.type === "checkbox") holder[key] = control.checked;
    else if (control.value !== "") holder[key] = control.type === "number" ? Number(control.value) : control.value;
  }
  return fields;
}
