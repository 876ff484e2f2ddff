// Chains, as people name them.

/** @import { Chain, Family, OnChain } from "./types.js" */

/** @type {Record<Chain, string>} */
const NAMES = {
  1: "Ethereum",
  10: "OP Mainnet",
  56: "BNB Smart Chain",
  137: "Polygon",
  8453: "Base",
  31337: "Local chain",
  42161: "Arbitrum One",
  59144: "Linea",
  11155111: "Sepolia",
};

/** @param {Chain} chain */
export function chainName(chain) {
  if (typeof chain === "string") return `Solana ${chain}`;
  return NAMES[chain] ? `${NAMES[chain]} (${chain})` : `Chain ${chain}`;
}

/** @param {OnChain} thing */
export const chainOf = (thing) => /** @type {Chain} */ (thing.chainId ?? thing.cluster);

/**
 * @param {Chain} chain
 * @returns {Family}
 */
export const familyOf = (chain) => (typeof chain === "number" ? "evm" : "svm");

export const FAMILY_NAMES = { evm: "EVM", svm: "Solana" };
