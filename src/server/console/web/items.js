// The Items page: what the model holds of an item.

import { get } from "./api.js";
import { barChart, colourOf, keyed } from "./bars.js";
import { h } from "./dom.js";
import { grouped, precise } from "./format.js";
import { lookup } from "./lookup.js";
import { empty, facts, loaded, notice, panel, propertyList, term } from "./parts.js";
import { playgroundAddress } from "./query.js";

/** @import { Visit } from "./main.js" */
/** @import { ItemSheet } from "./replies.js" */

/** @param {ItemSheet} sheet */
function correlators({ signals, titles }) {
  /** @param {ItemSheet["signals"][number]} signal */
  function chart({ name, total, strongest }) {
    const colour = colourOf(name);
    const bars = strongest.map(([id, value]) => ({ label: term(id, titles, name), value, colour }));
    const count = total > bars.length ? `the strongest ${bars.length} of ${grouped(total)}` : "";
    return h(
      "div",
      { class: "stack" },
      h("h3", {}, keyed(name), h("span", { class: "note" }, total === 0 ? "none" : count)),
      total > 0 && barChart(`Correlators in ${name}`, bars),
    );
  }
  const advice = "Train again once the item has events. Until then it is listed only as backfill";
  return panel(
    { title: "Correlators", note: "What in a user's history leads to this item, by signal." },
    signals.some(({ total }) => total > 0)
      ? h("div", { class: "columns" }, signals.map(chart))
      : empty("Nothing leads here yet", advice),
  );
}

/** @param {ItemSheet} sheet */
function entry(sheet) {
  const { id, title, properties, deleted, prior, ranks } = sheet;
  const tools = h("a", { class: "button", href: playgroundAddress({ item: id }) }, "Similar items");
  const advice = "Send a $set event for it, or add a catalogue with `urec import --items`";
  /** @type {[string, number][]} */
  const standing = [["prior", prior], ...ranks];
  return [
    panel(
      { title: title ?? id, note: title !== null && id, tools },
      deleted && notice("warning", "This item is deleted, and in no list. A $set brings it back."),
      h(
        "div",
        { class: "columns" },
        h(
          "div",
          { class: "stack" },
          h("h3", {}, "Properties"),
          properties.length > 0 ? propertyList(properties) : empty("No properties", advice),
        ),
        h(
          "div",
          { class: "stack" },
          h("h3", {}, "Prior and rankings"),
          facts(standing.map(([name, value]) => [name, precise(value)])),
        ),
      ),
    ),
    correlators(sheet),
  ];
}

/** @param {Visit} visit */
export const items = ({ parameters }) =>
  lookup("items", parameters.get("id"), (id) => {
    const advice = `The model has no item “${id}”. Search above for a part of its title or id. An id becomes an item by a $set, or by a primary event and a training`;
    return loaded(() => get("item", { id }), entry, empty("No such item", advice));
  });
