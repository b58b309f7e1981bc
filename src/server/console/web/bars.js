// Horizontal bar charts. Each is a list whose text says all that its bars do.

import { h } from "./dom.js";
import { asPreciseAs, sum } from "./format.js";

/** @import { Children } from "./dom.js" */

const COLOURS = 8;
export const NEUTRAL = "var(--neutral)";
export const ACCENT = "var(--series-0)";

/** @type {Map<string, string>} */
const colours = new Map();

/**
 * The colour of an event or a signal, which stays the same on every page.
 * @param {string} name
 */
export function colourOf(name) {
  // Property events change items and users, and are no signal.
  if (name.startsWith("$")) return NEUTRAL;
  const colour = colours.get(name) ?? `var(--series-${colours.size % COLOURS})`;
  colours.set(name, colour);
  return colour;
}

/**
 * A name behind a dot of its colour.
 * @param {string} name
 * @param {string} colour
 */
export const keyed = (name, colour = colourOf(name)) =>
  h("span", { class: "keyed", "--colour": colour }, name);

/**
 * @typedef {object} Bar
 * @property {Children} label
 * @property {number} value It may be negative.
 * @property {string} colour
 * @property {{ low: number, high: number }} [interval]
 */

/**
 * @param {string} label
 * @param {Bar[]} bars
 * @param {object} [options]
 * @param {number} [options.full] The value that fills the width, unless one is larger.
 * @param {(value: number) => string} [options.format] By default, all get the same decimals.
 */
export function barChart(label, bars, { full = 0, format } = {}) {
  const least = Math.min(0, ...bars.map((bar) => bar.interval?.low ?? bar.value));
  const most = Math.max(full, ...bars.map((bar) => bar.interval?.high ?? bar.value));
  const text = format ?? asPreciseAs(most);
  /**
   * @param {number} from
   * @param {number} to
   */
  const span = (from, to) => ({
    "--from": (Math.min(from, to) - least) / (most - least || 1),
    "--length": Math.abs(to - from) / (most - least || 1),
  });
  /** @param {Bar} bar */
  const row = ({ label, value, colour, interval }) =>
    h(
      "li",
      {},
      h("span", { class: "label" }, label),
      h(
        "span",
        { class: "track" },
        h("span", { class: "bar", "--colour": colour, ...span(0, value) }),
        least < 0 && h("span", { class: "zero", ...span(0, 0) }),
        interval && h("span", { class: "interval", ...span(interval.low, interval.high) }),
      ),
      h("span", { class: "figure" }, text(value)),
    );
  return h("ul", { class: "bars", "aria-label": label }, bars.map(row));
}

/**
 * One bar with a part for each colour of these, as a preview of their chart.
 * @param {Bar[]} bars
 * @param {number} length From 0 to 1.
 */
export function stackedBar(bars, length) {
  const parts = [...Map.groupBy(bars, (bar) => bar.colour)].map(([colour, alike]) =>
    h("span", { "--colour": colour, "--part": sum(alike.map((bar) => bar.value)) }),
  );
  const total = sum(bars.map((bar) => bar.value));
  return h("span", { class: "stacked", "--length": length, "--total": total }, parts);
}
