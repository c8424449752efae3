// Moves values between a JSON document and the controls that name their place in it with data-path.
import { all } from "./dom.js";

/** @typedef {{[field: string]: unknown}} Fields */
/** @typedef {HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement} Control */
/** @typedef {(control: HTMLElement, message: string) => void} Complain */

/**
 * What each control was filled with, and how it shows that. One that is untouched gives back the very same value.
 * @type {WeakMap<Control, {value: unknown, text: string}>}
 */
const filled = new WeakMap();

/** @param {Control} control */
const isUntouched = (control) => filled.get(control)?.text === control.value;

/**
 * A field, or a group and a field in it.
 * @param {Control} control
 * @returns {[string, string | undefined]}
 */
function pathOf(control) {
  const [first = "", second] = (control.dataset.path ?? "").split(".");
  return [first, second];
}

/**
 * The controls of a form or of one row, but not those of rows inside it.
 * @param {HTMLElement} scope
 */
export function controlsOf(scope) {
  return /** @type {Control[]} */ (all("[data-path]", scope)).filter(
    (control) => control.closest("[data-row], form") === scope,
  );
}

/**
 * @param {HTMLElement} scope
 * @param {string} path
 */
export function controlAt(scope, path) {
  return controlsOf(scope).find((control) => control.dataset.path === path);
}

/**
 * Shows what a document has in the controls. The others stay as they are.
 * @param {HTMLElement} scope
 * @param {Fields} fields
 */
export function fill(scope, fields) {
  for (const control of controlsOf(scope)) {
    const [first, second] = pathOf(control);
    const value = second === undefined ? fields[first] : /** @type {Fields | undefined} */ (fields[first])?.[second];
    if (value === undefined || value === null) continue;
    if (control instanceof HTMLInputElement && control.type === "checkbox") {
      control.checked = value === true;
      continue;
    }
    control.value = Array.isArray(value) ? value.join(", ") : String(value);
    // A value that is none of the options, such as a default that is spelt out.
    if (control instanceof HTMLSelectElement && control.selectedIndex < 0) control.selectedIndex = 0;
    if (value === "") filled.delete(control);
    else filled.set(control, { value, text: control.value });
    if (value !== 0 && control.value !== "")
      control.closest("details")?.toggleAttribute("open", control.closest("details")?.matches("[data-opens], [open]"));
  }
}

/**
 * Shows a document in place of all that the form had.
 * @param {HTMLFormElement} form
 * @param {Fields} fields
 */
export function refill(form, fields) {
  form.reset();
  for (const control of controlsOf(form)) filled.delete(control);
  fill(form, fields);
}

/**
 * Undefined for a field that is left out.
 * @param {Control} control
 * @param {Complain} complain
 */
function read(control, complain) {
  const { value: text, dataset } = control;
  if (control instanceof HTMLInputElement && control.type === "checkbox") return control.checked;
  if (isUntouched(control)) return filled.get(control)?.value;
  if (text === "") return control.required ? complain(control, "must be filled in") : undefined;
  if (dataset.type === "boolean") return text === "true";
  if (dataset.type === "number")
    return /^\s*-?\d{1,15}\s*$/.test(text)
      ? Number(text)
      : complain(control, "must be a whole number, in digits alone");
  if (dataset.type === "list") {
    const items = text
      .split(",")
      .map((item) => item.trim())
      .filter(Boolean);
    return items.length > 0 ? items : complain(control, "must name something, or be empty");
  }
  return control.type === "text" && text !== text.trim() ? complain(control, "begins or ends with a space") : text;
}

/**
 * Whether the field that switches its group on, such as a cache's publication, is empty, and no other was typed in.
 * @param {Control[]} group
 */
function isSwitchedOff(group) {
  return (
    group.some((control) => control.dataset.switch !== undefined && control.value === "") &&
    group.every((control) => control.value === "" || isUntouched(control))
  );
}

/**
 * A copy of a document with the controls' values. An empty control takes its field out; a field without one stays.
 * @param {HTMLElement} scope
 * @param {Fields} original
 * @param {Complain} complain is told of each control that has no value of its kind
 */
export function collect(scope, original, complain) {
  const fields = structuredClone(original);
  const controls = controlsOf(scope);
  for (const control of controls) {
    const [first, second] = pathOf(control);
    const value = read(control, complain);
    if (second === undefined) fields[first] = value;
    else {
      const group = { .../** @type {Fields | undefined} */ (fields[first]), [second]: value };
      fields[first] = Object.values(group).some((each) => each !== undefined) ? group : undefined;
    }
  }
  for (const [group] of controls.filter((control) => control.dataset.switch !== undefined).map(pathOf))
    if (isSwitchedOff(controls.filter((control) => pathOf(control)[0] === group))) fields[group] = undefined;
  return fields;
}
