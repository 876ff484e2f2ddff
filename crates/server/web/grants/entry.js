// A wallet's grants: what each allows, what is left of it, and what keeps it from paying.

import { call } from "../api.js";
import { confirmed, errorPlace, requestButton } from "../controls.js";
import { directory } from "../directory.js";
import { h, redraw } from "../dom.js";
import { isAdmin, setsPolicy } from "../powers.js";
import { budgetMeter } from "./budgets.js";
import { adviceNotices, allTerms, sentence } from "./terms.js";

/** @import { Grant } from "../owner.js" */
/** @import { Me } from "../types.js" */

/**
 * A payment redraws only the meters, so that it closes no list of terms and takes no button from under the pointer.
 * @param {Me} me
 * @param {Grant} first
 * @param {() => Promise<void>} refresh
 */
export function grantEntry(me, first, refresh) {
  const errors = errorPlace();
  const [words, standing, terms] = [h("div"), h("div", "stack"), h("div")];
  let grant = first;
  async function revoke() {
    const consequence = h("p", "muted", "Nothing more is signed under it. This cannot be undone.");
    if (!(await confirmed("Revoke this grant?", "Revoke", h("div", "stack", sentence(grant), consequence)))) return;
    await call("DELETE", `grants/${grant.id}`);
    await refresh();
  }
  const controls = (setsPolicy(me) || (isAdmin(me) && !!grant.apps)) && [
    h("a", { class: "button", href: `grant?wallet=${grant.wallet}&edit=${grant.id}` }, "Edit"),
    requestButton("danger", errors, revoke, "Revoke"),
  ];
  return {
    element: h("li", "grant stack", words, standing, terms, controls && h("div", "inline", controls), errors.element),
    /** @param {Grant} current */
    show(current) {
      const { budgets, advice, ...others } = (grant = current);
      redraw(words, [grant, directory.edition], () => sentence(grant));
      redraw(standing, [budgets, advice, directory.edition], () => [
        adviceNotices(advice),
        budgets.map((budget) => budgetMeter(budget, grant.chains.length > 1)),
      ]);
      redraw(terms, others, () => allTerms(grant));
    },
  };
}
