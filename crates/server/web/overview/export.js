// Saving a period's spending as a CSV file.

import { now, respond } from "../api.js";
import { errorPlace, requestForm } from "../controls.js";
import { dateOf, daysOfMonth, midnight, startOfDate } from "../days.js";
import { h } from "../dom.js";
import { field } from "../parts.js";

export function exportForm() {
  const errors = errorPlace();
  const [first, last] = [daysOfMonth(now())[0].from, now()].map((time) =>
    h("input", { type: "date", required: true, min: "1971-01-01", value: dateOf(time) }),
  );
  async function save() {
    const [from, to] = [startOfDate(first.value), midnight(startOfDate(last.value), 1)];
    if (from >= to) throw new Error("The last day is before the first.");
    const response = await respond("GET", `spending?format=csv&from=${from}&to=${to}`);
    const file = await response
      .blob()
      .catch(() => Promise.reject(new Error("The export broke off, so nothing was saved.")));
    h("a", { href: URL.createObjectURL(file), download: `spending-${first.value}-to-${last.value}.csv` }).click();
  }
  const controls = h(
    "div",
    "inline",
    field("First day", first),
    field("Last day", last),
    h("button", "", "Download CSV"),
  );
  return h("details", "", h("summary", "", "Export"), requestForm(errors, save, controls, errors.element));
}
