// `lockgate serve`, set up as an operator would: a configuration file, an account, wallets and a token.
import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { ask } from "./http.js";
import { transact } from "./node.js";
import { binaryNamedBy, scratchFolder, start } from "./process.js";
import { load } from "./wrk.js";

/** @typedef {import("./http.js").Work} Work */
/** @typedef {import("./node.js").Hex} Hex */
/** @typedef {Awaited<ReturnType<ReturnType<typeof install>["serve"]>>} Lockgate */

/** @typedef {{ id: number, url: string, confirmations?: number, delegate?: Hex }} Chain */
/** @typedef {{ evm?: Chain, otherEvm?: Chain, svm?: string, database?: string, keystores?: string[] }} Setting */

/** Of every keystore. The servers inherit it. */
export const PASSWORD = (process.env.BENCH_PASSWORD = "open sesame");

/** @param {Chain} chain */
const evmTable = ({ id, url, confirmations = 1, delegate }) =>
  `[[evm]]\nid = ${id}\nrpc = "${url}"\nengine = "revm"\nconfirmations = ${confirmations}\ndelegates = [${delegate ? `"${delegate}"` : ""}]`;

/** @param {Setting} setting @param {string[]} wallets @param {"manual" | "auto"} [mode] */
export function install({ evm, otherEvm, svm, database, keystores = [] }, wallets, mode = "manual") {
  const [binary, folder] = [binaryNamedBy("LOCKGATE_BIN"), scratchFolder()];
  const config = join(folder, "lockgate.toml");
  const signers = keystores.map((keystore, index) => {
    writeFileSync(join(folder, `key${index}`), keystore, { mode: 0o600 });
    return `[[signer]]\nkind = "keystore"\npath = "key${index}"\npassword = "\${BENCH_PASSWORD}"`;
  });
  const tables = [evm && evmTable(evm), otherEvm && evmTable(otherEvm), svm && `[[svm]]\ncluster = "localnet"\nrpc = "${svm}"`, ...signers];
  // Every request is counted, and none is refused.
  const rateLimit = "[rate_limit]\ntoken_per_minute = 100000000";
  const top = ['listen = "127.0.0.1:0"', database && `database = "${database}"\npublic_url = "http://127.0.0.1"`];
  writeFileSync(config, [...top, rateLimit, ...tables].join("\n"), { mode: 0o600 });
  const common = ["--config", config, "--json"];
  const command = (/** @type {string[]} */ ...args) => JSON.parse(execFileSync(binary, [...args, ...common], { encoding: "utf8" }));

  /** Returns a way to make its tokens' headers. @param {string} name @param {string[]} wallets @param {string} mode */
  function openAccount(name, wallets, mode) {
    command("account", "create", name);
    for (const wallet of wallets) command("wallet", "link", `--account=${name}`, `--mode=${mode}`, wallet);
    const scopes = "--scope=pipeline:execute,agent:actions:resolve,custody:delegate,wallet:admin";
    return (/** @type {string[]} */ ...confinement) => ({ authorization: `Bearer ${command("token", "create", `--account=${name}`, scopes, ...confinement).token}` });
  }
  const authorise = openAccount("bench", wallets, mode);
  const headers = authorise();

  async function serve() {
    const server = start(binary, ["serve", ...common]);
    return { ...server, url: String(JSON.parse(await server.firstLine).url), headers, authorise };
  }
  return { serve, command, folder, openAccount, database: join(folder, "lockgate-data/lockgate.db") };
}

/** @param {Lockgate} server @param {"evm" | "svm"} family @param {object} body @returns {Work} */
export const build = ({ url, headers }, family, body) => ({
  url: `${url}/v1/pipeline/${family}/build`,
  headers,
  body: JSON.stringify(body),
  expect: ['"status":"passed"', '"attestation":"ey'],
  forbid: ['"status":"failed"'],
});

/** @param {Lockgate} server @returns {Work} */
const commit = ({ url, headers }) => ({ url: `${url}/v1/pipeline/evm/commit`, headers, expect: ['"status":"committed"', '"state":"pending"'], forbid: [] });

/** @param {Work} work @param {object} body @returns {Work} */
const withKey = (work, body) => ({ ...work, headers: { ...work.headers, "idempotency-key": randomUUID() }, body: JSON.stringify(body) });

/** Commits of distinct Builds, which are made first. @param {Lockgate} server @param {Work} builder @returns {import("./compare.js").Side["work"]} */
export function commits(server, builder) {
  const builds = join(scratchFolder(), "builds");
  return async (seconds) => {
    // A commit simulates too, so it is slower than a build. The rest is room for a busy machine.
    await load(builder, { seconds: seconds + 2, save: builds });
    return { ...commit(server), builds };
  };
}

/** Builds and commits, and returns the Action. @param {Lockgate} server @param {Work} builder */
export async function commitOne(server, builder) {
  const built = (await ask(builder)).json;
  return (await ask(withKey(commit(server), { build: built }))).json.result.actions[0];
}

/** Commits a payment and, unless the wallet declines, mines it. Returns the wallet's report, not yet posted.
 * @param {Lockgate} server @param {string} node @param {Hex} wallet @param {"submitted" | "rejected"} status @returns {Promise<Work>} */
export async function payment(server, node, wallet, status) {
  const call = /** @type {const} */ ({ to: "0x00000000000000000000000000000000000bee01", value: "0x3e8" });
  const { id, revision } = await commitOne(server, build(server, "evm", { wallet, actions: [call] }));
  const mine = async () => [{ id: "leg_1", status, transactionId: (await transact(node, wallet, call)).transactionHash }];
  const result = status === "rejected" ? { status, reason: "Declined" } : { status, legs: await mine() };
  return withKey({ url: `${server.url}/v1/actions/${id}/result`, headers: server.headers, expect: [id], forbid: ['"state":"pending"', '"state":"failed"'] }, { revision, result });
}
