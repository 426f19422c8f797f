// Two samples of one task, side by side, for a choice. What could sway it is shown only after it.

import { link, remember, searchOf } from "./address.js";
import { get, latestOnly, route, send } from "../shared/api.js";
import { badge, fill, h, notice } from "../shared/dom.js";
import { count, number, shortId, variantName, whole } from "../shared/format.js";
import { own } from "../shared/json.js";
import { factsLine, toTrials, trialAddress } from "./lists.js";
import { picture } from "../shared/picture.js";
import { transcript } from "./transcript.js";

const CHOICES = [
  { choice: "a", text: "Left is better", narrow: "First", key: "1" },
  { choice: "tie", text: "A tie", narrow: "A tie", key: "2" },
  { choice: "b", text: "Right is better", narrow: "Second", key: "3" },
];

export async function compareScreen({ query, show, signal }) {
  const [task, asked] = [query.get("task"), query.get("actor")];
  const pairsOf = (run, more) =>
    get(`${route`runs/${run}`}/pairs?${searchOf({ task, actor: asked, ...more })}`, signal);
  let [a, b] = [query.get("a"), query.get("b")];
  if (!a && !b && query.get("run")) {
    const pairs = await pairsOf(query.get("run"));
    if (!pairs.next) return show("Side by side", nothingLeft(pairs, task));
    [a, b] = pairs.next;
    remember({ a, b, task, actor: asked });
  }
  if (!a || !b)
    throw new Error("This needs two trials. Open a run, and choose “Judge side by side”.");

  let pair = await get(`pair?${searchOf({ a, b, actor: asked })}`, signal);
  const { run, actor } = pair;
  [a, b] = [pair.a.id, pair.b.id];
  let pairs = await pairsOf(run, { a, b });
  const [status, progress] = [notice(), h("span")];
  const sides = [side("Left", "First", "a"), side("Right", "Second", "b")];
  const both = h(
    ".pair-of-samples",
    sides.map((each) => each.node),
  );

  const obstacle = notice();
  obstacle.attempt(async () => {
    const { obstacle: why } = await get(`pair/export?${searchOf({ a, b, actor })}`, signal);
    if (why) obstacle.say(`A choice here exports no pair. These are samples ${why}.`, "warning");
  });

  function side(title, narrow, key) {
    const { id, ticks, failed } = pair[key];
    const [told, drawing] = [h(".inline"), picture(signal)];
    drawing.load(route`trials/${id}/picture`);
    const node = h(
      "section.card.stack.sample",
      { "aria-label": title },
      h(".heading", h("h2", either(title, narrow)), told),
      failed && h("p.error", "This trial failed before its end."),
      transcript(id, actor, { signal }),
      drawing.node,
    );
    function draw() {
      const { returns, variant } = pair[key];
      node.classList.toggle("chosen", pair.choice === key);
      if (!pair.choice) return fill(told, h("span.muted", count(ticks, "tick")));
      fill(
        told,
        variantName(variant) && badge(variantName(variant), ""),
        h("span", h("span.muted", "return "), h("b", number(own(returns, actor)))),
        h("a", { href: trialAddress(id) }, h("code", shortId(id))),
      );
    }
    return { node, draw };
  }

  const keep = latestOnly(async (choice) => {
    pair = await send("POST", "pair", { a, b, actor, choice });
    draw();
    status.say("Your choice is kept. You can still change it.");
    pairs = await pairsOf(run, { a, b });
    draw();
  });
  let keeping = null;
  const choose = (choice) =>
    (keeping = status.attempt(() => keep(choice)).then(() => pair.choice === choice));

  async function goOn() {
    if (keeping && !(await keeping)) return void (keeping = null); // its error must be seen first
    if (signal.aborted) return;
    const [left, right] = pairs.next ?? [];
    location.hash = link("compare", {
      ...(left ? { a: left, b: right } : { run }),
      task,
      actor: asked,
    });
  }

  const buttons = CHOICES.map(({ choice, text, narrow, key }) =>
    h(
      "button",
      { onclick: () => choose(choice), "aria-keyshortcuts": key },
      either(text, narrow),
      keyCap(key),
    ),
  );
  const nextText = h("span");
  const next = h("button", { onclick: goOn, "aria-keyshortcuts": "N" }, nextText, keyCap("N"));

  function draw() {
    both.classList.toggle("blind", !pair.choice);
    sides.forEach((each) => each.draw());
    buttons.forEach((each, at) => (each.ariaPressed = String(CHOICES[at].choice === pair.choice)));
    fill(nextText, pair.choice ? (pairs.next ? "Next pair" : "Finish") : "Skip");
    next.classList.toggle("primary", Boolean(pair.choice));
    next.hidden = !pair.choice && !pairs.next;
    fill(progress, `${whole(pairs.judged)} of ${count(pairs.total, "pair")} judged`);
  }

  function onKey(event) {
    const isOthers = event.ctrlKey || event.metaKey || event.altKey || event.repeat;
    if (isOthers || event.target.matches("input, select, textarea")) return;
    const found = CHOICES.find(({ key }) => key === event.key);
    if (found) choose(found.choice);
    else if (event.key.toLowerCase() === "n" && (keeping || !next.hidden)) goOn();
  }

  const onchange = ({ target }) =>
    (location.hash = link("compare", { a, b, task, actor: target.value }));
  const option = (name) => h("option", { value: name, selected: name === actor }, name);
  const facts = [
    h("a", { href: route`#/runs/${run}` }, "run ", h("code", shortId(run))),
    toTrials({ run, task: pair.task }, `task ${pair.task}`),
    progress,
  ];
  draw();
  status.say("Returns and variants are hidden until you choose.");
  if (pair.choice) status.say("This pair is judged. You can change the choice.");
  show(
    "Side by side",
    h(
      ".heading",
      h("div", h("h1", "Which is better?"), factsLine(facts)),
      pair.actors.length > 1 &&
        h("label.setting", "The play of", h("select", { onchange }, pair.actors.map(option))),
    ),
    obstacle.node,
    both,
    h(".card.verdict", h(".verdict-buttons", buttons, next), status.node),
    exportHint(pairs),
  );
  addEventListener("keydown", onKey, { signal });
}

/** On a phone the samples are one above the other, so left and right mean nothing. */
const either = (wide, narrow) => [h("span.optional", wide), h("span.narrow-only", narrow)];

const keyCap = (key) => h("kbd.optional", { "aria-hidden": "true" }, key);

const exportHint = (pairs) =>
  pairs.export &&
  h(
    ".stack.export",
    h(
      "p.hint",
      "Choices are kept as notes in the store. To export them as chosen and rejected answers:",
    ),
    h("pre", pairs.export),
  );

function nothingLeft(pairs, task) {
  const { run, total } = pairs;
  const scope = task === null ? "this run" : `the task “${task}”`;
  const none = [
    `There are no two finished samples of one task in ${scope}. `,
    ["Play some with ", h("code", "trialyard run --samples 2"), "."],
  ];
  const ways = [
    task !== null && h("a.button", { href: link("compare", { run }) }, "Judge other tasks"),
    h("a.button", { href: route`#/runs/${run}` }, "Back to the run"),
  ];
  return [
    h(".heading", h("h1", "Side by side"), h(".inline", ways)),
    h(
      ".card",
      h("p.empty", total ? `Every pair of ${scope} is judged: ${whole(total)} in all.` : none),
    ),
    exportHint(pairs),
  ];
}
