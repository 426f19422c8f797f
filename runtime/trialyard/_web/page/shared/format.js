// Numbers, times and names as people read them.

import { stringify } from "./json.js";

export function number(value) {
  if (typeof value !== "number" || Number.isInteger(value)) return String(value);
  return String(Math.abs(value) >= 100 ? +value.toFixed(2) : +value.toPrecision(4));
}

export const signed = (value) => (value > 0 ? "+" : "") + number(value);

export const whole = (n) => n.toLocaleString("en");

export const count = (n, noun) => `${whole(n)} ${noun}${n === 1 ? "" : "s"}`;

export function duration(seconds) {
  if (seconds === null || seconds === undefined) return "–";
  const units = [
    [86400, "d"],
    [3600, "h"],
    [60, "min"],
    [1, "s"],
  ];
  const [size, unit] = units.find(([size]) => seconds >= size) ?? [0.001, "ms"];
  const amount = seconds / size;
  return `${amount >= 10 ? Math.round(amount) : +amount.toFixed(1)} ${unit}`;
}

/** `target_score` and `REQUEST_CHANGES` become "Target score" and "Request changes". */
export function words(name) {
  if (!/^([a-z][a-z0-9_]*|[A-Z][A-Z0-9_]*)$/.test(name)) return name;
  return name[0].toUpperCase() + name.slice(1).toLowerCase().replaceAll("_", " ");
}

/** The zero of a protobuf enum, which by convention stands for no value. */
export const isUnspecified = (value) =>
  typeof value === "string" && /^([A-Z0-9]+_)*UNSPECIFIED$/.test(value);

export const shortId = (id) => (/^[0-9a-f]{8}-[0-9a-f-]{27}$/.test(id) ? id.slice(0, 8) : id);

/** A variant's values. One that is not a word comes with the end of its path. */
export const variantName = (variant) =>
  Object.entries(variant)
    .map(([path, value]) =>
      typeof value === "string" && value ? value : `${path.split(".").at(-1)}=${stringify(value)}`,
    )
    .join(", ");

export function pace(interval) {
  if (interval === "manual") return "manual pace";
  return interval ? `a tick every ${duration(interval)}` : "full speed";
}

const MOMENT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

export const moment = (iso) => MOMENT.format(new Date(iso));
