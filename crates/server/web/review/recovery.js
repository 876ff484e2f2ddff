// The ways on when a wallet was asked for a leg and its answer never came, or names a transaction that never lands.

import { h } from "../dom.js";
import { address, field, foreign, form, notice, sentence } from "../parts.js";
import { legIndex } from "../signing/reading.js";
import { TERMINAL_PIN } from "../signing/send.js";
import { moment } from "../time.js";
import { isOpen } from "./status.js";

/** @import { Child } from "../dom.js" */
/** @import { Action, Prompt } from "../types.js" */

export const RECALLS_NOTHING = "That ends the Action. It recalls nothing that a wallet has sent.";

/** @param {(transactionId: string) => unknown} paste */
export function hashForm(paste) {
  const id = h("input", { required: true, class: "mono", autocomplete: "off", spellcheck: "false" });
  return form(() => paste(id.value.trim()), field("Its hash or signature", id), h("button", "", "Report it"));
}

/**
 * A form that is folded away, for a hash that the server lacks or has wrong.
 * @param {string} summary
 * @param {(transactionId: string) => unknown} paste
 */
export const correction = (summary, paste) => h("details", "", h("summary", "", summary), hashForm(paste));

/** @param {NonNullable<ReturnType<typeof import("../signing/outbox.js").altered>>} sent */
export const alteration = ({ leg, transactionId, difference }) =>
  notice(
    "critical",
    h("strong", "", `Your wallet changed transaction ${legIndex(leg) + 1} before it sent it.`),
    h("p", "", foreign(sentence(difference)), " Whatever it paid or approved is not counted here, and is not undone."),
    h("p", "", address(transactionId)),
  );

/**
 * The server gives a Solana transaction a new blockhash only once the old one has run out with nothing like it landed.
 * @param {Action} action
 * @param {Prompt} prompt
 */
export function hasLapsed({ request }, { leg, pin }) {
  if (request.type !== "execute_svm" || pin === TERMINAL_PIN) return false;
  return request.transactions[legIndex(leg)].recent_blockhash !== pin;
}

/**
 * @param {Action} action
 * @param {Prompt} prompt
 */
function doubt(action, prompt) {
  const name = `Transaction ${legIndex(prompt.leg) + 1}`;
  if (isOpen(action) && hasLapsed(action, prompt)) {
    const why = "Its blockhash has run out, and the chain does not show it. The wallet can be asked with a new one.";
    return notice("info", h("strong", "", `${name} has not landed.`), h("p", "", why));
  }
  const asked = `A wallet was asked for it on ${moment(prompt.askedAt)}, and has given no hash.`;
  return notice(
    "warning",
    h("strong", "", `${name} may have been sent.`),
    h("p", "", `${asked} The request may still be open. Look at the wallet’s activity.`),
  );
}

/**
 * @param {Action} action
 * @param {Prompt} prompt
 * @param {{ paste: (transactionId: string) => unknown, again: Child, stop: Child }} ways
 */
export function recovery(action, prompt, { paste, again, stop }) {
  const retry = h("fieldset", { class: "stack", disabled: true }, again);
  const closed = h("input", { type: "checkbox" });
  closed.onchange = () => (retry.disabled = !closed.checked);
  return [
    doubt(action, prompt),
    h("h3", "", "If it was sent"),
    hashForm(paste),
    (again || stop) && h("h3", "", "If it was not"),
    again && [h("label", "check", closed, "The earlier request is no longer open in my wallet"), retry],
    stop && [stop, h("small", "muted", RECALLS_NOTHING)],
  ];
}
