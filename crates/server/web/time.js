// Moments and spans of time.

import { now } from "./api.js";
import { h } from "./dom.js";

const DATE = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

/** @param {number} seconds Unix time. */
export const moment = (seconds) => DATE.format(seconds * 1000);

/**
 * The two largest units, such as `14 min 5 s`.
 * @param {number} seconds
 */
export function span(seconds) {
  const counts = [seconds / 86400, (seconds / 3600) % 24, (seconds / 60) % 60, seconds % 60].map(Math.floor);
  const first = counts.findIndex(Boolean);
  const words = ["d", "h", "min", "s"].map((unit, index) => counts[index] && `${counts[index]} ${unit}`);
  return words
    .slice(first, first + 2)
    .filter(Boolean)
    .join(" ");
}

/** @param {HTMLElement} element */
function tick(element) {
  const left = Number(element.dataset.until) - now();
  element.textContent = left > 0 ? `${span(left)} left` : "Time is up";
  element.classList.toggle("soon", left < 60);
  return element;
}

/** @param {number} until Unix time. */
export const countdown = (until) => tick(h("span", { class: "countdown", "data-until": String(until) }));

setInterval(
  () => document.querySelectorAll("span.countdown").forEach((one) => tick(/** @type {HTMLElement} */ (one))),
  1000,
);
