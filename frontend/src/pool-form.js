// The form that creates, edits and tests a pool.
import { all, onClick, one } from "./dom.js";
import { collect, controlAt, refill } from "./fields.js";
import { askBeforeLeaving } from "./forms.js";
import { isSame, merge } from "./pool-merge.js";
import { mayGoAhead } from "./pool-questions.js";
import { addRow, collectRows, LISTS, rowsOf } from "./pool-rows.js";
import { keepLastUrl, placeUrl } from "./pool-url.js";

/** @typedef {import("./fields.js").Fields} Fields */
/** @typedef {{field: string, message: string}} Mistake */
/** @typedef {{items: {field: string, before: string | null, after: string | null}[], total: number}} Changes */
/** @typedef {{backend: string, user: string, ok: boolean, message: string}} Trial */
/** @typedef {{document: Fields | null, etag: string}} Stored */
/** @typedef {{errors?: Mistake[], trials?: Trial[], changes?: Changes | null, stored?: Stored | null}} Outcome */

const PROGRESS = { test: "Testing the backends…", preview: "Comparing…", save: "Saving…" };

const form = one("#pool-form", HTMLFormElement);
const name = one("#name", HTMLInputElement);
const outcome = one("#outcome", HTMLElement);
const merged = one("#merged", HTMLElement);
const pasted = one("#pasted", HTMLElement);
const url = one("#url", HTMLInputElement);

/**
 * The pool that the form's ETag stands for.
 * @type {Fields}
 */
let base = { users: [{}], ...JSON.parse(form.dataset.document ?? "{}") };
/** What the form shows, with the fields that have no control. */
let shown = base;
/** Counts the calls and the edits, so that a late reply is not taken to be about what the form now shows. */
let calls = 0;
let saving = false;
let saved = false;
let pasting = Promise.resolve();

/**
 * @param {HTMLElement} parent
 * @param {string} className
 * @param {string} text
 */
function say(parent, className, text) {
  parent.append(Object.assign(document.createElement("p"), { className, textContent: text }));
}

function clearMistakes() {
  outcome.replaceChildren();
  for (const error of all(".error")) error.remove();
  for (const control of all("[aria-invalid]")) control.removeAttribute("aria-invalid");
}

/** @type {import("./fields.js").Complain} */
function complain(control, message) {
  control.setAttribute("aria-invalid", "true");
  for (const part of all("details")) if (part.contains(control)) part.setAttribute("open", "");
  say(control.closest("label") ?? control, "error", `This ${message}.`);
}

/** @param {Mistake} mistake */
function showMistake({ field, message }) {
  const [, list, index, path = field] = field.match(/^(\w+)\[(\d+)\]\.([\w.]+)/) ?? [];
  const scope = list ? rowsOf(list)[Number(index)] : form;
  const control = (scope && controlAt(scope, path)) ?? all("[data-field]").find((each) => each.dataset.field === field);
  if (control) complain(control, message);
  else say(outcome, "note bad", field ? `${field} ${message}` : message);
}

/**
 * Marks the controls that have no value of their kind.
 * @returns {Fields}
 */
function currentDocument(tell = complain) {
  const pool = collect(form, shown, tell);
  for (const list of LISTS) pool[list] = collectRows(list, tell);
  return pool;
}

/** @param {Fields} pool */
function display(pool) {
  shown = pool;
  refill(form, pool);
  for (const row of all("[data-row]")) row.remove();
  for (const list of LISTS) for (const fields of /** @type {Fields[]} */ (pool[list])) addRow(list, fields);
  keepUrl();
}

/**
 * What the appliance is sent. It finds a user's stored passwords by the name that the user had.
 * @param {Fields} pool
 */
function requestOf(pool) {
  const rows = (/** @type {string} */ list) => /** @type {Fields[]} */ (pool[list]);
  const lists = LISTS.map((list) => [list, rows(list).map((row) => ({ ...row, was: undefined, stored: undefined }))]);
  return { pool: { ...pool, ...Object.fromEntries(lists) }, formerNames: rows("users").map((user) => user.was ?? "") };
}

/**
 * Puts the form's edits on top of what someone else has stored meanwhile.
 * @param {Stored} stored
 */
function catchUp({ document: theirs, etag }) {
  const mine = currentDocument(() => {});
  form.dataset.etag = etag;
  if (!theirs) {
    const users = /** @type {Fields[]} */ (mine.users).map((user) => ({ ...user, was: undefined, stored: undefined }));
    display({ ...mine, users });
    const advice = "To create it again, give its users their passwords and save.";
    return say(merged, "note warn", `Nothing was saved: someone else has deleted this pool. ${advice}`);
  }
  const { pool, clashes } = merge(base, mine, theirs);
  base = theirs;
  display(pool);
  const advice = "The form now has their changes and yours. Look it over, and save again.";
  say(merged, "note warn", `Nothing was saved: someone else has changed this pool. ${advice}`);
  if (clashes.length > 0) say(merged, "note warn", `You both changed ${clashes.join(", ")}. The form has yours.`);
}

/**
 * @param {string} action
 * @param {unknown} body
 * @returns {Promise<Outcome>}
 */
async function call(action, body) {
  const query = new URLSearchParams({ name: name.value, etag: form.dataset.etag ?? "" });
  const headers = { "Content-Type": "application/json", "X-CSRF-TOKEN": form.dataset.csrf ?? "" };
  let message = "The appliance did not answer. If you were saving, look at History before you try again.";
  try {
    const reply = await fetch(`/live/pool/${action}?${query}`, { method: "POST", headers, body: JSON.stringify(body) });
    if (reply.ok) return await reply.json();
    message = "Nothing was done: your login has ended or changed, or is no longer an admin's. Load the page again.";
  } catch {
    // The first message says so.
  }
  return { errors: [{ field: "", message }] };
}

/** @param {Outcome} result */
function show({ errors = [], trials = [], changes }) {
  outcome.replaceChildren();
  for (const mistake of errors) showMistake(mistake);
  for (const { ok, backend, user, message } of trials)
    say(outcome, ok ? "note good" : "note bad", `${backend}, as ${user}: ${message}`);
  if (!changes) return;
  const { items, total } = changes;
  say(outcome, "note", `Nothing is saved yet. Saving would change ${total} ${total === 1 ? "field" : "fields"}.`);
  for (const { field, before, after } of items)
    say(outcome, "muted", `${field}: ${before ?? "none"} → ${after ?? "none"}`);
}

/**
 * Sends the form, shows what comes of it, and returns whether all was well.
 * @param {keyof typeof PROGRESS} action
 */
async function send(action) {
  await pasting;
  const mine = ++calls;
  if (url.value) {
    outcome.replaceChildren();
    say(outcome, "note bad", "Nothing was done: the URL at the top cannot be read. Correct it, or empty its box.");
    url.focus();
    return false;
  }
  clearMistakes();
  const pool = currentDocument();
  const [wrong] = all("[aria-invalid]");
  wrong?.focus();
  if (wrong) return false;
  if (action === "save" && form.dataset.etag && !(await mayGoAhead(name.value, base, pool))) return false;
  say(outcome, "note", PROGRESS[action]);
  const result = await call(action, requestOf(pool));
  if (mine !== calls && action !== "save") return false;
  merged.replaceChildren();
  show(result.stored ? {} : result);
  if (result.stored) catchUp(result.stored);
  (result.stored ? merged : outcome).scrollIntoView({ block: "nearest" });
  all("[aria-invalid]")[0]?.focus();
  return result.errors?.length === 0;
}

/** A test or a list of changes is about the form as it was. */
function dropResults() {
  calls++;
  outcome.replaceChildren();
}

function keepUrl() {
  keepLastUrl();
  pasted.replaceChildren();
}

async function readUrl() {
  const text = url.value;
  if (!text) return;
  const reply = await call("url", { url: text });
  if (url.value !== text) return;
  clearMistakes();
  if (reply.errors) return reply.errors.forEach(showMistake);
  try {
    const done = placeUrl(form, text, /** @type {import("./pool-url.js").Parts} */ (reply));
    pasted.replaceChildren();
    say(pasted, "note", `${done} Nothing is saved yet. Another URL would take this one's place.`);
    const textContent = "Keep it, and add another";
    pasted.append(Object.assign(document.createElement("button"), { type: "button", id: "keep-url", textContent }));
    // The URL holds a password, which should not stay on the screen.
    url.value = "";
  } catch {
    complain(url, "has a password whose percent signs spell no text");
  }
}

/** Every control's text, so that one without a value of its kind counts too. */
const typed = () =>
  /** @type {HTMLInputElement[]} */ (all("input, select, textarea", form)).map((each) => [each.value, each.checked]);

display(base);
const atFirst = typed();
askBeforeLeaving(() => !saved && !isSame(typed(), atFirst));

const queueUrl = () => {
  pasting = pasting.then(readUrl);
};
url.addEventListener("change", queueUrl);
url.addEventListener("paste", (event) => {
  // A whole URL takes the place of what the box holds; a part of one mends it.
  if (event.clipboardData?.getData("text").includes("://")) url.select();
  setTimeout(queueUrl);
});
url.addEventListener("keydown", (event) => {
  if (event.key !== "Enter") return;
  event.preventDefault();
  queueUrl();
});
onClick("#keep-url", () => {
  keepUrl();
  url.focus();
});
form.addEventListener("input", ({ target }) => {
  dropResults();
  if (!(target instanceof HTMLElement)) return;
  target.removeAttribute("aria-invalid");
  target.closest("label")?.querySelector(".error")?.remove();
});
onClick("[data-add], [data-remove], [data-up]", dropResults);
onClick("#test", () => send("test"));
onClick("#preview", () => send("preview"));
form.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (saving) return;
  saving = true;
  saved = await send("save");
  saving = saved;
  const pool = encodeURIComponent(name.value);
  if (saved) location.assign(form.dataset.etag ? `/pools/${pool}` : `/connect?pool=${pool}`);
});
// What was typed any earlier would have been overwritten.
form.hidden = false;
