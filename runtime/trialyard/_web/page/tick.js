// One tick of a trial: what each actor saw, did and earned.

import { swatch } from "./chart.js";
import { badge, h, table } from "./dom.js";
import { signed } from "./format.js";
import { own } from "./json.js";
import { messageItem, signalItem } from "./news.js";
import { brief, isEmpty, line, view } from "./values.js";

const STATUSES = { default: "default action", unavailable: "unavailable" };
const LONGEST_OPEN = 300;

/** Gives a function from a history item to its elements. Opened folds stay open. */
export function tickView(names) {
  const unfolded = new Map();

  function part(key, title, value, opens = false) {
    if (value === undefined || value === null) return null;
    const body = h("div");
    const draw = () => body.hasChildNodes() || body.append(view(value));
    const onclick = () => {
      unfolded.set(key, !node.open);
      draw();
    };
    const open = unfolded.get(key) ?? (opens && brief(value).length <= LONGEST_OPEN);
    const node = h("details", { open }, h("summary", { onclick, "data-key": key }, title), body);
    if (open) draw();
    return node;
  }

  function actor(item, name, index) {
    const [action, reward, status] = [item.actions, item.rewards, item.statuses].map((each) =>
      own(each, name),
    );
    const head = h(
      ".actor-line",
      h("b.name", swatch(index), name),
      h("span.action", action === undefined ? h("span.muted", "no action") : line(action)),
      STATUSES[status] && badge(STATUSES[status], "warning"),
      reward ? badge(signed(reward), reward > 0 ? "good" : "failed") : null,
    );
    const parts = [
      part(`saw ${name}`, "Observation", own(item.observations, name), names.length <= 2),
      part(`info ${name}`, "Info", own(item.info, name)),
      part(`did ${name}`, "Action info", own(item.action_info, name)),
    ];
    return h("li.actor", head, h(".parts", parts));
  }

  return (item) => [
    item.signals.map((signal) => signalItem(signal, names)),
    h(
      "ul.actors",
      names.map((name, index) => actor(item, name, index)),
    ),
    item.messages.map(messageItem),
    !isEmpty(item.state) && part("state", "The whole world", item.state),
  ];
}

/** An entry of the reaction log. `link` leads to its tick. */
export function reactionItem({ signals, actions, rewards }, names, link) {
  const row = (name) => [name, line(actions[name]), h("td.right", signed(own(rewards, name) ?? 0))];
  const rows = Object.keys(actions).map(row);
  const answers = rows.length > 0 && table(["Actor", "Action", h("th.right", "Reward")], rows);
  return h(
    "li.reaction",
    link,
    h(
      ".stack",
      signals.map((each) => signalItem(each, names)),
      answers,
    ),
  );
}
