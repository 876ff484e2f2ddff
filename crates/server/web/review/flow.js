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

/** @param {Review} review */
export function flowPicture({ flows, wallet }) {
  if (flows.length === 0) return null;
  const isOwn = (/** @type {Flow} */ flow) => flow.from === wallet || flow.to === wallet;
  const own = flows.filter(isOwn).map((flow) => (flow.from === wallet ? [arrow(flow, "out"), destination(flow)] : [arrow(flow, "in"), source(flow)]));
  const others = flows.filter((flow) => !isOwn(flow)).map((flow) => [source(flow), arrow(flow, "other"), destination(flow)]);
  return card(
    "Asset flow",
    own.length > 0 && h("div", "flow", h("div", "party wallet", "Your wallet"), h("div", "lanes", own)),
    others.length > 0 && [h("h3", "", "Between others"), h("div", "lanes between", others)],
  );
}
