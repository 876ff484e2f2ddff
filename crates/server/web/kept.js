// Lists of parts that update themselves.

import { fill } from "./dom.js";

/**
 * Makes a part once for each item and then only updates it, so that what is typed in it or under way survives.
 * @template Item
 * @template {{ element: HTMLElement, show(item: Item): unknown }} Part
 * @param {HTMLElement} parent
 * @param {(item: Item) => string} keyOf
 * @param {(item: Item) => Part} make
 * @returns {(items: Item[]) => Part[]}
 */
export function keptParts(parent, keyOf, make) {
  /** @type {Map<string, Part>} */
  let parts = new Map();
  return (items) => {
    parts = new Map(items.map((item) => [keyOf(item), parts.get(keyOf(item)) ?? make(item)]));
    items.forEach((item) => parts.get(keyOf(item))?.show(item));
    fill(
      parent,
      [...parts.values()].map(({ element }) => element),
    );
    return [...parts.values()];
  };
}
