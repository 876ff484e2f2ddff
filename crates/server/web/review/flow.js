// A picture of who pays whom. The wallet is always on the left.

import { amount } from "../amounts.js";
import { h } from "../dom.js";
import { address, card } from "../parts.js";

/** @import { Flow, Review } from "../types.js" */

/**
 * @param {string | null} account
 * @param {string} unknown
 */
const party = (account, unknown) => (account ? h("div", "party", address(account)) : h("div", "party none", unknown));

/** @param {Flow} flow */
const source = (flow) => party(flow.from, "Minted, unwrapped or from several");

/** @param {Flow} flow */
const destination = (flow) => party(flow.to, "Burned, wrapped, rent or to several");

/**
 * @param {Flow} flow
 * @param {"out" | "in" | "other"} direction
 */
const arrow = (flow, direction) =>
  h(
    "div",
    `arrow ${direction}`,
    h("span", "", amount(flow)),
    h("span", { class: "shaft", role: "img", "aria-label": direction === "in" ? "comes from" : "goes to" }),
    h("small", "muted", `Step ${flow.step}`),
  );

/**
 * One lane for each other party, with all the arrows between it and the wallet.
 * @param {Flow[]} flows
 * @param {string} wallet
 */
function lanes(flows, wallet) {
  const otherEnd = (/** @type {Flow} */ flow) => (flow.from === wallet ? (flow.to ?? "out") : (flow.from ?? "in"));
  return [...new Set(flows.map(otherEnd))].map((end) => {
    const own = flows.filter((flow) => otherEnd(flow) === end);
    const arrows = own.map((flow) => arrow(flow, flow.from === wallet ? "out" : "in"));
    return [h("div", "", arrows), (own[0].from === wallet ? destination : source)(own[0])];
  });
}

/** @param {Review} review */
export function flowPicture({ flows, wallet }) {
  if (flows.length === 0) return null;
  const isOwn = (/** @type {Flow} */ flow) => flow.from === wallet || flow.to === wallet;
  const own = lanes(flows.filter(isOwn), wallet);
  const others = flows
    .filter((flow) => !isOwn(flow))
    .map((flow) => [source(flow), arrow(flow, "other"), destination(flow)]);
  return card(
    "Asset flow",
    own.length > 0 && h("div", "flow", h("div", "party wallet", "Your wallet"), h("div", "lanes", own)),
    others.length > 0 && [h("h3", "", "Between others"), h("div", "lanes between", others)],
  );
}
