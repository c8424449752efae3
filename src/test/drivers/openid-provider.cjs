// Runs the oidc-provider package on loopback, with its own login and consent forms. Any password will do.
const { generateKeyPairSync, randomUUID } = require("node:crypto");
const { pathToFileURL } = require("node:url");

const { PORT, CLIENT_ID, CLIENT_SECRET, REDIRECT_URI } = process.env;
const PEOPLE = {
  sre: { email: "sre@example.com", email_verified: true, groups: ["staff", "dba"] },
  intern: { email: "sre@example.com", email_verified: false, groups: ["staff"] },
  guest: { email: "guest@example.com", email_verified: true, groups: ["visitors"] },
};

async function main() {
  // Only require looks in NODE_PATH, and only import loads this package.
  const { default: Provider } = await import(pathToFileURL(require.resolve("oidc-provider")));
  const key = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey;
  new Provider(`http://127.0.0.1:${PORT}`, {
    clients: [{ client_id: CLIENT_ID, client_secret: CLIENT_SECRET, redirect_uris: [REDIRECT_URI] }],
    claims: { email: ["email", "email_verified"], profile: ["preferred_username"], groups: ["groups"] },
    cookies: { keys: [randomUUID()] },
    jwks: { keys: [key.export({ format: "jwk" })] },
    findAccount: (_context, id) => ({ accountId: id, claims: () => ({ sub: id, ...PEOPLE[id] }) }),
  }).listen(Number(PORT), "127.0.0.1", () => console.log("listening"));
}

main();
