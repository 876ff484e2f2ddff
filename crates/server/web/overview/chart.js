// A month's spending as one bar a day, with the same figures as text.

import { dollars } from "../amounts.js";
import { h } from "../dom.js";
import { facts } from "../parts.js";
import { spentText } from "./totals.js";

/** @import { Dollars } from "../owner.js" */
/** @typedef {{ from: number, spent?: Dollars }} Day */

const DATE = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });
const [STEP, WIDTH, HEIGHT, LEAST, UNPRICED] = [10, 7, 100, 2, 12];

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {(Node | string)[]} children
 */
function shape(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children);
  return element;
}

/** @param {Day} day */
const date = ({ from }) => DATE.format(from * 1000);

/**
 * An amount without a price has no height, so an outline of a fixed one stands for it.
 * @param {Day} day
 * @param {number} index
 * @param {number} most
 */
function bar(day, index, most) {
  const box = (/** @type {string} */ kind, /** @type {number} */ base, /** @type {number} */ height) =>
    shape("rect", { class: kind, x: index * STEP + 1.5, y: HEIGHT - base - height, width: WIDTH, height });
  if (!day.spent) return box("nothing", 0, LEAST);
  const usd = Number(day.spent.usd);
  const height = usd > 0 ? Math.max((usd / most) * (HEIGHT - UNPRICED - LEAST), LEAST) : 0;
  const outline = day.spent.unpriced > 0 ? [box("unpriced", height + 1, UNPRICED)] : [];
  return shape(
    "g",
    {},
    shape("title", {}, `${date(day)}: ${spentText(day.spent)}`),
    box("priced", 0, height),
    ...outline,
  );
}

/** @param {Day[]} days */
export function chart(days) {
  const spending = days.flatMap(({ from, spent }) => (spent ? [{ from, spent }] : []));
  const [top] = spending.toSorted((one, other) => Number(other.spent.usd) - Number(one.spent.usd));
  if (!top) return null;
  const most = Number(top.spent.usd);
  const picture = shape(
    "svg",
    {
      viewBox: `0 0 ${days.length * STEP} ${HEIGHT}`,
      preserveAspectRatio: "none",
      role: "img",
      "aria-label": "Spending on each day of this month. The figures follow, under “By day”.",
    },
    ...days.map((day, index) => bar(day, index, most)),
  );
  const caption = [
    most > 0 && `The tallest bar is ${dollars(top.spent.usd)}. `,
    spending.some(({ spent }) => spent.unpriced > 0) && "An outline marks amounts without a price.",
  ];
  return h(
    "div",
    "chart",
    picture,
    h("div", "split muted small", h("span", "", date(days[0])), h("span", "", date(days[days.length - 1]))),
    h("p", "muted small", caption),
    h("details", "", h("summary", "", "By day"), facts(spending.map((day) => [date(day), spentText(day.spent)]))),
  );
}
