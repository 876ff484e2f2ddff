// A store with a long history: a few real payments, copied by SQL under random ids, digests and keys.
import { execFileSync } from "node:child_process";
import { ask } from "./http.js";
import { install, payment } from "./lockgate.js";
import { figure } from "./report.js";

/** @typedef {import("./node.js").Hex} Hex */

/** The oldest copies are of payments 3 and 4, which a listing finds only behind all the others. @param {number} count */
const copies = (count) => `
  PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -2000000; PRAGMA temp_store = MEMORY;
  BEGIN;
  CREATE TEMP TABLE originals AS
    SELECT actions.*, token, build, committed_at FROM actions JOIN commits USING (digest);
  CREATE TEMP TABLE entries AS
    SELECT originals.sequence AS original, audit.* FROM originals JOIN audit ON instr(entry, id);
  CREATE TEMP TABLE copies AS
    SELECT CASE WHEN value <= 200 THEN 3 + value % 2 WHEN value % 10 = 0 THEN 2 ELSE 1 END AS original,
           'act_' || lower(hex(randomblob(16))) AS new_id, 'sha256:' || lower(hex(randomblob(32))) AS new_digest
    FROM generate_series(1, ${count} - 4);
  CREATE TEMP VIEW copied AS SELECT * FROM copies CROSS JOIN originals ON sequence = original;

  INSERT INTO commits (digest, account, token, build, committed_at)
    SELECT new_digest, account, token, replace(build, digest, new_digest), committed_at FROM copied;
  INSERT INTO actions (id, account, wallet, app, digest, position, state, due_at, changed_at, version, chain, record)
    SELECT new_id, account, wallet, app, new_digest, position, state, due_at, changed_at, version, chain,
           replace(replace(record, id, new_id), digest, new_digest) FROM copied;
  INSERT INTO idempotency_keys (account, route, key, fingerprint, created_at)
    SELECT account, 'evm/commit', new_digest, new_digest, committed_at FROM copied;
  INSERT INTO audit (account, wallet, app, entry)
    SELECT entries.account, entries.wallet, entries.app, replace(replace(entry, id, new_id), digest, new_digest)
    FROM copied CROSS JOIN entries USING (original);
  COMMIT;
  PRAGMA journal_mode = WAL;
  SELECT id FROM actions WHERE sequence = ${Math.ceil(count / 2)};`;

/** @param {string} node @param {Record<"busy" | "declining" | "quiet" | "unused", Hex>} wallets @param {number} count */
export async function serveWithHistory(node, wallets, count) {
  const { serve, database } = install({ evm: { id: 31337, url: node } }, Object.values(wallets));
  const first = await serve();
  const { busy, declining, quiet } = wallets;
  for (const [wallet, status] of /** @type {const} */ ([[busy, "submitted"], [declining, "rejected"], [declining, "submitted"], [quiet, "submitted"]])) {
    await ask({ ...(await payment(first, node, wallet, status)), expect: [`"state":"${status === "rejected" ? status : "completed"}"`] });
  }
  await first.stop();

  console.error(`  storing ${figure(count)} Actions`);
  const middle = execFileSync("sqlite3", ["-bail", database], { input: copies(count), encoding: "utf8" }).trim().split("\n").at(-1) ?? "";
  // Otherwise the first commits would wait for all of that to reach the disk.
  execFileSync("sync", [database]);
  return { ...(await serve()), middle };
}
