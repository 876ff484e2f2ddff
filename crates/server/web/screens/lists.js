// The inbox and the history.

import { signedAmount } from "../amounts.js";
import { get, list } from "../api.js";
import { chainName } from "../chains.js";
import { h, redraw } from "../dom.js";
import { live } from "../live.js";
import { address, badge, button, count } from "../parts.js";
import { extent } from "../review/effects.js";
import { headline, isOpen, riskBadges, stateBadge } from "../review/headline.js";
import { countdown, moment } from "../time.js";

/** @import { Action, Reviewed } from "../types.js" */

/** @param {Reviewed} reviewed */
function row({ action, review }) {
  const measured = review.outcome?.changes ?? [];
  const movements =
    measured.length > 0 ? measured.flatMap(({ actual }) => actual ?? []) : [...review.assetsOut, ...review.assetsIn];
  const about = h(
    "div",
    "about",
    h("strong", "", headline(review)),
    h(
      "div",
      "badges",
      stateBadge({ action, review }),
      riskBadges(review),
      review.rights.length > 0 && badge("plain", count(review.rights.length, "approval")),
      review.part && badge("plain", `Part ${review.part.number} of ${review.part.of}`),
    ),
    h("div", "muted small", review.chains.map(chainName).join(", "), " · Wallet ", address(action.wallet)),
  );
  const figures = h(
    "div",
    measured.length > 0 || action.state === "completed" || isOpen(action) ? "figures" : "figures unrealised",
    movements.slice(0, 4).map(signedAmount),
    movements.length === 0 &&
      review.rights.length === 1 &&
      h("strong", "", extent(review.rights[0], review.rights[0].allowed)),
    movements.length > 4 && h("span", "muted", `and ${movements.length - 4} more`),
    h(
      "span",
      "muted small",
      action.state === "pending" && !action.queued ? countdown(action.expires_at) : moment(action.created_at),
    ),
  );
  return h(
    "li",
    "",
    h("a", { href: action.id, class: review.critical.length > 0 && isOpen(action) && "alarming" }, about, figures),
  );
}

/**
 * @param {string} title
 * @param {[string, string]} whenEmpty
 * @param {(pages: number) => Promise<{ items: Action[], hasMore: boolean }>} read
 */
function listScreen(title, whenEmpty, read) {
  const body = h("div", "stack");
  /** @type {Map<string, HTMLElement>} A row is kept until its Action changes. */
  let rows = new Map();
  let pages = 1;
  const more = button("", () => (pages++, refresh()), "Show more");
  const refresh = live(async () => {
    const { items, hasMore } = await read(pages);
    const current = items.map(async ({ id, revision }) => {
      const key = `${id}:${revision}`;
      return /** @type {const} */ ([key, rows.get(key) ?? row(await get(`actions/${id}/review`))]);
    });
    rows = new Map(await Promise.all(current));
    redraw(body, [...rows.keys(), hasMore], () => [
      rows.size > 0 && h("ul", "actions", [...rows.values()]),
      rows.size === 0 &&
        !hasMore &&
        h("div", "card empty", h("strong", "", whenEmpty[0]), h("p", "muted", whenEmpty[1])),
      hasMore && more,
    ]);
  });
  return h("div", "stack", h("h1", "", title), body);
}

export const inboxScreen = () =>
  listScreen(
    "Inbox",
    ["Nothing is waiting", "What an agent or an app commits for your wallets appears here."],
    async (pages) => {
      const pending = await list("actions", pages, { state: "pending" });
      const submitted = await list("actions", pages, { state: "submitted" });
      // An Action may have moved on between the two reads.
      const items = [...new Map([...pending.items, ...submitted.items].map((one) => [one.id, one])).values()];
      const hasMore = pending.hasMore || submitted.hasMore;
      document.title = `${items.length > 0 ? `(${items.length}${hasMore ? "+" : ""}) ` : ""}Inbox · Lockgate`;
      return { items, hasMore };
    },
  );

export const historyScreen = () =>
  listScreen(
    "History",
    ["Nothing has ended yet", "Completed, rejected, expired and failed Actions are kept here."],
    async (pages) => {
      const { items, hasMore } = await list("actions", pages);
      return { items: items.filter((action) => !isOpen(action)), hasMore };
    },
  );
