// Puts a node 50 ms away, and counts the round trips that had to wait for one another.
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { ask, send } from "./http.js";
import { atCleanUp, start } from "./process.js";

export const DISTANCE_MS = 50;
/** Lockgate trusts a head for at most a second. */
export const PAST_THE_HEAD_MS = 1100;

/** @typedef {{ id: unknown, method: string }} Call */

/** @param {import("node:net").Server} server */
export async function listen(server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  return /** @type {import("node:net").AddressInfo} */ (server.address()).port;
}

export async function freePort() {
  const placeholder = createServer();
  const port = await listen(placeholder);
  placeholder.close();
  return port;
}

/** A port that leads to this one, so much further away. Its process is its own, so that our work does not lengthen the way. @param {number} port @param {number} ms */
export const atDistance = async (port, ms) => Number(await start(process.execPath, [fileURLToPath(new URL("distance.js", import.meta.url)), String(port), String(ms)]).firstLine);

/** @param {string} node @param {{ refusesDebug?: boolean }} [options] */
export async function startProxy(node, { refusesDebug = false } = {}) {
  let traffic = { trips: 0, calls: 0, traces: 0 };
  let isSilent = false;
  const isRefused = (/** @type {Call} */ call) => refusesDebug && call.method.startsWith("debug_");

  /** @param {Call | Call[]} body */
  async function answer(body) {
    const calls = [body].flat();
    if (!calls.some(isRefused)) return (await send({ url: node, body: JSON.stringify(body) })).text;
    const refusals = calls.filter(isRefused).map(({ id, method }) => ({ jsonrpc: "2.0", id, error: { code: -32601, message: `the method ${method} does not exist/is not available` } }));
    const others = calls.filter((call) => !isRefused(call));
    const answers = others.length ? JSON.parse((await send({ url: node, body: JSON.stringify(others) })).text) : [];
    return JSON.stringify(Array.isArray(body) ? [...answers, ...refusals] : refusals[0]);
  }

  const server = createServer({ keepAliveTimeout: 600_000 }, async (request, response) => {
    // A request is one trip deeper than the deepest that was answered before it came.
    const [counted, depth] = [traffic, traffic.trips + 1];
    try {
      const body = /** @type {Call | Call[]} */ (await json(request));
      counted.calls += [body].flat().length;
      counted.traces += [body].flat().filter((call) => call.method.startsWith("debug_")).length;
      if (isSilent) return;
      await sleep(DISTANCE_MS);
      const text = await answer(body);
      counted.trips = Math.max(counted.trips, depth);
      response.setHeader("content-type", "application/json").end(text);
    } catch {
      response.destroy();
    }
  });
  const url = `http://127.0.0.1:${await listen(server)}`;
  atCleanUp(() => server.close().closeAllConnections());

  /** What has passed since this was last asked. */
  function takeTraffic() {
    const taken = traffic;
    traffic = { trips: 0, calls: 0, traces: 0 };
    return taken;
  }

  /** Times requests, one after another, to a server behind this proxy. @param {import("./http.js").Work[]} works */
  async function sample(...works) {
    takeTraffic();
    const answers = [];
    for (const work of works) answers.push(await ask(work));
    return { json: answers.at(-1)?.json, ms: answers.reduce((total, { ms }) => total + ms, 0), ...traffic };
  }
  return { url, sample, takeTraffic, fallSilent: () => (isSilent = true) };
}

/** @typedef {{ ms: number, trips: number, calls: number }} Sample */

/** @param {Sample[]} samples @param {"trips" | "calls"} field */
export const most = (samples, field) => Math.max(...samples.map((sample) => sample[field]));
