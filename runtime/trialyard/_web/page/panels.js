// The parts of a trial's screen that are fetched less often than its ticks.

import { get, latestOnly, Refused, send } from "./api.js";
import { chart } from "./chart.js";
import { card, h, notice, refill } from "./dom.js";
import { diagnosticsTable, sourceItem } from "./health.js";
import { changeDetector, own } from "./json.js";
import { reactionItem } from "./tick.js";

const MOST_REACTIONS = 50;

export function sidePanels(path, names, position, signal) {
  const outcome = notice();
  const onclick = () =>
    outcome.attempt(async () =>
      showSources((await send("POST", `${path}/sources/refresh`, {})).sources),
    );
  const refresh = h("button", { onclick }, "Refresh");
  const cards = {
    returns: card("Returns"),
    reactions: card("Signals and reactions"),
    sources: card("Sources", refresh),
    diagnostics: card("Diagnostics"),
  };
  const lines = chart();
  cards.returns.show(lines.node);
  let totals = { ticks: [], returns: {} };
  let cursor = null;
  const reactionsChanged = changeDetector();

  const showChart = () =>
    lines.show(
      totals.ticks,
      names.map((name) => [name, own(totals.returns, name) ?? []]),
      cursor,
    );
  const showSources = (sources) =>
    cards.sources.show(sources.length > 0 && [sources.map(sourceItem), outcome.node]);
  const reaction = (each) => {
    const link = h(
      "button.quiet",
      { onclick: () => position.go(each.tick), "data-key": each.tick },
      `Tick ${each.tick}`,
    );
    return reactionItem(each, names, link);
  };
  const reactionList = h("ol.reactions");

  const load = latestOnly(async (isHere) => {
    const ask = (part) => get(`${path}/${part}`, signal);
    const forgotten = (error) => {
      if (!(error instanceof Refused)) throw error;
    };
    const [returns, { reactions }, sources, health] = await Promise.all([
      ask("returns"),
      ask("reactions"),
      isHere && ask("sources").catch(forgotten),
      isHere && ask("diagnostics").catch(forgotten),
    ]);
    totals = returns;
    showChart();
    const latest = reactions.slice(-MOST_REACTIONS).reverse();
    if (latest.length && reactionsChanged(latest)) {
      refill(reactionList, latest.map(reaction));
      if (!reactionList.isConnected) cards.reactions.show(reactionList);
    }
    if (sources) showSources(sources.sources);
    if (health) cards.diagnostics.show(diagnosticsTable(health.diagnostics));
  });

  return {
    ...Object.fromEntries(Object.entries(cards).map(([name, each]) => [name, each.node])),
    load,
    end: () => (refresh.hidden = true),
    showCursor(tick) {
      cursor = tick;
      showChart();
    },
  };
}
