// Live figures of this server's queries, from the differences between readings of its counters.

import { svg } from "./dom.js";
import { compact, counted, duration, grouped, percent, sum } from "./format.js";
import { tile } from "./parts.js";

/** @import { Status, Traffic } from "./replies.js" */
/** @typedef {{ time: number, traffic: Traffic }} Reading */

const WINDOW = 60_000;

/**
 * @param {Traffic} later
 * @param {Traffic} earlier
 * @returns {Traffic}
 */
const difference = (later, earlier) => ({
  queries: later.queries - earlier.queries,
  failed: later.failed - earlier.failed,
  results: later.results - earlier.results,
  backfilled: later.backfilled - earlier.backfilled,
  latency: later.latency.map(([bound, count], place) => [bound, count - earlier.latency[place][1]]),
});

/**
 * The time within which this share of the queries was answered. Within a bucket, times are taken
 * to be spread evenly.
 * @param {Traffic["latency"]} buckets
 * @param {number} share
 */
function quantile(buckets, share) {
  let left = share * sum(buckets.map(([, count]) => count));
  let from = 0;
  for (const [to, count] of buckets) {
    if (count >= left) return from + ((to - from) * left) / count;
    [left, from] = [left - count, to];
  }
  return from;
}

/** @param {Reading[]} readings */
function rates(readings) {
  return readings.slice(1).map(({ time, traffic }, place) => {
    const before = readings[place];
    return {
      time,
      rate: (1000 * (traffic.queries - before.traffic.queries)) / (time - before.time),
    };
  });
}

/** @param {{ time: number, rate: number }[]} points */
function sparkline(points) {
  const [start, end] = [points.at(0)?.time ?? 0, points.at(-1)?.time ?? 0];
  const top = Math.max(1, ...points.map(({ rate }) => rate));
  const line = points.map(
    ({ time, rate }) => `${(time - start) / (end - start || 1)},${1 - rate / top}`,
  );
  return svg(
    "svg",
    { class: "sparkline", viewBox: "0 0 1 1", preserveAspectRatio: "none", "aria-hidden": "true" },
    svg("polyline", { points: line.join(" ") }),
  );
}

/** Keeps the last minute's readings. */
export class TrafficMeter {
  /** @type {Reading[]} */
  #readings = [];

  /**
   * Takes a reading, and returns the tiles that show the figures.
   * @param {Status} status
   */
  tiles({ now, traffic }) {
    const time = Date.parse(now);
    // Counters that are higher than now are from before a restart.
    this.#readings = this.#readings
      .filter((old) => old.time < time && old.time >= time - WINDOW)
      .filter((old) => old.traffic.queries <= traffic.queries)
      .concat({ time, traffic });

    const [oldest] = this.#readings;
    const [lately, span] = [difference(traffic, oldest.traffic), time - oldest.time];
    const [{ queries, failed, results, backfilled, latency }, period] =
      lately.queries > 0
        ? [lately, `in the last ${duration(span / 1000)}`]
        : [traffic, "since the start"];
    const points = rates(this.#readings);
    const rate = points.at(-1)?.rate;
    const failures = failed > 0 ? `, ${grouped(failed)} failed` : "";
    const none = "Send a query to /queries.json";
    return [
      tile(
        "Queries per second",
        rate === undefined ? "–" : compact(rate),
        `${counted(queries, "query", "queries")} ${period}${failures}`,
        sparkline(points),
      ),
      queries > 0
        ? tile(
            "Median latency",
            duration(quantile(latency, 0.5)),
            `99% within ${duration(quantile(latency, 0.99))}, ${period}`,
          )
        : tile("Median latency", "–", none),
      results > 0
        ? tile("Backfill", percent(backfilled / results), `of the results ${period}`)
        : tile("Backfill", "–", none),
    ];
  }
}
