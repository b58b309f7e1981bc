// The Quality page: the last evaluation, and the serving model's own hold-out.

import { get } from "./api.js";
import { ACCENT, NEUTRAL, barChart, colourOf, keyed } from "./bars.js";
import { h, show } from "./dom.js";
import { counted, figure, metric, moment, percent, signedMetric } from "./format.js";
import { empty, loaded, panel, prose, select, table, tile } from "./parts.js";

/** @import { Visit } from "./main.js" */
/** @import { Accuracy, Estimate, Evaluation, Measured, QueryReport, Summary } from "./replies.js" */

/** @type {Record<Accuracy, string>} */
const ACCURACIES = {
  ndcg: "NDCG",
  map: "MAP",
  precision: "Precision",
  recall: "Recall",
  hitRate: "Hit rate",
};

const QUERIES = { user: "User queries", item: "Item queries", itemSet: "Item-set queries" };

/**
 * The engine comes first, and has the colour.
 * @param {string} label
 * @param {[name: string, estimate: Estimate][]} systems
 * @param {number} [full]
 */
function systemChart(label, systems, full) {
  const bars = systems.map(([name, interval], place) => ({
    label: name,
    value: interval.mean,
    colour: place === 0 ? ACCENT : NEUTRAL,
    interval,
  }));
  return barChart(label, bars, { full, format: metric });
}

/**
 * How the engine compares with each other system.
 * @param {QueryReport} report
 * @param {number} k
 */
function verdicts({ query, results: [engine, ...others] }, k) {
  /** @param {Measured} other */
  function verdict({ name, ndcg, ndcgOverEngine: { low, high } = { mean: 0, low: 0, high: 0 } }) {
    const ratio = ndcg.mean > 0 ? `${figure(engine.ndcg.mean / ndcg.mean)}×` : "–";
    const words = high < 0 ? "clearly better" : low > 0 ? "clearly worse" : "within chance of it";
    return tile(`Against ${name}`, ratio, `The engine is ${words}`);
  }
  const own = tile(`NDCG@${k}`, metric(engine.ndcg.mean), QUERIES[query]);
  const coverage = tile("Coverage", percent(engine.coverage), "of the items are in some list");
  return h("div", { class: "tiles" }, own, others.map(verdict), coverage);
}

/** @param {Evaluation} evaluation */
function accuracy({ queries, k }) {
  const body = h("div", { class: "columns narrow" });
  /** @param {string} chosen */
  function draw(chosen) {
    const key = /** @type {Accuracy} */ (chosen);
    const full = Math.max(...queries.flatMap(({ results }) => results.map((one) => one[key].high)));
    const charts = queries.map(({ query, cases, results }) =>
      h(
        "div",
        { class: "stack" },
        h("h3", {}, QUERIES[query], h("span", { class: "note" }, counted(cases, "case"))),
        systemChart(
          `${ACCURACIES[key]} of ${QUERIES[query]}`,
          results.map((result) => [result.name, result[key]]),
          full,
        ),
      ),
    );
    show(body, charts);
  }
  draw("ndcg");
  const note = `Lists of ${k}. The thin lines are 95% intervals.`;
  const tools = select("Metric", ACCURACIES, "ndcg", draw);
  return panel({ title: "Accuracy beside the baselines", note, tools }, body);
}

/** @param {Evaluation} evaluation */
function contributions({ indicators }) {
  const bars = indicators.map(({ name, ndcgAdded: interval }) => ({
    label: keyed(name),
    value: interval.mean,
    colour: colourOf(name),
    interval,
  }));
  const note = "The NDCG that user queries lose without it. A line across zero may be chance.";
  return panel(
    { title: "What each signal adds", note },
    barChart("NDCG added", bars, { format: signedMetric }),
  );
}

/** @param {QueryReport} report */
function variety({ query, results }) {
  const rows = results.map(({ name, coverage, gini, novelty, backfillShare }) => [
    name,
    percent(coverage),
    gini.toFixed(3),
    novelty.toFixed(1),
    percent(backfillShare),
  ]);
  return panel(
    {
      title: "Variety",
      note: `${QUERIES[query]}. A low Gini spreads the lists over many items, and a high novelty lists rare ones.`,
    },
    table("Systems", ["System", "Coverage", "Gini", "Novelty", "Backfill"], rows),
  );
}

/** @param {Evaluation} evaluation */
function ratingErrors({ ratings }) {
  const rows = ratings?.map(({ signal, rmse, rmseOfBiases, rmseOfMean }) => [
    keyed(signal),
    ...[rmse, rmseOfBiases, rmseOfMean].map(metric),
  ]);
  const head = { title: "Ratings", note: "The RMSE on held-out ratings. Lower is better." };
  return rows && panel(head, table("Errors", ["Signal", "Model", "Biases alone", "Mean"], rows));
}

/** @param {Evaluation | null} evaluation */
function report(evaluation) {
  if (!evaluation) {
    const advice =
      "Run `urec eval` in the engine's folder, and reload. It hides the end of your log, and measures how well the engine and the baselines predict it";
    return panel({ title: "Evaluation" }, empty("No evaluation yet", advice));
  }
  const { file, finished, heldOut, queries, k } = evaluation;
  const source = `This is \`urec eval\` of ${file}, from ${moment(finished)}. Held out: ${heldOut}`;
  return [
    h("p", { class: "note" }, prose(source)),
    verdicts(queries[0], k),
    accuracy(evaluation),
    h("div", { class: "columns" }, contributions(evaluation), variety(queries[0])),
    ratingErrors(evaluation),
  ];
}

/** @param {Summary} summary */
function ownHoldOut({ holdOut }) {
  if (!holdOut) return null;
  const { k, users, heldOut, ndcg, popularityNdcg } = holdOut;
  const note = `NDCG@${k} on ${counted(users, "user")}. Held out: ${heldOut}. The weights were fitted there, so it is a little optimistic.`;
  return panel(
    { title: "The serving model's own hold-out", note },
    systemChart("NDCG on the hold-out", [
      ["engine", ndcg],
      ["popularity", popularityNdcg],
    ]),
  );
}

/** @param {Visit} visit */
export function quality({ status: { engine } }) {
  const summary = engine.trainings.find(({ id }) => id === engine.model?.id)?.summary;
  return [loaded(() => get("evaluation"), report), summary && ownHoldOut(summary)];
}
