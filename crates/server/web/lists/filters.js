// The controls above a list. What they hold is kept in the address.

import { h } from "../dom.js";
import { query, setQuery } from "../paging.js";
import { field, form } from "../parts.js";

const TYPING_PAUSE_MILLISECONDS = 300;

/**
 * @param {Record<string, [string, HTMLInputElement | HTMLSelectElement]>} controls Labels and controls, by parameter.
 * @param {() => unknown} refresh
 */
export function filterBar(controls, refresh) {
  const entries = Object.entries(controls);
  for (const [name, [, control]] of entries) control.value = query()[name] ?? "";
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  let pause;
  function apply() {
    clearTimeout(pause);
    setQuery(Object.fromEntries(entries.map(([name, [, control]]) => [name, control.value.trim()])));
    refresh();
  }
  const element = form(
    apply,
    h(
      "div",
      "filters",
      entries.map(([, [label, control]]) => field(label, control)),
    ),
  );
  element.role = "search";
  element.addEventListener("input", ({ target }) => {
    clearTimeout(pause);
    pause = setTimeout(apply, target instanceof HTMLSelectElement ? 0 : TYPING_PAUSE_MILLISECONDS);
  });
  return element;
}
