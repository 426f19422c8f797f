// The controls of a form. Each is `{node, read}`, and reads undefined while left empty.

import { described, optionNotes } from "./descriptions.js";
import { chip, fill, h, labelled } from "./dom.js";
import { count, words } from "./format.js";
import { isRecord, own, parse, same, stringify } from "./json.js";
import { isRuledOut, labelOf, notesOf, pathTo, resolve, valuesOf } from "./schemas.js";
import { isEmpty } from "./values.js";

const MOST_CHIPS = 8;
const MOST_CELLS = 32;

/**
 * The controls of a form. `read(true)` never throws, and gives a draft to pass as `value`.
 * `isWhole` says that the value is laid over no other, so an unset field is its `whenUnset`.
 */
export function fields(root, { value, choices = {}, label = "", isWhole = false } = {}) {
  const at = { root, choices, path: "", key: "field", label, required: true, isWhole };
  return field(root, at, value);
}

function field(unresolved, at, value) {
  const schema = resolve(unresolved, at.root);
  if (at.isDescribed) delete schema.description;
  const allowed = at.isItem ? at.allowed : own(at.choices, at.path);
  value ??= schema.default ?? undefined;
  if (allowed?.length === 0) return { node: null, read: () => undefined };
  if (schema.type === "array" && !allowed?.some(Array.isArray))
    return list(schema, at, value, allowed);
  const options = allowed ?? valuesOf(schema);
  if (at.isWhole && options?.includes(schema.whenUnset)) {
    return choice(schema, { ...at, required: true }, value ?? schema.whenUnset, options);
  }
  if (options) return choice(schema, { ...at, required: at.required || !!allowed }, value, options);
  if (schema.properties) return (at.required ? group : optionalGroup)(schema, at, value);
  if (schema.type === "integer" || schema.type === "number") return numeric(schema, at, value);
  return schema.type === "string" ? text(schema, at, value) : json(schema, at, value);
}

const inside = (at, key, more) => ({
  ...at,
  path: pathTo(at.path, key),
  key: `${at.key}.${key}`,
  isItem: false,
  isDescribed: false, // true if the list or oneof around it shows its description
  ...more,
});

function framed(selector, schema, at, ...children) {
  const legend = at.label ? h("legend.label", at.label) : null;
  return h(`fieldset${selector}`, legend, described(schema.description), children);
}

/** One labelled control. Its description stays outside the label, so that its name stays short. */
function single(schema, at, control, hint, notes) {
  const label = labelled(at.label || "Value", control, hint);
  const description = described(schema.description);
  if (description) control.setAttribute("aria-description", description.textContent);
  return description || notes ? h(".field", label, description, notes) : label;
}

function choice(schema, at, value, options) {
  if (at.required && options.length === 1) value = options[0];
  let picked = options.findIndex((each) => same(each, value));
  if (picked < 0 && at.required) picked = options.indexOf("");
  const read = () => options[picked];
  const notes = optionNotes(notesOf(schema, options));
  if (options.length > MOST_CHIPS) {
    const option = (each, index) =>
      h("option", { value: index, selected: index === picked }, labelOf(each, schema));
    const onchange = () => (picked = select.selectedIndex - 1);
    const attributes = { onchange, required: at.required, "data-key": at.key };
    const select = h("select", attributes, h("option", { value: "" }, "–"), options.map(option));
    return { node: single(schema, at, select, null, notes), read };
  }
  const radio = (text, index) =>
    chip(text, {
      type: "radio",
      name: at.key,
      required: at.required,
      checked: index === picked,
      "data-key": `${at.key}=${text}`,
      onchange: () => (picked = index),
    });
  const radios = options.map((each, index) => radio(labelOf(each, schema), index));
  const chips = h(".chips", !at.required && radio("Not set", -1), radios);
  return { node: framed(".field", schema, at, chips, notes), read };
}

function numeric(schema, at, value) {
  const { minimum: min, maximum: max } = schema;
  const step = schema.type === "integer" ? 1 : "any";
  const attributes = { type: "number", min, max, step, value, required: at.required };
  const input = h("input", { ...attributes, "data-key": at.key });
  const isNarrow = Number(max) - Number(min) < 1e9;
  const read = () => {
    if (input.value === "") return undefined;
    return /^-?[1-9]\d*$/.test(input.value) ? parse(input.value) : input.valueAsNumber;
  };
  return { node: single(schema, at, input, isNarrow && `${min} to ${max}`), read };
}

/** It may hold too much, and is then refused: `maxlength` would cut a pasted text without a word. */
function text(schema, at, value) {
  const { minLength: least = 0, maxLength: most = Infinity } = schema;
  const input = textBox({ "data-key": at.key }, typeof value === "string" ? value : "");
  const length = () => [...input.value].length;
  const tally = most < 1e6 ? h("span.hint") : null;
  const recount = () => {
    input.ariaInvalid = String(length() > most);
    tally?.classList.toggle("error", length() > most);
    tally?.replaceChildren(`${length()} of ${most}`);
  };
  input.addEventListener("input", recount);
  recount();
  const read = (draft) => {
    if (!input.value && !at.required) return undefined;
    if (!draft) checkSize(at, length(), least, most, "character");
    return input.value;
  };
  return { node: single(schema, at, input, null, tally), read };
}

function checkSize({ label }, size, least, most, unit) {
  if (size >= least && size <= most) return;
  const rule = size > most ? `may have at most ${most}` : `needs at least ${least}`;
  throw new Error(`${label || "The value"} has ${count(size, unit)}, and ${rule}.`);
}

/** A text box in which Enter sends the form, and Shift+Enter starts a new line. */
export function textBox(attributes, value = "") {
  const onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    if (!event.repeat) event.target.form.requestSubmit();
  };
  return h("textarea", { rows: 1, enterkeyhint: "send", onkeydown, ...attributes }, value);
}

/** A box for JSON, where no other control fits. A value of unknown type may also be plain text. */
function json(schema, at, value) {
  const takesText = !schema.type && !schema.onlyJson;
  const readsAsJson = (text) => {
    try {
      return parse(text) !== undefined;
    } catch {
      return false;
    }
  };
  const isText = typeof value === "string" && !readsAsJson(value);
  const input = textBox({ "data-key": at.key }, isText ? value : (stringify(value) ?? ""));
  const read = (draft) => {
    if (!input.value.trim()) return undefined;
    if (readsAsJson(input.value)) return parse(input.value);
    if (takesText || draft) return input.value;
    throw new Error(`${at.label || "The value"} is not valid JSON.`);
  };
  const example = { object: ', as in {"key": 1}', array: ", as in [1, 2]" }[schema.type] ?? "";
  return { node: single(schema, at, input, takesText ? "Text or JSON" : `JSON${example}`), read };
}

function group(schema, at, value) {
  const given = isRecord(value) ? value : {};
  const member = (name, more) => {
    const required = !!schema.required?.includes(name);
    const place = inside(at, name, { label: words(name), required, ...more });
    return field(schema.properties[name], place, own(given, name));
  };
  const parts = Object.keys(schema.properties).flatMap((name) => {
    const among = schema.oneofs?.find((each) => each.fields.includes(name));
    if (among) return among.fields[0] === name ? [oneof(among, schema, at, given, member)] : [];
    const { node, read } = member(name);
    return [{ node, entry: (draft) => [name, read(draft)] }];
  });
  const read = (draft) => {
    const entries = parts.map((part) => part.entry(draft));
    const whole = Object.fromEntries(entries.filter(([, each]) => each !== undefined));
    if (!draft) checkNeeds(schema, whole);
    return whole;
  };
  const nodes = parts.map((part) => part.node).filter(Boolean);
  const node = nodes.length ? framed(at.path ? ".group" : ".stack", schema, at, nodes) : null;
  return { node: node ?? described(schema.description), read };
}

/** Throws if a field is empty though another one calls for it. */
function checkNeeds(schema, whole) {
  for (const [name, { requiredWhen = [] }] of Object.entries(schema.properties)) {
    for (const { field: other, values } of isEmpty(own(whole, name)) ? requiredWhen : []) {
      const given = own(whole, other);
      if (values.length ? !values.includes(given) : isEmpty(given)) continue;
      const state = values.length ? words(given) : "given";
      throw new Error(`“${words(name)}” is needed when “${words(other)}” is ${state}.`);
    }
  }
}

/** A checkbox with a group that is built only once ticked, since a message may contain itself. */
function optionalGroup(schema, at, value) {
  const body = h("div");
  let part = null;
  const onchange = () => {
    const inner = { ...schema, description: "" };
    part = box.checked ? group(inner, { ...at, label: "", required: true }, value) : null;
    fill(body, part?.node);
  };
  const isNeeded = Object.entries(at.choices).some(
    ([path, allowed]) => path.startsWith(`${at.path}.`) && allowed.length,
  );
  const box = h("input", {
    type: "checkbox",
    checked: isRecord(value) || isNeeded,
    onchange,
    "data-key": at.key,
  });
  onchange();
  return {
    node: h("div", h("label.check.label", box, at.label), described(schema.description), body),
    read: (draft) => part?.read(draft),
  };
}

function oneof({ fields: names, description }, schema, at, given, member) {
  const open = names.filter((name) => !isRuledOut(at.choices, pathTo(at.path, name)));
  const more = { required: true, isDescribed: true };
  const members = new Map(open.map((name) => [name, member(name, more)]));
  let picked = open.find((name) => Object.hasOwn(given, name)) ?? (at.required ? open[0] : null);
  const body = h(".member", members.get(picked)?.node);
  const radio = (name) =>
    chip(name === null ? "Not set" : words(name), {
      type: "radio",
      name: `${at.key}|${names[0]}`,
      checked: name === picked,
      disabled: name !== null && !open.includes(name),
      "data-key": `${at.key}|${name}`,
      onchange: () => fill(body, members.get((picked = name))?.node),
    });
  const kinds = [...(at.required ? [] : [null]), ...names].map(radio);
  const chips = h(".chips", { role: "radiogroup", "aria-label": "Kind" }, kinds);
  const notes = open.map((name) => [words(name), schema.properties[name].description]);
  const node = h(".oneof", described(description), chips, optionNotes(notes), body);
  const entry = (draft) => [
    picked,
    members.get(picked)?.read(draft) ?? (draft && picked ? null : undefined),
  ];
  return { node, entry };
}

function list(schema, at, value, allowed) {
  const given = Array.isArray(value) ? value : [];
  const item = resolve(schema.items, at.root);
  if (schema.maxItems !== undefined && schema.maxItems === schema.minItems) {
    const isFlat = schema.maxItems <= MOST_CELLS && item.type !== "array";
    return isFlat ? cells(schema, at, given) : json(schema, at, value);
  }
  const options = allowed ?? (item.enum && valuesOf(item));
  const whole = { description: [schema.description, item.description] };
  const part =
    options?.length <= 2 * MOST_CHIPS
      ? several(whole, item, at, given, options)
      : rows(whole, item, at, given, allowed);
  const read = (draft) => {
    const items = part.read(draft);
    const { minItems = 0, maxItems = Infinity } = schema;
    if (items && !draft) checkSize(at, items.length, minItems, maxItems, "item");
    return items;
  };
  return { node: part.node, read };
}

function cells(schema, at, given) {
  const parts = Array.from({ length: schema.maxItems }, (_, index) => {
    const place = inside(at, index, { label: `[${index}]` });
    return field(schema.prefixItems?.[index] ?? schema.items, place, given[index]);
  });
  const read = (draft) => {
    const values = parts.map((part) => part.read(draft));
    return at.required || values.some((each) => each !== undefined) ? values : undefined;
  };
  const nodes = parts.map((part) => part.node);
  return { node: framed(".field", schema, at, h(".columns", nodes)), read };
}

function several(schema, item, at, given, options) {
  const boxes = options.map((each, index) => {
    const checked = given.some((other) => same(each, other));
    return chip(labelOf(each, item), {
      type: "checkbox",
      checked,
      "data-key": `${at.key}=${index}`,
    });
  });
  const read = () => {
    const picked = options.filter((_, index) => boxes[index].control.checked);
    return picked.length || at.required || given.length ? picked : undefined;
  };
  const notes = optionNotes(notesOf(item, options));
  return { node: framed(".field", schema, at, h(".chips", boxes), notes), read };
}

function rows(schema, item, at, given, allowed) {
  const parts = new Set();
  const body = h(".stack");
  let made = 0;
  const noteChange = () => body.dispatchEvent(new Event("change", { bubbles: true }));
  const add = (value) => {
    // Choices name the fields of a list's items with no index.
    const more = { path: at.path, label: item.properties ? "" : "Item", required: true };
    const place = inside(at, made++, { ...more, isItem: true, isDescribed: true, allowed });
    const part = field(item, place, value);
    const onclick = () => {
      parts.delete(part);
      row.remove();
      noteChange();
      adder.focus();
    };
    const row = h(".list-row", part.node, h("button.quiet", { type: "button", onclick }, "Remove"));
    parts.add(part);
    body.append(row);
    return row;
  };
  const onclick = () => {
    add().querySelector("input, select, textarea")?.focus();
    noteChange();
  };
  const attributes = { type: "button", onclick, "data-key": `${at.key}+` };
  const adder = h(
    "button",
    { ...attributes, "aria-label": `Add to ${at.label || "the list"}` },
    "Add",
  );
  given.forEach(add);
  const read = (draft) =>
    parts.size || at.required || !isEmpty(given)
      ? [...parts].map((part) => part.read(draft))
      : undefined;
  return { node: framed(".field", schema, at, body, h("div", adder)), read };
}
