// node-postgres: one statement name with a different text for each client.
const assert = require("node:assert");
const { Client } = require("pg");

async function work(client) {
  const connection = new Client();
  await connection.connect();
  await connection.query(`SET app.client = ${client}`);
  for (let n = 0; n < 20; n++) {
    await connection.query("BEGIN");
    const text = `INSERT INTO entry VALUES (${client}, $1) RETURNING current_setting('app.client') AS seen`;
    const result = await connection.query({ name: "add", text, values: [n] });
    assert.strictEqual(result.rows[0].seen, String(client));
    await connection.query("COMMIT");
  }
  await connection.end();
}

Promise.all([0, 1, 2, 3, 4, 5].map(work));
