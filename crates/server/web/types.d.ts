// What the page reads of the API's answers. `/openapi.json` has every field.

export type Family = "evm" | "svm";
/** A chain id or a cluster. */
export type Chain = number | string;
export type OnChain = { chainId?: number; cluster?: string };
export type Mode = "manual" | "client_auto" | "auto" | "denied";

/** A token that the operator made, with all that were issued from it. */
export interface Person {
  id: string;
  name?: string | null;
}

export interface Who {
  token: string;
  name?: string | null;
  person?: Person | null;
}

export interface Decision {
  at: number;
  by: Who;
  kind: "approved" | "lapsed" | "rejected" | "cancelled";
}

export type Funds = "not_moved" | "moved" | "partly_moved" | "unknown";

export interface Me {
  id: string;
  name?: string | null;
  person?: Person | null;
  wallets?: string[] | null;
  expiresAt?: number | null;
  accountName: string;
  scopes: string[];
  apps: string[] | null;
  chains: Chain[];
}

export interface EvmTransaction {
  chain_id: number;
  from: string;
  to: string;
  data: string;
  value: string;
  gas: string;
  expires_at?: number;
}

export interface SvmTransaction {
  cluster: string;
  version: string;
  recent_blockhash: string;
  preserve_blockhash: boolean;
  unsigned_transaction_base64: string;
}

export type Payload =
  | { kind: "evm_personal"; message: string }
  | { kind: "evm_typed_data"; typed_data: object }
  | { kind: "svm_message"; message_base64: string }
  | { kind: "svm_transaction"; transaction_base64: string };

export type Request =
  | { type: "execute_evm"; transactions: EvmTransaction[] }
  | { type: "execute_svm"; transactions: SvmTransaction[] }
  | ({ type: "sign"; payloads: Payload[] } & OnChain);

export interface Leg {
  id: string;
  status: string;
  transactionId?: string;
  block?: number;
  fee?: string;
  note?: string;
  inDoubt?: boolean;
  reason?: string;
}

export interface Action {
  id: string;
  revision: number;
  state: "pending" | "submitted" | "completed" | "rejected" | "expired" | "failed";
  request: Request;
  wallet: string;
  created_at: number;
  expires_at: number;
  queued?: boolean;
  reference?: string | null;
  proposedBy?: Who | null;
  decisions?: Decision[];
  held?: { rule: string; reason: string; approvals?: number };
  waitsFor?: { kind: string; message: string };
  signerFailure?: string;
  sendFailure?: string;
  outcome?: { legs?: Leg[]; reason?: string; funds?: Funds | null; verdict?: Outcome["verdict"] };
}

export interface Prompt {
  leg: string;
  attempt: number;
  pin: string;
  askedAt: number;
}

export interface PromptState {
  revision: number;
  forKeyHolder: boolean;
  offered: boolean;
  nextLeg: string | null;
  prompt: Prompt | null;
}

export interface Label {
  symbol?: string | null;
  decimals?: number | null;
  multiplier?: string;
}

export interface Amount extends Label, OnChain {
  asset: string;
  amount: string;
  tokenId?: string | null;
  usd?: string | null;
}

export interface Movement extends Amount {
  direction: "in" | "out";
  counterparties: string[];
  rent: Amount | null;
  worst?: Amount;
}

export interface Payee extends Amount {
  account: string;
}

export interface Debt extends Amount {
  kind: "borrow" | "repay";
  market: string;
  owed: Amount;
  worst?: Amount;
}

export interface Position {
  kind: "liquidity" | "stake" | "paid_for" | "unmeasured";
  contract: string;
  size?: { before: string; after: string };
  description: string;
}

export interface Right {
  spender: string;
  kind: "allowance" | "token" | "operator";
  unlimited: boolean;
  borrows: boolean;
  allowed: Amount;
  left: Amount;
  via: string | null;
  deadline: string | null;
}

export interface Finding {
  code: string;
  severity: "info" | "warning" | "critical";
  message: string;
  step?: number;
}

export interface Flow extends Amount {
  step: number;
  from: string | null;
  to: string | null;
}

export interface Call {
  signature: string;
  args: { name: string; value: string }[];
}

export interface Step extends OnChain {
  step: number;
  broadcaster: "wallet" | "venue" | "hosted";
  targets: string[];
  value: Amount | null;
  dataBytes: number;
  call: Call | null;
}

export interface Outcome {
  state: Action["state"];
  verdict: "as_simulated" | "differs" | "unverified" | null;
  funds: Funds | null;
  reason: string | null;
  rejection: string | null;
  differences: string[];
  changes: { simulated: Movement | null; actual: Movement | null }[];
  debts: Debt[];
  positions: Position[];
  paid: Payee[];
  standingRights: Right[];
  legs: Leg[];
}

export interface Execution {
  kind: "plain_key" | "eip7702" | "erc4337" | "safe" | "safe_module";
  atomic: boolean;
  enforced: boolean;
  line: string;
}

export interface Price extends Label, OnChain {
  asset: string;
  source: "chainlink" | "pyth" | "fixed";
  usd?: string | null;
  updatedAt?: number | null;
  unknown?: string | null;
}

export interface Trade {
  steps: number[];
  value?: { gives: string; gets: string; lossBps: number; worstLossBps: number } | null;
  unknown?: string | null;
}

export interface Afresh {
  verdict: "stands" | "worse" | "fails" | "unvalued" | "unsignable" | "not_due";
  reason?: string | null;
  review?: Review | null;
  /** For the blockhash of the next Solana transaction. */
  blocksLeft?: number | null;
}

/** An Action as its page knows it. */
export interface Situation extends Reviewed {
  state: PromptState;
  /** How many critical findings the reader has yet to accept. */
  unacknowledged: number;
}

export interface Review {
  prices: Price[];
  trades: Trade[];
  wallet: string;
  chainFamily: Family;
  chains: Chain[];
  part: { number: number; of: number; showsWholeBuild: boolean; criticalElsewhere: number } | null;
  critical: Finding[];
  findings: Finding[];
  assetsOut: Movement[];
  assetsIn: Movement[];
  payees: Payee[];
  debts: Debt[];
  positions: Position[];
  unmeasuredRights: { contract: string; spender: string }[];
  rent: Amount | null;
  rights: Right[];
  rightsReduced: Right[];
  controlChanges: { account: string; what: string; before: string; after: string }[];
  fees: (Amount & { kind: string; payer: string })[];
  expiresAt: number;
  toleranceBps: number;
  execution: Execution | null;
  references: string[];
  flows: Flow[];
  steps: Step[];
  messages: { step: number; content: Call | null }[];
  guards: { name: string; status: "passed" | "failed" | "warning"; message?: string }[];
  simulatedOn: (OnChain & { engine: string; block?: number; slot?: number })[];
  origin: { app: string; skills: string[]; operations: { operation: string; arguments: string }[] };
  digest: string;
  claims: { step: number; text: string }[];
  names: { assets: { chain: Chain; address: string; name: string }[]; contacts: { name: string; address: string }[] };
  outcome: Outcome | null;
}

export interface Reviewed {
  action: Action;
  review: Review;
}

export interface LinkedWallet {
  address: string;
  family: Family;
  mode: Mode;
  lockedFrom?: Mode | null;
  /** How many times it has been locked. */
  locks: number;
  approvals: number;
  chains?: number[];
}

export type * from "./signing/types.js";
