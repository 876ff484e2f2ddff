// Anvil, as the chain and as the peer.
import { fileURLToPath } from "node:url";
import { startNode } from "./node.js";

// The package's launcher is a Node.js parent, whose pid would tell nothing.
const BINARY = fileURLToPath(new URL(`../node_modules/@foundry-rs/anvil-linux-${process.arch === "arm64" ? "arm64" : "amd64"}/bin/anvil`, import.meta.url));

/** @param {string[]} options */
export const startAnvil = (...options) => startNode(BINARY, (port) => ["--silent", `--port=${port}`, ...options]);

/** A fork that starts with nothing on disk, and does not hold back its own requests. @param {string} upstream */
export const startFork = (upstream) => startAnvil(`--fork-url=${upstream}`, "--no-storage-caching", "--no-rate-limit");
