// What the lists of runs, trials and tasks share: sorting, paging, links and staying up to date.

import { link } from "./address.js";
import { latestOnly, pause, Refused, route, untilVisible } from "../shared/api.js";
import { h, svg } from "../shared/dom.js";
import { count, whole } from "../shared/format.js";

const REFRESH_MS = 2000;
const REST = 4; // times as long as a load took, so that a large run does not keep the server busy

/** A link to the trials that `query` chooses. */
export const toTrials = (query, ...children) =>
  h("a", { href: link("trials", query), "data-key": link("trials", query) }, children);

/** A count that leads to its trials, if there are any. */
export const tally = (n, query) => (n ? toTrials(query, whole(n)) : h("span.muted", 0));

/** The address of a trial, at the tick of its failure if it has one. */
export const trialAddress = (id, error) => link(route`trials/${id}`, { tick: error?.tick });

export const factsLine = (facts) =>
  h(
    "p.facts",
    facts.filter(Boolean).map((fact) => h("span", fact)),
  );

/** What stands in for a list that the server has refused. */
export const refusal = (error) =>
  h("p.notice", { role: "alert", "data-tone": "failed" }, error.message);

/** A heading that sorts by `key`. A key with "-" before it starts with the greatest. */
export function sortHeading(selector, text, key, sort, sortBy) {
  const name = key.replace(/^-/, "");
  const order = sort === name ? "ascending" : sort === `-${name}` && "descending";
  const onclick = () => sortBy(order === "ascending" ? `-${name}` : order ? name : key);
  const button = h("button.sort", { onclick, "data-key": `sort ${name}` }, text);
  return h(selector, { "aria-sort": order }, button);
}

/** The range that is shown, and buttons to the pages beside it. */
export function pager({ total, per_page: size }, page, noun, turnTo) {
  const last = Math.max(Math.ceil(total / size), 1);
  const turn = (text, to) => {
    const isOff = to < 1 || to > last || to === page;
    const onclick = () => isOff || turnTo(to);
    return h("button", { onclick, "aria-disabled": String(isOff), "data-key": text }, text);
  };
  const range = `${whole((page - 1) * size + 1)} to ${whole(Math.min(page * size, total))} of `;
  const place = page > last ? `There is no page ${page} of ` : last > 1 ? range : "";
  const buttons = [
    last > 2 && turn("First", 1),
    turn("Previous", Math.min(page - 1, last)),
    turn("Next", page + 1),
    last > 2 && turn("Last", last),
  ];
  const hasButtons = last > 1 || page > last;
  return h(
    ".heading",
    h("span.hint", place + count(total, noun)),
    hasButtons && h(".inline", buttons),
  );
}

/** Scrolls back to the start of a list whose page was turned. */
export function showStart(node) {
  if (node.getBoundingClientRect().top < 0) node.scrollIntoView();
}

/**
 * `load` runs `work` one call at a time, and gives `refused` the server's objection to it.
 * `repeat` goes on calling it. A refusal is not asked for again until the next `load`.
 */
export function refresher(work, refused, signal) {
  let [took, wasRefused] = [0, false];
  const load = latestOnly(async () => {
    const began = performance.now();
    try {
      await work();
      wasRefused = false;
    } catch (error) {
      if (signal.aborted) return;
      if (!(error instanceof Refused)) throw error;
      wasRefused = error.status < 500;
      refused(error);
    }
    took = performance.now() - began;
  });
  async function repeat() {
    for (;;) {
      await pause(Math.max(REFRESH_MS, REST * Math.min(took, 15_000)), signal);
      await untilVisible();
      if (!wasRefused) await load();
    }
  }
  return { load, repeat };
}

/** For each `[value, [low, high]]`, a cell that draws them on one scale, with a line at `mark`. */
export function spreadCells(spreads, mark = null) {
  const all = [mark, ...spreads.flat(2)].filter(Number.isFinite);
  const [low, high] = [Math.min(...all), Math.max(...all)];
  const x = (value) => `${high > low ? (100 * (value - low)) / (high - low) : 50}%`;
  const drawing = (value, ends) =>
    svg(
      "svg",
      { "aria-hidden": "true" },
      mark !== null && svg("line.mark", { x1: x(mark), x2: x(mark), y1: "-60%", y2: "160%" }),
      ends && svg("line", { x1: x(ends[0]), x2: x(ends[1]), y1: "50%", y2: "50%" }),
      svg("circle", { cx: x(value), cy: "50%", r: 5 }),
    );
  return spreads.map(([value, ends]) =>
    h("td.rating.optional", Number.isFinite(value) && drawing(value, ends)),
  );
}
