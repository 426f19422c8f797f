// The list of trials. Its address holds the filters, the sort and the page.

import { link, remember, searchOf, setAll } from "./address.js";
import { get, route } from "../shared/api.js";
import { badge, h, refill, table } from "../shared/dom.js";
import { filterControls } from "./filters.js";
import { moment, number, shortId, variantName, whole } from "../shared/format.js";
import { changeDetector, own } from "../shared/json.js";
import { pager, refresher, refusal, showStart, sortHeading, toTrials, trialAddress } from "./lists.js";
import { player } from "./players.js";

const MOST_RETURNS = 4;
const MOST_PLAYERS = 3;
const LONGEST_UNBROKEN = 20;
const NEWEST_FIRST = "-started";

/** Why a trial is in no report, whatever its outcome and returns say. */
export const EXCLUSIONS = new Map([
  [
    "unscored",
    {
      name: "unscored",
      why: "A model's server failed and a fallback played, so these returns are in no mean or rating.",
    },
  ],
  [
    "superseded",
    { name: "played again", why: "A later attempt takes its place in reports and exports." },
  ],
]);

export const outcomeBadge = (trial) => badge(trial.outcome ?? trial.state);

export async function trialsScreen({ query: asked, show, signal }) {
  const query = new URLSearchParams(
    [...asked].map(([name, value]) => [name.replaceAll("-", "_"), value]),
  );
  const hasChanged = changeDetector();
  const [body, ways] = [h(".card.stack"), h(".inline")];

  function change(values = {}) {
    setAll(query, { page: "", ...values });
    remember(query);
    list.load().then(() => showStart(body));
  }

  async function draw() {
    const shown = new URLSearchParams(query);
    const page = await get(`trial-list?${searchOf(shown)}`, signal);
    if (!hasChanged([String(shown), page])) return;
    const sortBy = (sort) => change({ sort: sort !== NEWEST_FIRST && sort });
    const turnTo = (to) => change({ page: to > 1 && to });
    refill(ways, page.trials.length > 0 && waysOn(shown, page));
    if (!page.total) return refill(body, nothing(shown, page.remarks));
    refill(
      body,
      page.remarks.map((remark) => h("p.hint", remark)),
      page.trials.length > 0 && trialsTable(page.trials, shown, sortBy),
      pager(page, Number(shown.get("page") || 1), "trial", turnTo),
    );
  }

  function refused(error) {
    hasChanged(null);
    refill(ways);
    const back = h("a", { href: "#/trials" }, "Show all trials");
    refill(body, refusal(error), back);
  }

  const list = refresher(draw, refused, signal);
  const { bar, fields, tags } = filterControls(query, change);
  await list.load();
  show(
    "Trials",
    h(".heading", h(".inline.titled", h("h1", "Trials"), ways), bar),
    fields,
    tags,
    body,
  );
  await list.repeat();
}

/** Where one can go from the trials of one run. */
function waysOn(query, { trials: [{ run, task }], total }) {
  if (!query.get("run")) return null;
  const canJudge = query.get("task") && total > 1;
  return [
    h("a", { href: route`#/runs/${run}`, "data-key": "run" }, "The run's report"),
    canJudge &&
      h("a", { href: link("compare", { run, task }), "data-key": "judge" }, "Judge side by side"),
  ];
}

function nothing(query, remarks) {
  const filters = [...query.keys()].filter((name) => !["sort", "page"].includes(name));
  if (String(filters) === "id")
    return h("p.empty", `No trial's id starts with “${query.get("id")}”.`);
  if (filters.length)
    return h("p.empty.text", ["No trial meets these filters.", ...remarks].join("\n"));
  return h("p.empty", "There are no trials yet. ", h("a", { href: "#/start" }, "Start one"), ".");
}

function trialsTable(trials, query, sortBy) {
  const [sort, actor] = [query.get("sort") || NEWEST_FIRST, query.get("actor")];
  const score = query.get("score");
  const variantOf = (trial) => variantName(trial.variant);
  const pairingOf = (trial) => (trial.label === trial.scenario ? null : trial.label);
  const runOf = ({ run }) => run && h("a", { href: route`#/runs/${run}` }, h("code", shortId(run)));
  const taskOf = ({ run, task }) =>
    run && task !== null ? toTrials({ run, task }, fitted(task)) : fitted(task);
  const isSampled = trials.some((each) => each.sample);
  const hasTasks =
    isSampled || trials.some((each) => variantOf(each) || /\D/.test(each.task ?? ""));

  function idOf(trial) {
    const href = trialAddress(trial.id, trial.error);
    const task = hasTasks && trial.task !== null && `task ${trial.task}`;
    const scenario = !query.get("run") && trial.scenario;
    const place = [scenario, task, variantOf(trial), pairingOf(trial)];
    return [
      h("a", { href, title: trial.id, "data-key": trial.id }, h("code", shortId(trial.id))),
      h(".hint.narrow-only", fitted(place.filter(Boolean).join(" · ") || trial.scenario)),
      h(".hint.narrow-only", playersOf(trial)),
    ];
  }

  // Each column: its heading, any sort, its classes, its content, and whether it says anything.
  const columns = [
    ["Trial", "id", "", idOf, true],
    ["Scenario", "scenario", ".optional", (trial) => fitted(trial.scenario ?? "–"), true],
    ["Run", "run", ".optional", runOf, !query.get("run") && trials.some((each) => each.run)],
    ["Pairing", "label", ".optional", (trial) => fitted(pairingOf(trial)), trials.some(pairingOf)],
    ["Task", "task", ".optional", taskOf, hasTasks],
    ["Sample", "sample", ".optional.right", (trial) => trial.sample, isSampled],
    ["Variant", "variant", ".optional", (trial) => fitted(variantOf(trial)), trials.some(variantOf)],
    ["Seed", "seed", ".optional.right.muted", (trial) => String(trial.seed), !hasTasks],
    ["Played by", null, ".optional", playersOf, true],
    ["Outcome", "outcome", "", outcomeOf, true],
    ["Ticks", "-ticks", ".optional.right", (trial) => whole(trial.ticks), true],
    [`Score “${score}”`, "-score", ".returns", (trial) => scoresOf(trial, actor), score],
    ["Returns", "-return", `.returns${score ? ".optional" : ""}`, (it) => returnsOf(it, actor), true],
    ["Started", NEWEST_FIRST, ".optional.right.muted", (trial) => moment(trial.started), true],
  ].filter(([, key, , , says]) => says || key === sort.replace(/^-/, ""));

  const measure = /^-?(return|score)$/.exec(sort)?.[1];
  const isUnclear = measure && !actor && trials.some((each) => Object.keys(each.returns)[1]);
  const hasUnscored = trials.some((each) => each.exclusion === "unscored");
  return [
    isUnclear &&
      h("p.hint", `Sorted by the best ${measure}. Filter by an actor or a team to sort by its own.`),
    hasUnscored && h("p.hint", "Unscored: ", EXCLUSIONS.get("unscored").why),
    table(
      columns.map(([text, key, classes]) =>
        key ? sortHeading(`th${classes}`, text, key, sort, sortBy) : h(`th${classes}`, text),
      ),
      trials.map((trial) => columns.map(([, , classes, of]) => h(`td${classes}`, of(trial)))),
    ),
  ];
}

/** Each kind of player once. People and coaches come first, so that a long cast hides neither. */
function playersOf({ players }) {
  const named = ({ implementation, coach }) =>
    player(implementation) + (coach ? ` coached by ${player(coach)}` : "");
  const rank = ({ implementation, coach }) =>
    [implementation, coach].includes("human") ? 0 : coach ? 1 : 2;
  const kinds = [...new Set(players.toSorted((a, b) => rank(a) - rank(b)).map(named))];
  const shown = kinds.slice(0, MOST_PLAYERS).join(", ") + (kinds.length > MOST_PLAYERS ? ", …" : "");
  const title = players.map((each) => `${each.name}: ${named(each)}`).join("\n");
  return h("span.long-name", { title }, shown);
}

const outcomeOf = (trial) => [
  outcomeBadge(trial),
  trial.error &&
    h(
      ".hint",
      { title: trial.error.message },
      `${trial.error.participant}, tick ${trial.error.tick}`,
    ),
  trial.exclusion && exclusionMark(EXCLUSIONS.get(trial.exclusion)),
];

const exclusionMark = ({ name, why }) => h(".hint.excluded", { title: why }, name);

/** A long name breaks anywhere and is cut off after some lines, so that it pushes nothing out. */
const fitted = (text) =>
  text?.length > LONGEST_UNBROKEN ? h("span.long-name", { title: text }, text) : text;

const returnsOf = ({ returns, team_returns: teams, exclusion }, actor) =>
  figuresOf(returns, actor, own(returns, actor) ?? own(teams, actor), !exclusion);

function scoresOf({ scores }, actor) {
  const isLacking = actor ? own(scores, actor) === undefined : !Object.keys(scores).length;
  return isLacking ? h("span.muted", "none") : figuresOf(scores, actor, own(scores, actor), true);
}

/** The actor or team that the list is filtered by comes first. */
function figuresOf(byName, actor, first, counts) {
  const others = Object.entries(byName).filter(([name]) => name !== actor);
  const all = first === undefined ? others : [[actor, first], ...others];
  const figure = (name) => (!counts ? "span.muted" : name === actor ? "b" : "span");
  const shown = ([name, value]) =>
    h("span", h("span.muted", fitted(name)), " ", h(figure(name), number(value)));
  return [all.slice(0, MOST_RETURNS).map(shown), all.length > MOST_RETURNS && h("span.muted", "…")];
}
