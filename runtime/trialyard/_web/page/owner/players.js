// Who plays each seat of a trial, and with what config.

import { swatch } from "./chart.js";
import { badge, card, fill, h } from "../shared/dom.js";
import { changeDetector } from "../shared/json.js";
import { folded, isEmpty, view } from "../shared/values.js";

const MOST_VERSIONS = 4;

export const player = (implementation) => (implementation === "human" ? "a person" : implementation);

/** `parameters` are the trial's, and `colours` has one for each actor. */
export function playersCard({ actors, environment }, colours) {
  const row = (seat, colour) => {
    const [who, more] = [h("span.inline", player(seat.implementation)), h(".hint")];
    const waiting = Object.assign(badge("awaited", "pending"), { hidden: true });
    const settings = [
      !isEmpty(seat.config) && folded("Config", () => view(seat.config)),
      !isEmpty(seat.args) && folded("Arguments", () => view(seat.args)),
    ];
    const name = h("b", colour && swatch(colour), colour ? seat.name : "Environment");
    const node = h("li", h(".inline", name, who, waiting), more, h(".parts", settings));
    return { name: seat.name, node, who, more, waiting };
  };
  const rows = [...actors.map((seat, index) => row(seat, colours[index])), row(environment)];
  rows.at(-1).node.querySelector("details")?.toggleAttribute("open");
  const hasChanged = changeDetector();

  return {
    node: card("Who plays").show(
      h(
        "ul.players",
        rows.map(({ node }) => node),
      ),
    ),
    show(players) {
      if (!hasChanged(players)) return;
      players.forEach(({ implementation, team, coach, model, weights }, index) => {
        fill(rows[index].who, player(implementation), team && badge(`team ${team}`, ""));
        const facts = [
          model && `Model: ${model}`,
          weights.length > 0 && `Weights: ${versions(weights)}`,
          coach && `Coach: ${player(coach)}`,
        ];
        fill(
          rows[index].more,
          facts.filter(Boolean).map((fact) => h("div", fact)),
        );
      });
    },
    showAwaited(names) {
      for (const { name, waiting } of rows) waiting.hidden = !names.includes(name);
    },
  };
}

function versions(weights) {
  const texts = weights.map(
    ({ name, version, tick }) => `${name} version ${version}${tick ? ` from tick ${tick}` : ""}`,
  );
  if (texts.length <= MOST_VERSIONS) return texts.join(", ");
  return `${texts[0]}, ${texts.length - 2} more, then ${texts.at(-1)}`;
}
