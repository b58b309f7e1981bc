// The chart of events per day.

import { get } from "./api.js";
import { colourOf, keyed } from "./bars.js";
import { h, show, svg } from "./dom.js";
import { DAY, age, compact, day, grouped, moment, sum } from "./format.js";
import { empty, loaded, notice, panel, select, table } from "./parts.js";

/** @import { NameVolume, Volume } from "./replies.js" */

const PERIODS = { 30: "30 days", 90: "90 days", 365: "1 year" };
/** The part of a day's width that its column takes. */
const COLUMN = 0.8;

/**
 * The least round number that is no lower, and whose half is whole.
 * @param {number} count
 */
function roundedUp(count) {
  const unit = 10 ** Math.floor(Math.log10(count || 1));
  const round = [1.2, 1.6, 2, 3, 4, 5, 6, 8].map((factor) => factor * unit);
  return round.find((top) => top >= count && top % 2 === 0) ?? 10 * unit;
}

/**
 * One path for each name, each on top of those before it.
 * @param {NameVolume[]} names
 * @param {number} days
 */
function columns(names, days) {
  const heights = Array(days).fill(0);
  const paths = names.map(({ name, daily }) => {
    const steps = daily.map((count, place) => {
      heights[place] += count;
      return `M${place + (1 - COLUMN) / 2} ${-heights[place]}h${COLUMN}v${count}h${-COLUMN}z`;
    });
    return svg("path", { d: steps.join(""), "--colour": colourOf(name) });
  });
  return { paths, top: roundedUp(Math.max(...heights)) };
}

/**
 * The pointer and the arrow keys choose the day that the table beside the chart shows.
 * @param {Volume} volume
 * @param {number} days
 */
function chart(volume, days) {
  const names = volume.names.map((name) => ({ ...name, daily: name.daily.slice(-days) }));
  const { paths, top } = columns(names, days);
  /** @param {number} place */
  const dayAt = (place) => day(Date.parse(volume.lastDay) - (days - 1 - place) * DAY);

  const marker = svg("rect", { class: "marker", y: -top, width: 1, height: top });
  const box = { viewBox: `0 ${-top} ${days} ${top}`, preserveAspectRatio: "none" };
  const slider = { role: "slider", "aria-label": "Day", "aria-valuemin": 0, tabindex: 0 };
  const picture = svg("svg", { ...box, "aria-hidden": "true" }, marker, paths);
  const plot = h("div", { class: "plot", ...slider, "aria-valuemax": days - 1 }, picture);
  const legend = h("div");

  let chosen = 0;
  /** @param {number} place */
  function choose(place) {
    chosen = Math.max(0, Math.min(days - 1, place));
    marker.setAttribute("x", String(chosen));
    plot.ariaValueNow = String(chosen);
    plot.ariaValueText = dayAt(chosen);
    const rows = names.map(({ name, daily, total }) => [
      keyed(name),
      ...[daily[chosen], sum(daily), total].map(grouped),
    ]);
    show(legend, table("Counts", ["Event", dayAt(chosen), `${days} days`, "All time"], rows));
  }
  plot.addEventListener("pointermove", (event) => {
    const { left, width } = plot.getBoundingClientRect();
    choose(Math.floor(((event.clientX - left) / width) * days));
  });
  plot.addEventListener("keydown", (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1, Home: -days, End: days }[event.key];
    if (step === undefined) return;
    event.preventDefault();
    choose(chosen + step);
  });
  choose(days - 1);

  /**
   * @param {string} side
   * @param {string[]} labels
   */
  const axis = (side, labels) =>
    h("div", { class: `axis ${side}` }, ...labels.map((label) => h("span", {}, label)));
  const axes = [axis("y", [top, top / 2, 0].map(compact)), axis("x", [0, days - 1].map(dayAt))];
  return h("div", { class: "daily" }, h("div", { class: "frame" }, plot, axes), legend);
}

/**
 * @param {Volume} volume
 * @param {number} days
 */
function contents(volume, days) {
  if (volume.names.length === 0) {
    const advice = "Add some with `urec import`, or send them to the event server, and reload";
    return empty("No events yet", advice);
  }
  const isStale = Date.parse(volume.asOf) - Date.parse(volume.lastDay) >= 2 * DAY;
  const since = `The newest usage events are ${age(volume.lastDay, volume.asOf)} old.`;
  return [
    chart(volume, days),
    isStale && notice("info", `${since} If there should be newer ones, check what sends them.`),
  ];
}

export function dailyEvents() {
  const [body, note] = [h("div"), h("span", {}, "By the days of UTC.")];
  async function count() {
    const volume = await get("volume");
    show(note, `By the days of UTC, as of ${moment(volume.asOf)}.`);
    return volume;
  }
  /** @param {string} days */
  const draw = (days) =>
    show(
      body,
      loaded(count, (volume) => contents(volume, Number(days))),
    );
  draw("30");
  const tools = select("Period", PERIODS, "30", draw);
  return panel({ title: "Events per day", note, tools }, body);
}
