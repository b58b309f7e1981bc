// The Users page: what the store holds of a user.

import { get } from "./api.js";
import { ACCENT, barChart, keyed } from "./bars.js";
import { h, show } from "./dom.js";
import { counted, moment, percent } from "./format.js";
import { lookup } from "./lookup.js";
import { empty, loaded, panel, propertyList, select, table, term } from "./parts.js";
import { playgroundAddress } from "./query.js";

/** @import { Visit } from "./main.js" */
/** @import { Interests, UserSheet } from "./replies.js" */

/** @param {UserSheet} sheet */
function history({ history, titles }) {
  const rows = history.map(({ event, item, time }) => [
    keyed(event),
    item && term(item, titles),
    h("time", { class: "note", datetime: time }, moment(time)),
  ]);
  return panel(
    { title: "History", note: `The last ${counted(history.length, "event")}, the newest first.` },
    table("Events", ["Event", "Target", "Time"], rows, "words"),
  );
}

/** @param {Interests} interests */
function interestCharts(interests) {
  // A property that groups many of the user's items says most about them.
  const properties = Object.entries(interests).sort(([, a], [, b]) => b[0].score - a[0].score);
  const charts = properties.map(([property, values]) => {
    const bars = values.map(({ value, score }) => ({ label: value, value: score, colour: ACCENT }));
    const chart = barChart(`Interests in ${property}`, bars, { full: 1, format: percent });
    return h("div", { class: "stack" }, h("h3", {}, property), chart);
  });
  const advice = "It is made of the items' properties. Add those with `urec import --items`";
  return charts.length > 0 ? charts : empty("No profile", advice);
}

/** @param {UserSheet} sheet */
function profile({ profile: { shortTerm, longTerm } }) {
  const body = h("div", { class: "stack profile" }, interestCharts(longTerm));
  const tools = select("Period", { long: "Long term", short: "Short term" }, "long", (period) =>
    show(body, interestCharts(period === "long" ? longTerm : shortTerm)),
  );
  const note = "The share of their events that were on items with each value.";
  return panel({ title: "Profile", note, tools }, body);
}

/**
 * @param {string} id
 * @param {UserSheet} sheet
 */
function entry(id, sheet) {
  const tools = h("a", { class: "button", href: playgroundAddress({ user: id }) }, "Recommend");
  const { properties } = sheet;
  const note = properties.length === 0 && "No properties. A $set event on the user adds some.";
  return [
    panel({ title: id, note, tools }, properties.length > 0 && propertyList(properties)),
    h("div", { class: "columns" }, history(sheet), profile(sheet)),
  ];
}

/** @param {Visit} visit */
export const users = ({ parameters }) =>
  lookup("users", parameters.get("id"), (id) => {
    const advice = `The user “${id}” has no events, and so gets only backfill. Search above for a part of the id`;
    const render = entry.bind(null, id);
    return loaded(() => get("user", { id }), render, empty("No such user", advice));
  });
