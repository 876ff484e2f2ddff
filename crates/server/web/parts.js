// The pieces that every screen is made of.

import { ApiError } from "./api.js";
import { h } from "./dom.js";

/** @import { Child, Children } from "./dom.js" */
/** @typedef {"good" | "warning" | "critical" | "info" | "plain"} Tone */

/** What could reorder a line or hide in it, but for line breaks; and more accents on a letter than any script uses. */
const DECEPTIVE = /(?!\n)[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]|\p{M}{8,}/gu;

/** @type {Record<string, string>} Refusals whose own words are meant for a program. */
const REFUSALS = {
  idempotency_conflict: "An earlier try went through with other values. Look at what it made before you try again.",
  revision_conflict: "It changed while you were deciding. Look at it again.",
  store_unavailable: "The server cannot reach its database. Try again shortly.",
};

/**
 * Text that a caller, a chain or a wallet had a hand in. It cannot reorder or paint over its neighbours.
 * @param {string} text
 * @param {string} className
 */
export const foreign = (text, className = "") => h("bdi", className, text.replace(DECEPTIVE, "\ufffd"));

/**
 * Someone else's words, in a box that scrolls if they go on.
 * @param {string} text
 */
export const quote = (text) => h("blockquote", { class: "quoted", tabindex: "0" }, foreign(text));

/**
 * Always in full: look-alikes are made to match at both ends. The gaps are not characters, so it copies whole.
 * @param {string} text An address, a hash or a digest.
 */
export const address = (text) =>
  h(
    "span",
    "address",
    text.match(/^(0x|sha256:)|.{1,4}/g)?.map((group) => h("span", "", group)),
  );

/**
 * @param {Tone} tone
 * @param {Children} children
 */
export const notice = (tone, ...children) => h("div", `notice ${tone}`, children);

/**
 * @param {Tone} tone
 * @param {string} text
 */
export const badge = (tone, text) => h("span", `badge ${tone}`, text);

/**
 * @param {string} title
 * @param {Children} children
 */
export const card = (title, ...children) =>
  h("section", { class: "card", "aria-label": title }, h("h2", "", title), children);

/** @param {([Child, Child] | false | null | undefined)[]} rows */
export const facts = (rows) =>
  h(
    "dl",
    "facts",
    rows.map((row) => row && [h("dt", "", row[0]), h("dd", "", row[1])]),
  );

/**
 * @param {string} label
 * @param {HTMLElement} control
 * @param {Child} [hint]
 */
export const field = (label, control, hint) =>
  h("div", "field", h("label", "", h("span", "", label), control), hint && h("small", "", hint));

/**
 * @param {[string, string][]} options Values and their labels.
 * @param {string} [chosen]
 */
export const select = (options, chosen) =>
  h(
    "select",
    "",
    options.map(([value, label]) => h("option", { value, selected: value === chosen }, label)),
  );

/**
 * @param {string} className
 * @param {() => unknown} click
 * @param {Children} children
 */
export const button = (className, click, ...children) =>
  h("button", { type: "button", class: className, click }, children);

/**
 * @param {() => unknown} submit
 * @param {Children} children
 */
export const form = (submit, ...children) =>
  h("form", { submit: (event) => (event.preventDefault(), submit()) }, children);

/**
 * @param {number} number
 * @param {string} noun
 */
export const count = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;

/**
 * One of the server's phrases as a sentence, without the API's name for a transaction. An address keeps its case.
 * @param {string} phrase
 */
export const sentence = (phrase) =>
  phrase
    .replace(/\bleg_(\d+)\b/g, "transaction $1")
    .replace(/\bleg(s?)\b/g, "step$1")
    .replace(/^[a-z](?=[a-z']*[ ,])/, (first) => first.toUpperCase())
    .replace(/\.?$/, ".");

/**
 * An error in the owner's words. The server names a field of the request, which the owner never wrote.
 * @param {unknown} error Wallets reject with plain objects too.
 */
export function messageOf(error) {
  if (!(error instanceof ApiError)) return String(Object(error).message ?? error).slice(0, 1000);
  const { code, field, message } = error;
  const cause = field && message.startsWith(`${field}: `) ? message.slice(field.length + 2) : message;
  return REFUSALS[code] ?? sentence(cause);
}
