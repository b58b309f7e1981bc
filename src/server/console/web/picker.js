// A field for a user's or an item's id that searches as one types.

import { get } from "./api.js";
import { h, newId, show } from "./dom.js";
import { counted, sentence } from "./format.js";

/** @import { Match } from "./replies.js" */

/**
 * Searches for what a field holds, with one call under way at a time.
 * @param {"users" | "items"} kind
 * @param {HTMLInputElement} input
 * @param {(matches: Match[], problem?: string) => void} onFound
 */
function searcher(kind, input, onFound) {
  let isSearching = false;
  return async function search() {
    if (isSearching) return;
    isSearching = true;
    const text = input.value;
    const outcome = await get(kind, { text }).catch((error) => String(error.message));
    isSearching = false;
    if (text !== input.value) search();
    else if (typeof outcome === "string") onFound([], sentence(outcome));
    else onFound(outcome);
  };
}

/** @param {Match} match */
export const matchLabel = ({ id, title, events }) => [
  h("bdi", {}, title ?? id),
  h("span", { class: "note" }, title && [h("bdi", {}, id), " · "], counted(events, "event")),
];

/**
 * An id that is typed in full counts too, whether or not the search finds it.
 * @param {object} options
 * @param {string} options.label
 * @param {"users" | "items"} options.kind
 * @param {string} options.value
 * @param {boolean} [options.picksOnLeaving] Whether the typed text also counts without Enter.
 * @param {(id: string, input: HTMLInputElement) => void} options.onPick
 */
export function picker({ label, kind, value, picksOnLeaving = true, onPick }) {
  const [id, listId] = [newId(), newId()];
  const input = h("input", {
    id,
    value,
    role: "combobox",
    placeholder: kind === "users" ? "Search by id" : "Search by title or id",
    autocomplete: "off",
    autocapitalize: "off",
    spellcheck: "false",
    "aria-autocomplete": "list",
    "aria-controls": listId,
    "aria-expanded": "false",
  });
  const list = h("ul", { id: listId, role: "listbox", "aria-label": label, tabindex: -1 });
  const hint = h("p", { class: "note", role: "status" });
  const popup = h("div", { class: "popup", hidden: true }, list, hint);

  /** @type {Match[]} */
  let matches = [];
  let active = -1;
  let picked = value;
  let isWanted = false;

  /** @param {number} place -1 is the typed text. */
  function activate(place) {
    active = place;
    [...list.children].forEach((option, own) => (option.ariaSelected = String(own === place)));
    list.children[place]?.scrollIntoView({ block: "nearest" });
    input.setAttribute("aria-activedescendant", list.children[place]?.id ?? "");
  }

  /** @param {boolean} isOpen */
  function setOpen(isOpen) {
    isWanted = isOpen;
    popup.hidden = !isOpen;
    input.ariaExpanded = String(isOpen);
    activate(-1);
  }

  /** @param {string} id */
  function pick(id) {
    setOpen(false);
    input.value = id;
    if (id !== picked) onPick(id, input);
    picked = input.value;
  }

  const search = searcher(kind, input, (found, problem) => {
    // Results that come late must not move the choice.
    const chosen = matches[active]?.id;
    matches = found;
    /** @param {Match} match */
    const option = (match) =>
      h("li", { id: newId(), role: "option", onclick: () => pick(match.id) }, matchLabel(match));
    show(list, found.map(option));
    show(hint, problem ?? (found.length === 0 && "Nothing matches. Try a shorter part."));
    setOpen(isWanted);
    activate(found.findIndex((match) => match.id === chosen));
  });

  function open() {
    isWanted = true;
    activate(-1);
    search();
  }

  input.addEventListener("input", open);
  input.addEventListener("click", open);
  input.addEventListener("blur", () => (picksOnLeaving ? pick(input.value) : setOpen(false)));
  // A press on an option must not take the focus from the field.
  popup.addEventListener("mousedown", (event) => event.preventDefault());
  input.addEventListener("keydown", (event) => {
    /** @type {Record<string, (() => void) | undefined>} */
    const actions = {
      ArrowDown: () => (popup.hidden ? open() : activate(Math.min(active + 1, matches.length - 1))),
      ArrowUp: () => activate(Math.max(active - 1, -1)),
      Enter: () => pick(matches[active]?.id ?? input.value),
      Escape: () => setOpen(false),
    };
    const action = event.isComposing ? undefined : actions[event.key];
    if (action) event.preventDefault();
    action?.();
  });
  return h("div", { class: "field picker" }, h("label", { for: id }, label), input, popup);
}
