// What hosted payments ask of a node, from the Build until they are final. It counts, so it runs all cases at once.
import { randomBytes } from "node:crypto";
import { startGeth } from "../geth.js";
import { addresses, allCompleted, newKeys, PAYEE, serveHosted } from "../hosted.js";
import { build, commitOne } from "../lockgate.js";
import { issueToken } from "../market.js";
import { startProxy } from "../proxy.js";
import { figure } from "../report.js";

const [BLOCK_SECONDS, BLOCKS_TO_FINALITY, PAYMENTS] = [12, 30, 10];
const [FEW_LEGS, MANY_LEGS] = [4, 16];

const stranger = () => /** @type {import("../node.js").Hex} */ (`0x${randomBytes(20).toString("hex")}`);
const coins = (/** @type {string} */ to) => ({ to, value: "1000" });

export async function calls() {
  const keys = newKeys(6);
  const node = await startGeth(BLOCK_SECONDS, addresses(keys));
  const { token, transfer } = await issueToken(node.url, keys[0].address);

  /** Each case has a server, and so a watcher, of its own. @param {object[][]} builds @param {number} index */
  async function traffic(builds, index) {
    const proxy = await startProxy(node.url);
    const server = await serveHosted({ evm: { id: node.id, url: proxy.url, confirmations: BLOCKS_TO_FINALITY + 1 } }, [keys[index]], [token]);
    proxy.takeTraffic();
    for (const actions of builds) await commitOne(server, build(server, "evm", { actions }));
    await allCompleted(server, 2000);
    return proxy.takeTraffic();
  }
  /** @param {number} count @param {() => object} action */
  const some = (count, action) => Array.from({ length: count }, action);
  const cases = [
    some(PAYMENTS, () => transfer(stranger())).map((action) => [action]),
    some(PAYMENTS, () => coins(stranger())).map((action) => [action]),
    ...[() => PAYEE, stranger].flatMap((payee) => [FEW_LEGS, MANY_LEGS].map((legs) => [some(legs, () => coins(payee()))])),
  ];
  const [ofTokens, ofCoins, ...ofLegs] = await Promise.all(cases.map(traffic));

  /** @param {string} what @param {typeof ofCoins} traffic */
  const each = (what, { calls, traces }) => ({
    work: `Node calls for each of ${PAYMENTS} hosted payments in ${what}, until ${BLOCKS_TO_FINALITY} blocks of ${BLOCK_SECONDS} s later`,
    ours: `${figure(calls / PAYMENTS)}, ${figure(traces / PAYMENTS)} of them traces`,
    target: "at most 40, with one trace",
    met: calls <= 40 * PAYMENTS && traces <= PAYMENTS,
  });
  /** @param {string} whom @param {(typeof ofCoins)[]} traffic */
  const byLegs = (whom, [few, many]) => ({
    work: `Node calls for ${MANY_LEGS} legs to ${whom}, beside ${FEW_LEGS}`,
    ours: figure(many.calls),
    peer: figure(few.calls),
    ratio: many.calls / few.calls,
    target: `at most ${MANY_LEGS / FEW_LEGS}`,
    met: many.calls * FEW_LEGS <= few.calls * MANY_LEGS,
  });
  return [each("the coin", ofCoins), each("a token", ofTokens), byLegs("one payee", ofLegs.slice(0, 2)), byLegs("a payee each", ofLegs.slice(2))];
}
