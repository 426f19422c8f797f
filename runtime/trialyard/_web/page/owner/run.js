// One run: its progress, its ranking or report, and its failures. It follows a run under way.

import { link } from "./address.js";
import { get, route } from "../shared/api.js";
import { card, fill, h, refill, table } from "../shared/dom.js";
import { count, moment, shortId, whole } from "../shared/format.js";
import { changeDetector } from "../shared/json.js";
import { factsLine, refresher, tally, toTrials, trialAddress } from "./lists.js";
import { reportCards } from "./report.js";
import { KINDS, stateBadge, subjectOf } from "./runs.js";
import { rankingCards } from "./tournaments.js";

const OUTCOMES = ["finished", "truncated", "failed", "stopped", "interrupted", "running"];

export async function runScreen({ id, query, show, signal }) {
  let run = await get(route`runs/${id}`, signal);
  const hasChanged = changeDetector();
  const [head, progress, failures] = [h(".heading"), card("Progress"), card("Failures")];
  const ranking = run.kind === "tournament" ? rankingCards(run.id, signal) : null;
  const report = run.kind === "list" ? null : reportCards(run.id, query, signal);

  async function draw() {
    if (!hasChanged(run) && !query.has("score")) return; // scores come without a change of the run
    refill(head, headOf(run));
    progress.show(progressOf(run));
    failures.show(run.failures.length > 0 && failuresTable(run));
    await ranking?.load();
    await report?.load(run.scores);
  }

  const drawn = draw();
  show(
    `${KINDS.get(run.kind)} ${shortId(run.id)}`,
    head,
    progress.node,
    ranking?.nodes,
    failures.node,
    report?.nodes,
  );
  await drawn;
  const update = async () => {
    run = await get(route`runs/${run.id}`, signal);
    await draw();
  };
  await refresher(update, (error) => fill(head, h("p.error", error.message)), signal).repeat();
}

function headOf(run) {
  const facts = [
    h("code", { title: run.id }, shortId(run.id)),
    subjectOf(run),
    run.seed !== null && `seed ${run.seed}`,
    moment(run.started),
  ];
  const button = (path, text) =>
    h("a.button", { href: link(path, { run: run.id }), "data-key": path }, text);
  return [
    h("div", h(".inline", h("h1", KINDS.get(run.kind)), stateBadge(run)), factsLine(facts)),
    h(
      ".inline",
      run.has_pairs && button("compare", "Judge side by side"),
      button("trials", "All its trials"),
    ),
  ];
}

function progressOf({ id, kind, state, played, planned, outcomes, superseded }) {
  const present = OUTCOMES.filter((outcome) => outcomes[outcome]);
  const all = planned ?? Object.values(outcomes).reduce((sum, n) => sum + n, 0);
  const part = (outcome) => {
    const node = h("span", { "data-tone": outcome });
    node.style.width = `${(100 * outcomes[outcome]) / all}%`;
    return node;
  };
  const entry = (outcome) =>
    h(
      "li",
      { "data-tone": outcome },
      toTrials(
        { run: id, only: superseded ? "latest" : null, outcome },
        `${whole(outcomes[outcome])} ${outcome}`,
      ),
    );
  const text =
    planned === null ? count(played, "trial") : `${whole(played)} of ${count(planned, "trial")}`;
  const command = `trialyard ${kind === "tournament" ? kind : "run"} --resume ${id}`;
  return [
    h(".progress", { "aria-hidden": "true" }, present.map(part)),
    h(".heading", h("ul.outcomes", present.map(entry)), h("span.muted", `${text} played`)),
    superseded > 0 &&
      h(
        "p.hint",
        `This leaves out ${count(superseded, "earlier attempt")} that a later one replaced.`,
      ),
    state === "unfinished" &&
      kind !== "list" &&
      h("p.hint", "Nothing is playing it now. Go on with ", h("code", command)),
  ];
}

function failuresTable({ id, failures, other_failures: others }) {
  const culprit = ({ entrant, implementation, participants }) => {
    const seats = participants.join(", ");
    if (entrant !== null) return [h("b", entrant), h(".hint", `as ${seats}`)];
    return [h("b", seats), implementation && h(".hint", implementation)];
  };
  const row = ({ kind, count: n, example, ...who }) => [
    h("td.right", tally(n, { run: id, like: example.id })),
    h("td.culprit", culprit(who)),
    h("td.kind.optional", kind.replaceAll("_", " ")),
    h(
      "td.example",
      h(
        "a",
        { href: trialAddress(example.id, example), "data-key": example.id },
        `Tick ${example.tick}`,
      ),
      " ",
      example.message,
    ),
  ];
  const headings = [h("th.right", "Trials"), "Who", h("th.optional", "Kind"), "The latest"];
  return [
    table(headings, failures.map(row)),
    others > 0 && h("p.hint", `This leaves out ${count(others, "trial")} with rarer failures.`),
  ];
}
