// The pieces that all pages are made of.

import { Failure } from "./api.js";
import { address, h, newId, show } from "./dom.js";
import { sentence } from "./format.js";

/** @import { Attributes, Children } from "./dom.js" */
/** @import { Listed, Titles } from "./replies.js" */

/**
 * @param {{ title: Children, note?: Children, tools?: Children }} head
 * @param {...Children} children
 */
export function panel({ title, note, tools }, ...children) {
  const id = newId();
  const heading = h("div", {}, h("h2", { id }, title), note && h("p", { class: "note" }, note));
  const header = h("header", {}, heading, tools);
  return h("section", { class: "panel", "aria-labelledby": id }, header, ...children);
}

/**
 * @param {string} label
 * @param {string} value
 * @param {...Children} below
 */
export const tile = (label, value, ...below) =>
  h(
    "div",
    { class: "tile", role: "group", "aria-label": label },
    h("p", { class: "note" }, label),
    h("p", { class: "value" }, value),
    h("div", { class: "note" }, ...below),
  );

/**
 * A text with its `urec …` commands set as code.
 * @param {string} text
 */
export const prose = (text) =>
  sentence(text)
    .split(/`(urec [^`]*)`/)
    .map((part, place) => (place % 2 ? h("code", {}, part) : part));

/**
 * Says that there is nothing to show, and what to do about it.
 * @param {string} title
 * @param {string} advice
 */
export const empty = (title, advice) =>
  h("div", { class: "empty" }, h("strong", {}, title), h("p", {}, prose(advice)));

/**
 * @param {"info" | "warning" | "error"} kind
 * @param {Children} text
 * @param {Children} [action]
 */
export const notice = (kind, text, action) =>
  h(
    "div",
    { class: `notice ${kind}`, role: kind === "error" && "alert" },
    h("p", {}, text),
    action,
  );

/**
 * @param {string} label
 * @param {() => unknown} onclick
 * @param {Attributes} [attributes]
 */
export const button = (label, onclick, attributes) =>
  h("button", { type: "button", onclick, ...attributes }, label);

/**
 * @param {unknown} error
 * @param {() => unknown} [retry] Offered unless the request itself was at fault.
 */
export function failure(error, retry) {
  const message = error instanceof Error ? error.message : String(error);
  const mayPass = error instanceof Failure && (error.status === 0 || error.status >= 500);
  return notice("error", prose(message), mayPass && retry && button("Try again", retry));
}

/**
 * A place that is filled when a call returns.
 * @template Reply
 * @param {() => Promise<Reply>} fetch
 * @param {(reply: Reply) => Children} render
 * @param {Children} [ifNotFound]
 */
export function loaded(fetch, render, ifNotFound) {
  const place = h("div", { class: "stack" });
  async function load() {
    place.ariaBusy = "true";
    show(place, h("p", { class: "loading" }, "Loading…"));
    try {
      show(place, render(await fetch()));
    } catch (error) {
      const isNotFound = error instanceof Failure && error.status === 404;
      show(place, (isNotFound && ifNotFound) || failure(error, load));
    }
    place.ariaBusy = null;
  }
  load();
  return place;
}

/**
 * A table whose first column names the rows.
 * @param {string} label
 * @param {string[]} headings
 * @param {Children[][]} rows
 * @param {"figures" | "words"} kind What the other columns hold.
 */
export function table(label, headings, rows, kind = "figures") {
  /** @param {Children[]} cells */
  const row = ([name, ...cells]) =>
    h("tr", {}, h("th", { scope: "row" }, name), ...cells.map((cell) => h("td", {}, cell)));
  const head = h("tr", {}, ...headings.map((heading) => h("th", { scope: "col" }, heading)));
  return h(
    "div",
    { class: "scrolls", role: "group", "aria-label": label, tabindex: 0 },
    h("table", { class: kind }, h("thead", {}, head), h("tbody", {}, rows.map(row))),
  );
}

/**
 * @param {string} label
 * @param {Record<string, string>} options Each value with its words.
 * @param {string} chosen
 * @param {(value: string) => unknown} onChoice
 */
export function select(label, options, chosen, onChoice) {
  /** @param {[string, string]} entry */
  const option = ([value, words]) => h("option", { value, selected: value === chosen }, words);
  const element = h("select", { "aria-label": label }, Object.entries(options).map(option));
  element.addEventListener("change", () => onChoice(element.value));
  return element;
}

/**
 * @param {string} id
 * @param {string | null} [title]
 */
export const itemLink = (id, title) =>
  h("a", { href: address("items", { id }), title: id }, h("bdi", {}, title ?? id));

/**
 * A link if the term is an item, and else its text.
 * @param {string} id
 * @param {Titles} titles
 * @param {string} [signal] Shown beside the term, so `brand=x` of the signal `brand` is just `x`.
 */
export function term(id, titles, signal) {
  if (Object.hasOwn(titles, id)) return itemLink(id, titles[id]);
  return h("bdi", {}, signal && id.startsWith(`${signal}=`) ? id.slice(signal.length + 1) : id);
}

/** @param {...Children} children */
export const chip = (...children) => h("span", { class: "chip" }, ...children);

/** @param {[name: string, value: Children][]} entries */
export const facts = (entries) =>
  h(
    "dl",
    { class: "facts" },
    entries.flatMap(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]),
  );

/** @param {Listed} properties */
export const propertyList = (properties) =>
  facts(properties.map(([name, values]) => [name, values.map((value) => chip(value))]));

/**
 * Asks before an action. The dialog holds the focus, and Escape declines.
 * @param {string} question
 * @param {string} consequence
 * @param {string} action
 * @returns {Promise<boolean>}
 */
export function confirmed(question, consequence, action) {
  const id = newId();
  const choices = h(
    "div",
    { class: "row end" },
    button("Cancel", () => dialog.close()),
    button(action, () => dialog.close(action), { class: "primary" }),
  );
  const words = [h("h2", { id }, question), h("p", {}, consequence)];
  /** @type {HTMLDialogElement} */
  const dialog = h(
    "dialog",
    { "aria-labelledby": id },
    h("div", { class: "stack" }, words, choices),
  );
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === action);
    });
  });
}
