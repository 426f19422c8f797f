// The parts of a trial's screen that are fetched less often than its ticks.

import { get, latestOnly, Refused, send } from "../shared/api.js";
import { chart } from "./chart.js";
import { badge, card, fill, h, notice, refill } from "../shared/dom.js";
import { number } from "../shared/format.js";
import { diagnosticsTable, sourceItem } from "./health.js";
import { changeDetector, own } from "../shared/json.js";
import { signalItem } from "../shared/news.js";
import { sendingButton } from "../shared/sending.js";
import { reactionItem } from "./tick.js";

const MOST_REACTIONS = 50;

export function sidePanels(path, names, teams, tickLink, signal) {
  const outcome = notice();
  const refresh = sendingButton("button", "Refresh", outcome, async () =>
    showSources((await send("POST", `${path}/sources/refresh`, {})).sources),
  );
  const [when, teamTotals] = [h("span.hint"), h("ul.legend")];
  const cards = {
    returns: card("Returns", when),
    reactions: card("Signals and reactions"),
    sources: card("Sources", refresh),
    diagnostics: card("Diagnostics"),
  };
  const lines = chart(teams);
  cards.returns
    .show(lines.node, Object.keys(teams).length > 0 && teamTotals)
    .classList.add("totals");
  let totals = { ticks: [], returns: {} };
  let [cursor, exact] = [null, null]; // the chart has only samples of a long trial's returns
  let [reactions, page] = [[], null];
  const reactionsChanged = changeDetector();

  const showChart = () =>
    lines.show(
      totals.ticks,
      names.map((name) => [name, own(totals.returns, name) ?? []]),
      cursor,
      names.map((name) => own(exact, name)),
    );
  const showSources = (sources) =>
    cards.sources.show(sources.length > 0 && [sources.map(sourceItem), outcome.node]);
  const reactionList = h(".reactions");

  function showReactions() {
    const { pending, pending_count: count, current, trial } = page;
    const isUnanswered = current && !reactions.some((each) => each.tick === current.tick);
    const delivered = isUnanswered ? current.signals : [];
    if (!reactionsChanged([reactions, pending, count, delivered, trial.outcome])) return;
    const [state, fate] = trial.outcome
      ? ["never delivered", "The trial ended before its next tick."]
      : ["pending", "It comes with the next tick."];
    const waiting = (signals, why) =>
      signals.length > 0 &&
      h(
        ".reaction.pending",
        h(".inline", badge(state, "pending"), h("span.hint", why)),
        signals.map((each) => signalItem(each, names)),
      );
    const some = count > pending.length ? ` These are the latest of ${count}.` : "";
    refill(
      reactionList,
      waiting(pending, fate + some),
      waiting(delivered, `It came with tick ${current?.tick}, which is under way.`),
      reactions.length > 0 &&
        h(
          "ol.stack",
          reactions.map((each) => reactionItem(each, names, tickLink(each.tick))),
        ),
    );
    if (!reactionList.isConnected) cards.reactions.show(reactionList);
    cards.reactions.node.hidden = !reactionList.hasChildNodes();
  }

  const load = latestOnly(async (isHere) => {
    const ask = (part) => get(`${path}/${part}`, signal);
    const forgotten = (error) => {
      if (!(error instanceof Refused)) throw error;
    };
    const [returns, log, sources, health] = await Promise.all([
      ask("returns"),
      ask("reactions"),
      isHere && ask("sources").catch(forgotten),
      isHere && ask("diagnostics").catch(forgotten),
    ]);
    totals = returns;
    showChart();
    reactions = log.reactions.slice(-MOST_REACTIONS).reverse();
    showReactions();
    if (sources) showSources(sources.sources);
    if (health) cards.diagnostics.show(diagnosticsTable(health.diagnostics));
  });

  return {
    ...Object.fromEntries(Object.entries(cards).map(([name, each]) => [name, each.node])),
    load,
    end: () => (refresh.hidden = true),
    showPending(latest) {
      page = latest;
      showReactions();
    },
    showReturns(tick, returns, isLatest) {
      [cursor, exact] = [isLatest ? null : tick, returns];
      fill(when, returns && `after tick ${tick}`);
      const team = ([name, members]) => {
        const total = members.reduce((sum, member) => sum + Number(own(returns, member)), 0);
        return h("li", `Team ${name}`, h("b.number", number(total)));
      };
      fill(teamTotals, returns && Object.entries(teams).map(team));
      showChart();
    },
  };
}
