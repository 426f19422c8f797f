// The descriptions in a schema, such as a proto's comments, as small print.

import { h } from "./dom.js";
import { markdown } from "./markdown.js";

/** Texts in Markdown, one below the other, or null if there are none. */
export function described(...texts) {
  const given = texts.flat().filter(Boolean);
  return given.length ? h(".hint", given.map(markdown)) : null;
}

/** What each of several options means, from `[label, description]` pairs. */
export function optionNotes(pairs) {
  const given = pairs.filter(([, text]) => text);
  const row = ([label, text]) => [h("dt", label), h("dd", markdown(text))];
  return given.length ? h("dl.notes.hint", given.map(row)) : null;
}
