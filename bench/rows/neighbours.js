// One account's payment, Build and lock, when all is quiet and beside another account's trouble.
import { randomBytes, randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { startAnvil } from "../anvil.js";
import { ENDLESS, startGeth } from "../geth.js";
import { addresses, newKeys, payments, serveHosted } from "../hosted.js";
import { ask, rpc } from "../http.js";
import { commitOne, commits } from "../lockgate.js";
import { startProxy } from "../proxy.js";
import { latencies, percentile } from "../report.js";
import { load } from "../wrk.js";

const [OPEN_ACTIONS, BURST, HEAVY] = [112, 1000, 64];
const SECONDS = 8;

/** @param {import("../main.js").Options} options */
export async function neighbours({ samples }) {
  const [keys, [other]] = [newKeys(2), addresses(newKeys(1))];
  const [payer, locked] = addresses(keys);
  const [evm, anvil] = [await startGeth(0, [payer, other]), await startAnvil()];
  await rpc(anvil.url, "anvil_setBalance", other, `0x${"f".repeat(20)}`);
  const proxy = await startProxy(anvil.url);
  const server = await serveHosted({ evm, otherEvm: { id: anvil.id, url: proxy.url } }, keys);
  const neighbour = { ...server, headers: server.installed.openAccount("neighbour", [other], "manual")() };
  const { url, headers } = server;

  const payment = payments(server, [payer], { chain_id: evm.id });
  const setMode = (/** @type {string} */ mode) => ask({ url: `${url}/v1/wallets/${locked}/policy`, method: "PUT", headers, body: JSON.stringify({ mode }), expect: [mode], forbid: [] });
  /** @type {Record<string, () => Promise<number>>} */
  const probes = {
    async "A payment"() {
      const started = performance.now();
      let action = await commitOne(server, payment);
      while (action.state !== "completed") action = (await ask({ url: `${url}/v1/actions/${action.id}?wait=1000&revision=${action.revision}`, headers, expect: [], forbid: ['"state":"failed"'] })).json;
      return performance.now() - started;
    },
    "A Build": async () => (await ask(payment)).ms,
    "A lock": async () => (await setMode("manual"), (await setMode("denied")).ms),
  };
  /** Stops early rather than go on after the trouble has. */
  async function times() {
    const taken = Object.values(probes).map(() => /** @type {number[]} */ ([]));
    for (const end = Date.now() + (SECONDS - 2) * 1000; Date.now() < end && taken[0].length < samples; ) {
      for (const [index, probe] of Object.values(probes).entries()) taken[index].push(await probe());
    }
    return taken;
  }
  /** @param {import("../http.js").Work} work @param {number} connections */
  async function under(work, connections) {
    const [, taken] = await Promise.all([load(work, { seconds: SECONDS + 1, connections }), sleep(1000).then(times)]);
    // What wrk abandoned is still worked on.
    await sleep(3000);
    return taken;
  }
  async function besideSilence() {
    const open = async () => {
      const { id, revision } = await commitOne(neighbour, payments(neighbour, [other], { chain_id: anvil.id }));
      const result = { status: "submitted", legs: [{ id: "leg_1", status: "submitted", transactionId: `0x${randomBytes(32).toString("hex")}` }] };
      await ask({ url: `${url}/v1/actions/${id}/result`, headers: { ...neighbour.headers, "idempotency-key": randomUUID() }, body: JSON.stringify({ revision, result }), expect: [id], forbid: [] });
    };
    await Promise.all(Array.from({ length: OPEN_ACTIONS }, open));
    proxy.fallSilent();
    return sleep(1000).then(times);
  }

  await probes["A payment"]();
  const quiet = await times();
  const heavy = { ...payments(neighbour, [other], { chain_id: evm.id, to: ENDLESS }), expect: ['"status":"failed"'], forbid: [] };
  const troubles = {
    [`${BURST} commits at once`]: await under(await commits(neighbour, payments(neighbour, [other], { chain_id: evm.id }))(SECONDS), BURST),
    [`Builds that use all their gas on ${HEAVY} connections`]: await under(heavy, HEAVY),
    [`a silent chain with ${OPEN_ACTIONS} Actions open`]: await besideSilence(),
  };
  return Object.entries(troubles).flatMap(([trouble, taken]) =>
    Object.keys(probes).map((probe, index) => {
      const ratio = percentile(taken[index], 50) / percentile(quiet[index], 50);
      return { work: `${probe} beside ${trouble}, and when all is quiet`, ours: latencies(taken[index]), peer: latencies(quiet[index]), ratio, target: "at most 3", met: ratio <= 3 };
    }),
  );
}
