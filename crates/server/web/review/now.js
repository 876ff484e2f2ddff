// What a fresh simulation shows, above the evidence that it dates or replaces.

import { chainOf } from "../chains.js";
import { h } from "../dom.js";
import { notice } from "../parts.js";
import { consequences } from "./effects.js";
import { prices, worstCase } from "./worth.js";

/** @import { Child } from "../dom.js" */
/** @import { Afresh, Review } from "../types.js" */

/** @param {Review} review */
const figures = ({ trades, prices }) => [
  ...trades.map(({ value }) => JSON.stringify(value ?? null)),
  ...prices.map((price) => JSON.stringify([chainOf(price), price.asset, price.usd ?? null])),
];

/**
 * Whether it would do as reviewed, but at another loss or price. The fresh review has only the steps that remain.
 * @param {Afresh | undefined} afresh
 * @param {Review} reviewed
 */
export function isRevalued(afresh, reviewed) {
  if (!afresh?.review || !["stands", "unvalued"].includes(afresh.verdict)) return false;
  const known = figures(reviewed);
  return figures(afresh.review).some((figure) => !known.includes(figure));
}

/**
 * @param {string} className
 * @param {string} title
 * @param {Review} review
 * @param {Child} [lead]
 */
function section(className, title, review, lead) {
  const element = h(
    "section",
    { class: className, "aria-label": title },
    [h("h2", "divider", title), lead],
    [review.trades.length > 0 && worstCase(review), prices(review)],
  );
  // The cards of the first simulation have the same names.
  for (const card of element.querySelectorAll("section")) card.ariaLabel += ", now";
  return element;
}

/**
 * @param {Afresh | undefined} afresh
 * @param {Review} reviewed
 */
export function whatWouldHappen(afresh, reviewed) {
  if (afresh?.verdict === "fails") return notice("critical", h("strong", "", "What follows would not happen now."));
  if (!afresh?.review) return null;
  const { verdict, review } = afresh;
  if (verdict === "worse") return section("stack now", "What would happen now", review, consequences(review));
  return isRevalued(afresh, reviewed) && section("stack", "What it is worth now", review);
}
