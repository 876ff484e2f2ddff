// The ways on when a wallet was asked for a leg and its answer never came, or names a transaction that never lands.

import { h } from "../dom.js";
import { field, form, notice } from "../parts.js";
import { legIndex } from "../signing/reading.js";
import { moment } from "../time.js";

/** @import { Child } from "../dom.js" */

/** @param {(transactionId: string) => unknown} paste */
export function hashForm(paste) {
  const id = h("input", { required: true, class: "mono", autocomplete: "off", spellcheck: "false" });
  return form(() => paste(id.value.trim()), field("Its hash or signature", id), h("button", "", "Report it"));
}

/**
 * The server takes a hash that no node knows, such as a mistyped one or a Safe's own, and would wait for it for ever.
 * @param {string} what
 * @param {(transactionId: string) => unknown} paste
 */
export const correction = (what, paste) =>
  h("details", "", h("summary", "", `${what} has another hash`), hashForm(paste));

/**
 * @param {import("../types.js").Prompt} prompt
 * @param {{ paste: (transactionId: string) => unknown, again: Child, stop: Child }} ways
 */
export function recovery({ leg, askedAt }, { paste, again, stop }) {
  const retry = h("fieldset", { class: "stack", disabled: true }, again);
  const closed = h("input", { type: "checkbox" });
  closed.onchange = () => (retry.disabled = !closed.checked);
  return [
    notice(
      "warning",
      h("strong", "", `Transaction ${legIndex(leg) + 1} may have been sent.`),
      h(
        "p",
        "",
        `A wallet was asked for it on ${moment(askedAt)}, and no answer has arrived. It may still be open in another tab. Look at the wallet’s activity.`,
      ),
    ),
    h("h3", "", "If it was sent"),
    hashForm(paste),
    (again || stop) && h("h3", "", "If it was not"),
    again && [h("label", "check", closed, "The earlier request is no longer open in my wallet"), retry],
    stop && [stop, h("small", "muted", "That tells the caller that it was not sent. It recalls nothing.")],
  ];
}
