// Building the document. Strings only ever become text nodes.

/** @typedef {Node | string | null | undefined | false | Children} Child */
/** @typedef {Child[]} Children */
/** @typedef {Record<string, string | boolean | undefined | ((event: Event) => unknown)>} Attributes */

/**
 * @param {Child} child
 * @returns {(Node | string)[]}
 */
const nodes = (child) => (Array.isArray(child) ? child.flatMap(nodes) : child ? [child] : []);

/**
 * An element. `attributes` may be a class name alone; a function in it listens for the event of that name.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Attributes} attributes
 * @param {Children} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  const named = typeof attributes === "string" ? { class: attributes || undefined } : attributes;
  for (const [name, value] of Object.entries(named)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== undefined && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...nodes(children));
  return element;
}

/**
 * Replaces an element's children without sending the keyboard back to the top of the page.
 * @param {HTMLElement} element
 * @param {Children} children
 */
export function fill(element, ...children) {
  const focused = document.activeElement;
  const hadFocus = focused instanceof HTMLElement && element.contains(focused);
  element.replaceChildren(...nodes(children));
  if (!hadFocus) return;
  if (!focused.isConnected) element.tabIndex = -1;
  (focused.isConnected ? focused : element).focus({ preventScroll: true });
}

/** @type {WeakMap<HTMLElement, string>} */
const drawn = new WeakMap();

/**
 * Draws again only when `data` has changed, so that polling disturbs no typing or selection.
 * @param {HTMLElement} element
 * @param {unknown} data
 * @param {() => Child} draw
 */
export function redraw(element, data, draw) {
  const key = JSON.stringify(data);
  if (drawn.get(element) === key) return;
  drawn.set(element, key);
  fill(element, draw());
}

/** @param {string} id One that `index.html` has. */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
