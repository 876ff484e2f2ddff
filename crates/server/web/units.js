// Between base units and token units. Both are strings of digits, and neither is ever a float.

/**
 * @param {string} baseUnits
 * @param {number} decimals
 */
export function toUnits(baseUnits, decimals) {
  const digits = baseUnits.padStart(decimals + 1, "0");
  const point = digits.length - decimals;
  return { whole: digits.slice(0, point), fraction: digits.slice(point).replace(/0+$/, "") };
}

/**
 * Refuses what could be read in two ways, and never rounds.
 * @param {string} typed
 * @param {number} decimals
 */
export function toBaseUnits(typed, decimals) {
  if (typed.includes(",")) throw new Error("a comma can mark thousands or decimals; write it like 1500.25");
  const [, whole, fraction = ""] = /^(\d*)(?:\.(\d*?)0*)?$/.exec(typed.trim()) ?? [];
  if (whole === undefined || !/\d/.test(typed)) throw new Error("write digits and at most one point, like 1500.25");
  if (fraction.length > decimals) throw new Error(`it has more decimals than the asset, which has ${decimals}`);
  return BigInt(whole + fraction.padEnd(decimals, "0")).toString();
}
