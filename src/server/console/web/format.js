// Numbers and times, as they are shown.

const LOCALE = "en";
export const DAY = 86_400_000;

/** @param {Intl.NumberFormatOptions} options */
const number = (options) => new Intl.NumberFormat(LOCALE, options).format;

export const grouped = number({ maximumFractionDigits: 0 });
export const compact = number({ notation: "compact", maximumSignificantDigits: 3 });
export const percent = number({ style: "percent", maximumFractionDigits: 1 });
export const figure = number({ minimumSignificantDigits: 3, maximumSignificantDigits: 3 });
const rough = number({ maximumSignificantDigits: 2 });
export const precise = number({ maximumFractionDigits: 4 });
export const metric = number({ minimumFractionDigits: 4, maximumFractionDigits: 4 });

/**
 * Shows numbers with the decimals that give the largest of them three digits.
 * @param {number} largest
 */
export function asPreciseAs(largest) {
  const decimals = Math.max(0, Math.min(20, 2 - Math.floor(Math.log10(largest || 1))));
  return number({ minimumFractionDigits: decimals, maximumFractionDigits: decimals });
}

/** @param {number} value */
export const signedMetric = (value) => (value < 0 ? "−" : "+") + metric(Math.abs(value));

/**
 * @param {number} count
 * @param {string} noun
 * @param {string} nouns
 */
export const counted = (count, noun, nouns = `${noun}s`) =>
  `${grouped(count)} ${count === 1 ? noun : nouns}`;

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds < 1) return `${rough(seconds * 1000)} ms`;
  return seconds < 100 ? `${rough(seconds)} s` : `${grouped(seconds / 60)} min`;
}

/** @type {[string, number][]} */
const UNITS = [
  ["day", DAY],
  ["hour", 3_600_000],
  ["minute", 60_000],
  ["second", 1000],
];

/**
 * The time between two instants, in the largest unit that there are two of.
 * @param {string} earlier
 * @param {string} later
 */
export function age(earlier, later) {
  const elapsed = Math.max(0, Date.parse(later) - Date.parse(earlier));
  const [unit, length] = UNITS.find(([, length]) => elapsed >= 2 * length) ?? ["second", 1000];
  return counted(Math.floor(elapsed / length), unit);
}

/** Events are counted by the days of UTC. */
export const day = new Intl.DateTimeFormat(LOCALE, { dateStyle: "medium", timeZone: "UTC" }).format;

const moments = new Intl.DateTimeFormat(LOCALE, {
  dateStyle: "medium",
  timeStyle: "medium",
  hourCycle: "h23",
});

/**
 * In the browser's time zone.
 * @param {string} time
 */
export const moment = (time) => moments.format(Date.parse(time));

/**
 * One of the server's messages as a sentence.
 * @param {string} text
 */
export const sentence = (text) =>
  text.replace(/^[a-z](?=[a-z]* )/, (first) => first.toUpperCase()).replace(/(?<!\.)$/, ".");

/** @param {number[]} values */
export const sum = (values) => values.reduce((total, value) => total + value, 0);
