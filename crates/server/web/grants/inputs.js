// The inputs of the grant form. Each is a control with a way to read it.

import { directory } from "../directory.js";
import { h } from "../dom.js";
import { field, foreign, messageOf, select } from "../parts.js";
import { PLAIN, addressOf } from "./terms.js";

/** @import { Child } from "../dom.js" */
/** @import { Target } from "../owner.js" */
/** @import { Family } from "../types.js" */

const ADDRESS = { evm: /^0x[0-9a-fA-F]{40}$/, svm: /^[1-9A-HJ-NP-Za-km-z]{32,44}$/ };

/**
 * Puts the keyboard on an input that cannot be read, and its label in the error.
 * @template Value
 * @param {string} label
 * @param {HTMLElement} control
 * @param {() => Value} read
 */
export function reading(label, control, read) {
  try {
    return read();
  } catch (error) {
    control.closest("details")?.setAttribute("open", "");
    control.focus();
    throw new Error(`${label}: ${messageOf(error)}.`);
  }
}

/**
 * @param {Child} label
 * @param {boolean} checked
 */
export function checkbox(label, checked) {
  const control = h("input", { type: "checkbox", checked });
  return { control, element: h("label", "check", control, h("span", "", label)) };
}

/** @param {string} text */
export const words = (text) => text.match(/[^\s,;]+/g) ?? [];

/**
 * @param {string} typed
 * @param {Family} family
 */
function checkedAddress(typed, family) {
  if (!ADDRESS[family].test(typed))
    throw new Error(`“${typed.slice(0, 60)}” is not an address of this wallet’s chains`);
  return typed;
}

/** @param {string[]} lines */
const box = (lines) =>
  h(
    "textarea",
    { class: "mono", rows: String(Math.min(Math.max(lines.length, 2), 8)), spellcheck: "false" },
    lines.join("\n"),
  );

/**
 * @param {string} label
 * @param {string} hint
 * @param {Family} family
 * @param {string[]} addresses
 */
export function addressesInput(label, hint, family, addresses) {
  const control = box(addresses);
  const read = () => reading(label, control, () => words(control.value).map((one) => checkedAddress(one, family)));
  return { control, element: field(label, control, hint), read };
}

/**
 * An empty list allows nobody. Anyone must be asked for.
 * @param {string} hint
 * @param {Family} family
 * @param {string[] | null | undefined} recipients
 */
export function recipientsInput(hint, family, recipients) {
  const list = addressesInput("Who may be paid", hint, family, recipients ?? []);
  const anyone = checkbox("Anyone at all", !recipients);
  const contacts = directory.contacts.filter(({ address }) => ADDRESS[family].test(address));
  const book = select([
    ["", "Choose a name"],
    ...contacts.map(({ name, address }) => /** @type {[string, string]} */ ([address, name])),
  ]);
  book.addEventListener("change", () => {
    list.control.value = [...new Set([...words(list.control.value), ...words(book.value)])].join("\n");
    book.value = "";
  });
  const disable = () => (list.control.disabled = book.disabled = anyone.control.checked);
  anyone.control.addEventListener("change", disable);
  disable();
  return {
    element: [
      list.element,
      h("div", "inline", contacts.length > 0 && field("Add from the address book", book), anyone.element),
    ],
    read: () => (anyone.control.checked ? null : list.read()),
  };
}

/**
 * A signature has commas of its own, so each named function takes a line.
 * @param {Family} family
 * @param {Target[] | null | undefined} targets
 */
export function targetsInput(family, targets) {
  const label = family === "evm" ? "Contracts that may be called" : "Programs that may be called";
  const control = box(
    (targets ?? []).flatMap((one) =>
      typeof one === "string" ? one : one.functions.map((name) => `${one.address}:${name}`),
    ),
  );
  function parse() {
    /** @type {Target[]} */
    const all = [];
    for (const line of control.value.split("\n")) {
      const [, address, name] = /^\s*(\w+)\s*:(.+)$/.exec(line.trimEnd()) ?? [];
      const earlier = all.find((one) => typeof one !== "string" && addressOf(one) === address);
      if (!name) all.push(...words(line).map((one) => (one === PLAIN ? one : checkedAddress(one, family))));
      else if (typeof earlier === "object") earlier.functions.push(name.trim());
      else all.push({ address: checkedAddress(address, family), functions: [name.trim()] });
    }
    return all.length > 0 ? all : null;
  }
  const hint =
    "One a line. The word plain stands for plain payments and approvals, which are all that an empty list allows. Write address:function to allow only that one, even where its effects cannot be measured.";
  return { element: field(label, control, hint), read: () => reading(label, control, parse) };
}

/**
 * @param {string} label
 * @param {string} hint
 * @param {number | null | undefined} bps
 */
export function percentInput(label, hint, bps) {
  const value = typeof bps === "number" && String(bps / 100);
  const control = h("input", { inputmode: "decimal", autocomplete: "off", value });
  function parse() {
    const typed = control.value.trim().replace(/\s*%$/, "");
    if (!typed) return null;
    if (!/^\d{0,3}(\.\d{1,2})?$/.test(typed) || Number(typed) > 100) throw new Error("write 0 to 100, like 0.5");
    return Math.round(Number(typed) * 100);
  }
  return { element: field(label, control, hint), read: () => reading(label, control, parse) };
}

/** @param {string[] | null | undefined} chosen Ids, of which some may be of tokens that have ended or are out of sight. */
export function agentsInput(chosen) {
  const able = directory.tokens.filter(({ scopes }) => scopes.includes("custody:delegate")).map(({ id }) => id);
  const any = checkbox("Any agent", !chosen);
  const boxes = [...new Set([...(chosen ?? []), ...able])].map((id) => {
    const name = directory.tokens.find((token) => token.id === id)?.name;
    return { id, ...checkbox(foreign(name ?? id), chosen?.includes(id) ?? false) };
  });
  for (const { control } of boxes) control.addEventListener("change", () => (any.control.checked = false));
  any.control.addEventListener("change", () => boxes.forEach(({ control }) => (control.checked = false)));
  function parse() {
    const ids = boxes.filter(({ control }) => control.checked).map(({ id }) => id);
    if (!any.control.checked && ids.length === 0) throw new Error("choose an agent, or any");
    return any.control.checked ? null : ids;
  }
  const choices = h(
    "div",
    "choices",
    any.element,
    boxes.map(({ element }) => element),
  );
  return {
    element: h("fieldset", "", h("legend", "", "Who may use it"), choices),
    read: () => reading("Who may use it", any.control, parse),
  };
}
