// Every Action, newest first, with a search and filters.

import { isRefusal } from "../api.js";
import { errorPlace } from "../controls.js";
import { midnight, startOfDate } from "../days.js";
import { h, redraw } from "../dom.js";
import { actionList } from "../lists/actions.js";
import { filterBar } from "../lists/filters.js";
import { liveList, query, readList } from "../paging.js";
import { select } from "../parts.js";
import { emptyCard } from "../words.js";

/** @type {Record<string, [string, Record<string, string>]>} Each choice's label, and what it asks of the server. */
const STATUSES = {
  "": ["Any", {}],
  open: ["Not ended", { open: "true" }],
  held: ["Held for approval", { held: "true" }],
  ended: ["Ended", { open: "false" }],
  completed: ["Completed", { state: "completed" }],
  failed: ["Failed", { state: "failed" }],
  rejected: ["Rejected", { state: "rejected" }],
  expired: ["Expired", { state: "expired" }],
};

/** The server filters, so that a page is never emptied after it was read. */
function filter() {
  const { search, status = "", from, to } = query();
  return {
    ...STATUSES[status]?.[1],
    ...(search && { search }),
    ...(from && { from: String(Math.max(startOfDate(from), 0)) }),
    ...(to && { to: String(Math.max(midnight(startOfDate(to), 1), 0)) }),
  };
}

export function actionsScreen() {
  const [rows, none, errors] = [actionList(), h("div", { role: "status" }), errorPlace()];
  /** @param {unknown} error */
  function badFilter(error) {
    if (!isRefusal(error, "invalid_request")) throw error;
    if (!errors.element.hasChildNodes()) errors.show(error);
    return null;
  }
  const { more, refresh } = liveList(async (most) => {
    const asked = filter();
    errors.about(asked);
    const page = await readList("actions", "actions", most, asked).catch(badFilter);
    await rows.show(page?.items ?? []);
    const [isEmpty, isFiltered] = [page?.items.length === 0, Object.keys(asked).length > 0];
    const [title, hint] = isFiltered
      ? ["No Action matches", "Search for part of a reference or a name, or for a whole address or id."]
      : ["No Action yet", "What an agent or an app commits for your wallets is kept here."];
    redraw(none, [isEmpty, isFiltered], () => isEmpty && emptyCard(title, hint));
    return page?.hasMore ?? false;
  });
  const search = h("input", { type: "search", placeholder: "Payee, reference, agent or address", autocomplete: "off" });
  const filters = filterBar(
    {
      search: ["Search", search],
      status: ["Status", select(Object.entries(STATUSES).map(([value, [label]]) => [value, label]))],
      from: ["From", h("input", { type: "date" })],
      to: ["To", h("input", { type: "date" })],
    },
    refresh,
  );
  return h("div", "stack", h("h1", "", "Actions"), filters, errors.element, none, rows.element, more);
}
