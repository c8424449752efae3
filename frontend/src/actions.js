// A form that acts is sent once, as it stood when its button was pressed, and shows that it is under way.
import { all, confirmed, one } from "./dom.js";

const progress = one("#progress", HTMLElement);
let sent = false;
/** @type {Set<HTMLButtonElement>} */
const switchedOff = new Set();

/**
 * Nothing is done from a page that is out of date. A form that is sent to nobody would also lose what was typed.
 * @param {boolean} allowed
 */
export function allowActions(allowed) {
  if (allowed) {
    for (const button of switchedOff) button.disabled = false;
    switchedOff.clear();
    return;
  }
  one("#confirm", HTMLDialogElement).close("no");
  for (const button of all(".content form:not([role=search], [method=get]) button:enabled:not([type=button])")) {
    if (!(button instanceof HTMLButtonElement)) continue;
    button.disabled = true;
    switchedOff.add(button);
  }
}

/** @param {HTMLFormElement} form */
function noteSent(form) {
  sent = true;
  progress.textContent = form.dataset.progress ?? "Working…";
  // An action that is over at once should not move the page under the pointer.
  setTimeout(() => progress.toggleAttribute("hidden", !sent), 400);
}

/** @param {SubmitEvent} event */
async function submit(event) {
  const form = event.target;
  if (!(form instanceof HTMLFormElement) || form.method !== "post") return;
  const question = form.dataset.confirm;
  if (sent || question) event.preventDefault();
  if (sent) return;
  if (!question) return noteSent(form);
  // Refreshes go on behind the question, and may change or remove the form.
  const seen = /** @type {HTMLFormElement} */ (form.cloneNode(true));
  if (!(await confirmed(question)) || sent) return;
  seen.hidden = true;
  noteSent(seen);
  document.body.appendChild(seen).submit();
}

/** @param {Event} event */
function checkUpload({ target }) {
  if (!(target instanceof HTMLInputElement && target.dataset.maxBytes)) return;
  const limit = Number(target.dataset.maxBytes);
  const size = [...(target.files ?? [])].reduce((sum, file) => sum + file.size, 0);
  target.setCustomValidity(size > limit ? `These files have over ${limit / 1e6} MB, the limit of an upload.` : "");
  target.reportValidity();
}

export function guardActions() {
  document.addEventListener("submit", submit);
  document.addEventListener("change", checkUpload);
  // A page that the browser kept for Back is out of date, and has been sent.
  addEventListener("pageshow", (event) => event.persisted && location.reload());
  // Escape stops a form that is on its way, and leaves its page.
  document.addEventListener("keydown", (event) => event.key === "Escape" && sent && location.reload());
}
