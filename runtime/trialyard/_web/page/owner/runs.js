// The list of runs, of every kind or only the tournaments.

import { remember, searchOf } from "./address.js";
import { get, route } from "../shared/api.js";
import { badge, h, refill, table } from "../shared/dom.js";
import { moment, shortId, whole } from "../shared/format.js";
import { changeDetector } from "../shared/json.js";
import { pager, refresher, refusal, showStart, tally, toTrials } from "./lists.js";

export const KINDS = new Map([
  ["run", "Run"],
  ["evaluation", "Evaluation"],
  ["benchmark", "Benchmark"],
  ["tournament", "Tournament"],
  ["list", "Forks or listed trials"],
]);
const TONES = { done: "finished", running: "running", unfinished: "warning" };

export const stateBadge = ({ state }) => badge(state, TONES[state]);

const playedOf = ({ played, planned }) =>
  planned === null || planned === played ? whole(played) : `${whole(played)} of ${whole(planned)}`;

/** What a run plays, in a few words. */
export const subjectOf = ({ tag, scenarios }) => (tag ? `tag ${tag}` : scenarios.join(", "));

export const runsScreen = (screen) => listScreen(screen, "Runs", null);
export const tournamentsScreen = (screen) => listScreen(screen, "Tournaments", "tournament");

async function listScreen({ query, show, signal }, title, onlyKind) {
  let asked = { kind: query.get("kind"), page: query.get("page") };
  const hasChanged = changeDetector();
  const body = h(".card.stack");

  function change(values) {
    remember((asked = { ...asked, ...values }));
    list.load().then(() => showStart(body));
  }

  async function draw() {
    const { kind, page } = { ...asked, ...(onlyKind && { kind: onlyKind }) };
    const found = await get(`runs?${searchOf({ kind, page })}`, signal);
    if (!hasChanged([kind, page, found])) return;
    if (!found.total) return refill(body, nothing(kind, found.recording));
    const turnTo = (to) => change({ page: to > 1 ? to : null });
    const runs = found.runs.length > 0 && runsTable(found.runs);
    refill(body, runs, pager(found, Number(page || 1), onlyKind ?? "run", turnTo));
  }

  function refused(error) {
    hasChanged(null);
    refill(body, refusal(error));
  }

  const kinds = h(
    "select",
    { "aria-label": "Kind", onchange: () => change({ kind: kinds.value, page: null }) },
    h("option", { value: "" }, "Every kind"),
    [...KINDS].map(([value, text]) => h("option", { value, selected: value === asked.kind }, text)),
  );
  const list = refresher(draw, refused, signal);
  await list.load();
  show(title, h(".heading", h("h1", title), !onlyKind && h(".filters", kinds)), body);
  await list.repeat();
}

function nothing(kind, recording) {
  if (!recording) return h("p.empty", "This server records nothing, so it has no runs to show.");
  const command = h("code", `trialyard ${kind === "tournament" ? kind : "run"}`);
  return h("p.empty", "There are none yet. Play one with ", command, ".");
}

function runsTable(runs) {
  const headings = [
    "Run",
    "What it plays",
    h("th.optional", "State"),
    h("th.right", "Trials"),
    h("th.right", "Failed"),
    h("th.optional.right", "Started"),
  ];
  const row = (run) => {
    const varies = run.varies.length > 0 && `varies ${run.varies.join(", ")}`;
    const more = run.entrants.join(", ") || varies;
    const section = run.kind === "tournament" ? "tournaments" : "runs";
    const address = { href: route`#/${section}/${run.id}`, "data-key": run.id };
    return [
      [h("a", address, h("code", shortId(run.id))), h(".narrow-only", stateBadge(run))],
      h("td.subject", h("b", KINDS.get(run.kind)), " ", subjectOf(run), more && h(".hint", more)),
      h("td.optional", stateBadge(run)),
      h("td.right", toTrials({ run: run.id }, playedOf(run))),
      h("td.right", tally(run.outcomes.failed, { run: run.id, only: "latest", outcome: "failed" })),
      h("td.optional.right.muted", moment(run.started)),
    ];
  };
  return table(headings, runs.map(row));
}
