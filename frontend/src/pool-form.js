// The form that creates, edits and tests a pool.
import { all, confirmed, onClick, one } from "./dom.js";
import { collect, controlAt, fill } from "./fields.js";
import { addRow, collectRows, LISTS, rowsOf } from "./pool-rows.js";
import { placeUrl } from "./pool-url.js";

/** @typedef {import("./fields.js").Fields} Fields */
/** @typedef {{field: string, message: string}} Mistake */
/** @typedef {{items: {field: string, before: string | null, after: string | null}[], total: number}} Changes */
/** @typedef {{backend: string, user: string, ok: boolean, message: string}} Trial */
/** @typedef {{errors?: Mistake[], trials?: Trial[], changes?: Changes | null}} Outcome */

const PROGRESS = { test: "Testing the backends…", preview: "Comparing…", save: "Saving…" };

const form = one("#pool-form", HTMLFormElement);
const name = one("#name", HTMLInputElement);
const outcome = one("#outcome", HTMLElement);
const url = one("#url", HTMLInputElement);

/** Counts the calls, so that a late reply is not taken for the latest one's. */
let calls = 0;
let saving = false;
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
  const [, list, index, path = field] = field.match(/^(\w+)\[(\d+)\]\.(\w+)/) ?? [];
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
  const pool = collect(form, {}, tell);
  for (const list of LISTS) pool[list] = collectRows(list, tell);
  return pool;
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
  all("[aria-invalid]")[0]?.focus();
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
  const mine = ++calls;
  await pasting;
  // A URL that could not be read still stands, with its complaint.
  if (url.value) return false;
  clearMistakes();
  const pool = currentDocument();
  const [wrong] = all("[aria-invalid]");
  wrong?.focus();
  if (wrong) return false;
  if (action === "save" && !(await mayGoAhead(pool))) return false;
  say(outcome, "note", PROGRESS[action]);
  const result = await call(action, pool);
  if (mine === calls || action === "save") show(result);
  return result.errors?.length === 0;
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
    one("#pasted", HTMLElement).replaceChildren();
    say(one("#pasted", HTMLElement), "note", `${done} Nothing is saved yet.`);
    // The URL holds a password, which should not stay on the screen.
    url.value = "";
  } catch {
    complain(url, "has a password whose percent signs spell no text");
  }
}

/** @param {Fields} pool */
const targetOf = (pool) =>
  JSON.stringify([
    pool.database,
    pool.backends,
    pool.access,
    /** @type {Fields[]} */ (pool.users).map((user) => user.name),
  ]);

/**
 * Asks first if connected clients would get another server, or lose their user.
 * @param {Fields} pool
 */
async function mayGoAhead(pool) {
  if (!form.dataset.etag || targetOf(pool) === firstTarget) return true;
  const clients = await fetch(`/live/pools/${encodeURIComponent(name.value)}/clients`)
    .then((reply) => reply.json())
    // Saving fails then too, and says why.
    .catch(() => 0);
  if (clients === 0) return true;
  return confirmed(
    `This changes the backends, users or access rules of ${clients} connected ${clients === 1 ? "client" : "clients"}. Running transactions finish first; pinned sessions on a backend that goes are ended.`,
  );
}

const original = { users: [{}], ...JSON.parse(form.dataset.document ?? "{}") };
fill(form, original);
for (const list of LISTS) for (const fields of original[list]) addRow(list, fields);
const firstTarget = targetOf(currentDocument(() => {}));

const queueUrl = () => {
  pasting = pasting.then(readUrl);
};
url.addEventListener("change", queueUrl);
url.addEventListener("paste", () => setTimeout(queueUrl));
url.addEventListener("keydown", (event) => {
  if (event.key !== "Enter") return;
  event.preventDefault();
  queueUrl();
});
onClick("#test", () => send("test"));
onClick("#preview", () => send("preview"));
form.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (saving) return;
  saving = true;
  saving = await send("save");
  const pool = encodeURIComponent(name.value);
  if (saving) location.assign(form.dataset.etag ? `/pools/${pool}` : `/connect?pool=${pool}`);
});
// What was typed any earlier would have been overwritten.
form.hidden = false;
