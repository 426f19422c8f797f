// Reads a seat's choices, and the server's forms: JSON Schemas with `oneofs` and `notes`.

import { isUnspecified, words } from "./format.js";
import { own } from "./json.js";
import { brief } from "./values.js";

const MOST_NUMBERS_LISTED = 100;

/** Follows a reference. What stands beside it, such as a field's description, takes precedence. */
export function resolve(schema, root) {
  const { $ref, ...rest } = schema ?? {};
  return $ref ? { ...$ref.split("/").slice(1).reduce(own, root), ...rest } : rest;
}

/** Every value that it allows, or null if they are too many to list. */
export function valuesOf(schema) {
  if (schema.enum) return schema.enum.filter((each) => !isUnspecified(each));
  if (schema.type === "boolean") return [true, false];
  if (schema.type !== "integer") return null;
  const length = Number(schema.maximum) - Number(schema.minimum) + 1;
  if (!(length <= MOST_NUMBERS_LISTED) || typeof schema.minimum !== "number") return null;
  return Array.from({ length }, (_, index) => schema.minimum + index);
}

/** `[label, description]` for each of these values. */
export const notesOf = (schema, values) =>
  values.map((value) => [labelOf(value, schema), own(schema.notes, value)]);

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
