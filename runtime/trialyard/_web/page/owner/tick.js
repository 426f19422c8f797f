// One tick of a trial: what each actor saw, did and earned.

import { swatch } from "./chart.js";
import { badge, h, table } from "../shared/dom.js";
import { signed } from "../shared/format.js";
import { own, stringify } from "../shared/json.js";
import { messageItem, signalItem } from "../shared/news.js";
import { brief, isEmpty, line, view } from "../shared/values.js";

const CHOOSERS = {
  default: ["default action", "warning"],
  coach: ["chosen by its coach", "finished"],
};
const LONGEST_OPEN = 300;

const hasImage = (value) => stringify(value).includes('{"$image":');

/** Gives a function from a history item to its elements. Opened folds stay open. */
export function tickView(names, colours) {
  const unfolded = new Map();

  function part(key, title, value, opens = false) {
    if (value === undefined || value === null) return null;
    const body = h("div");
    const draw = () => body.hasChildNodes() || body.append(view(value));
    const onclick = () => {
      unfolded.set(key, !node.open);
      draw();
    };
    const open =
      unfolded.get(key) ?? (opens && (hasImage(value) || brief(value).length <= LONGEST_OPEN));
    const node = h("details", { open }, h("summary", { onclick, "data-key": key }, title), body);
    if (open) draw();
    return node;
  }

  function actor(item, name, index) {
    const [action, reward, status] = [item.actions, item.rewards, item.statuses].map((each) =>
      own(each, name),
    );
    const [chooser, proposed] = [own(item.chosen_by, name), own(item.proposed_actions, name)];
    const coaching = item.reward_sources
      .filter(({ part, to }) => part === "coach" && to.includes(name))
      .reduce((sum, { value, confidence }) => sum + value * confidence, 0);
    const head = h(
      ".actor-line",
      h("b.name", swatch(colours[index]), name),
      h("span.action", action === undefined ? h("span.muted", "no action") : line(action)),
      CHOOSERS[chooser] && badge(...CHOOSERS[chooser]),
      status === "unavailable" && badge("unavailable", "warning"),
      coaching ? badge(`${signed(coaching)} from its coach`, "") : null,
      reward ? badge(signed(reward), reward > 0 ? "good" : "failed") : null,
    );
    const [unplayed, coach] = [item.unplayed_info ?? {}, `${name}.coach`];
    const parts = [
      part(`saw ${name}`, "Observation", own(item.observations, name), names.length <= 2),
      part(`info ${name}`, "Info", own(item.info, name)),
      part(`did ${name}`, "Action info", own(item.action_info, name)),
      part(`coach ${name}`, "Coach's info", own(item.coach_info, name)),
      part(`unplayed ${name}`, "Calls that were not played", own(unplayed, name)),
      !names.includes(coach) &&
        part(`unplayed ${coach}`, "Coach's calls that were not played", own(unplayed, coach)),
    ];
    const proposal =
      proposed === undefined
        ? h("span.muted", "The coach acted first.")
        : [h("span.muted", `${name} proposed `), line(proposed)];
    return h(
      "li.actor",
      head,
      chooser === "coach" && h("p.proposal", proposal),
      h(".parts", parts),
    );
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
