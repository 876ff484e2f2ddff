// Pieces of sentences.

import { h } from "./dom.js";
import { foreign } from "./parts.js";
import { whoText } from "./people.js";
import { span } from "./time.js";

/** @import { Child } from "./dom.js" */
/** @import { Who } from "./types.js" */

/** @type {Record<number, string>} */
const PERIODS = { 3600: "hour", 86_400: "day", 604_800: "week" };

/**
 * Such as "a, b and c".
 * @param {Child[]} parts Those that are false are left out.
 * @returns {Child}
 */
export const series = (parts, last = "and") =>
  parts.filter(Boolean).map((part, index, all) => [index > 0 && (index < all.length - 1 ? ", " : ` ${last} `), part]);

/** @param {number} seconds It follows "in any". */
export const period = (seconds) => PERIODS[seconds] ?? (seconds % 86_400 ? span(seconds) : `${seconds / 86_400} days`);

/** @param {number} number */
export const people = (number) => (number === 1 ? "1 person" : `${number} people`);

/** @param {number} approvals The server takes a request for what others have asked already as an approval of theirs. */
export const countsAsApproval = (approvals) =>
  `This takes ${people(approvals)}, and counts as your approval. It takes effect at once if enough others have asked for the same, and otherwise waits for them.`;

/** @param {Who | null | undefined} who */
export const whoName = (who) => foreign(whoText(who), "name");

/**
 * What stands in place of a screen or a list that has nothing to show.
 * @param {string} title
 * @param {Child} hint
 */
export const emptyCard = (title, hint) => h("div", "card empty", h("strong", "", title), h("p", "muted", hint));
