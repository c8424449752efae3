// The form that creates, edits and tests a pool.
import { all, confirmed, onClick, one } from "./dom.js";
import { collect, controlsOf, fill } from "./fields.js";

/** @typedef {import("./fields.js").Fields} Fields */
/** @typedef {{field: string, message: string}} Mistake */
/** @typedef {{errors: Mistake[], trials: {backend: string, user: string, ok: boolean, message: string}[]}} Outcome */

const form = one("#pool-form", HTMLFormElement);
const name = one("#name", HTMLInputElement);
const rest = one("#rest", HTMLTextAreaElement);
const outcome = one("#outcome", HTMLElement);
const url = one("#url", HTMLInputElement);

/** @param {string} list */
const rowsOf = (list) => all(`[data-list="${list}"] [data-row]`);

/**
 * @param {string} list
 * @param {Fields} fields
 */
function addRow(list, fields) {
  const section = one(`[data-list="${list}"]`, HTMLElement);
  const row = one(
    "[data-row]",
    HTMLElement,
    document.importNode(one("template", HTMLTemplateElement, section).content, true),
  );
  one("[data-rows]", HTMLElement, section).append(row);
  row.dataset.rest = JSON.stringify(fill(row, fields));
  return row;
}

/** @returns {Fields} */
function currentDocument() {
  const pool = collect(form, JSON.parse(rest.value || "{}"));
  for (const list of ["backends", "users"])
    pool[list] = rowsOf(list).map((row) => collect(row, JSON.parse(row.dataset.rest ?? "{}")));
  return pool;
}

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

/** @param {Mistake} mistake */
function showMistake({ field, message }) {
  const [, list, index, path = field] = field.match(/^(\w+)\[(\d+)\]\.(.+)$/) ?? [];
  const scope = list ? rowsOf(list)[Number(index)] : form;
  const control =
    (scope && controlsOf(scope).find((each) => each.dataset.path === path)) ??
    all("[data-field]").find((each) => each.dataset.field === field);
  if (!control) return say(outcome, "note bad", field ? `${field} ${message}` : message);
  control.setAttribute("aria-invalid", "true");
  control.closest("details")?.setAttribute("open", "");
  say(control.closest("label") ?? control, "error", `This ${message}.`);
}

/**
 * Sends the form, shows what is wrong with it, and returns whether all was well.
 * @param {"test" | "save"} action
 */
async function send(action) {
  clearMistakes();
  /** @type {Outcome} */
  let result = { errors: [], trials: [] };
  try {
    const query = new URLSearchParams({ name: name.value, etag: form.dataset.etag ?? "" });
    const headers = { "Content-Type": "application/json", "X-CSRF-TOKEN": form.dataset.csrf ?? "" };
    const reply = await fetch(`/live/pool/${action}?${query}`, {
      method: "POST",
      headers,
      body: JSON.stringify(currentDocument()),
    });
    if (reply.ok) result = await reply.json();
    else
      result.errors.push({
        field: "",
        message: `The appliance answered ${reply.status}. Your login may have ended; load the page again.`,
      });
  } catch (failure) {
    result.errors.push(
      failure instanceof SyntaxError
        ? { field: "rest", message: "is not valid JSON" }
        : { field: "", message: "The appliance is out of reach." },
    );
  }
  for (const mistake of result.errors) showMistake(mistake);
  all("[aria-invalid]")[0]?.focus();
  for (const trial of result.trials)
    say(outcome, trial.ok ? "note good" : "note bad", `${trial.backend}, as ${trial.user}: ${trial.message}`);
  return result.errors.length === 0;
}

function fillFromUrl() {
  clearMistakes();
  try {
    const parts = new URL(url.value.trim().replace(/^postgres(ql)?:/, "pg:"));
    if (parts.protocol !== "pg:" || !parts.hostname) throw new TypeError("not a database URL");
    const user = decodeURIComponent(parts.username);
    const database = decodeURIComponent(parts.pathname.slice(1)) || user;
    fill(rowsOf("backends")[0] ?? addRow("backends", { name: "main", role: "primary" }), {
      host: parts.hostname.replace(/[[\]]/g, ""),
      port: parts.port || 5432,
      sslMode: parts.searchParams.get("sslmode") ?? "prefer",
    });
    if (user)
      fill(rowsOf("users")[0] ?? addRow("users", {}), { name: user, password: decodeURIComponent(parts.password) });
    one('[data-path="database"]', HTMLInputElement).value = database;
    name.value ||= database;
    // The URL holds a password, which should not stay on the screen.
    url.value = "";
  } catch {
    if (url.value) showMistake({ field: "url", message: "must look like postgres://user:password@host:5432/database" });
  }
}

/** @param {Fields} pool */
const targetOf = (pool) =>
  JSON.stringify([pool.database, pool.backends, /** @type {Fields[]} */ (pool.users).map((user) => user.name)]);

const { backends, users = [{}], ...fields } = JSON.parse(form.dataset.document ?? "{}");
rest.value = JSON.stringify(fill(form, fields), null, 2);
for (const backend of backends) addRow("backends", backend);
for (const user of users) addRow("users", user);
const firstTarget = targetOf(currentDocument());

/** Asks first if connected clients would get another server, or lose their user. */
async function mayGoAhead() {
  const clients = Number(form.dataset.clients ?? 0);
  try {
    if (clients === 0 || targetOf(currentDocument()) === firstTarget) return true;
  } catch {
    // Sending reports what is wrong with the JSON.
    return true;
  }
  return confirmed(
    `This changes the backends or users of ${clients} connected ${clients === 1 ? "client" : "clients"}. Running transactions finish first; pinned sessions on a backend that goes are ended.`,
  );
}

onClick("[data-add]", (button) => controlsOf(addRow(button.closest("section")?.dataset.list ?? "", {}))[0]?.focus());
onClick("[data-remove]", (button) => button.closest("[data-row]")?.remove());
onClick("#test", () => send("test"));
url.addEventListener("change", fillFromUrl);
url.addEventListener("paste", () => setTimeout(fillFromUrl));
form.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (url.value) fillFromUrl();
  if (!(await mayGoAhead()) || !(await send("save"))) return;
  const pool = encodeURIComponent(name.value);
  location.assign(form.dataset.etag ? `/pools/${pool}` : `/connect?pool=${pool}`);
});
