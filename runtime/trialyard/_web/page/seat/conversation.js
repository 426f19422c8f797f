// All that a seat has seen and done, in order. Observations that are text read as a conversation.

import { isBoard, isLaidOut } from "../shared/boards.js";
import { badge, h } from "../shared/dom.js";
import { signed } from "../shared/format.js";
import { isRecord } from "../shared/json.js";
import { messageItem, signalItem } from "../shared/news.js";
import { brief, folded, isEmpty, isImage, line, view } from "../shared/values.js";

const MOST_ENTRIES = 2000;
const LONGEST_UNFOLDED = 80;
const SPOKEN = ["text", "message", "prompt", "content", "question", "reply", "response"];

/** `[text, rest]` if the value is a text, or a record that is mainly one. */
export function spoken(value) {
  if (typeof value === "string") return [value, {}];
  if (!isRecord(value) || isImage(value)) return null;
  const given = Object.entries(value).filter(([, each]) => !isEmpty(each));
  const texts = given.filter(([, each]) => typeof each === "string" && !/^[A-Z0-9_]+$/.test(each));
  const isProse = texts.length === 1 && (given.length === 1 || /\s/.test(texts[0][1]));
  const areFlat = given.every(([, each]) => typeof each !== "object");
  const main =
    texts.find(([key]) => SPOKEN.includes(key)) ?? (isProse && areFlat ? texts[0] : null);
  return main && [main[1], Object.fromEntries(given.filter((entry) => entry !== main))];
}

/** As `spoken`, for an observation. A board replaces the one before, so it is no conversation. */
export function heard(observation) {
  const said = spoken(observation);
  return said && !isBoard(said[0]) ? said : null;
}

/** `nameOf(action)` gives an action's name, if it has one. */
export function conversation(nameOf) {
  const node = h(".conversation", { role: "log", tabindex: 0, "aria-label": "So far" });
  let sticks = true;
  let top = 0;
  node.addEventListener("scroll", () => {
    const isAtEnd = node.scrollHeight - node.scrollTop - node.clientHeight < 40;
    sticks = isAtEnd || (sticks && node.scrollTop >= top);
    top = node.scrollTop;
  });
  const settle = () => sticks && node.scrollTo(0, node.scrollHeight);
  new ResizeObserver(settle).observe(node);

  function add(entries) {
    node.append(...entries.map((entry) => logItem(entry, nameOf)).filter(Boolean));
    while (node.childElementCount > MOST_ENTRIES) node.firstChild.remove();
    settle();
  }
  return { node, add };
}

const isSmall = (value) => brief(value).length <= LONGEST_UNFOLDED && !brief(value).includes("\n");

function bubble(selector, [text, rest]) {
  const show = Object.values(rest).some(isLaidOut) ? view : brief;
  return h(selector, view(text), !isEmpty(rest) && h(".hint", show(rest)));
}

/** An action by its name, or else on a line. One that has records inside it takes named rows. */
export function actionView(action, nameOf) {
  const isNested = isRecord(action) && Object.values(action).some(isRecord);
  return nameOf(action) ?? (isNested ? view(withoutEmpty(action)) : line(action));
}

/** An empty record stays, since it may be the member of a oneof that was chosen. */
function withoutEmpty(value) {
  if (!isRecord(value)) return value;
  const kept = Object.entries(value).filter(([, each]) => isRecord(each) || !isEmpty(each));
  return Object.fromEntries(kept.map(([key, each]) => [key, withoutEmpty(each)]));
}

export function logItem(entry, nameOf) {
  const named = ({ action }) => actionView(action, nameOf);
  switch (entry.kind) {
    case "observation":
    case "view": {
      const said = heard(entry.observation);
      if (said) return said[0] && bubble(".said", said);
      if (isSmall(entry.observation) && !isImage(entry.observation)) {
        return h(".said.moment", line(entry.observation));
      }
      return h(
        ".moment",
        folded(`What you saw at tick ${entry.tick}`, () => view(entry.observation)),
      );
    }
    case "action": {
      const said = spoken(nameOf(entry.action) ?? entry.action);
      return said && isEmpty(said[1])
        ? bubble(".said.mine", said)
        : h(".said.mine", named(entry));
    }
    case "reward":
      return (
        entry.value && badge(`Reward ${signed(entry.value)}`, entry.value > 0 ? "good" : "failed")
      );
    case "missed":
      return badge(`Tick ${entry.tick} went by without your action`, "warning");
    case "coaching":
      return badge(`From the coach ${signed(entry.value)}`, "finished");
    case "accepted":
      return h(".said.mine.moment", "Accepted", entry.action !== null && [": ", named(entry)]);
    case "replaced":
      return h(".news.message", h(".hint", "Your coach played instead"), named(entry));
    case "refused":
      return badge(`Your move was not legal at tick ${entry.tick}, and was not played`, "warning");
    case "expired": {
      const name = nameOf(entry.action) ?? brief(entry.action);
      return badge(`Not played: ${name}. Your turn came too long after it`, "warning");
    }
    case "signal":
      return signalItem(entry);
    case "message":
      return messageItem(entry);
  }
}
