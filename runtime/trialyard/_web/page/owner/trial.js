// One trial, live or finished. It polls for the latest tick, and skips those that it missed.

import { link, remember } from "./address.js";
import { get, latestOnly, pause, poll, route, untilVisible } from "../shared/api.js";
import { coloursOf } from "./chart.js";
import { badge, card, fill, h, notice } from "../shared/dom.js";
import { count, moment, pace, shortId } from "../shared/format.js";
import { failureReport } from "./health.js";
import { changeDetector, stringify } from "../shared/json.js";
import { notesCard } from "./notes.js";
import { sidePanels } from "./panels.js";
import { picture } from "../shared/picture.js";
import { playersCard } from "./players.js";
import { scrubber } from "./scrubber.js";
import { seatLinks, steering } from "./steering.js";
import { tickView } from "./tick.js";
import { transcript } from "./transcript.js";
import { EXCLUSIONS, outcomeBadge } from "./trials.js";

const FRAME_MS = 200;
const SIDE_MS = 1000;
const POLL_SECONDS = 2;

export async function trialScreen({ id, query, show, signal }) {
  const head = await get(route`trials/${id}?history=false`, signal);
  const path = route`trials/${head.id}`;
  const { actors, teams = {} } = head.parameters;
  const names = actors.map((actor) => actor.name);
  const colours = coloursOf(names, teams);
  const ask = (part) => get(path + part, signal);
  const askTick = (number) => ask(`/ticks?from=${number}&limit=1&returns=true`);
  const trouble = notice();
  let [askedAt, page] = [performance.now(), await askTick(-1)];
  const [itemChanged, pageChanged] = [changeDetector(), changeDetector()];

  const [status, facts] = [h("span"), h("p.facts")];
  const [mark, whyExcluded] = [h("span"), h("p.hint", { hidden: true })];
  const [failure, warnings, tick] = [card("Why it failed"), card("Warnings"), card("Tick")];
  failure.node.classList.add("failure");
  warnings.node.classList.add("warnings");
  const [drawing, viewOf] = [picture(signal), tickView(names, colours)];
  const missing = missingPicture(drawing.node);

  const showTick = latestOnly(async () => {
    const [number, follows] = [position.tick(), position.follows()];
    const { history, current, returns } = follows ? page : await askTick(number);
    const item = history[0] ?? (current?.tick === number ? current : null);
    if (itemChanged([number, item])) {
      fill(tick.heading, `Tick ${number}`);
      tick.show(item ? viewOf(item) : h("p.muted", "Nothing has been observed on this tick."));
      talks.showTick(number);
    }
    side.showReturns(number, returns, follows);
    const isLast = follows || (page.trial.outcome && number >= page.total - 1);
    drawing.load(`${path}/picture${isLast ? "" : `?tick=${number}`}`);
    if (!follows || !page.here) trouble.attempt(() => missing.show(page, () => ask("/picture")));
  });
  function moved() {
    if (signal.aborted) return;
    remember({ tick: position.follows() ? null : position.tick() });
    notes.showTick(position.tick());
    trouble.attempt(showTick);
  }
  const position = scrubber(moved, () => page.here && steer.tickIfManual(), signal);

  /** `scrolls` is for a link that is far from the tick's card. */
  function tickLink(number, scrolls = true) {
    const onclick = (event) => {
      if (event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      position.hold(number);
      if (scrolls) tick.node.scrollIntoView({ block: "nearest" });
    };
    const href = link(path, { tick: number });
    return h("a", { href, onclick, "data-key": `tick ${number}` }, `Tick ${number}`);
  }

  const side = sidePanels(path, names, teams, tickLink, signal);
  const players = playersCard(head.parameters, colours);
  const talks = conversations(head.id, (number) => tickLink(number, false), signal);
  const subjects = [...names, ...Object.keys(teams)];
  const recorded = page.is_recorded ? (await ask("/notes")).notes : null;
  const notes = notesCard(path, recorded, subjects, position, tickLink);
  const loadPlayers = async () => {
    const { players: all } = await ask("/players");
    players.show(all);
    talks.add(all, position.tick());
  };
  const loadSide = () =>
    Promise.all([side.load(page.here), loadPlayers()]).catch((error) => {
      if (!signal.aborted) trouble.say(error.message, "failed");
    });
  const steer = steering(path, names, head, loadSide);
  const seats = seatLinks(head.seats, names);

  /** `isStill` says that no tick has passed lately. Otherwise `awaited` would only flicker. */
  function showPage(isStill) {
    const { trial } = page;
    const canSteer = page.here && !trial.outcome;
    steer.node.hidden = steer.buttons.hidden = !canSteer;
    if (trial.outcome) {
      seats.hidden = true;
      side.end();
    }
    steer.showPace(page, askedAt);
    side.showPending(page);
    const awaited = isStill && page.awaited.length ? page.awaited : page.waiting_for;
    players.showAwaited(awaited);
    if (pageChanged([trial, awaited, page.tick_interval, page.running_pace])) {
      fill(status, outcomeBadge(trial));
      fill(facts, factsOf(head, page, awaited));
      warnings.show(trial.warnings.map((warning) => h("p.text", warning)));
    }
    position.span(page.first, page.total - 1, !trial.outcome);
    notes.showTick(position.tick());
    if (position.follows()) trouble.attempt(showTick);
  }

  position.span(page.first, page.total - 1, !page.trial.outcome);
  const wanted = query.get("tick");
  const isNumber = /^\d+$/.test(wanted);
  if (isNumber) position.hold(Number(wanted));
  const isAbsent = wanted !== null && !(isNumber && position.tick() === Number(wanted));
  const title = head.scenario || head.parameters.environment.implementation;
  showPage(false);
  show(
    `${title} ${shortId(head.id)}`,
    h(
      ".heading",
      h("div", h(".inline", h("h1", title), status, mark), facts, whyExcluded),
      steer.buttons,
    ),
    trouble.node,
    isAbsent &&
      h(
        "p.muted",
        `There is no tick ${wanted} to show, so this opened at tick ${position.tick()}.`,
      ),
    failure.node,
    seats,
    position.node,
    h(
      ".split.trial",
      h(".stack", drawing.node, missing.node, tick.node, talks.node),
      h(".stack", side.returns, steer.node, side.reactions, players.node, notes.node, side.sources),
    ),
    side.diagnostics,
    warnings.node,
  );

  for (let loadedAt = 0; !page.trial.outcome;) {
    if (Date.now() - loadedAt >= SIDE_MS || page.tick_interval === "manual") {
      await loadSide();
      loadedAt = Date.now();
    }
    await pause(FRAME_MS, signal);
    await untilVisible();
    const { total } = page;
    await poll(`${path}/ticks?from=${total}&limit=1`, POLL_SECONDS, signal);
    [askedAt, page] = [performance.now(), await askTick(-1)];
    showPage(page.total === total);
  }
  const exclusion = EXCLUSIONS.get((await ask("/exclusion")).exclusion);
  if (exclusion) {
    fill(mark, badge(exclusion.name, "warning"));
    fill(whyExcluded, exclusion.why).hidden = false;
  }
  if (page.trial.error) failure.show(failureReport(await ask("?history=false"), tickLink));
  await loadSide();
}

/** A card for the conversation of each seat that turns out to be a language model. */
function conversations(trialId, tickLink, signal) {
  const [node, shown] = [h(".stack"), new Map()];
  return {
    node,
    add(players, tick) {
      for (const { name } of players.filter((each) => each.is_model && !shown.has(each.name))) {
        shown.set(name, transcript(trialId, name, { signal, tick, tickLink }));
        node.append(card(`Conversation of ${name}`).show(shown.get(name)));
      }
    },
    showTick: (tick) => shown.forEach((each) => each.showTick(tick)),
  };
}

/** What stands in for a picture that is missing. The style sheet hides it beside one. */
function missingPicture(frame) {
  const node = h("p.card.hint.no-picture", { hidden: true });
  const how = "choose “Record pictures” on the Start screen, or run with --record-pictures.";
  let [draws, latest] = [false, null];
  frame.addEventListener("load", () => (draws = true), { capture: true });
  return {
    node,
    /** This server can ask a trial of its own whether it draws. Of another, nobody knows. */
    async show({ here, record_pictures: isRecorded }, askLatest) {
      if (!draws && (here || isRecorded) && (await (latest ??= askLatest()))) draws = true;
      const unrecorded = draws
        ? `The picture of this tick was not recorded. To keep them all, ${how}`
        : `No pictures were recorded. If the environment draws, ${how}`;
      fill(node, isRecorded ? "Nothing had been drawn by this tick." : unrecorded);
      node.hidden = !draws && (here || isRecorded);
    },
  };
}

function factsOf(head, page, awaited) {
  const { trial, here, tick_interval: interval } = page;
  const environment = head.parameters.environment.implementation;
  const isPaused = interval === "manual" && page.running_pace !== "manual";
  const live = [
    isPaused ? "paused" : pace(interval),
    awaited.length > 0 && `waiting for ${awaited.join(", ")}`,
    !here && "running in another process",
  ];
  const { run, task, sample, variant, parent, parent_tick: forkedAt } = head;
  const to = (place, query, text) => h("a", { href: link(place, query) }, text);
  const written = (write) => Object.entries(variant).map(([key, it]) => `${key}=${write(it)}`);
  const varied = written((value) => (typeof value === "string" ? value : stringify(value)));
  const facts = [
    h("code", { title: trial.id }, shortId(trial.id)),
    head.scenario && head.scenario !== environment && environment,
    run && to(route`runs/${run}`, {}, `run ${shortId(run)}`),
    task !== null && to("trials", { run, task }, `task ${task}`),
    task !== null && `sample ${sample}`,
    varied.length > 0 && to("trials", { run, variant: written(stringify) }, varied.join(", ")),
    head.label && to("trials", { run, label: head.label }, head.label),
    `seed ${trial.seed}`,
    count(trial.ticks, "tick"),
    parent &&
      to(
        route`trials/${parent}`,
        { tick: forkedAt },
        `forked from ${shortId(parent)} at tick ${forkedAt}`,
      ),
    ...(trial.outcome ? [moment(trial.started), !trial.error && trial.reason] : live),
  ];
  return facts.filter(Boolean).map((fact) => h("span", fact));
}
