// The list of trainings, with the buttons that train and roll back.

import { post } from "./api.js";
import { NEUTRAL, keyed } from "./bars.js";
import { h, show } from "./dom.js";
import { counted, duration, grouped, metric, moment, percent } from "./format.js";
import { button, confirmed, empty, facts, failure, notice, panel, prose, table } from "./parts.js";

/** @import { Children } from "./dom.js" */
/** @import { HoldOut, Signal, Status, Summary, Training } from "./replies.js" */

/** Older trainings wait behind a button, unless they have a model. */
const FIRST_LISTED = 8;

/** @param {Summary} summary */
function signalTable({ indicators, methods, holdOut }) {
  /**
   * @param {Signal} signal
   * @param {string[]} read
   */
  const row = ({ name, correlators, share }, read) => [
    keyed(name),
    ...read,
    grouped(correlators),
    ...(holdOut ? [percent(share ?? 0)] : []),
  ];
  const headings = ["Signal", "Events", "Users", "Targets", "Correlators"];
  const rows = [
    ...indicators.map((one) => row(one, [one.events, one.users, one.items].map(grouped))),
    ...methods.map((method) => row(method, ["", "", ""])),
  ];
  if (holdOut) {
    headings.push("Share of scores");
    rows.push([keyed("prior", NEUTRAL), "", "", "", "", percent(holdOut.priorShare)]);
  }
  return table("Signals", headings, rows);
}

/** @param {HoldOut} holdOut */
function holdOutLine({ k, ndcg, popularityNdcg, users }) {
  const [own, popular] = [ndcg.mean, popularityNdcg.mean].map(metric);
  return `NDCG@${k} is ${own}, and ${popular} for popularity, on ${counted(users, "user")}`;
}

/**
 * @param {Summary} summary
 * @returns {[string, Children][]}
 */
function remarks({ holdOut, notes, dropped, stages }) {
  const lines = {
    "Hold-out": holdOut ? [holdOutLine(holdOut)] : [],
    Notes: notes,
    Dropped: dropped,
    Time: [stages.map(([name, seconds]) => `${name} ${duration(seconds)}`).join(", ")],
  };
  return Object.entries(lines)
    .filter(([, texts]) => texts.length > 0)
    .map(([name, texts]) => [name, texts.map((text) => h("p", {}, prose(text)))]);
}

/** @param {Training} training */
function account({ id, summary, error }) {
  const problems = error ? [error] : (summary?.warnings ?? []);
  return h(
    "div",
    { class: "stack" },
    problems.map((problem) => notice("warning", prose(problem))),
    summary && signalTable(summary),
    facts([...(summary ? remarks(summary) : []), ["Id", h("code", {}, id)]]),
  );
}

/** @param {Training} training */
function headline({ state, started, finished, label, summary }) {
  const warnings = summary?.warnings.length ?? 0;
  const details = [
    finished && duration((Date.parse(finished) - Date.parse(started)) / 1000),
    summary && counted(summary.items, "item"),
    warnings > 0 && counted(warnings, "warning"),
    label,
  ];
  return h(
    "summary",
    {},
    h("span", { class: `state ${state}` }, state),
    h("time", { datetime: started }, moment(started)),
    h("span", { class: "note" }, details.filter(Boolean).join(" · ")),
  );
}

/**
 * What to say above the list.
 * @param {Status} status
 */
function advice({ engine: { model, trainings }, trainer }) {
  const serving = trainings.find(({ state }) => state === "serving");
  const lag = `This server still answers from model ${model?.id}. It is loading the serving one, or was started with --engine-instance-id.`;
  return [
    model && serving && model.id !== serving.id && notice("info", lag),
    trainings.length === 0 &&
      empty("No trainings yet", trainer ? "Add events, and choose Train now" : "Run `urec train`"),
  ];
}

export class Trainings {
  #messages = h("div", { class: "stack" });
  #outcome = h("div", { class: "stack", "aria-live": "polite" });
  #list = h("ol", { class: "trainings" });
  #train = button("Train now", () => this.#isBusy || this.#act(post("train")), {
    class: "primary",
  });
  #note = h("span");
  #more = button("Show older trainings", () => this.#listAll(), { hidden: true });
  #listed = FIRST_LISTED;
  #isBusy = false;
  /** What was drawn last. Drawing only after a change keeps the selection and the focus. */
  #drawn = "";
  /** @type {Map<string, { state: string, element: HTMLElement }>} */
  #rows = new Map();
  #refresh;

  element = panel(
    { title: "Trainings", note: this.#note, tools: this.#train },
    this.#outcome,
    this.#messages,
    this.#list,
    h("div", { class: "row" }, this.#more),
  );

  /** @param {() => Promise<void>} refresh Fetches the status, and passes it to `update`. */
  constructor(refresh) {
    this.#refresh = refresh;
  }

  /** @param {Status} status */
  update(status) {
    const { engine, trainer } = status;
    const drawn = JSON.stringify([engine, trainer, this.#listed]);
    if (drawn === this.#drawn) return;
    this.#drawn = drawn;

    const { trainings } = engine;
    this.#isBusy = trainer?.isBusy || trainings.some(({ state }) => state === "running");
    this.#train.hidden = !trainer;
    this.#train.ariaDisabled = String(this.#isBusy);
    this.#train.textContent = this.#isBusy ? "Training…" : "Train now";
    show(
      this.#note,
      !trainer && prose("To train, run `urec train`. Only `urec serve` trains from here"),
    );
    show(this.#messages, advice(status));

    const listed = trainings.filter(
      ({ state }, place) => place < this.#listed || state === "serving" || state === "kept",
    );
    this.#more.hidden = listed.length === trainings.length;
    const focused = document.activeElement;
    show(this.#list, ...listed.map((training, place) => this.#row(training, place === 0)));
    if (focused instanceof HTMLElement) focused.focus({ preventScroll: true });
  }

  /**
   * @param {Training} training
   * @param {boolean} isNewest
   */
  #row(training, isNewest) {
    const { id, state } = training;
    const known = this.#rows.get(id);
    if (known?.state === state) return known.element;
    const open = isNewest && state !== "running";
    const element = h(
      "li",
      {},
      h("details", { open }, headline(training), account(training)),
      state === "kept" && button("Roll back to this", () => this.#rollBack(training)),
    );
    this.#rows.set(id, { state, element });
    return element;
  }

  #listAll() {
    this.#listed = Infinity;
    this.#refresh();
  }

  /** @param {Training} training */
  async #rollBack({ id, started }) {
    const wait = this.#isBusy ? " The running training finishes first." : "";
    const consequence = `All servers of this engine will answer from the model of ${moment(started)}, with its settings, until the next training.${wait}`;
    if (!(await confirmed("Roll back?", consequence, "Roll back"))) return;
    await this.#act(post("rollback", JSON.stringify({ id })));
    this.#rows.get(id)?.element.querySelector("summary")?.focus();
  }

  /** @param {Promise<unknown>} action */
  async #act(action) {
    show(this.#outcome);
    await action.catch((error) => show(this.#outcome, failure(error)));
    await this.#refresh();
  }
}
