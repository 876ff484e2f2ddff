// Connects the official MCP client, lists the tools, makes some calls and prints what came back.
import { json } from "node:stream/consumers";

import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

/**
 * @typedef {object} Job
 * @property {string} url
 * @property {string} token
 * @property {string} app
 * @property {string | null} binary Given for stdio.
 * @property {"legacy" | "auto"} negotiation
 * @property {[string, Record<string, unknown>][]} calls
 */
const { url, token, app, binary, negotiation, calls } = /** @type {Job} */ (await json(process.stdin));

const transport = binary
  ? new StdioClientTransport({
      command: binary,
      args: ["mcp", "--url", url, "--app", app],
      env: { LOCKGATE_TOKEN: token },
    })
  : new StreamableHTTPClientTransport(new URL(`${url}/v1/pipeline/mcp?app=${app}`), {
      requestInit: { headers: { authorization: `Bearer ${token}` } },
    });
const client = new Client({ name: "test", version: "1" }, { versionNegotiation: { mode: negotiation } });
await client.connect(transport);

const { tools } = await client.listTools();
const results = [];
for (const [name, given] of calls) {
  results.push(await client.callTool({ name, arguments: given }));
}
console.log(JSON.stringify({ instructions: client.getInstructions(), tools, results }));
await client.close();
