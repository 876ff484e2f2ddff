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
 * What stands for a control that was drawn again: the only one of its kind with its link, or else its words.
 * @param {HTMLElement} gone
 * @param {HTMLElement} within
 */
function twinOf(gone, within) {
  const identity = (/** @type {Element} */ one) => one.getAttribute("href") ?? one.textContent;
  const twins = [...within.querySelectorAll(gone.tagName)].filter((one) => identity(one) === identity(gone));
  // A key that is held down must not press a button that has only just appeared.
  return twins.length === 1 && gone.tagName !== "BUTTON" ? /** @type {HTMLElement} */ (twins[0]) : null;
}

/**
 * Replaces an element's children. Those that stay are left in place, and the keyboard stays where it was.
 * @param {HTMLElement} element
 * @param {Children} children
 */
export function fill(element, ...children) {
  const focused = document.activeElement;
  const hadFocus = focused instanceof HTMLElement && element.contains(focused);
  const wanted = nodes(children).map((child) => (typeof child === "string" ? new Text(child) : child));
  const staying = new Set(wanted);
  for (const child of [...element.childNodes]) if (!staying.has(child)) child.remove();
  let next = element.firstChild;
  for (const child of wanted) {
    if (child === next) next = next.nextSibling;
    else element.insertBefore(child, next);
  }
  if (!hadFocus || document.activeElement === focused) return;
  const heir = focused.isConnected ? focused : twinOf(focused, element);
  if (!heir) element.tabIndex = -1;
  (heir ?? element).focus({ preventScroll: true });
}

/**
 * Keeps one element for each item of a list, and draws it again only when its version changes.
 * @template Item
 * @param {HTMLElement} parent
 * @param {(item: Item) => string} keyOf
 * @param {(item: Item) => HTMLElement} draw
 * @param {(item: Item) => unknown} versionOf
 * @returns {(items: Item[]) => void}
 */
export function keyed(parent, keyOf, draw, versionOf = (item) => item) {
  /** @type {Map<string, { version: string, element: HTMLElement }>} */
  let rows = new Map();
  return (items) => {
    rows = new Map(
      items.map((item) => {
        const [kept, version] = [rows.get(keyOf(item)), JSON.stringify(versionOf(item))];
        return [keyOf(item), kept && kept.version === version ? kept : { version, element: draw(item) }];
      }),
    );
    fill(parent, ...[...rows.values()].map(({ element }) => element));
  };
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
