// The Playground's form. It edits a draft in place.

import { h, newId, show } from "./dom.js";
import { button, chip, select } from "./parts.js";
import { picker } from "./picker.js";
import { EFFECTS, TESTS, blankRule, takesText } from "./query.js";

/** @import { Attributes } from "./dom.js" */
/** @import { Draft, Rule } from "./query.js" */
/** @typedef {Promise<Map<string, string[]>>} Suggestions The items' properties and their values. */

/**
 * Keeps one of an object's texts equal to a field's.
 * @template {string} Key
 * @template {HTMLInputElement | HTMLTextAreaElement} Field
 * @param {Field} field
 * @param {Record<Key, string>} object
 * @param {Key} key
 */
function bound(field, object, key) {
  field.value = object[key];
  field.addEventListener("input", () => (object[key] = field.value));
  return field;
}

/**
 * @param {string} label
 * @param {HTMLElement} control
 */
function labelled(label, control) {
  control.id = newId();
  return h("div", { class: "field" }, h("label", { for: control.id }, label), control);
}

/**
 * @param {Rule} rule
 * @param {Suggestions} suggestions
 * @param {() => void} remove
 */
function ruleRow(rule, suggestions, remove) {
  const [names, values] = [h("datalist", { id: newId() }), h("datalist", { id: newId() })];
  /**
   * @param {keyof Rule} key
   * @param {Attributes} attributes
   */
  const input = (key, attributes) =>
    bound(h("input", { required: true, ...attributes }), rule, key);
  const factor = input("factor", { type: "number", min: 0, step: "any" });
  const boost = h("label", { class: "row" }, "by the factor", factor);
  const name = input("name", { "aria-label": "Property", placeholder: "property", list: names.id });
  const text = input("text", { "aria-label": "Value", list: values.id });

  async function update() {
    boost.hidden = factor.disabled = rule.effect !== "boost";
    text.hidden = text.disabled = !takesText(rule.test);
    text.placeholder = rule.test === "values" ? "one | another" : "50, 2026-03-05 or -3 days";
    const known = await suggestions;
    show(names, ...[...known.keys()].map((value) => h("option", { value })));
    show(values, ...(known.get(rule.name) ?? []).map((value) => h("option", { value })));
  }
  const row = h(
    "li",
    { class: "rule", onchange: update },
    h(
      "div",
      { class: "row" },
      select("Effect", EFFECTS, rule.effect, (effect) => (rule.effect = effect)),
      name,
      button("×", remove, { class: "quiet", "aria-label": "Remove this rule" }),
    ),
    h(
      "div",
      { class: "row" },
      select("Test", TESTS, rule.test, (test) => (rule.test = test)),
      text,
    ),
    boost,
    [names, values],
  );
  update();
  return row;
}

/**
 * @param {Rule[]} rules
 * @param {Suggestions} suggestions
 * @param {() => void} onChange
 */
function ruleList(rules, suggestions, onChange) {
  const list = h("ul", { class: "stack" });
  /** @param {Rule} rule */
  function append(rule) {
    const row = ruleRow(rule, suggestions, () => {
      rules.splice(rules.indexOf(rule), 1);
      row.remove();
      add.focus();
      onChange();
    });
    return list.appendChild(row);
  }
  const add = button("Add a rule", () => {
    const rule = blankRule();
    rules.push(rule);
    append(rule).querySelector("select")?.focus();
  });
  rules.forEach(append);
  return h("fieldset", {}, h("legend", {}, "Rules"), h("div", { class: "stack" }, list, add));
}

/**
 * @param {string[]} items
 * @param {() => void} onChange
 */
function itemSet(items, onChange) {
  const chips = h("div", { class: "row wraps" });
  /** @param {string} id */
  function append(id) {
    const remove = () => {
      items.splice(items.indexOf(id), 1);
      element.remove();
      field.querySelector("input")?.focus();
      onChange();
    };
    const label = { class: "quiet", "aria-label": `Remove ${id}` };
    const element = chips.appendChild(chip(id, button("×", remove, label)));
  }
  const field = picker({
    label: "Item set, such as a cart",
    kind: "items",
    value: "",
    picksOnLeaving: false,
    onPick(id, input) {
      input.value = "";
      if (items.includes(id)) return;
      items.push(id);
      append(id);
      onChange();
    },
  });
  items.forEach(append);
  return h("div", { class: "stack" }, field, chips);
}

/**
 * @param {Draft} draft
 * @param {{ scenarios: string[], suggestions: Suggestions }} engine
 * @param {() => void} run Called after each change that leaves the form complete.
 */
export function queryForm(draft, { scenarios, suggestions }, run) {
  const onChange = () => form.checkValidity() && run();
  /**
   * @param {"user" | "item" | "whyNot"} key
   * @param {string} label
   */
  const idField = (key, label) =>
    picker({
      label,
      kind: key === "user" ? "users" : "items",
      value: draft[key],
      onPick(id) {
        draft[key] = id;
        onChange();
      },
    });
  const named = Object.fromEntries([["", "none"], ...scenarios.map((name) => [name, name])]);
  const scenario = select("Scenario", named, draft.scenario, (name) => (draft.scenario = name));
  const num = bound(h("input", { type: "number", min: 1, max: 100 }), draft, "num");
  const example = `"maxPer": {"brand": 2}`;
  const more = bound(h("textarea", { placeholder: example, spellcheck: "false" }), draft, "more");

  /** @type {HTMLFormElement} */
  const form = h(
    "form",
    { class: "stack" },
    idField("user", "User"),
    idField("item", "Item"),
    itemSet(draft.itemSet, onChange),
    idField("whyNot", "Why is this item missing?"),
    ruleList(draft.rules, suggestions, onChange),
    h(
      "div",
      { class: "row" },
      labelled("Results", num),
      scenarios.length > 0 && labelled("Scenario", scenario),
    ),
    labelled("More keys, as JSON", more),
    h("button", { class: "primary" }, "Run"),
  );
  form.addEventListener("change", ({ target }) => {
    if (target instanceof Element && target.role !== "combobox") onChange();
  });
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    run();
  });
  return form;
}
