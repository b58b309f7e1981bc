// The Playground page: try a query, or two side by side.

import { get, post } from "./api.js";
import { h, show } from "./dom.js";
import { counted } from "./format.js";
import { button, failure, panel } from "./parts.js";
import { curlLine, playgroundAddress, queryText, readDraft } from "./query.js";
import { queryForm } from "./query_form.js";
import { results } from "./results.js";

/** @import { Visit } from "./main.js" */
/** @import { Draft } from "./query.js" */
/** @import { Rehearsal } from "./replies.js" */

/**
 * @param {string} query
 * @param {boolean} needsKey
 */
function command(query, needsKey) {
  const line = h("pre", {}, curlLine(query, needsKey));
  const copy = button("Copy", async () => {
    // Browsers offer the clipboard only over HTTPS and on localhost.
    getSelection()?.selectAllChildren(line);
    await navigator.clipboard.writeText(line.textContent);
    copy.textContent = "Copied";
  });
  return [
    h(
      "div",
      { class: "command", role: "group", "aria-label": "curl" },
      line,
      isSecureContext && copy,
    ),
    needsKey && h("p", { class: "note" }, "Set ACCESS_KEY to one of the app's access keys."),
  ];
}

/** One query and its results. */
class Side {
  /** @type {{ query: string, rehearsal: Rehearsal } | undefined} */
  answer;
  #output = h("div", { class: "stack" }, h("p", { class: "loading" }, "Loading…"));
  #note = h("span", { role: "status" });
  #runs = 0;

  /**
   * @param {string} name Empty if there is no other side.
   * @param {Draft} draft
   * @param {() => void} onAnswer
   */
  constructor(name, draft, onAnswer) {
    this.name = name;
    this.draft = draft;
    this.onAnswer = onAnswer;
    this.element = panel({ title: `Results ${name}`, note: this.#note }, this.#output);
  }

  get items() {
    return this.answer?.rehearsal.reply.itemScores.map(({ item }) => item);
  }

  /** Only the last run's outcome is shown, whichever comes first. */
  async run() {
    const run = ++this.#runs;
    this.#output.ariaBusy = "true";
    const ask = async () => {
      const query = queryText(this.draft);
      return { query, rehearsal: await post("query", query) };
    };
    const [outcome] = await Promise.allSettled([ask()]);
    if (run !== this.#runs) return;
    this.#output.ariaBusy = null;
    this.answer = outcome.status === "fulfilled" ? outcome.value : undefined;
    if (outcome.status === "rejected") {
      show(this.#note);
      show(
        this.#output,
        failure(outcome.reason, () => this.run()),
      );
    }
    this.onAnswer();
  }

  /** @param {Side} [other] */
  draw(other) {
    if (!this.answer || !this.items) return;
    const { query, rehearsal } = this.answer;
    const rival = other?.items && { name: other.name, items: other.items };
    const shared = this.items.filter((item) => rival?.items.includes(item)).length;
    const comparison = rival && `, ${shared} of them also in ${rival.name}`;
    show(this.#note, counted(this.items.length, "item"), comparison, ". Open a score to see why.");
    show(this.#output, results(rehearsal, rival), command(query, rehearsal.needsKey));
  }
}

/** @param {Visit} visit */
export function playground({ status, parameters, left }) {
  const texts = [parameters.get("a") ?? "{}", ...parameters.getAll("b").slice(0, 1)];
  const drafts = texts.map(readDraft);
  const isPair = drafts.length === 2;
  const suggestions = get("properties").then(
    (properties) => new Map(properties),
    () => new Map(),
  );
  const engine = { scenarios: status.engine.scenarios, suggestions };

  const drawAll = () => sides.forEach((side, place) => side.draw(sides[1 - place]));
  const sides = drafts.map((draft, place) => new Side(isPair ? "AB"[place] : "", draft, drawAll));

  /** @param {Side} side */
  function column(side) {
    const { name, draft } = side;
    const form = queryForm(draft, engine, () => {
      if (left.aborted) return;
      history.replaceState(null, "", playgroundAddress(...drafts));
      side.run();
    });
    // On a phone the results start below the screen.
    form.addEventListener("submit", () =>
      side.element.firstElementChild?.scrollIntoView({ block: "nearest" }),
    );
    const [label, next] = isPair ? ["Keep only this", [draft]] : ["Compare", [draft, draft]];
    const tools = button(label, () => {
      if (form.reportValidity()) location.hash = playgroundAddress(...next);
    });
    side.run();
    return h(
      "div",
      { class: "side" },
      panel({ title: `Query ${name}`, tools }, form),
      side.element,
    );
  }
  return h("div", { class: isPair ? "playground pair" : "playground" }, sides.map(column));
}
