// Reads what the controls need from a JSON Schema and a seat's choices.

import { isUnspecified, words } from "./format.js";
import { own } from "./json.js";
import { brief } from "./values.js";

const MOST_NUMBERS_LISTED = 100;

/** Follows references, and takes "this or null" for "this". */
export function resolve(schema, root) {
  if (schema?.$ref) {
    const { $ref, ...rest } = schema;
    const target = $ref.split("/").slice(1).reduce(own, root);
    return { ...(target?.$ref ? {} : resolve(target, root)), ...rest };
  }
  const { anyOf, ...rest } = schema ?? {};
  const kinds = anyOf?.filter((each) => each.type !== "null");
  return kinds?.length === 1 ? { ...resolve(kinds[0], root), ...rest } : (schema ?? {});
}

/** Every value that it allows, or null if they are too many to list. */
export function valuesOf(schema) {
  if ("const" in schema) return [schema.const];
  if (schema.enum) return schema.enum.filter((each) => !isUnspecified(each));
  if (schema.type === "boolean") return [true, false];
  if (schema.type !== "integer") return null;
  const length = Number(schema.maximum) - Number(schema.minimum) + 1;
  if (!(length <= MOST_NUMBERS_LISTED) || typeof schema.minimum !== "number") return null;
  return Array.from({ length }, (_, index) => schema.minimum + index);
}

/** The groups of fields of which at most one may be given: a message's oneofs. */
export function oneofs(schema) {
  const groups = [];
  for (const { required = [] } of schema.not?.anyOf ?? []) {
    const group = groups.find((names) => required.some((name) => names.has(name)));
    if (group) required.forEach((name) => group.add(name));
    else groups.push(new Set(required));
  }
  return groups.map((names) => [...names]);
}

export const pathTo = (path, key) => (path === "" ? String(key) : `${path}.${key}`);

/** Whether the choices leave no way to give this member of a oneof. */
export const isRuledOut = (choices, path) =>
  Object.entries(choices).some(
    ([key, allowed]) => !allowed.length && (key === path || key.startsWith(`${path}.`)),
  );

export function labelOf(value, schema = {}) {
  if (typeof value === "boolean") return value ? "Yes" : "No";
  if (value === "") return "None";
  return schema.enum && /^[A-Z][A-Z0-9_]+$/.test(value) ? words(value) : brief(value);
}
