// Reads a list of price updates, and prints each as Anchor's coder encodes it from Pyth's IDL, whose path is the argument.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { text } from "node:stream/consumers";

const require = createRequire(import.meta.url);
const { BN, BorshAccountsCoder, web3 } = require("anchor-legacy");

/**
 * @type {{
 *   writer: string, signatures: number | null, feed_id: number[], price: number, confidence: number, published_at: number,
 * }[]}
 */
const updates = JSON.parse(await text(process.stdin));
const coder = new BorshAccountsCoder(JSON.parse(readFileSync(process.argv[2], "utf8")));

const accounts = updates.map(({ writer, signatures, feed_id, price, confidence, published_at }) =>
  coder.encode("priceUpdateV2", {
    writeAuthority: new web3.PublicKey(writer),
    verificationLevel: signatures === null ? { full: {} } : { partial: { numSignatures: signatures } },
    priceMessage: {
      feedId: feed_id,
      price: new BN(price),
      conf: new BN(confidence),
      exponent: -8,
      publishTime: new BN(published_at),
      // These differ from the fields above, so that reading one in another's place shows.
      prevPublishTime: new BN(1),
      emaPrice: new BN(2),
      emaConf: new BN(3),
    },
    postedSlot: new BN(4),
  }),
);
console.log(JSON.stringify((await Promise.all(accounts)).map((account) => account.toString("hex"))));
