// Usage: CERTIFICATE KEY. Takes webhooks over TLS on loopback, and prints its port and then the id of each.
import { readFileSync } from "node:fs";
import { createServer } from "node:https";

const [cert, key] = process.argv.slice(2).map((file) => readFileSync(file));
const server = createServer({ cert, key }, (request, response) => {
  console.log(`received ${String(request.headers["webhook-id"])}`);
  response.writeHead(204).end();
});
server.listen(0, "127.0.0.1", () => {
  console.log(`port ${String(/** @type {import("node:net").AddressInfo} */ (server.address()).port)}`);
});
