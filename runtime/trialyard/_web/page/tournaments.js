// Recorded tournaments: their list, and the ranking and pairwise results of each.

import { get, route } from "./api.js";
import { card, h, svg, table } from "./dom.js";
import { count, moment, shortId } from "./format.js";
import { own } from "./json.js";

export async function tournamentsScreen({ show, signal }) {
  const { tournaments } = await get("tournaments", signal);
  const row = (each) => [
    h("a", { href: route`#/tournaments/${each.run}` }, h("code", shortId(each.run))),
    h("td.optional", each.scenario ?? "default"),
    each.entrants.join(", "),
    h("td.right", each.trials),
    h("td.optional.right.muted", moment(each.started)),
  ];
  const headings = [
    "Run",
    h("th.optional", "Scenario"),
    "Entrants",
    h("th.right", "Games"),
    h("th.optional.right", "Started"),
  ];
  const none = h(
    "p.empty",
    "There are none yet. Play one with ",
    h("code", "trialyard tournament"),
    ".",
  );
  show(
    "Tournaments",
    h("h1", "Tournaments"),
    h(".card", tournaments.length ? table(headings, tournaments.map(row)) : none),
  );
}

export async function tournamentScreen({ id, show, signal }) {
  const result = await get(route`tournaments/${id}`, signal);
  const { run, seed, seats, warnings, trials, ranking, wins } = result;
  const facts = [
    h("code", shortId(run)),
    trials[0]?.scenario,
    seats.join(" vs "),
    `seed ${seed}`,
    count(trials.length, "game"),
  ];
  show(
    "Tournament",
    h(
      "div",
      h("h1", "Tournament"),
      h(
        "p.facts",
        facts.filter(Boolean).map((fact) => h("span", fact)),
      ),
    ),
    card("Ranking").show(
      rankingTable(ranking),
      h("p.hint", "The ratings are OpenSkill's, with one standard deviation."),
      ...warnings.map((warning) => h("p.hint", warning)),
    ),
    card("Who beat whom").show(
      winMatrix(ranking, wins),
      h("p.hint", "Wins and losses of the row against the column."),
    ),
  );
}

function rankingTable(ranking) {
  const low = Math.min(...ranking.map((each) => each.rating - each.uncertainty));
  const high = Math.max(...ranking.map((each) => each.rating + each.uncertainty));
  const x = (rating) => `${(100 * (rating - low)) / (high - low || 1)}%`;
  const spread = ({ rating, uncertainty }) =>
    svg(
      "svg",
      { "aria-hidden": "true" },
      svg("line", {
        x1: x(rating - uncertainty),
        x2: x(rating + uncertainty),
        y1: "50%",
        y2: "50%",
      }),
      svg("circle", { cx: x(rating), cy: "50%", r: 5 }),
    );
  const tallies = { Won: "wins", Drawn: "draws", Lost: "losses" };
  if (ranking.some((each) => each.failures)) tallies.Failed = "failures";
  const row = (each, index) => [
    [h("span.rank.muted", index + 1), h("b", each.entrant)],
    h("td.right", each.rating.toFixed(1), h("span.muted", ` ± ${each.uncertainty.toFixed(1)}`)),
    h("td.rating.optional", spread(each)),
    ...Object.values(tallies).map((key) => h("td.right", each[key])),
  ];
  const headings = Object.keys(tallies).map((name) => h("th.right", name));
  return table(
    ["Entrant", h("th.right", "Rating"), h("td.optional"), ...headings],
    ranking.map(row),
  );
}

function winMatrix(ranking, wins) {
  const names = ranking.map((each) => each.entrant);
  const beat = (one, other) => own(own(wins, one), other) ?? 0;
  const cell = (one, other) => {
    if (one === other) return h("td.self");
    const [won, lost] = [beat(one, other), beat(other, one)];
    const node = h("td", `${won}–${lost}`);
    node.style.setProperty("--share", won / (won + lost || 1));
    return node;
  };
  const row = (one) => [h("th", { scope: "row" }, one), ...names.map((other) => cell(one, other))];
  const matrix = table([h("td.self"), ...names], names.map(row));
  matrix.firstChild.classList.add("wins");
  return matrix;
}
