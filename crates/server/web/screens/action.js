// One Action: the evidence, the decision, and afterwards the outcome.

import { get, isRefusal } from "../api.js";
import { chainName } from "../chains.js";
import { fill, h, redraw } from "../dom.js";
import { live } from "../live.js";
import { address } from "../parts.js";
import { decisionPanel } from "../review/decision.js";
import { details } from "../review/details.js";
import { effects } from "../review/effects.js";
import { criticalFindings, otherFindings } from "../review/findings.js";
import { headline, isOpen, riskBadges, stateBadge } from "../review/headline.js";
import { outcome } from "../review/outcome.js";
import { readAction } from "../signing/reading.js";
import { moment } from "../time.js";

/** @import { Me, Reviewed } from "../types.js" */

const missing = () =>
  h(
    "div",
    "card empty",
    h("h1", "", "No such Action"),
    h(
      "p",
      "muted",
      "The link is wrong, or the Action belongs to an account or a wallet that you are not signed in for.",
    ),
    h("a", { href: "./" }, "Go to the inbox"),
  );

/** @param {Reviewed} reviewed */
const heading = ({ action, review }) => [
  h("div", "badges", stateBadge({ action, review }), riskBadges(review)),
  h("h1", "", headline(review)),
  h(
    "div",
    "muted small",
    h("div", "", review.chains.map(chainName).join(", "), " · ", moment(action.created_at)),
    h("div", "", "Your wallet ", address(action.wallet)),
  ),
];

/**
 * @param {Me} me
 * @param {string} id
 */
export function actionScreen(me, id) {
  if (!/^\w+$/.test(id)) return missing();
  const [head, result, critical, lead, rest] = ["heading", "stack", "stack", "stack", "stack rest"].map((name) =>
    h("div", name),
  );
  const root = h("div");
  const panel = decisionPanel(me, () => refresh());
  const layout = h("article", "review", head, h("div", "stack lead", critical, result, lead), panel.element, rest);
  /** @type {Reviewed | undefined} */
  let reviewed;
  /** @type {Set<number>} */
  const acknowledged = new Set();

  const refresh = live(async () => {
    const current = await readAction(id).catch((error) => {
      if (!isRefusal(error, "not_found")) throw error;
    });
    if (!current) return redraw(root, null, missing);
    if (reviewed?.action.revision !== current.action.revision) reviewed = await get(`actions/${id}/review`);
    const { action, review } = /** @type {Reviewed} */ (reviewed);
    const canApprove = Boolean(action.held) || current.state.offered;
    const showPanel = () =>
      panel.show({ ...current, review, unacknowledged: review.critical.length - acknowledged.size });

    redraw(head, action.revision, () => heading({ action, review }));
    redraw(result, review.outcome, () => outcome(review));
    redraw(critical, [review.critical, canApprove], () => {
      acknowledged.clear();
      return criticalFindings(review, canApprove ? acknowledged : null);
    });
    critical.onchange = showPanel;
    redraw(lead, [review.part, review.names, isOpen(action)], () => [effects(review, isOpen(action)), otherFindings(review)]);
    redraw(rest, review.part, () => details({ action, review }));
    showPanel();
    if (!layout.isConnected) fill(root, layout);
  });
  return root;
}
