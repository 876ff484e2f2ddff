// The owner's own days, which begin at midnight where the browser is. Times are Unix seconds.

export const DAY_SECONDS = 86_400;

/**
 * @param {number} time
 * @param {number} days How many days after that time's own.
 */
export function midnight(time, days = 0) {
  const date = new Date(time * 1000);
  return new Date(date.getFullYear(), date.getMonth(), date.getDate() + days).getTime() / 1000;
}

/** @param {string} date As a date input gives it. */
export const startOfDate = (date) => new Date(`${date}T00:00`).getTime() / 1000;

/** @param {number} time As a date input takes it. */
export function dateOf(time) {
  const date = new Date(time * 1000);
  return new Date(Date.UTC(date.getFullYear(), date.getMonth(), date.getDate())).toISOString().slice(0, 10);
}

/** @param {number} time Each day of its month. */
export function daysOfMonth(time) {
  const date = new Date(time * 1000);
  const length = new Date(date.getFullYear(), date.getMonth() + 1, 0).getDate();
  const start = (/** @type {number} */ day) => midnight(time, day + 1 - date.getDate());
  return Array.from({ length }, (_, day) => ({ from: start(day), to: start(day + 1) }));
}

/**
 * Joins neighbouring days of 24 hours, which the server can tell apart. One on which the clocks change stands alone.
 * @param {{ from: number, to: number }[]} days
 */
export function evenRuns(days) {
  const isEven = (/** @type {number} */ index) => days[index].to - days[index].from === DAY_SECONDS;
  const starts = days.filter((_, index) => index === 0 || !isEven(index) || !isEven(index - 1));
  return starts.map(({ from }, index) => ({ from, to: starts[index + 1]?.from ?? days[days.length - 1].to }));
}
