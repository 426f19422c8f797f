// Shows any JSON value: a record as named rows, a list of records or a matrix as a table.

import { isLaidOut, keepsShape } from "./boards.js";
import { fill, h, table } from "./dom.js";
import { count, isUnspecified, number } from "./format.js";
import { isRecord } from "./json.js";

const MOST_ITEMS = 50;
const MOST_COLUMNS = 9;
const MOST_VALUES_UNFOLDED = 400;
const LONGEST_CELL = 40;

const isScalar = (value) => typeof value !== "object" || value === null;
const isShort = (value) => isScalar(value) && String(value).length <= LONGEST_CELL;
const isRow = (value) => Array.isArray(value) && value.every(isShort);
const nothing = () => h("span.muted", "–");

/** An image, as the server sends it. Any other address could make the page fetch something. */
export const isImage = (value) =>
  typeof value?.$image === "string" && value.$image.startsWith("data:image/png;base64,");

/** `noteOn(key)` may give a node to show under a field of the outermost record. */
export function view(value, noteOn) {
  if (isScalar(value)) return scalar(value);
  if (isImage(value)) return h("img.pixels", { src: value.$image, alt: "An observed image" });
  if (!Object.keys(value).length) return nothing();
  if (!Array.isArray(value)) return record(value, noteOn);
  if (value.length > MOST_ITEMS) return inParts(value, (part) => view(part));
  if (isRow(value)) return h("span", value.flatMap((each) => [", ", scalar(each)]).slice(1));
  if (value.every((row) => isRow(row) && row.length <= MOST_ITEMS)) return matrix(value);
  if (value.every((plane) => Array.isArray(plane) && plane.every(isRow))) {
    return h(".planes", value.map(nested));
  }
  return (
    records(value) ??
    h(
      "ul.items",
      value.map((item) => h("li", nested(item))),
    )
  );
}

/** One line, for an action or a payload. What is empty is left out. */
export function brief(value) {
  if (isScalar(value)) return typeof value === "string" ? value : number(value);
  if (isImage(value)) return "an image";
  const inner = (each) => (isRecord(each) ? `(${brief(each)})` : brief(each));
  if (Array.isArray(value)) {
    const more = value.length > MOST_ITEMS ? ", …" : "";
    return `[${value.slice(0, MOST_ITEMS).map(inner).join(", ")}${more}]`;
  }
  return (
    given(value)
      .map(([key, each]) => `${key}: ${inner(each)}`)
      .join(", ") || "–"
  );
}

/** As `brief`, with the names of a record's fields set apart. */
export function line(value) {
  if (!isRecord(value) || isImage(value)) return brief(value);
  const pair = ([key, each]) => [
    h("span.pair", h("span.muted", key.replaceAll("_", " ")), " ", brief(each)),
    " ",
  ];
  return given(value).length ? given(value).map(pair) : nothing();
}

const given = (value) =>
  Object.entries(value).filter(([key, each]) => key !== "@type" && !isEmpty(each));

export function isEmpty(value) {
  if (!isScalar(value)) return !Object.keys(value).length;
  return value === null || value === undefined || value === "" || isUnspecified(value);
}

function scalar(value) {
  if (isEmpty(value)) return nothing();
  return typeof value === "string" ? textView(value) : h("span.number", number(value));
}

/** Prose wraps, and the rows of a board keep their shape. */
export function textView(value) {
  if (!isLaidOut(value)) return h("span.text", value);
  const lines = value.split("\n");
  const shown = (each, index) => {
    if (isListed(each)) return h("span.listed", `${each}\n`);
    return keepsShape(each, index, lines) ? `${each}\n` : h("span.text", `${each}\n`);
  };
  const node = h("pre", { tabindex: 0 }, lines.map(shown));
  node.lastChild.textContent = lines.at(-1);
  return node;
}

/** A numbered line of a listing, which can wrap. A numbered row of a board has more bars. */
const isListed = (text) => /^ *\d+ \|( |$)/.test(text) && !/\|.*\|.*\|/.test(text);

function record(value, noteOn) {
  const entries = Object.entries(value);
  if (entries.length > MOST_ITEMS)
    return inParts(entries, (part) => view(Object.fromEntries(part)));
  const row = ([key, each]) => {
    const shown = nested(each);
    const isWide = shown.matches("pre, img, .scroll, .items") || shown.textContent.length > 120;
    const term = h("dt", key.replaceAll("_", " "));
    return h(isWide ? ".wide" : "div", term, h("dd", shown, noteOn?.(key)));
  };
  return h("dl.record", entries.map(row));
}

function matrix(rows) {
  const cells = (row) =>
    h(
      "tr",
      row.map((each) => h(each ? "td" : "td.muted", brief(each))),
    );
  return h(".scroll", h("table.matrix", h("tbody", rows.map(cells))));
}

function records(list) {
  const fits = (each) => isShort(each) || isRow(each);
  if (!list.every((item) => isRecord(item) && Object.values(item).every(fits))) return null;
  const keys = [...new Set(list.flatMap(Object.keys))];
  if (keys.length > MOST_COLUMNS) return null;
  const row = (item) => keys.map((key) => view(Object.hasOwn(item, key) ? item[key] : null));
  return table(
    keys.map((key) => key.replaceAll("_", " ")),
    list.map(row),
  );
}

function nested(value) {
  if (size(value) <= MOST_VALUES_UNFOLDED) return view(value);
  return folded(count(Object.keys(value).length, "item"), () => view(value));
}

function inParts(list, show) {
  const step = MOST_ITEMS ** Math.ceil(Math.log(list.length) / Math.log(MOST_ITEMS) - 1.000001);
  const parts = Array.from({ length: Math.ceil(list.length / step) }, (_, index) => {
    const [from, to] = [index * step, Math.min((index + 1) * step, list.length)];
    return folded(`${from} to ${to - 1}`, () => show(list.slice(from, to)));
  });
  return h("div", parts);
}

function size(value) {
  if (isScalar(value)) return 1;
  let total = 0;
  for (const each of Object.values(value)) {
    total += size(each);
    if (total > MOST_VALUES_UNFOLDED) break;
  }
  return total;
}

/** A fold whose content is built only when opened, since an image has a value for every pixel. */
export function folded(summary, content) {
  const body = h("div");
  const ontoggle = () => body.hasChildNodes() || fill(body, content());
  return h("details", { ontoggle }, h("summary", summary), body);
}
