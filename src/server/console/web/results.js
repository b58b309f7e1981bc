// A query's results, each with its explanation.

import { NEUTRAL, barChart, colourOf, keyed, stackedBar } from "./bars.js";
import { h } from "./dom.js";
import { figure, grouped, sum } from "./format.js";
import { chip, empty, itemLink, notice, prose, term } from "./parts.js";

/** @import { Bar } from "./bars.js" */
/** @import { Card, Explanation, ItemScore, Rehearsal, Titles, WhyNot } from "./replies.js" */
/** @typedef {{ name: string, items: string[] }} Rival The list that is shown beside this one. */

const LISTED_PROPERTIES = 4;

/** @type {Record<string, string | undefined>} */
const SOURCES = { item: "like the item", itemSet: "from the item set" };

/**
 * @param {Explanation} explanation
 * @param {Titles} titles
 * @returns {Bar[]}
 */
function scoreParts({ events = [], otherEvents = 0, prior = 0 }, titles) {
  const terms = events.map(({ source, event, item, contribution }) => ({
    label: [
      keyed(event),
      term(item, titles, event),
      SOURCES[source] && h("span", { class: "note" }, SOURCES[source]),
    ],
    value: contribution,
    colour: colourOf(event),
  }));
  const rest = [
    { label: keyed("all other terms", NEUTRAL), value: otherEvents, colour: NEUTRAL },
    { label: keyed("prior: popular or new", NEUTRAL), value: prior, colour: NEUTRAL },
  ];
  return [...terms, ...rest].filter(({ value }) => value > 0);
}

/**
 * @param {ItemScore} result
 * @param {Explanation} explanation
 * @param {Bar[]} parts
 */
function reasons({ score, source }, { backfill, explored, multipliers }, parts) {
  const factors = multipliers.map(({ rule, factor }) => `× ${factor} by ${rule}`).join(", ");
  if (parts.length > 0) {
    const total = figure(sum(parts.map((part) => part.value)));
    return [
      barChart("What makes up the score", parts),
      factors && h("p", { class: "note" }, `The sum ${total} ${factors} is ${figure(score)}.`),
    ];
  }
  const value = backfill?.value === undefined ? "" : `, where it has ${figure(backfill.value)}`;
  const filled = `Nothing in the query leads to it. It is placed by the ranking “${backfill?.ranking}”${value}.`;
  const drawn = explored ? "It was drawn for exploration." : filled;
  return [
    h("p", { class: "note" }, source === "pin" ? "It is pinned here." : drawn),
    factors && h("p", { class: "note" }, `Its boosts: ${factors}.`),
  ];
}

/** @param {Card} card */
function description({ id, title, properties }) {
  const others = properties.filter(([, values]) => values[0] !== title).slice(0, LISTED_PROPERTIES);
  const texts = others.map(([name, values]) => `${name}: ${values.join(", ")}`);
  return h("p", { class: "note one-line" }, [title === null ? [] : id, texts].flat().join(" · "));
}

/**
 * @param {string} item
 * @param {number} place
 * @param {Rival} rival
 */
function difference(item, place, { name, items }) {
  const there = items.indexOf(item);
  if (there < 0) return h("span", { class: "chip marked" }, `not in ${name}`);
  return there !== place && chip(`#${there + 1} in ${name}`);
}

/** @param {WhyNot} whyNot */
function whyNotAnswer({ item, rule, rank, score, reason }) {
  const ranked = score ? `with the score ${figure(score)}` : "with no score";
  const verdict = rule ? ` is removed by ${rule}` : rank && ` is #${grouped(rank)}, ${ranked}`;
  return notice("info", [h("strong", {}, itemLink(item)), verdict || "", `: ${reason}.`]);
}

/**
 * @param {Rehearsal} rehearsal
 * @param {Rival} [rival]
 */
export function results(
  { reply: { itemScores, whyNot, notes = [], variant }, cards, titles },
  rival,
) {
  const cardOf = new Map(cards.map((card) => [card.id, card]));
  const best = Math.max(...itemScores.map(({ score }) => score));
  /**
   * @param {ItemScore} result
   * @param {number} place
   */
  function row(result, place) {
    const { item, score, source, explanation = { multipliers: [] } } = result;
    const [card, parts] = [cardOf.get(item), scoreParts(explanation, titles)];
    const isBackfill = explanation.backfill && source !== "pin";
    const head = h(
      "div",
      { class: "row wraps" },
      h("strong", {}, itemLink(item, card?.title)),
      source && chip(source),
      rival && difference(item, place, rival),
    );
    const summary = h(
      "summary",
      {},
      h(
        "span",
        { class: "figure" },
        score > 0 ? figure(score) : isBackfill ? "backfill" : "no score",
      ),
      parts.length > 0 && stackedBar(parts, score / best),
    );
    const why = h("div", { class: "stack" }, reasons(result, explanation, parts));
    const open = place === 0 && !rival;
    return h("li", {}, head, card && description(card), h("details", { open }, summary, why));
  }
  return [
    whyNot && whyNotAnswer(whyNot),
    variant && notice("info", `The scenario chose the variant “${variant}”.`),
    ...notes.map((note) => notice("warning", prose(note))),
    itemScores.length > 0
      ? h("ol", { class: "results" }, itemScores.map(row))
      : empty("No results", "Loosen a rule, or ask why an item is missing"),
  ];
}
