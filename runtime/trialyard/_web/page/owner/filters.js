// The filters of the list of trials. Their names are those of `trialyard trials list`.

import { h, labelled, refill } from "../shared/dom.js";
import { shortId, words } from "../shared/format.js";

const OUTCOMES = ["finished", "truncated", "stopped", "failed", "interrupted", "running"];
const FIELDS = [
  ["run", "Run"],
  ["scenario", "Scenario"],
  ["task", "Task"],
  ["seed", "Seed"],
  ["variant", "Variant", "PATH=VALUE"],
  ["actor", "Actor or team"],
  ["implementation", "Implementation"],
  ["min_return", "Return at least"],
  ["max_return", "Return at most"],
];
const NAMES = new Map([
  ...FIELDS,
  ["failure", "Kind of failure"],
  ["participant", "Failed in"],
  ["label", "Label"],
  ["like", "Failed like"],
]);
const ONLY = new Map([
  ["latest", "Not played again"],
  ["played", "Counted in the report"],
  ["unscored", "Unscored"],
  ["fallbacks", "With a fallback"],
  ["higher", "Tasks above the baseline"],
  ["lower", "Tasks below the baseline"],
]);
const NO_TAG = ["id", "outcome", "sort", "page"];
// These mean nothing without the filter that they are listed under.
const DEPENDENTS = new Map([
  ["run", ["only", "score", "like", "entrant", "result", "rival"]],
  ["entrant", ["result", "rival"]],
]);

/** Controls that edit `query` in place, and then call `changed`. */
export function filterControls(query, changed) {
  function put(name, values) {
    query.delete(name);
    for (const value of values.filter(Boolean)) query.append(name, value);
    if (!query.has(name)) DEPENDENTS.get(name)?.forEach((each) => query.delete(each));
    if (!query.has("score") && /^-?score$/.test(query.get("sort"))) query.delete("sort");
    draw();
    changed();
  }
  const set = (name) => (event) => put(name, [event.target.value.trim()]);
  const addVariant = ({ target }) => {
    const path = (text) => text.split("=")[0].trim();
    const others = query.getAll("variant").filter((each) => path(each) !== path(target.value));
    put("variant", [...others, target.value.trim()]);
  };

  const labels = { placeholder: "The start of an id", "aria-label": "Filter by id" };
  const id = h("input", { type: "search", value: query.get("id"), oninput: set("id"), ...labels });
  const outcome = h(
    "select",
    { "aria-label": "Outcome", onchange: set("outcome") },
    h("option", { value: "" }, "Any outcome"),
    OUTCOMES.map((value) => h("option", { value }, words(value))),
  );
  const inputs = FIELDS.map(([name, , placeholder]) => {
    const onchange = name === "variant" ? addVariant : set(name);
    return h("input", { name, placeholder, onchange, autocapitalize: "off", spellcheck: "false" });
  });
  const fields = h(
    ".card.stack",
    { hidden: true },
    h(
      ".columns",
      inputs.map((input) => labelled(NAMES.get(input.name), input)),
    ),
    h("p.hint", "Actor, implementation and returns together describe one seat."),
  );
  const onclick = () => {
    fields.hidden = !fields.hidden;
    more.ariaExpanded = String(!fields.hidden);
  };
  const more = h("button", { onclick, "aria-expanded": "false" }, "More filters");
  const tags = h(".chips");

  function tag([name, value]) {
    const title = NAMES.get(name) ?? words(name);
    const shown = name === "like" ? shortId(value) : value;
    const text = (name === "only" && ONLY.get(value)) || [h("span.muted", title), " ", shown];
    const others = () => query.getAll(name).filter((each) => each !== value);
    const remove = { onclick: () => put(name, others()), title: "Remove this filter" };
    return h("button.tag", remove, h("span", text));
  }

  function draw() {
    for (const input of inputs) {
      input.value = input.name === "variant" ? "" : (query.get(input.name) ?? "");
    }
    outcome.value = query.get("outcome")?.toLowerCase() ?? "";
    refill(tags, [...query].filter(([name]) => !NO_TAG.includes(name)).map(tag));
    tags.hidden = !tags.hasChildNodes();
  }

  draw();
  return { bar: h(".filters", id, outcome, more), fields, tags };
}
