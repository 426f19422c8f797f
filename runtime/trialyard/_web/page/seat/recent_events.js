// What has just happened to a seat: all that has come since it last acted, or was last asked to.

import { logItem, spoken } from "./conversation.js";
import { card, h } from "../shared/dom.js";
import { words } from "../shared/format.js";
import { isRecord, own, same } from "../shared/json.js";
import { isEmpty, line } from "../shared/values.js";

const MOST_ITEMS = 12;
const LONGEST_REPORT = 500;
const KINDS = ["message", "signal", "reward", "coaching", "missed", "refused", "expired", "replaced"];
const ANSWERS = ["action", "accepted"];

export function recentEvents(nameOf) {
  const onclick = () => {
    [items, reports] = [[], []];
    panel.show();
  };
  const panel = card("Just now", h("button.quiet", { type: "button", onclick }, "Hide"));
  const changing = new Set();
  let items = [];
  let reports = [];
  let [seen, answered] = [null, null];
  let isStale = false;

  function take(entry) {
    const isSeen = entry.kind === "observation" || entry.kind === "view";
    // What is shown stays until something takes its place, so that nothing jumps meanwhile.
    const isAnswer = ANSWERS.includes(entry.kind);
    if (isAnswer || entry.kind === "missed") [isStale, answered] = [true, seen];
    if (isStale && !isAnswer) [isStale, items, reports] = [false, [], []];
    if (KINDS.includes(entry.kind) && entry.value !== 0) {
      // In a fast game nothing is answered here, and its rewards would pile up.
      const isOld = (each) => each.kind === entry.kind && "value" in each && each.tick < entry.tick - 1;
      items = [...items.filter((each) => !isOld(each)), entry].slice(-MOST_ITEMS);
    }
    if (!isSeen || !isRecord(entry.observation)) return;
    const [before, fields] = [seen, Object.entries((seen = entry.observation))];
    for (const [key, value] of fields) {
      if (Array.isArray(value) || (before && !same(value, own(before, key)))) changing.add(key);
    }
    // A text that never changes, such as a task, is no news. Feedback is, even if it is repeated.
    reports = fields
      .filter(([key]) => changing.has(key))
      .map(([key, value]) => [key, added(value, own(answered, key)).filter(isReport)])
      .filter(([, told]) => told.length);
  }

  function add(entries) {
    if (entries.every((entry) => ANSWERS.includes(entry.kind))) return void entries.forEach(take);
    entries.forEach(take);
    const report = ([key, told]) =>
      h(
        ".news.report",
        h(".hint", words(key)),
        told.slice(-MOST_ITEMS).map(reportLine),
      );
    const ofKinds = (...kinds) =>
      items.filter((each) => kinds.includes(each.kind)).map((each) => logItem(each, nameOf));
    const marks = ofKinds("reward", "coaching", "missed", "refused", "expired");
    const [letters, others] = [true, false].map((wanted) =>
      reports.filter(([, told]) => isRecord(told[0]) === wanted).map(report),
    );
    panel.show(
      marks.length ? h(".inline", marks) : null,
      ofKinds("message", "replaced").reverse(),
      letters,
      others,
      ofKinds("signal").reverse(),
    );
  }

  panel.node.classList.add("latest-news");
  panel.node.tabIndex = 0;
  return { node: panel.node, add };
}

function reportLine(value) {
  const [text, rest] = spoken(value);
  return h(".text", !isEmpty(rest) && h("span.hint", line(rest)), h("span.pair", text));
}

/** A value as a list. Of a list that has only grown, such as a transcript, just the new items. */
function added(value, before) {
  if (!Array.isArray(value)) return [value];
  const hasGrown = Array.isArray(before) && same(value.slice(0, before.length), before);
  return hasGrown ? value.slice(before.length) : value;
}

function isReport(value) {
  if (isRecord(value)) {
    const [text = "", rest] = spoken(value) ?? [];
    return text.length <= LONGEST_REPORT && !isEmpty(text) && !isEmpty(rest);
  }
  return typeof value === "string" && value.length <= LONGEST_REPORT && /^[^\n]* [^\n]*$/.test(value);
}
