// From what the Playground's form holds to a query, and to the command that sends it.

import { address } from "./dom.js";

export const EFFECTS = { only: "Only", exclude: "Exclude", boost: "Boost" };

export const TESTS = {
  values: "is one of",
  gte: "is at least",
  lte: "is at most",
  item: "is the item’s",
  user: "is the user’s",
};

export const blankRule = () => ({
  effect: "only",
  factor: "2",
  name: "",
  test: "values",
  text: "",
});

/** @typedef {ReturnType<typeof blankRule>} Rule */

const blankDraft = () => ({
  user: "",
  item: "",
  itemSet: /** @type {string[]} */ ([]),
  rules: /** @type {Rule[]} */ ([]),
  scenario: "",
  num: "10",
  whyNot: "",
  more: "",
});

/** @typedef {ReturnType<typeof blankDraft>} Draft */

/**
 * Reads a draft from an address.
 * @param {string} text
 * @returns {Draft}
 */
export function readDraft(text) {
  try {
    return { ...blankDraft(), ...JSON.parse(text) };
  } catch {
    throw new Error("this address is cut off or damaged. Choose Playground above to start anew");
  }
}

/**
 * The address of the Playground with one query, or with two side by side.
 * @param {...Partial<Draft>} drafts
 */
export const playgroundAddress = (...drafts) =>
  address(
    "playground",
    Object.fromEntries(drafts.map((draft, place) => ["ab"[place], JSON.stringify(draft)])),
  );

/** @param {string} test */
export const takesText = (test) => test !== "item" && test !== "user";

/** @param {Rule} rule */
function field({ effect, factor, name, test, text }) {
  const bias = { only: -1, exclude: 0 }[effect] ?? Number(factor);
  if (!takesText(test)) return { name, sameAs: test, bias };
  if (test === "values") return { name, values: text.split("|").map((one) => one.trim()), bias };
  return { name, [test]: Number.isFinite(Number(text)) ? Number(text) : text.trim(), bias };
}

/**
 * The keys that were typed as JSON, with or without the braces around them.
 * @param {string} typed
 */
function moreKeys(typed) {
  const keys = typed
    .trim()
    .replace(/^\{(.*)\}$/s, "$1")
    .trim();
  try {
    JSON.parse(`{${keys}}`);
  } catch (error) {
    throw new Error(`More keys is not valid JSON: ${error instanceof Error && error.message}`);
  }
  // They stay text, since parsing would round an id that is a long number. No string holds a newline.
  return keys.replace(/\s*\n\s*/g, " ");
}

/**
 * The query as JSON.
 * @param {Draft} draft
 */
export function queryText({ user, item, itemSet, rules, scenario, num, whyNot, more }) {
  const keys = { scenario, user, item, itemSet, fields: rules.map(field), num, whyNot };
  const given = Object.entries(keys)
    .filter(([, value]) => value.length > 0)
    .map(([key, value]) => `"${key}":${JSON.stringify(key === "num" ? Number(value) : value)}`);
  return `{${[...given, moreKeys(more)].filter(Boolean).join(",")}}`;
}

/**
 * One word of a POSIX shell, in which nothing is expanded.
 * @param {string} text
 */
const shellWord = (text) => `'${text.replaceAll("'", `'\\''`)}'`;

/**
 * @param {string} query
 * @param {boolean} needsKey
 */
export function curlLine(query, needsKey) {
  const url = shellWord(new URL("queries.json", location.href).href);
  const key = needsKey ? ` -H "Authorization: Bearer $ACCESS_KEY"` : "";
  return `curl ${url}${key} -d ${shellWord(query)}`;
}
