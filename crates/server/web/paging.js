// Lists that the server gives a page at a time, and the reader's place in them.

import { get } from "./api.js";
import { h, redraw } from "./dom.js";
import { live } from "./live.js";
import { button } from "./parts.js";

const LARGEST_PAGE = 100;
const STEP = 20;

/**
 * The first `most` items of a list.
 * @param {string} path
 * @param {string} field Where the answer has them.
 * @param {number} most
 * @param {Record<string, string>} filter
 */
export async function readList(path, field, most, filter = {}) {
  /** @type {any[]} */
  const items = [];
  let cursor = filter.cursor ?? "";
  do {
    const limit = String(Math.min(most - items.length, LARGEST_PAGE));
    const page = await get(`${path}?${new URLSearchParams({ ...filter, limit, cursor })}`);
    items.push(...page[field]);
    cursor = page.nextCursor;
  } while (cursor && items.length < most);
  return { items, hasMore: Boolean(cursor) };
}

/** What the address asks of this screen. */
export const query = () => Object.fromEntries(new URLSearchParams(location.search));

/**
 * Keeps a filter in the address, where Back and a reload find it. The list starts again from its top.
 * @param {Record<string, string>} filter
 */
export function setQuery(filter) {
  const search = String(new URLSearchParams(Object.entries(filter).filter(([, value]) => value)));
  history.replaceState(null, "", location.pathname + (search && `?${search}`));
}

/** @param {{ shown?: number, scroll?: number, link?: string | null }} place */
const remember = (place) => history.replaceState({ ...history.state, ...place }, "");

/** The browser cannot do this itself, as the list is still empty when it tries. */
function returnToPlace() {
  const { scroll, link } = history.state ?? {};
  const followed = [...document.links].find((one) => one.closest("main") && one.getAttribute("href") === link);
  followed?.focus({ preventScroll: true });
  if (scroll) scrollTo(0, scroll);
}

/**
 * Keeps the screen's one long list current. Its length, the scroll and the link that was followed survive Back.
 * @param {(most: number) => Promise<boolean>} update Shows that many items, and says whether there are more.
 */
export function liveList(update, step = STEP) {
  const more = h("div", "more");
  const shown = () => history.state?.shown ?? step;
  const lengthen = () => (remember({ shown: shown() + step }), refresh());
  let hasReturned = false;
  const refresh = live(async () => {
    const hasMore = await update(shown());
    redraw(more, hasMore, () => hasMore && button("", lengthen, "Show more"));
    if (!hasReturned) returnToPlace();
    hasReturned = true;
  });
  addEventListener("click", ({ target }) => {
    const link = target instanceof Element && target.closest("a");
    if (link) remember({ scroll: scrollY, link: link.getAttribute("href") });
  });
  return { more, refresh };
}
