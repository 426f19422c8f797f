// Buttons that change something on the server, and its refusals in the words of a form.

import { h } from "./dom.js";
import { words } from "./format.js";

const LABELS = new Map([
  ["max_ticks", "Tick limit"],
  ["tick_interval", "Pace"],
  ["signals", "Signal"],
  ["to", "Only to"],
  ["open_seats", "Seats"],
  ["coaches", "Coach"],
]);

/** A button that does `work` once for a double click. `outcome` is the notice for a failure. */
export function sendingButton(selector, label, outcome, work, attributes = {}) {
  const onclick = (event) => event.detail > 1 || outcome.attempt(() => inFormWords(work));
  return h(selector, { type: "button", onclick, ...attributes }, label);
}

/** Does `work`. If the server refuses a field, the error names it by its label. */
export async function inFormWords(work) {
  try {
    return await work();
  } catch (error) {
    if (Array.isArray(error.detail)) error.message = error.detail.map(reworded).join("\n");
    throw error;
  }
}

function reworded({ loc: [, field, ...inner], msg }) {
  const text = msg
    .replace(/^"[^"]*" is malformed: Input/, "It")
    .replace(/^The note "comment"/, "The comment")
    .replace(/\b(?:(?:environment\.)?config|action)\.([\w.[\]]*\w\]?)/g, (_, path) =>
      pathLabel(path.split(".")),
    )
    .replace(/\b(?:max_ticks|tick_interval|open_seats)\b/g, (key) => LABELS.get(key));
  if (field === undefined || field === "action") return text;
  const label =
    field === "config" && inner.length ? pathLabel(inner) : (LABELS.get(field) ?? words(field));
  return text.includes(label) ? text : `${label}: ${text}`;
}

const pathLabel = (keys) =>
  keys.map((key) => (typeof key === "number" ? `item ${key + 1}` : words(key))).join(" › ");
