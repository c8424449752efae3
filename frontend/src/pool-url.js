// Puts the parts of a database URL into the pool form. It says what it did, and the next URL takes its place.
import { all, one } from "./dom.js";
import { controlAt, fill } from "./fields.js";
import { addRow, rowsOf } from "./pool-rows.js";

/** @typedef {{host: string, port: number, sslMode: string, role: string}} Server */
/** @typedef {{database: string, user: string, passwordAt: number[], backends: Server[], settings: import("./fields.js").Fields, ignored: string[]}} Parts */

/** @typedef {import("./fields.js").Control} Control */

/**
 * What the last URL did: the rows that it added, with their texts, and each control that it set.
 * @type {{rows: {row: HTMLElement, texts: string}[], changes: {control: Control, before: string, after: string}[]} | undefined}
 */
let last;

/**
 * @param {HTMLElement} scope
 * @param {string} path
 */
const textAt = (scope, path) => controlAt(scope, path)?.value ?? "";

/**
 * @param {Server} server
 * @param {string | undefined} database if it is not the pool's
 * @param {boolean} first whether the form had no backend before this URL
 */
function placeBackend(server, database, first) {
  const { host, port, sslMode } = server;
  const rows = rowsOf("backends");
  const known = rows.find((row) => textAt(row, "host") === host && textAt(row, "port") === String(port));
  if (known)
    return `The backend ${textAt(known, "name")} has this address already, and stays as it is${
      textAt(known, "sslMode") === sslMode ? "" : `; the URL's TLS mode is ${sslMode}`
    }${database ? `; the URL's database is ${database}` : ""}.`;
  const row =
    rows.find((each) => textAt(each, "host") === "") ?? addRow("backends", rows.length > 0 ? {} : { role: "primary" });
  let number = Math.max(2, rows.length);
  while (rows.some((each) => textAt(each, "name") === `server${number}`)) number++;
  const name = textAt(row, "name") || `server${number}`;
  const role = first && server.role === "auto" ? "auto" : undefined;
  fill(row, { ...server, name, role, shard: undefined, database: database ?? "" });
  return `The backend ${textAt(row, "name")} is at ${host}:${port}, with the role ${textAt(row, "role")}${database ? ` and the database ${database}` : ""}.`;
}

/**
 * @param {string} name
 * @param {string | undefined} password
 */
function placeUser(name, password) {
  if (name === "") return password === undefined ? "" : "Its password was left out, since it names no user.";
  const rows = rowsOf("users");
  const known = rows.find((row) => textAt(row, "name") === name);
  const row = known ?? rows.find((each) => textAt(each, "name") === "") ?? addRow("users", {});
  fill(row, { name, password });
  if (password === undefined) return `The user ${name} came without a password.`;
  one("[data-again]", HTMLInputElement, row).value = password;
  return known ? `The user ${name} now has the URL's password.` : `The user ${name} is added.`;
}

/**
 * @param {HTMLFormElement} form
 * @param {Parts} parts
 * @param {string | undefined} password
 */
function placeParts(form, parts, password) {
  const name = one("#name", HTMLInputElement);
  const first = !form.dataset.etag && rowsOf("backends").every((row) => textAt(row, "host") === "");
  if (first && textAt(form, "database") === "" && parts.database) fill(form, { database: parts.database });
  name.value ||= parts.database;
  const differs = parts.database !== "" && parts.database !== (textAt(form, "database") || name.value);
  const settings = Object.keys(parts.settings).length > 0;
  if (first) fill(form, parts.settings);
  return [
    ...parts.backends.map((server) => placeBackend(server, differs ? parts.database : undefined, first)),
    settings && !first ? "The pool keeps its own connect timeout and choice of role." : "",
    placeUser(parts.user, password),
    parts.ignored.length > 0 ? `These have no field here, and were left out: ${parts.ignored.join(", ")}.` : "",
  ].join(" ");
}

/** @param {HTMLElement} scope */
const controlsIn = (scope) => /** @type {Control[]} */ (all("[data-path], [data-again], #name", scope));

/** @param {HTMLElement} row */
const textsOf = (row) => JSON.stringify(controlsIn(row).map((control) => control.value));

/** What has been typed since stays. A row that has some is left without its host or name, for the next URL to fill. */
function undoLast() {
  for (const { row, texts } of last?.rows ?? []) {
    if (textsOf(row) === texts) row.remove();
    else fill(row, controlAt(row, "host") ? { host: "" } : { name: "" });
  }
  for (const { control, before, after } of last?.changes ?? []) if (control.value === after) control.value = before;
}

/** The next URL then adds to the form. */
export function keepLastUrl() {
  last = undefined;
}

/**
 * @param {HTMLFormElement} form
 * @param {string} url
 * @param {Parts} parts as the appliance has read it
 */
export function placeUrl(form, url, parts) {
  const password = parts.passwordAt.length > 0 ? decodeURIComponent(url.slice(...parts.passwordAt)) : undefined;
  const replaces = last !== undefined;
  undoLast();

  const rows = new Set(all("[data-row]", form));
  const texts = controlsIn(form).map((control) => ({ control, before: control.value }));
  const done = placeParts(form, parts, password);
  last = {
    rows: all("[data-row]", form)
      .filter((row) => !rows.has(row))
      .map((row) => ({ row, texts: textsOf(row) })),
    changes: texts.map((each) => ({ ...each, after: each.control.value })).filter((each) => each.before !== each.after),
  };
  return replaces ? `This URL takes the place of the last one. ${done}` : done;
}
