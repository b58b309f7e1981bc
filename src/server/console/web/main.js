// Signing in, and showing the page that the address names.

import { KEY_REFUSED, adminKey, get } from "./api.js";
import { colourOf } from "./bars.js";
import { address, h, show } from "./dom.js";
import { items } from "./items.js";
import { overview } from "./overview.js";
import { button, loaded, notice, prose } from "./parts.js";
import { playground } from "./playground.js";
import { quality } from "./quality.js";
import { users } from "./users.js";

/** @import { Children } from "./dom.js" */
/** @import { Status } from "./replies.js" */

/**
 * @typedef {object} Visit What a page is drawn from.
 * @property {Status} status
 * @property {URLSearchParams} parameters
 * @property {AbortSignal} left Aborted when another page is shown.
 */

/** @type {{ name: string, title: string, draw: (visit: Visit) => Children }[]} */
const PAGES = [
  { name: "overview", title: "Overview", draw: overview },
  { name: "playground", title: "Playground", draw: playground },
  { name: "items", title: "Items", draw: items },
  { name: "users", title: "Users", draw: users },
  { name: "quality", title: "Quality", draw: quality },
];

let visit = new AbortController();

const brand = () =>
  h("span", { class: "brand" }, h("img", { src: "console/icon.svg", alt: "" }), "urec");

/** @param {string} [problem] */
function showSignIn(problem) {
  visit.abort();
  adminKey.forget();
  const key = h("input", { id: "key", type: "password", required: true, autocomplete: "off" });
  const form = h(
    "form",
    { class: "panel" },
    h("h1", {}, brand()),
    problem && notice("error", problem),
    h("div", { class: "field" }, h("label", { for: key.id }, "Admin key"), key),
    h("p", { class: "note" }, prose("On the server, `urec accesskey admin` prints it")),
    h("button", { class: "primary" }, "Sign in"),
  );
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    adminKey.set(key.value.trim());
    showPage();
  });
  document.title = "Sign in · urec";
  show(document.body, h("main", { class: "sign-in" }, form));
  key.focus();
}

/** A link can bring the key after `#`, which no browser sends to a server. */
function takeKeyFromAddress() {
  const key = location.hash.match(/^#key=(.+)/)?.[1];
  if (!key) return;
  adminKey.set(key);
  history.replaceState(null, "", address(PAGES[0].name));
}

function showPage() {
  takeKeyFromAddress();
  if (!adminKey.get()) return showSignIn();
  visit.abort();
  visit = new AbortController();
  const left = visit.signal;
  const [, name, search] = location.hash.match(/^#\/(\w+)\??(.*)/) ?? [];
  const page = PAGES.find((page) => page.name === name) ?? PAGES[0];

  const links = PAGES.map(({ name, title }) =>
    h("a", { href: address(name), "aria-current": name === page.name && "page" }, title),
  );
  const engineName = h("span", { class: "note one-line" });
  const signOut = button("Sign out", () => showSignIn(), { class: "quiet" });
  const header = h("header", { class: "top" }, brand(), h("nav", {}, links), engineName, signOut);

  const content = loaded(
    () => get("status"),
    (status) => {
      const { app, indexName, index, trainings } = status.engine;
      show(engineName, `${[...new Set([app, indexName])].join(" / ")} · ${index} index`);
      // Colours are dealt in the engine's order, whichever page comes first.
      trainings
        .find(({ summary }) => summary)
        ?.summary?.indicators.forEach(({ name }) => colourOf(name));
      return page.draw({ status, parameters: new URLSearchParams(search), left });
    },
  );
  const main = h("main", { tabindex: -1 }, h("h1", { class: "unseen" }, page.title), content);
  document.title = `${page.title} · urec`;
  show(document.body, header, main);
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
}

addEventListener("hashchange", showPage);
addEventListener(KEY_REFUSED, () => showSignIn("That is not this server's admin key."));
showPage();
