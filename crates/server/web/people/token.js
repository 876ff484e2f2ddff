// One token: what it may do, when it was last used, and naming and ending it.

import { call } from "../api.js";
import { confirmed, errorPlace, requestButton, requestForm } from "../controls.js";
import { fill, h, redraw } from "../dom.js";
import { address, badge, button, count, field, foreign } from "../parts.js";
import { moment } from "../time.js";
import { scopeWords } from "./scopes.js";

/** @import { Token } from "../owner.js" */
/** @import { Me } from "../types.js" */

/**
 * @param {Token} token
 * @param {Token[]} all
 * @returns {Token[]}
 */
const descendants = ({ id }, all) =>
  all.filter(({ issuer }) => issuer === id).flatMap((one) => [one, ...descendants(one, all)]);

/**
 * @param {Token} token
 * @param {Me} me
 */
const description = ({ id, name, scopes, apps, wallets, lastUsedAt, expiresAt, person }, me) => [
  h(
    "div",
    "badges",
    h("strong", "", id === person?.id ? "Own token" : name ? foreign(name) : "Unnamed token"),
    id === me.id && badge("info", "This browser"),
    id === person?.id && badge("plain", "Made by the operator"),
  ),
  h("div", "", scopeWords(scopes)),
  wallets &&
    h(
      "div",
      "small",
      "Only for ",
      wallets.map((one) => [address(one), " "]),
    ),
  apps && h("div", "small", "Only the Apps ", foreign(apps.join(", "))),
  h(
    "div",
    "muted small",
    lastUsedAt ? `Last used ${moment(lastUsedAt)}` : "Never used",
    expiresAt ? ` · Ends ${moment(expiresAt)} · ` : " · No end · ",
    h("span", "mono", id),
  ),
];

/**
 * @param {Me} me
 * @param {Token} first
 * @param {() => Token[]} all
 * @param {() => Promise<void>} refresh
 */
export function tokenRow(me, first, all, refresh) {
  const errors = errorPlace();
  const [about, naming] = [h("div", "about"), h("div", "stack")];
  let token = first;

  function rename() {
    const name = h("input", { required: true, autocomplete: "off", value: token.name ?? "" });
    const close = () => (fill(naming), namer.focus());
    const save = () =>
      call("PATCH", `tokens/${token.id}`, { body: { name: name.value } })
        .then(refresh)
        .then(close);
    fill(
      naming,
      requestForm(
        errors,
        save,
        h("div", "inline", field("New name", name), h("button", "primary", "Save"), button("", close, "Close")),
      ),
    );
    name.focus();
  }
  async function end() {
    const issued = descendants(token, all());
    const consequences = h(
      "div",
      "stack",
      h(
        "p",
        "",
        h("strong", "", foreign(token.name ?? token.id)),
        " stops working at once, and nothing more is signed of its open Actions. This cannot be undone.",
      ),
      issued.length > 0 && h("p", "", `That also ends ${count(issued.length, "token")} issued from it.`),
      [token, ...issued].some(({ id }) => id === me.id) && h("p", "", h("strong", "", "You will be signed out.")),
    );
    if (await confirmed("End this token?", "End token", consequences))
      await call("DELETE", `tokens/${token.id}`).then(refresh);
  }
  const namer = button("", rename, "Rename");
  const controls = h("div", "inline", namer, requestButton("danger", errors, end, "End"));
  return {
    element: h("li", "entry", h("div", "row", about, controls), naming, errors.element),
    /** @param {Token} current */
    show(current) {
      token = current;
      redraw(about, { ...token, lastUsedAt: token.lastUsedAt && moment(token.lastUsedAt) }, () =>
        description(token, me),
      );
    },
  };
}
