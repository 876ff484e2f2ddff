// One grant: what is left of each budget, and its other terms.

import { amount, line, tokenLine } from "../amounts.js";
import { chainName } from "../chains.js";
import { h } from "../dom.js";
import { address, badge, facts, foreign } from "../parts.js";
import { moment, span } from "../time.js";

/** @import { Budget, Grant, Label } from "../types.js" */

/**
 * @param {Budget} budget
 * @param {Label} label
 * @param {boolean} namesChain
 */
function budgetEntry({ chain, asset, kind, perCommit, perWindow, windowSeconds, left }, label, namesChain) {
  const of = (/** @type {string} */ baseUnits) => ({ ...label, asset, amount: baseUnits });
  const window = perWindow &&
    left &&
    windowSeconds && [
      h(
        "div",
        "",
        h("strong", "", amount(of(left))),
        " left of ",
        amount(of(perWindow)),
        ` per ${span(windowSeconds).replace(/^1 d$/, "day").replace(/^1 h$/, "hour")}`,
      ),
      h("progress", {
        max: "1000",
        value: String((BigInt(left) * 1000n) / (BigInt(perWindow) || 1n)),
        "aria-label": "Budget left",
      }),
    ];
  return h(
    "div",
    "budget",
    kind === "debt" && badge("warning", "For loans"),
    window || null,
    perCommit &&
      h(
        "div",
        "",
        "At most ",
        amount(of(perCommit)),
        " at a time",
        !perWindow && [" ", badge("warning", "No limit in total")],
      ),
    namesChain && line("On", chainName(chain)),
    tokenLine(of("0")),
  );
}

/**
 * @param {string[] | null} list
 * @param {string} unlimited
 */
function addresses(list, unlimited) {
  if (!list) return badge("warning", unlimited);
  return list.length > 0 ? list.map((one) => h("div", "", address(one))) : "None";
}

/** @param {Grant["targets"]} list */
function targets(list) {
  if (!list) return "Only plain payments and approvals";
  const entries = list.map((one) =>
    typeof one === "string"
      ? h("div", "", address(one))
      : h("div", "", address(one.address), " only ", foreign(one.functions.join(" "), "mono")),
  );
  return list.length > 0 ? entries : "None";
}

/** @param {Grant["messages"][number]} rule */
const messageRule = ({ verifyingContract, primaryType, chainId, startsWith, unmetered }) =>
  h(
    "div",
    "",
    verifyingContract
      ? [foreign(primaryType ?? "", "mono"), " for ", address(verifyingContract), !!chainId && ` on chain ${chainId}`]
      : ["Text that starts with ", foreign(startsWith ?? "", "mono")],
    unmetered && [" ", badge("warning", "Outside the budgets")],
  );

/**
 * @param {Grant} grant
 * @param {Label[]} labels One for each budget.
 * @param {import("../dom.js").Child} revoke
 */
export const grantEntry = (grant, labels, revoke) =>
  h(
    "div",
    "grant stack",
    h(
      "div",
      "split",
      h("div", "", h("strong", "", `Until ${moment(grant.expiresAt)}`), h("div", "muted mono", grant.id)),
      revoke,
    ),
    grant.budgets.map((budget, index) => budgetEntry(budget, labels[index], grant.chains.length > 1)),
    facts([
      ["Chains", grant.chains.map(chainName).join(", ")],
      ["Recipients", addresses(grant.recipients, "Anyone")],
      ["Targets", targets(grant.targets)],
      ["Spenders", addresses(grant.spenders, "")],
      ["Apps", grant.apps ? foreign(grant.apps.join(", ") || "None") : "Any"],
      grant.messages.length > 0 && ["Messages", grant.messages.map(messageRule)],
      ["Tolerance", `Up to ${grant.maxToleranceBps / 100}%`],
      ["Enforcement", grant.enforced ? "Only what the chain enforces" : "Not required"],
      ["Otherwise", grant.otherwise === "ask" ? "Held for you" : "Refused"],
    ]),
  );
