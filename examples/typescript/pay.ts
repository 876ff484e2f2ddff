// Pays once for each NAME, however often and wherever it runs: pay.js NAME TO AMOUNT. See docs/pay-from-an-app.md.
import { setTimeout as sleep } from "node:timers/promises";

import createClient from "openapi-fetch";

import type { components, paths } from "./lockgate.js";

type Answer<T> = { data?: T; error?: unknown; response: Response };

const RERUN = "A request without an answer may have paid. Run again with the same NAME to find out.";

function stop(cause: string): never {
  console.error(cause);
  process.exit(1);
}

/** Sends the very same request again after a lost answer, a 408, a 429 or a 5xx. */
async function insist<T>(send: () => Promise<Answer<T>>): Promise<T> {
  for (const seconds of [0, 1, 2, 4, 8, 15]) {
    await sleep(seconds * 1000);
    const answer = await send().catch(() => undefined);
    if (!answer || [408, 429].includes(answer.response.status) || answer.response.status >= 500) continue;
    if (answer.data === undefined) stop(`refused: ${JSON.stringify(answer.error)}\n${RERUN}`);
    return answer.data;
  }
  stop(RERUN);
}

const [name, to, amount] = process.argv.slice(2);
const { LOCKGATE_URL: baseUrl, LOCKGATE_TOKEN: token } = process.env;
if (!amount || !baseUrl || !token) stop("give NAME TO AMOUNT, and set LOCKGATE_URL and LOCKGATE_TOKEN");
const client = createClient<paths>({ baseUrl, headers: { authorization: `Bearer ${token}` } });
const path = { family: to.startsWith("0x") ? "evm" : "svm" } as const;

type Action = components["schemas"]["Action"];

/** The Action that has this name, unless it is known to have moved nothing. */
async function earlier(): Promise<Action | undefined> {
  const [last] = (await insist(() => client.GET("/v1/actions", { params: { query: { reference: name } } }))).actions;
  if (!last || last.outcome?.funds === "not_moved") return undefined;
  const { build } = await insist(() => client.GET("/v1/actions/{id}/review", { params: { path: { id: last.id } } }));
  const meant = build.origin.operations[0]?.arguments as { to: string; amount: string } | undefined;
  if (meant?.to !== to || meant.amount !== amount) stop(`${name} is the name of another payment`);
  return last;
}

/** The server gives a reference to one Build only, so two runs at once cannot both pay. */
async function commit(): Promise<Action> {
  const body = { operation: `${path.family}_transfer`, arguments: { to, amount }, reference: name };
  const build = await insist(() => client.POST("/v1/pipeline/{family}/build", { params: { path }, body }));
  if (build.simulation?.status !== "passed") stop(`it would fail: ${JSON.stringify(build.simulation?.warnings)}`);
  const params = { path, header: { "Idempotency-Key": build.digest } };
  const committed = await insist(() => client.POST("/v1/pipeline/{family}/commit", { params, body: { build } }));
  return (committed.result?.actions ?? committed.results ?? [])[0];
}

// Only the Action's state says whether it is paid. An empty `requests` does not.
let action = (await earlier()) ?? (await commit());
console.log(`${action.id} is ${action.state}: ${action.reviewUrl}`);
while (action.state === "pending" || action.state === "submitted") {
  action = await insist(() => client.GET("/v1/actions/{id}", { params: { path: { id: action.id }, query: { wait: 20_000 } } }));
}
if (action.state !== "completed") stop(`${action.id} is ${action.state}`);
console.log("paid");
