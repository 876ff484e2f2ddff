// What is suspicious.

import { h } from "../dom.js";
import { count, foreign, notice } from "../parts.js";

/** @import { Finding, Review } from "../types.js" */

/**
 * @param {string} label
 * @param {Finding} finding
 */
const worded = (label, { code, step, message }) => [
  h("strong", "", label, h("span", "code", code, step !== undefined && ` · step ${step}`)),
  h("p", "", foreign(message)),
];

/**
 * @param {Review} review
 * @param {Set<number> | null} acknowledged Gains and loses the findings' places. Null when nothing can be approved.
 */
export function criticalFindings({ critical, part }, acknowledged) {
  const cards = critical.map((finding, index) => {
    const change = () => (box.checked ? acknowledged?.add(index) : acknowledged?.delete(index));
    const box = h("input", { type: "checkbox", change });
    const label = acknowledged && h("label", "check", box, "I have read this finding and accept the risk");
    return h("section", "notice critical finding", worded("Critical", finding), label);
  });
  const elsewhere = part?.criticalElsewhere;
  return [
    cards,
    !!elsewhere && notice("critical", `Other parts of this Build have ${count(elsewhere, "critical finding")}.`),
  ];
}

/** @param {Review} review */
export const otherFindings = ({ findings }) =>
  findings.map((finding) =>
    finding.severity === "warning"
      ? h("div", "notice roomy warning", worded("Warning", finding))
      : h("div", "notice roomy plain", worded("Note", finding)),
  );
