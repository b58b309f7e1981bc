// What the Items and the Users page share: a search above one entry, or above the busiest ones.

import { get } from "./api.js";
import { address, h } from "./dom.js";
import { empty, loaded, panel } from "./parts.js";
import { matchLabel, picker } from "./picker.js";

/** @import { Children } from "./dom.js" */
/** @import { Match } from "./replies.js" */

const WORDS = {
  items: {
    search: "Find an item",
    busiest: "Items with the most primary events",
    none: "No items yet",
  },
  users: { search: "Find a user", busiest: "Users with the most events", none: "No users yet" },
};

/**
 * @param {"items" | "users"} kind
 * @param {string | null} id
 * @param {(id: string) => Children} entry
 */
export function lookup(kind, id, entry) {
  const words = WORDS[kind];
  const search = picker({
    label: words.search,
    kind,
    value: "",
    picksOnLeaving: false,
    onPick: (id) => (location.hash = address(kind, { id })),
  });
  /** @param {Match} match */
  const link = (match) =>
    h("li", {}, h("a", { href: address(kind, { id: match.id }) }, matchLabel(match)));
  /** @param {Match[]} matches */
  const list = (matches) =>
    matches.length > 0
      ? h("ul", { class: "matches" }, matches.map(link))
      : empty(words.none, "Add some with `urec import`");
  const busiest = () =>
    panel(
      { title: words.busiest },
      loaded(() => get(kind, { text: "" }), list),
    );
  return [search, id === null ? busiest() : entry(id)].flat();
}
