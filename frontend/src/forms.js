// No form loses what was typed: leaving one with edits asks first, and one that is refused comes back filled in.
import { all } from "./dom.js";

/** @typedef {HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement} Control */
/** @typedef {{action: string | null, sent: boolean, values: [string, string][]}} Draft */

const DRAFTS = "drafts";
const TYPED = ":is(input, select, textarea)[name]:not([type=hidden], [type=file], [type=checkbox])";

/** @type {WeakSet<EventTarget>} */
const touched = new WeakSet();
let sending = false;

/** @param {ParentNode} form */
const controlsOf = (form) => /** @type {Control[]} */ (all(TYPED, form));

/** @param {Control} control */
const isEdited = (control) =>
  touched.has(control) && (control instanceof HTMLSelectElement || control.value !== control.defaultValue);

/** @param {() => boolean} hasEdits */
export function askBeforeLeaving(hasEdits) {
  addEventListener("beforeunload", (event) => {
    if (!sending && hasEdits()) event.preventDefault();
  });
}

/**
 * Keeps the edits of the page's other forms too. Passwords are left out, since a browser may write this storage to disk.
 * @param {HTMLFormElement} sent
 */
function keepDrafts(sent) {
  const drafts = all("form[method=post]").map((form) => ({
    action: form.getAttribute("action"),
    sent: form === sent,
    values: controlsOf(form)
      .filter((control) => isEdited(control) && control.type !== "password")
      .map((control) => [control.name, control.value]),
  }));
  sessionStorage.setItem(DRAFTS, JSON.stringify(drafts.filter((draft) => draft.values.length > 0)));
}

/** @param {Draft} draft */
function restore(draft) {
  const [form, another] = all("form[method=post]").filter((each) => each.getAttribute("action") === draft.action);
  // Of several forms with one action, the wrong one might be filled in.
  if (!form || another) return;
  const values = new Map(draft.values);
  for (const control of controlsOf(form).filter((each) => values.has(each.name))) {
    const value = values.get(control.name) ?? "";
    control.value = value;
    touched.add(control);
    if (control instanceof HTMLSelectElement && control.selectedIndex < 0) {
      control.setCustomValidity(`${value} is no longer a choice; choose again.`);
      control.addEventListener("change", () => control.setCustomValidity(""));
    }
  }
}

function restoreDrafts() {
  /** @type {Draft[]} */
  const drafts = JSON.parse(sessionStorage.getItem(DRAFTS) ?? "[]");
  sessionStorage.removeItem(DRAFTS);
  drafts.filter((draft) => !draft.sent || document.body.dataset.refused === "true").forEach(restore);
}

/**
 * An option with data-confirm gives its form that question. The form is then sent as a copy, which has only attributes.
 * @param {HTMLFormElement} form
 */
function fixChoices(form) {
  const options = [...form.querySelectorAll("option")];
  const chosen = options.filter((option) => option.selected);
  for (const option of options) option.defaultSelected = chosen.includes(option);
  if (options.some((option) => option.dataset.confirm))
    form.dataset.confirm = chosen.find((option) => option.dataset.confirm)?.dataset.confirm ?? "";
}

/**
 * A mistyped repetition is caught here, since a refusal would empty both passwords.
 * @param {HTMLFormElement} form
 */
function compareRepetition(form) {
  const [password, again] = ["password", "again"].map((name) => form.elements.namedItem(name));
  if (password instanceof HTMLInputElement && again instanceof HTMLInputElement)
    again.setCustomValidity(again.value === password.value ? "" : "This differs from the new password.");
}

document.addEventListener("input", ({ target }) => {
  if (target) touched.add(target);
  if (target instanceof HTMLInputElement && target.form) compareRepetition(target.form);
});
document.addEventListener(
  "submit",
  ({ target }) => {
    if (!(target instanceof HTMLFormElement) || target.method !== "post") return;
    keepDrafts(target);
    fixChoices(target);
  },
  { capture: true },
);
// Unlike submit, this comes only once any question has been answered.
document.addEventListener("formdata", ({ target }) => {
  sending ||= target instanceof HTMLFormElement && target.method === "post";
});
askBeforeLeaving(() => all(".content form[method=post]").flatMap(controlsOf).some(isEdited));
restoreDrafts();
