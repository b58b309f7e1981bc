// The Overview page: is the engine well?

import { get } from "./api.js";
import { dailyEvents } from "./daily.js";
import { h, show } from "./dom.js";
import { age, moment } from "./format.js";
import { failure, notice, prose, tile } from "./parts.js";
import { TrafficMeter } from "./traffic.js";
import { Trainings } from "./trainings.js";

/** @import { Visit } from "./main.js" */
/** @import { Status } from "./replies.js" */

const PAUSE = 2000;
const meter = new TrafficMeter();

/** @param {Status} status */
const modelAge = ({ now, engine: { model } }) =>
  model?.finished
    ? tile("Model age", age(model.finished, now), `Trained ${moment(model.finished)}`)
    : tile("Model age", "–", "No model is loaded");

/** @param {Visit} visit */
export function overview({ status, left }) {
  const problems = h("div", { class: "stack" });
  const tiles = h("div", { class: "tiles" });
  const trainings = new Trainings(refresh);

  /** @param {HTMLElement | null} problem Left alone if it is there, so that it is announced once. */
  function report(problem) {
    if (problems.textContent !== (problem?.textContent ?? "")) show(problems, problem);
  }

  /** @param {Status} status */
  function draw(status) {
    const { problem } = status.engine;
    report(problem ? notice("warning", prose(`queries fail: ${problem}`)) : null);
    show(tiles, modelAge(status), meter.tiles(status));
    trainings.update(status);
  }

  async function refresh() {
    await get("status").then(draw, (error) => report(failure(error)));
  }

  async function poll() {
    if (left.aborted) return;
    if (!document.hidden) await refresh();
    setTimeout(poll, PAUSE);
  }

  draw(status);
  setTimeout(poll, PAUSE / 2);
  return [problems, tiles, dailyEvents(), trainings.element];
}
