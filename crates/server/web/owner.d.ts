// What the page reads of an account's policy, tokens, spending and audit log. `/openapi.json` has every field.

import type { Chain, LinkedWallet, Mode, OnChain, Person, Who } from "./types.js";

export interface Wallet extends LinkedWallet {
  /** Unlocking every wallet would unlock it. */
  lockedWithAll?: boolean;
}

export interface ChainAsset {
  chain: Chain;
  asset: string;
}

/** With the asset `usd` it is in dollars over `assets`. Otherwise it is in base units, on `chain`. */
export interface Budget {
  asset: string;
  chain?: Chain;
  assets?: ChainAsset[];
  kind?: "spend" | "debt";
  perCommit?: string;
  perWindow?: string;
  windowSeconds?: number;
}

export interface StandingBudget extends Budget {
  left?: string | null;
  someReturnsAt?: number;
  allReturnsBy?: number;
}

/** A string is an address, or `plain` for plain payments and approvals. */
export type Target = string | { address: string; functions: string[] };

export interface MessageRule {
  verifyingContract?: string;
  primaryType?: string;
  chainId?: number;
  startsWith?: string;
  unmetered?: boolean;
}

export interface Terms {
  expiresAt: number;
  chains: Chain[];
  budgets: Budget[];
  apps?: string[] | null;
  tokens?: string[] | null;
  tokenNames?: Record<string, string>;
  targets?: Target[] | null;
  recipients?: string[] | null;
  spenders?: string[];
  messages?: MessageRule[];
  maxToleranceBps?: number | null;
  maxLossBps?: number | null;
  enforced?: boolean;
  otherwise?: "refuse" | "ask";
}

export interface Advice {
  kind: "missing" | "adds" | "caution";
  message: string;
}

export interface Grant extends Terms {
  id: string;
  wallet: string;
  /** Changes with its terms. */
  version: string;
  budgets: StandingBudget[];
  advice: Advice[];
}

export type PolicyChange =
  | { kind: "mode"; mode: Mode }
  | { kind: "approvals"; approvals: number }
  | { kind: "create_grant"; terms: Terms }
  | { kind: "edit_grant"; grant: string; terms: Terms };

export interface PendingChange {
  id: string;
  wallet: string;
  change: PolicyChange;
  tokenNames?: Record<string, string>;
  widens: string[];
  approvals: number;
  askedBy: Who;
  approvedBy: Who[];
  lapsed?: Who[];
  expiresAt: number;
}

export interface Token {
  id: string;
  name: string | null;
  person: Person | null;
  issuer: string | null;
  scopes: string[];
  apps: string[] | null;
  wallets: string[] | null;
  createdAt: number;
  expiresAt: number | null;
  lastUsedAt: number | null;
}

export interface Contact {
  name: string;
  address: string;
}

export interface Dollars {
  usd: string;
  /** How many amounts are not in `usd`. */
  unpriced: number;
}

export interface Sum {
  amount: string;
  units: string;
}

export interface AssetTotal extends OnChain {
  asset: string;
  assetName?: string | null;
  symbol?: string | null;
  sent: Sum;
  fees: Sum;
  spent: Dollars;
}

export interface SpendingSummary {
  spent: Dollars;
  assets: AssetTotal[];
  days: { from: number; spent: Dollars }[];
  proposers: { token: string; who?: Who | null; spent: Dollars }[];
  uncountedLines: number;
  warnings: string[];
}

export interface Needs {
  chains: Chain[];
  targets: string[] | null;
  recipients: string[];
  spenders: string[];
  costs: (ChainAsset & { kind: "spend" | "debt"; amount: string; usd?: string | null })[];
}

interface Logged {
  sequence: number;
  at: number;
  /** A token's id, or `operator`. */
  actor: string;
  by?: Who | null;
  wallet?: string | null;
  action?: string | null;
  reference?: string | null;
}

export interface Refusal extends Logged {
  kind: "refusal";
  rule?: string | null;
  grant?: string | null;
  message: string;
  summary?: string | null;
  needs?: Needs | null;
}

export type Authority = { by: "key_holder" | "grant" | "held" | "owner" | "safe_owners" };

export type AuditEntry =
  | Refusal
  | (Logged &
      (
        | { kind: "commit" | "signature"; authority: Authority }
        | { kind: "approval" | "wallet_unlinked" | "account_revoked" }
        | { kind: "intervention"; asked: "cancel" | "speed_up" | "give_up" }
        | { kind: "outcome"; state: string; reason?: string | null }
        | { kind: "wallet_linked"; mode: Mode }
        | { kind: "mode_changed"; from: Mode; mode: Mode }
        | { kind: "approvals_changed"; from: number; approvals: number }
        | { kind: "grant_created" | "grant_edited"; grant: string; terms: Terms }
        | { kind: "grant_revoked"; grant: string }
        | { kind: "change_requested"; change: string; asked: PolicyChange }
        | { kind: "change_approved" | "change_declined" | "change_outdated"; change: string }
        | { kind: "token_issued"; token: string; name?: string | null; access: { scopes: string[] } }
        | { kind: "token_named"; token: string; name: string }
        | { kind: "token_revoked" | "token_rotated"; token: string }
        | { kind: "contact_set" | "contact_deleted"; name: string; address: string; replaced?: string | null }
      ));
