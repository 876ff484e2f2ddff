// A browser wallet, as the page uses it.

import type { Action, Afresh, Chain, Family, Payload } from "../types.js";

/** The page's side of asking a wallet. */
export interface Asker {
  /** Says what is going on. */
  tell(words: string): void;
  /** Simulates what is left of the Action, and refuses unless it still does what was reviewed. */
  requireStanding(action: Action): Promise<Afresh>;
}

/** A leg whose account and chain have been checked. */
export interface ReadyLeg {
  /** The nonce or the blockhash that the wallet will be given. */
  pin: string;
  /** Opens the wallet's prompt, and resolves with the transaction's id. */
  send(): Promise<string>;
}

/** One of a batch's calls, with its value in decimal. They are never sent apart. */
export interface BatchCall {
  to: string;
  value: string;
  data: string;
}

/** `ready` is a wallet that first asks to upgrade the account. */
export type Atomicity = "supported" | "ready" | "unsupported";

/** A wallet's answer to `wallet_getCallsStatus`. */
export interface BatchStatus {
  status: number;
  atomic?: boolean;
  receipts?: { transactionHash: string }[];
}

/** EIP-5792, which the wallet may turn out to lack. */
export interface Batcher {
  use: BrowserWallet["use"];
  /** Whether the page may use `owner` already. It opens no prompt. */
  isConnected(owner: string): Promise<boolean>;
  atomicity(owner: string, chain: number): Promise<Atomicity>;
  /** Opens the wallet's prompt, and resolves with the id by which the wallet knows the batch. */
  send(id: string, owner: string, chain: number, calls: BatchCall[]): Promise<string>;
  status(id: string): Promise<BatchStatus>;
}

export type Signed = { signature: string } | { signedTransactionBase64: string };

/** A browser wallet of either family. */
export interface BrowserWallet {
  family: Family;
  name: string;
  icon: string;
  batcher?: Batcher;
  /** Calls back when the owner switches account or chain in the wallet. */
  onSwitch(listener: () => void): void;
  /** Connects, and gives the account that the wallet has selected. */
  selected(): Promise<{ address: string; chainId?: number }>;
  /** Refuses unless the wallet can sign as `owner` on `chain`. */
  use(owner: string, chain: Chain): Promise<void>;
  /** `lost` is the pin of an unanswered prompt for this leg, and `previous` that of the leg before it. */
  prepare(action: Action, index: number, pins: { lost?: string; previous?: string }): Promise<ReadyLeg>;
  sign(owner: string, chain: Chain, payload: Payload): Promise<Signed>;
}
