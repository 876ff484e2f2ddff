// The audit log, newest first.

import { directory, party } from "../directory.js";
import { h, keyed, redraw } from "../dom.js";
import { learnTerms } from "../grants/budgets.js";
import { deedOf } from "../lists/deeds.js";
import { filterBar } from "../lists/filters.js";
import { liveList, query, readList } from "../paging.js";
import { foreign, select } from "../parts.js";
import { moment } from "../time.js";

/** @import { AuditEntry } from "../owner.js" */

const STEP = 50;

/** @param {AuditEntry} entry */
function termsIn(entry) {
  const holder = entry.kind === "change_requested" ? entry.asked : entry;
  return "terms" in holder ? [holder.terms] : [];
}

/** @param {AuditEntry} entry */
function row(entry) {
  const { at, wallet, action, reference } = entry;
  const [deed, more] = deedOf(entry);
  const subject = action
    ? [h("a", { href: action }, "Open the Action"), reference && [" · ", foreign(reference)]]
    : wallet && ["Wallet ", party(wallet)];
  return h(
    "li",
    "entry logged",
    h("span", "muted small", moment(at)),
    h("div", "", h("div", "", deed), h("div", "muted small", h("div", "", more), subject)),
  );
}

export function auditScreen() {
  const [list, none] = [h("ul"), h("div", "stack")];
  const show = keyed(
    list,
    (/** @type {AuditEntry} */ { sequence }) => String(sequence),
    row,
    (entry) => termsIn(entry).length > 0 && directory.edition,
  );
  const { more, refresh } = liveList(async (most) => {
    const filter = { order: "newest", ...(query().kind === "refusal" && { kind: "refusal" }) };
    const { items, hasMore } = await readList("audit", "entries", most, filter);
    await learnTerms(items.flatMap(termsIn));
    show(items);
    redraw(none, items.length === 0, () => items.length === 0 && h("p", "muted", "Nothing of the kind is recorded."));
    return hasMore;
  }, STEP);
  const filters = filterBar(
    {
      kind: [
        "Show",
        select([
          ["", "Everything"],
          ["refusal", "Refusals"],
        ]),
      ],
    },
    refresh,
  );
  return h("div", "stack", h("h1", "", "Audit log"), filters, h("div", "card", none, list), more);
}
