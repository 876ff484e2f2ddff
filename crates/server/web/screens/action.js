// One Action: the evidence, the decision, and afterwards the outcome.

import { get, isRefusal } from "../api.js";
import { chainName } from "../chains.js";
import { fill, h, redraw } from "../dom.js";
import { live } from "../live.js";
import { address, foreign } from "../parts.js";
import { whoText } from "../people.js";
import { decisionPanel } from "../review/decision.js";
import { details } from "../review/details.js";
import { effects } from "../review/effects.js";
import { criticalFindings, otherFindings } from "../review/findings.js";
import { freshCheck } from "../review/fresh.js";
import { headline, riskBadges } from "../review/headline.js";
import { whyNotApprove } from "../review/held.js";
import { isRevalued, whatWouldHappen } from "../review/now.js";
import { outcome } from "../review/outcome.js";
import { isOpen, statusBadge } from "../review/status.js";
import { readAction } from "../signing/reading.js";
import { moment } from "../time.js";

/** @import { Me, Situation } from "../types.js" */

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
    h("a", { href: "./" }, "Go to the overview"),
  );

/** @param {Situation} situation */
const heading = ({ action, review, state }) => [
  h("div", "badges", statusBadge(action, state.prompt), riskBadges(review)),
  h("h1", "", headline(review)),
  h(
    "div",
    "muted small",
    h(
      "div",
      "",
      ["Proposed by ", foreign(whoText(action.proposedBy), "name")],
      ` · ${moment(action.created_at)} · ${review.chains.map(chainName).join(", ")}`,
    ),
    review.references.length > 0 && h("div", "", "Reference ", foreign(review.references.join(", "), "name")),
    h("div", "", "Your wallet ", address(action.wallet)),
  ),
];

/**
 * @param {Me} me
 * @param {string} id
 */
export function actionScreen(me, id) {
  if (!/^\w+$/.test(id)) return missing();
  const [critical, now, result, lead] = [0, 1, 2, 3].map(() => h("div", "stack"));
  const [root, head, rest] = [h("div"), h("div", "heading"), h("div", "stack rest")];
  const fresh = freshCheck(draw);
  const panel = decisionPanel(me, fresh, () => refresh());
  const evidence = h("div", "stack lead", critical, now, result, lead);
  const layout = h("article", "review");
  /** @type {Omit<Situation, "unacknowledged"> | undefined} */
  let known;
  /** @type {Set<number>} */
  const acknowledged = new Set();
  critical.onchange = draw;

  function draw() {
    if (!known) return;
    const { action, state, review } = known;
    const canApprove = action.held
      ? !whyNotApprove(me, action)
      : state.offered && me.scopes.includes("agent:actions:resolve");
    redraw(critical, [review.critical, canApprove], () => {
      acknowledged.clear();
      return criticalFindings(review, canApprove ? acknowledged : null);
    });
    const situation = { ...known, unacknowledged: review.critical.length - acknowledged.size };
    const isSuperseded = fresh.objection()?.verdict === "worse";
    const isDated = isRevalued(fresh.answer(), review);
    redraw(head, [action.revision, Boolean(state.prompt)], () => heading(situation));
    redraw(now, [fresh.answer(), review.part], () => whatWouldHappen(fresh.answer(), review));
    redraw(result, review.outcome, () => outcome(situation));
    redraw(lead, [review.part, review.names, isOpen(action), isSuperseded, isDated], () => [
      isDated && h("h2", "divider", "What was proposed"),
      !isOpen(action) && h("h2", "divider", "What was simulated"),
      isSuperseded
        ? h("details", "", h("summary", "", "What was proposed"), h("div", "stack", effects(review)))
        : effects(review),
      otherFindings(review),
    ]);
    redraw(rest, review.part, () => details(situation));
    // In one column a decision follows its evidence, and a result comes before it.
    fill(layout, head, isOpen(action) ? [evidence, panel.element] : [panel.element, evidence], rest);
    fill(root, layout);
    panel.show(situation);
  }

  const refresh = live(async () => {
    const current = await readAction(id).catch((error) => {
      if (!isRefusal(error, "not_found")) throw error;
    });
    if (!current) return redraw(root, null, missing);
    const isSame = known?.action.revision === current.action.revision;
    const { review } = known && isSame ? known : await get(`actions/${id}/review`);
    known = { ...current, review };
    fresh.follow(known);
    draw();
  });
  return root;
}
