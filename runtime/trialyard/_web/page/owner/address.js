// The owner's addresses, such as `#/trials?run=ID`. They hold all that says where one is.

/**
 * `link("trials", {run})`, or with an id link(route`trials/${id}`, {tick}). `query` is an object
 * or a URLSearchParams. An array repeats its name, and null, undefined and "" are left out.
 */
export function link(path, query = {}) {
  const search = searchOf(query);
  return `#/${path}${search && `?${search}`}`;
}

/** The same query as text, without the question mark. */
export function searchOf(query) {
  const entries = query instanceof URLSearchParams ? [...query] : Object.entries(query);
  const pairs = entries.flatMap(([name, value]) => [value].flat().map((each) => [name, each]));
  return String(new URLSearchParams(pairs.filter(([, value]) => (value ?? "") !== "")));
}

/** Sets these values of a URLSearchParams, and removes those that are empty or false. */
export function setAll(query, values) {
  for (const [name, value] of Object.entries(values)) {
    if (value) query.set(name, value);
    else query.delete(name);
  }
}

/** The `path` and the `query` of the present address. */
export function here() {
  const [path, ...search] = location.hash.slice(2).split("?");
  return { path, query: new URLSearchParams(search.join("?")) };
}

/** Replaces the address's whole query. The screen stays open, and Back gains no step. */
export function remember(query) {
  const address = link(here().path, query);
  if (address !== location.hash) history.replaceState(history.state, "", address);
}
