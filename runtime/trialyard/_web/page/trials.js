// The list of trials.

import { get, latestOnly, pause, route, untilVisible } from "./api.js";
import { badge, h, refill, table } from "./dom.js";
import { count, moment, number, shortId } from "./format.js";
import { changeDetector } from "./json.js";

const PAGE = 50;
const MOST_RETURNS = 4;
const REFRESH_MS = 2000;

export const outcomeBadge = (trial) => badge(trial.outcome ?? trial.state);

export async function trialsScreen({ query, show, signal }) {
  let offset = 0;
  const hasChanged = changeDetector();
  const body = h(".card.stack");
  const oninput = () => {
    history.replaceState(null, "", filter.value ? route`#/trials?id=${filter.value}` : "#/trials");
    turnTo(0);
  };
  const labels = { placeholder: "Filter by the start of an id", "aria-label": "Filter by id" };
  const filter = h("input", { type: "search", value: query.get("id"), oninput, ...labels });

  const load = latestOnly(async () => {
    const asked = { id: filter.value.trim(), offset };
    const page = await get(route`trials?id=${asked.id}&limit=${PAGE}&offset=${offset}`, signal);
    if (!hasChanged([asked, page])) return;
    refill(body, page.total ? [trialsTable(page.trials), pager(page.total)] : nothing(asked.id));
  });

  function turnTo(start) {
    offset = start;
    load().catch(() => {}); // the next refresh meets the same error, and reports it
  }

  function pager(total) {
    const turn = (text, start) =>
      start >= 0 &&
      start < total &&
      h("button", { onclick: () => turnTo(start), "data-key": text }, text);
    const range = total > PAGE ? `${offset + 1} to ${Math.min(offset + PAGE, total)} of ` : "";
    const buttons = h(".inline", turn("Newer", offset - PAGE), turn("Older", offset + PAGE));
    return h(".heading", h("span.hint", range + count(total, "trial")), buttons);
  }

  await load();
  show("Trials", h(".heading", h("h1", "Trials"), filter), body);
  for (;;) {
    await pause(REFRESH_MS, signal);
    await untilVisible();
    await load();
  }
}

function nothing(id) {
  if (id) return h("p.empty", `No trial's id starts with “${id}”.`);
  return h("p.empty", "There are no trials yet. ", h("a", { href: "#/start" }, "Start one"), ".");
}

function trialsTable(trials) {
  const headings = [
    "Trial",
    "Scenario",
    "Outcome",
    h("th.right", "Ticks"),
    h("th.optional", "Returns"),
    h("th.optional.right", "Started"),
  ];
  const row = (trial) => {
    const link = { href: route`#/trials/${trial.id}`, title: trial.id, "data-key": trial.id };
    const returns = Object.entries(trial.returns).map(([name, value]) =>
      h("span", h("span.muted", name), " ", number(value)),
    );
    const more = returns.length > MOST_RETURNS && h("span.muted", "…");
    return [
      h("a", link, h("code", shortId(trial.id))),
      trial.scenario ?? "–",
      outcomeBadge(trial),
      h("td.right", trial.ticks),
      h("td.optional.returns", returns.slice(0, MOST_RETURNS), more),
      h("td.optional.right.muted", moment(trial.started)),
    ];
  };
  return table(headings, trials.map(row));
}
