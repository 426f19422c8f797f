// A tournament's ranking and pairwise results. Each count leads to its games.

import { get, route } from "../shared/api.js";
import { card, h, table } from "../shared/dom.js";
import { whole } from "../shared/format.js";
import { own } from "../shared/json.js";
import { refresher, spreadCells, tally, toTrials } from "./lists.js";

export function rankingCards(run, signal) {
  const [standings, matrix] = [card("Ranking"), card("Who beat whom")];
  standings.show(h("p.empty", "Reading the games…"));

  async function draw() {
    const { seats, warnings, ranking, wins } = await get(route`runs/${run}/ranking`, signal);
    standings.show(
      rankingTable(run, ranking),
      h(
        "p.hint",
        `The entrants take turns at ${seats.join(" vs ")}. `,
        "The ratings are OpenSkill's, with one standard deviation. ",
        ranking.some((each) => each.failures) && "They leave out failed games. ",
        seats.length > 2 && "A game counts as a win, a draw or a loss to each rival.",
      ),
      warnings.map((warning) => h("p.hint", warning)),
    );
    matrix.show(
      winMatrix(run, ranking, wins),
      h(
        "p.hint",
        "Wins and losses of the row against the column. Each leads to its games, and the dash to all.",
      ),
    );
  }

  const { load } = refresher(draw, (error) => standings.show(h("p.error", error.message)), signal);
  return { nodes: [standings.node, matrix.node], load };
}

function rankingTable(run, ranking) {
  const spreads = spreadCells(
    ranking.map(({ rating, uncertainty, unrated }) =>
      unrated ? [null] : [rating, [rating - uncertainty, rating + uncertainty]],
    ),
  );
  const tallies = { Won: "wins", Drawn: "draws", Lost: "losses" };
  if (ranking.some((each) => each.failures)) tallies.Failed = "failures";
  if (ranking.some((each) => each.unscored)) tallies.Unscored = "unscored";
  const row = (each, index) => {
    const { entrant, rating, uncertainty, unrated } = each;
    const figure = [rating.toFixed(1), h("span.muted", ` ± ${uncertainty.toFixed(1)}`)];
    const counts = Object.values(tallies).map((result) =>
      h("td.right", tally(each[result], { run, entrant, result })),
    );
    const place = h("span.rank.muted", unrated ? "–" : index + 1);
    // With no rating it has no wins, draws or losses either, so the reason takes their room.
    const results = unrated
      ? [h("td.right.unrated", { colspan: 4 }, `No rating: it ${unrated}`), ...counts.slice(3)]
      : [h("td.right", figure), ...counts];
    return [
      h("td.entrant", place, toTrials({ run, entrant }, h("b", entrant))),
      spreads[index],
      ...results,
    ];
  };
  const headings = Object.keys(tallies).map((name) => h("th.right", name));
  const node = table(
    ["Entrant", h("td.optional"), h("th.right", "Rating"), ...headings],
    ranking.map(row),
  );
  node.classList.add("figures", "ranking");
  return node;
}

function winMatrix(run, ranking, wins) {
  const names = ranking.map((each) => each.entrant);
  const beat = (one, other) => own(own(wins, one), other) ?? 0;
  const cell = (entrant, rival) => {
    if (entrant === rival) return h("td.self");
    const [won, lost] = [beat(entrant, rival), beat(rival, entrant)];
    const games = (text, result) => {
      const node = toTrials({ run, entrant, result, rival }, text);
      node.title = `The ${result ?? "games"} of ${entrant} against ${rival}`;
      return node;
    };
    const part = (n, result) => (n ? games(whole(n), result) : h("span", 0));
    const node = h(
      "td",
      won || lost ? [part(won, "wins"), games("–"), part(lost, "losses")] : games("0–0"),
    );
    node.style.setProperty("--share", won / (won + lost || 1));
    return node;
  };
  const row = (one) => [h("th", { scope: "row" }, one), ...names.map((other) => cell(one, other))];
  const matrix = table([h("td.self"), ...names], names.map(row));
  matrix.firstChild.classList.add("wins");
  return matrix;
}
