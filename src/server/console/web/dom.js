// Building elements. A string always becomes a text node, so nothing that users sent is markup.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Child | Child[]} Children */
/** @typedef {Record<string, string | number | boolean | undefined | (() => unknown)>} Attributes */

/**
 * @param {Children[]} children
 * @returns {(Node | string)[]}
 */
const present = (children) => children.flat().flatMap((child) => (child ? [child] : []));

/**
 * @template {HTMLElement | SVGElement} Made
 * @param {Made} element
 * @param {Attributes} attributes A function listens, as in `onclick`. `--name` is a CSS property.
 * @param {Children[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value === undefined || value === false) continue;
    if (typeof value === "function") element.addEventListener(name.slice("on".length), value);
    else if (name.startsWith("--")) element.style.setProperty(name, String(value));
    else element.setAttribute(name, value === true ? "" : String(value));
  }
  element.append(...present(children));
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {...Children} children
 */
export const h = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);

/**
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Attributes} attributes
 * @param {...Children} children
 */
export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/**
 * Replaces all that is in an element.
 * @param {Element} element
 * @param {...Children} children
 */
export const show = (element, ...children) => element.replaceChildren(...present(children));

let lastId = 0;

/** An id that no other element has. */
export const newId = () => `id-${++lastId}`;

/**
 * The address of one of the console's pages.
 * @param {string} page
 * @param {Record<string, string>} [parameters]
 */
export const address = (page, parameters) =>
  parameters ? `#/${page}?${new URLSearchParams(parameters)}` : `#/${page}`;
