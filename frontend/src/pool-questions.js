// What the pool form asks before it saves a change that disrupts connected clients.
import { confirmed } from "./dom.js";
import { isSame } from "./pool-merge.js";

/** @typedef {import("./fields.js").Fields} Fields */

/** @param {Fields} pool */
const usersOf = (pool) => /** @type {Fields[]} */ (pool.users);

/** @param {Fields} pool */
const targetOf = (pool) => [pool.database, pool.backends, pool.access, usersOf(pool).map((user) => user.name)];

/** @param {Fields} user */
const isShutOut = (user) => user.disabled === true || user.login === false;

/**
 * @param {number} count
 * @param {string} noun
 */
const some = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

/**
 * @param {string} pool
 * @param {string} user empty for all
 * @returns {Promise<number>}
 */
function countClients(pool, user) {
  return (
    fetch(`/live/pools/${encodeURIComponent(pool)}/clients?${new URLSearchParams({ user })}`)
      .then((reply) => (reply.ok ? reply.json() : 0))
      // Saving fails then too, and says why.
      .catch(() => 0)
  );
}

/**
 * Asks first if connected clients would get another server, or lose their user.
 * @param {string} name
 * @param {Fields} before
 * @param {Fields} after
 */
export async function mayGoAhead(name, before, after) {
  const warnings = [];
  const admitted = new Set(usersOf(before).flatMap((user) => (isShutOut(user) ? [] : [user.name])));
  for (const user of usersOf(after).filter((each) => isShutOut(each) && (!each.was || admitted.has(each.was)))) {
    const sessions = await countClients(name, String(user.name));
    if (sessions > 0)
      warnings.push(
        `This shuts out ${user.name}, and ends its ${some(sessions, "session")} once no transaction is open.`,
      );
  }
  const clients = isSame(targetOf(before), targetOf(after)) ? 0 : await countClients(name, "");
  if (clients > 0)
    warnings.push(
      `This changes the backends, users or access rules of ${some(clients, "connected client")}.`,
      "Running transactions finish first; pinned sessions on a backend that goes are ended.",
    );
  return warnings.length === 0 || confirmed(warnings.join(" "));
}
