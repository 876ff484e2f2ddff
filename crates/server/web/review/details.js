// What lies below the decision: the caller's claim, the flow, the steps, guards, origin and raw payload.

import { amount, line } from "../amounts.js";
import { chainName, chainOf } from "../chains.js";
import { h } from "../dom.js";
import { address, badge, card, count, facts, foreign, quote } from "../parts.js";
import { flowPicture } from "./flow.js";
import { prices } from "./worth.js";

/** @import { Review, Reviewed, Step } from "../types.js" */
/** @import { Child } from "../dom.js" */

const SENDERS = { wallet: "Your wallet", venue: "The App’s venue, once it has the signature", hosted: "This server" };

/** @type {Record<string, string>} */
const PROGRAMS = {
  "11111111111111111111111111111111": "System",
  ComputeBudget111111111111111111111111111111: "Compute Budget",
  TokenkegQfeZyiNwAJbNbGKPFXCWuBvf9Ss623VQ5DA: "SPL Token",
  TokenzQdBNbLqP5VEhdkAS6EPFLC1PHnBqCXEpPxuEb: "Token-2022",
  ATokenGPvbdGVxr1b2hvZbsiqW5xWH25efTNsLJA8knL: "Associated Token Account",
};
const GUARD_TONES = /** @type {const} */ ({ passed: "good", warning: "warning", failed: "critical" });

/** @param {Review} review */
function claims({ claims }) {
  const quotes = claims.map(({ step, text }) => line(`Step ${step}`, quote(text)));
  if (quotes.length === 0) return null;
  const section = card(
    "What the caller says",
    h("p", "muted small", "These are the agent’s or the app’s own words. Nothing has checked them."),
    quotes,
  );
  section.classList.add("claim");
  return section;
}

/**
 * @param {Step} step
 * @param {Review} review
 */
function stepEntry({ step, targets, value, call, dataBytes, broadcaster, ...on }, { controlChanges, wallet }) {
  const isUpgrade = controlChanges.some(({ account, what }) => account === wallet && what === "delegate");
  const bare = isUpgrade ? "A change of the wallet’s code (EIP-7702)" : "A plain transfer";
  const title = call
    ? foreign(call.signature, "mono")
    : dataBytes === 0
      ? bare
      : `${count(dataBytes, "byte")} of data, not decoded`;
  const args = (call?.args ?? []).map(
    ({ name, value }, index) =>
      /** @type {[Child, Child]} */ ([name ? foreign(name, "mono") : `Argument ${index + 1}`, foreign(value, "mono")]),
  );
  return h(
    "li",
    "entry",
    h("h3", "", h("span", "number", String(step)), h("span", "", title)),
    facts([
      [
        on.cluster ? "Programs" : "Sent to",
        [...new Set(targets)].map((target) => h("div", "", PROGRAMS[target] ?? address(target))),
      ],
      value && ["With", amount(value)],
      broadcaster !== "wallet" && ["Sent by", SENDERS[broadcaster]],
      ...args,
    ]),
  );
}

/** @param {Review} review */
function guards({ guards }) {
  const entries = guards.map(({ name, status, message }) =>
    h(
      "li",
      "entry",
      h("div", "badges", badge(GUARD_TONES[status], status), foreign(name, "mono")),
      message && h("p", "", foreign(message)),
    ),
  );
  return card(
    "Guards",
    entries.length > 0 ? h("ul", "", entries) : h("p", "muted", "No guard applies to this Action."),
  );
}

/** @param {Reviewed} reviewed */
function origin({ action, review: { origin, simulatedOn, digest } }) {
  const operations = origin.operations.map((call) =>
    h(
      "div",
      "",
      foreign(call.operation, "mono"),
      h("pre", { class: "quoted", tabindex: "0" }, foreign(call.arguments)),
    ),
  );
  const states = simulatedOn.map((on) =>
    h("div", "", `${chainName(chainOf(on))}, ${on.cluster ? `slot ${on.slot}` : `block ${on.block}`}, by ${on.engine}`),
  );
  // The request's own copy of the simulation is shown above, and is not sent to the wallet.
  const payload = JSON.stringify({ ...action.request, simulation: undefined }, null, 2);
  return card(
    "Origin and payload",
    facts([
      ["App", foreign(origin.app, "mono")],
      origin.skills.length > 0 && ["Skills", foreign(origin.skills.join(", "), "mono")],
      ["Operations", operations.length > 0 ? operations : "None: the caller gave the steps itself"],
      states.length > 0 && ["Simulated on", states],
      ["Action", h("span", "mono", action.id)],
      ["Digest", address(digest)],
    ]),
    h("details", "", h("summary", "", "Raw payload"), h("pre", { class: "quoted", tabindex: "0" }, foreign(payload))),
  );
}

/** @param {Reviewed} reviewed */
export const details = ({ action, review }) => [
  prices(review, action.created_at),
  claims(review),
  flowPicture(review),
  review.steps.length > 0 && card("Steps", h("ol", "", review.steps.map((step) => stepEntry(step, review)))),
  guards(review),
  origin({ action, review }),
];
