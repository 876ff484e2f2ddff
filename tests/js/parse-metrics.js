// Reads Prometheus's text format, and prints its families as JSON.
import { createRequire } from "node:module";
import { text } from "node:stream/consumers";

/** The package has no types. @type {(metrics: string) => unknown} */
const parse = createRequire(import.meta.url)("parse-prometheus-text-format");
console.log(JSON.stringify(parse(await text(process.stdin))));
