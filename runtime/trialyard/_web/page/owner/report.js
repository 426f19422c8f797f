// A run's report. The server works out and words every figure, as for `trialyard report`.

import { remember, searchOf, setAll } from "./address.js";
import { get, route } from "../shared/api.js";
import { chart } from "./chart.js";
import { card, chip, fill, h, refill, table } from "../shared/dom.js";
import { changeDetector } from "../shared/json.js";
import { pager, refresher, refusal, showStart, sortHeading, spreadCells, toTrials } from "./lists.js";

const SETTINGS = ["score", "threshold", "actor", "sort", "page"];

export function reportCards(run, query, signal) {
  const hasChanged = changeDetector();
  const [scoreBox, actorBox] = [
    h("label.setting"),
    h(".chips", { role: "radiogroup", "aria-label": "Actor" }),
  ];
  const threshold = h("input", {
    type: "number",
    step: "any",
    value: query.get("threshold"),
    onchange: () => change({ threshold: threshold.value }),
  });
  const tools = h(".inline", scoreBox, h("label.setting", "A pass is at least", threshold));
  const [means, comparisons] = [card("Report", tools), card("Comparisons")];
  const [overTime, tasks] = [card("Returns over time"), card("By task")];
  const lines = chart();
  Object.assign(lines.node.querySelector(".plot"), { role: "img", ariaLabel: "Means over time" });
  overTime.node.classList.add("over-time");
  actorBox.hidden = true;
  means.show(h("p.empty", "Reading the run's trials…"));

  function change(values) {
    setAll(query, values);
    remember(query);
    return load();
  }

  async function draw() {
    const asked = Object.fromEntries(SETTINGS.map((name) => [name, query.get(name)]));
    const report = await get(`${route`runs/${run}`}/report?${searchOf(asked)}`, signal);
    if (!hasChanged([asked, report])) return;
    if (!report.tables.length) return showOnly(h("p.empty", "No trial has ended yet."));
    threshold.placeholder = report.threshold;
    means.show(
      report.warnings.map((warning) => h("p.notice", { "data-tone": "warning" }, warning)),
      report.tables.map((each) => figures(each)),
      h(
        "p.hint",
        `The mean ${report.measure} gives each task the same weight. `,
        report.remarks.join(" "),
        " Each figure leads to its trials.",
      ),
    );
    comparisons.show(report.comparisons && comparisonsOf(report.comparisons));
    drawActors(report);
    drawChart(report);
    drawTasks(report, asked);
  }

  function drawActors({ actors, actor }) {
    const choice = (name) => {
      const onchange = () => change({ actor: name, sort: null, page: null });
      return chip(name, {
        type: "radio",
        name: "actor",
        checked: name === actor,
        onchange,
        "data-key": name,
      });
    };
    refill(actorBox, h("span.muted", "Over time and by task, for"), actors.map(choice));
    actorBox.hidden = !actors.length;
  }

  function drawChart({ measure, score, over_time: { trials, series, left_out: leftOut } }) {
    overTime.node.ariaLabel = `${score === null ? "Returns" : `The score “${score}”`} over time`;
    fill(overTime.heading, overTime.node.ariaLabel);
    const what =
      trials[0] > 1 ? `mean ${measure} of ${trials[0]} trials` : `${measure} of one trial`;
    const more = leftOut > 0 && ` ${leftOut} more lines are left out.`;
    const hint = h("p.hint", `Each point is the ${what}, in the order of play.`, more);
    overTime.show(trials.length > 1 && [lines.node, hint]);
    lines.show(trials, series);
  }

  function drawTasks({ measure, tasks: found }, { sort, page }) {
    const sortBy = (key) => change({ sort: key !== "task" && key, page: null });
    const turnTo = (to) => change({ page: to > 1 && to }).then(() => showStart(tasks.node));
    const heading = (text, index) =>
      sortHeading(index ? "th.right" : "th", text, found.sorts[index], sort || "task", sortBy);
    tasks.show(
      figures(found, { heading }),
      pager(found, Number(page || 1), "task", turnTo),
      h("p.hint", `Each figure is a task's mean ${measure}. Sort by a column to find the worst.`),
    );
  }

  function showOnly(...children) {
    means.show(children);
    for (const each of [comparisons, overTime, tasks]) each.show();
    actorBox.hidden = true;
  }

  function refused(error) {
    hasChanged(null);
    const reset = h("a", { href: route`#/runs/${run}` }, "Show the report as it comes");
    showOnly(refusal(error), reset);
  }

  const scoresChanged = changeDetector();
  function drawScores(names) {
    if (!scoresChanged(names)) return;
    const option = (name) =>
      h("option", { value: name, selected: name === query.get("score") }, `the score “${name}”`);
    const onchange = ({ target }) => change({ score: target.value });
    fill(
      scoreBox,
      "Of",
      h("select", { onchange }, h("option", { value: "" }, "returns"), names.map(option)),
    );
    scoreBox.hidden = !names.length;
  }

  const { load } = refresher(draw, refused, signal);
  return {
    nodes: [means.node, comparisons.node, actorBox, overTime.node, tasks.node],
    load(scores) {
      drawScores(scores);
      return load();
    },
  };
}

const comparisonsOf = (found) => [
  h(
    "div",
    found.verdicts.map((verdict) => h("p", verdict)),
  ),
  figures(found, { mark: 0 }),
  h("p.hint", "Higher and Lower count the tasks on which it is above and below the baseline."),
  h(
    ".widest",
    found.widest.map((each) => h(".stack", h("h3", each.title), figures(each))),
  ),
];

/** A table whose cells lead to their trials. A heading that starts with ">" is over numbers. */
function figures({ headings, rows, spreads }, { mark = null, heading } = {}) {
  const isAlike = (index) => rows.every((row) => row[index].text === rows[0][index].text);
  const classOf = (index) => {
    if (headings[index].startsWith(">")) return ".right";
    return index && headings[index] === "Actor" && isAlike(index) ? ".optional" : "";
  };
  const head = headings.map((each, index) => {
    const text = each.replace(/^>/, "");
    return heading?.(text, index) ?? h(`th${classOf(index)}`, text);
  });
  const cell = ({ text, trials }, index) =>
    h(`td${classOf(index)}`, trials ? toTrials(trials, text) : h("span.muted", text));
  const body = rows.map((row) => row.map(cell));
  if (spreads) {
    const at = headings.indexOf(">95% interval") + 1;
    head.splice(at, 0, h("td.optional"));
    spreadCells(spreads, mark).forEach((each, index) => body[index].splice(at, 0, each));
  }
  const node = table(head, body);
  node.classList.add("figures", spreads ? "spread" : "compact");
  return node;
}
