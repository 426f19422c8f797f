// JSON in which 64-bit integers, such as seeds, keep every digit.

export function parse(text) {
  if (!/\d{16}/.test(text)) return JSON.parse(text);
  return JSON.parse(text, (_, value, context) => {
    const isRounded = typeof value === "number" && !Number.isSafeInteger(value);
    return isRounded && /^-?\d+$/.test(context?.source) ? BigInt(context.source) : value;
  });
}

export function stringify(value) {
  const exact = (big) => JSON.rawJSON?.(String(big)) ?? String(big);
  return JSON.stringify(value, (_, each) => (typeof each === "bigint" ? exact(each) : each));
}

export const same = (one, other) => stringify(one) === stringify(other);

/** Gives a function that tells whether a value differs from the last that it was given. */
export function changeDetector() {
  let last;
  return (value) => {
    const before = last;
    last = stringify(value);
    return last !== before;
  };
}

export const isRecord = (value) =>
  typeof value === "object" && value !== null && !Array.isArray(value);

/** `record[key]`, safe for a key such as "constructor", which an actor may be called. */
export const own = (record, key) =>
  record && Object.hasOwn(record, key) ? record[key] : undefined;
