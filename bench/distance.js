// `node distance.js PORT MS` forwards to a port of this machine, and adds at least so long to each round trip.
// It prints its own port.
import { connect, createServer } from "node:net";
import { listen } from "./proxy.js";

const [port, ms] = process.argv.slice(2).map(Number);

const server = createServer({ noDelay: true }, (client) => {
  const upstream = connect({ host: "127.0.0.1", port, noDelay: true });
  /** @type {{ bytes: Buffer, due: number }[]} */
  const waiting = [];
  // A timer counts whole milliseconds, and can be early by one.
  function deliver() {
    while (waiting.length && waiting[0].due <= performance.now()) upstream.write(waiting.shift()?.bytes ?? "");
    if (waiting.length) setTimeout(deliver, 1);
  }
  client.on("data", (/** @type {Buffer} */ bytes) => {
    if (waiting.push({ bytes, due: performance.now() + ms }) === 1) setTimeout(deliver, ms);
  });
  upstream.pipe(client);
  for (const socket of [client, upstream]) socket.on("error", () => {}).on("close", () => [client, upstream].forEach((one) => one.destroy()));
});
console.log(await listen(server));
