// What was spent today and this month: in dollars, by asset and by agent.

import { get, now } from "../api.js";
import { chainName, chainOf } from "../chains.js";
import { daysOfMonth, evenRuns, midnight } from "../days.js";
import { assetKey } from "../directory.js";
import { h, redraw } from "../dom.js";
import { live } from "../live.js";
import { address, card, count, foreign, notice } from "../parts.js";
import { whoName } from "../words.js";
import { chart } from "./chart.js";
import { exportForm } from "./export.js";
import { spentText, sumOf } from "./totals.js";

/** @import { Child } from "../dom.js" */
/** @import { AssetTotal, SpendingSummary } from "../owner.js" */

const POLL_MILLISECONDS = 5000;

/** @type {(period: { from: number, to: number }) => Promise<SpendingSummary>} */
const summary = ({ from, to }) => get(`spending/summary?from=${from}&to=${to}`);

async function readSpending() {
  const time = now();
  const days = daysOfMonth(time);
  const runs = evenRuns(days);
  const [today, month, ...parts] = await Promise.all(
    [
      { from: midnight(time), to: midnight(time, 1) },
      { from: days[0].from, to: days[days.length - 1].to },
      ...(runs.length > 1 ? runs : []),
    ].map(summary),
  );
  /** @param {{ from: number, to: number }} day */
  function spentOn({ from, to }) {
    const own = parts.find((_, index) => runs[index].from === from && runs[index].to === to);
    if (own) return own.days.length > 0 ? own.spent : undefined;
    return (parts.length > 0 ? parts : [month]).flatMap((part) => part.days).find((day) => day.from === from)?.spent;
  }
  return { today, month, days: days.map((day) => ({ from: day.from, spent: spentOn(day) })) };
}

/**
 * @param {string} label
 * @param {SpendingSummary} period
 */
const total = (label, { spent }) =>
  h(
    "div",
    { class: "total", role: "group", "aria-label": label },
    h("span", "muted", label),
    h("strong", "", spentText(spent)),
    spent.unpriced > 0 && h("span", "muted small", `${count(spent.unpriced, "amount")} without a price`),
  );

/**
 * @param {string} heading
 * @param {[Child, Child, Child][]} rows
 */
const table = (heading, rows) =>
  rows.length > 0 &&
  h(
    "table",
    { class: "totals", "aria-label": heading },
    h(
      "thead",
      "",
      h(
        "tr",
        "",
        [heading, "Today", "This month"].map((title) => h("th", { scope: "col" }, title)),
      ),
    ),
    h(
      "tbody",
      "",
      rows.map((cells) =>
        h(
          "tr",
          "",
          cells.map((cell) => h("td", "", cell || h("span", "muted", "None"))),
        ),
      ),
    ),
  );

/** @param {AssetTotal} one */
const which = (one) => ({ chain: chainOf(one), asset: one.asset });

/** @param {AssetTotal} one */
const isSpent = ({ sent, fees }) => sent.amount !== "0" || fees.amount !== "0";

/** @param {AssetTotal | undefined} one */
const assetCell = (one) =>
  one &&
  isSpent(one) && [
    h("div", "", spentText(one.spent)),
    one.sent.amount !== "0" && h("div", "muted small", sumOf(one, one.sent)),
    one.fees.amount !== "0" && h("div", "muted small", sumOf(one, one.fees), " in\u00a0fees"),
  ];

/**
 * @template {{ spent: { usd: string } }} Row
 * @param {Row[]} rows
 */
const largestFirst = (rows) => rows.toSorted((one, other) => Number(other.spent.usd) - Number(one.spent.usd));

/**
 * @param {SpendingSummary} today
 * @param {SpendingSummary} month
 */
const breakdown = (today, month) => [
  table(
    "By asset",
    largestFirst(month.assets.filter(isSpent)).map((one) => [
      [
        h("div", "", one.assetName ? foreign(one.assetName, "name") : address(one.asset)),
        h("div", "muted small", chainName(chainOf(one))),
      ],
      assetCell(today.assets.find((other) => assetKey(which(other)) === assetKey(which(one)))),
      assetCell(one),
    ]),
  ),
  table(
    "By agent",
    largestFirst(month.proposers).map(({ token, who, spent }) => {
      const sinceMidnight = today.proposers.find((other) => other.token === token);
      return [whoName(who), sinceMidnight && spentText(sinceMidnight.spent), spentText(spent)];
    }),
  ),
];

export function spendingCard() {
  const [totals, picture, tables] = [h("div", "stack"), h("div", "stack"), h("div", "stack")];
  live(async () => {
    const { today, month, days } = await readSpending();
    redraw(totals, [today.spent, month.spent, month.uncountedLines, month.warnings], () => [
      h("div", "pair", total("Today", today), total("This month", month)),
      month.uncountedLines > 0 &&
        notice("warning", `The totals leave out ${count(month.uncountedLines, "amount")} that could not be measured.`),
      month.warnings.map((warning) => notice("warning", foreign(warning))),
    ]);
    redraw(picture, days, () => chart(days));
    redraw(tables, [today, month], () => breakdown(today, month));
  }, POLL_MILLISECONDS);
  const hint = h(
    "p",
    "muted small",
    "What ended Actions sent and paid in fees, at the prices of when each was signed.",
  );
  return card("Spent", totals, picture, tables, hint, exportForm());
}
