// `lockgate serve` as a company runs it: fixed prices, a signer, three people and an agent.

import { execFileSync } from "node:child_process";
import { createCipheriv, pbkdf2Sync, randomBytes } from "node:crypto";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { concat, erc20Abi, hexToBytes, keccak256, parseEther, parseUnits } from "viem";
import { generatePrivateKey, privateKeyToAddress } from "viem/accounts";
import { eventually, newDirectory, operate, startLockgate } from "./processes.js";
import { call, client } from "./scene.js";

/** @import { Hex, Scene } from "./scene.js" */

const AGENT = "pipeline:execute,agent:actions:resolve,custody:delegate";
const OWNER = `${AGENT},agent:read,wallet:admin,tokens:issue`;
const PASSWORD = "a password for tests";

/** @param {number} days */
export const inDays = (days) => Math.floor(Date.now() / 1000) + days * 86_400;

/**
 * Version 3, with few rounds so that it opens at once.
 * @param {Hex} key
 */
function keystore(key) {
  const [salt, iv, rounds] = [randomBytes(32), randomBytes(16), 1024];
  const derived = pbkdf2Sync(PASSWORD, salt, rounds, 32, "sha256");
  const sealed = createCipheriv("aes-128-ctr", derived.subarray(0, 16), iv).update(hexToBytes(key));
  const crypto = {
    cipher: "aes-128-ctr",
    cipherparams: { iv: iv.toString("hex") },
    ciphertext: sealed.toString("hex"),
    kdf: "pbkdf2",
    kdfparams: { c: rounds, dklen: 32, prf: "hmac-sha256", salt: salt.toString("hex") },
    mac: keccak256(concat([derived.subarray(16), sealed])).slice(2),
  };
  return JSON.stringify({ version: 3, id: "00000000-0000-4000-8000-000000000000", crypto });
}

/** @param {string} rpc A node, behind a line that can go down or refuse one method. */
async function lineTo(rpc) {
  const proxy = createServer(async (asked, answer) => {
    const body = await text(asked).catch(() => null);
    if (body === null || line.isDown) return void answer.destroy();
    const headers = { "content-type": "application/json" };
    const { id, method } = JSON.parse(body);
    if (method === line.refuses) {
      const error = { code: -32000, message: "txpool is full" };
      return void answer.writeHead(200, headers).end(JSON.stringify({ jsonrpc: "2.0", id, error }));
    }
    await fetch(rpc, { method: "POST", headers, body })
      .then(async (reply) => answer.writeHead(reply.status, headers).end(await reply.text()))
      .catch(() => answer.destroy());
  });
  await once(proxy.listen(0, "127.0.0.1").unref(), "listening");
  const line = {
    url: `http://127.0.0.1:${Object(proxy.address()).port}`,
    isDown: false,
    /** @type {string | null} */
    refuses: null,
    close: () => proxy.close().closeAllConnections(),
  };
  return line;
}

/**
 * The server signs for `treasury`, which is `auto`. The test wallet holds the key of `manual`.
 * ETH is worth $2,000, USDC $1 and WETH $3,000. PTS has no price.
 * @param {Scene} scene Its anvil is used.
 */
export async function startCompany(scene) {
  const node = await lineTo(scene.evmRpc);
  const key = generatePrivateKey();
  const [treasury, manual] = [privateKeyToAddress(key), scene.dev.evm.address];
  await scene.anvil.setBalance({ address: treasury, value: parseEther("10") });
  const usdc = await scene.token("USDC", 6, [treasury, 10n ** 10n], [manual, 10n ** 10n]);
  const points = await scene.token("PTS", 6, [treasury, 10n ** 10n]);
  const weth = await scene.token("WETH", 18);

  const home = newDirectory();
  const assets = [
    'address = "native"\nusd = "2000"',
    `address = "${usdc}"\nname = "USDC"\nusd = "1"`,
    `address = "${weth}"\nname = "WETH"\nusd = "3000"`,
    `address = "${points}"\nname = "PTS"`,
  ];
  const settings = [
    'listen = "127.0.0.1:0"\ndata_dir = "data"',
    `[[evm]]\nid = 31337\nrpc = "${node.url}"\nconfirmations = 1`,
    '[[signer]]\nkind = "keystore"\npath = "key.json"\npassword_file = "password"',
    ...assets.map((asset) => `[[asset]]\nchain = 31337\n${asset}`),
  ];
  writeFileSync(`${home}/key.json`, keystore(key), { mode: 0o600 });
  writeFileSync(`${home}/password`, PASSWORD, { mode: 0o600 });
  writeFileSync(`${home}/lockgate.toml`, settings.join("\n"));
  operate(home, "account create company");
  operate(home, `wallet link --account company --mode auto ${treasury}`);
  operate(home, `wallet link --account company ${manual}`);
  const server = await startLockgate(["serve", "--json"], /^(\{.*)/, home);
  /** @type {{ url: string }} */
  const { url } = JSON.parse(server.found);

  /**
   * A client of the API, with its token's `id` and secret.
   * @param {string} name
   * @param {string} scopes More options of `token create` may follow them.
   */
  function person(name, scopes) {
    /** @type {{ id: string, token: string }} */
    const { id, token } = operate(home, `token create --account company --name ${name} --scope ${scopes}`);
    return Object.assign(client(url, token), { id, token });
  }
  const [treasurer, controller] = [person("treasurer", OWNER), person("controller", OWNER)];
  const [auditor, agent] = [person("auditor", "wallet:approve"), person("payroll-bot", AGENT)];

  /**
   * Back-dates a token's end, where a short life would race the case. Node.js 20 has no SQLite of its own.
   * @param {{ id: string }} token
   */
  function expire({ id }) {
    const update = `UPDATE tokens SET expires_at = 1 WHERE id = '${id}'`;
    const script = "import sqlite3, sys; sqlite3.connect(sys.argv[1], 60, isolation_level=None).execute(sys.argv[2])";
    execFileSync("python3", ["-c", script, `${home}/data/lockgate.db`, update]);
  }

  /**
   * Builds and commits as the agent, and returns the first Action.
   * @param {object[]} actions
   * @param {object} more Other fields of the build request, such as `wallet` or `reference`.
   */
  async function commit(actions, more = {}) {
    const build = await agent("POST", "pipeline/evm/build", { wallet: treasury, actions, ...more });
    return (await agent("POST", "pipeline/evm/commit", { build })).result.actions[0];
  }

  return {
    ...{ url, home, treasury, manual, usdc, weth, points, treasurer, controller, auditor, agent, person, commit },
    node,
    expire,
    stop: () => (server.stop(), node.close()),
    log: server.output,
    /** @type {(to: string, units: string, more?: object, token?: string) => Promise<any>} */
    pay: (to, units, more = {}, token = usdc) =>
      commit([call(token, "transfer(address,uint256)", to, parseUnits(units, 6))], more),
    /** A grant on the treasury of $500 a day in USDC and ETH, unless `terms` say otherwise. */
    grant: (terms = {}) =>
      treasurer("POST", `wallets/${treasury}/grants`, {
        expiresAt: inDays(7),
        chains: [31337],
        budgets: [
          {
            asset: "usd",
            assets: [usdc, "native"].map((asset) => ({ chain: 31337, asset })),
            perWindow: "500",
            windowSeconds: 86_400,
          },
        ],
        ...terms,
      }),
    /** @returns {Promise<any[]>} */
    grants: async () => (await treasurer("GET", `wallets/${treasury}/grants`)).grants,
    policy: (wallet = treasury) => treasurer("GET", `wallets/${wallet}/policy`),
    /** @type {(holder: Hex, address?: Hex) => Promise<bigint>} */
    balance: (holder, address = usdc) =>
      scene.anvil.readContract({ address, abi: erc20Abi, functionName: "balanceOf", args: [holder] }),
    /** @type {(action: { id: string }, state: string) => Promise<any>} */
    reaches: ({ id }, state) =>
      eventually(`${id} to be ${state}`, async () => {
        const action = await treasurer("GET", `actions/${id}`);
        return action.state === state && action;
      }),
  };
}

/** @typedef {Awaited<ReturnType<typeof startCompany>>} Company */
