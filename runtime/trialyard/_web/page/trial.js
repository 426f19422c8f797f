// One trial, live or finished. It polls for the latest tick, and skips those that it missed.

import { get, latestOnly, pause, poll, route, untilVisible } from "./api.js";
import { card, fill, h, notice } from "./dom.js";
import { count, moment, pace, shortId } from "./format.js";
import { failureReport } from "./health.js";
import { changeDetector } from "./json.js";
import { sidePanels } from "./panels.js";
import { picture } from "./picture.js";
import { scrubber } from "./scrubber.js";
import { seatLinks, steering } from "./steering.js";
import { tickView } from "./tick.js";
import { outcomeBadge } from "./trials.js";

const FRAME_MS = 200;
const SIDE_MS = 1000;
const POLL_SECONDS = 2;

export async function trialScreen({ id, show, signal }) {
  const head = await get(route`trials/${id}?history=false`, signal);
  const path = route`trials/${head.id}`;
  const names = head.parameters.actors.map((actor) => actor.name);
  const ask = (part) => get(path + part, signal);
  const trouble = notice();
  let page = await ask("/ticks?from=-1&limit=1");
  const [itemChanged, pageChanged] = [changeDetector(), changeDetector()];

  const [status, facts] = [h("span"), h("p.facts")];
  const [failure, warnings, tick] = [card("Why it failed"), card("Warnings"), card("Tick")];
  failure.node.classList.add("failure");
  warnings.node.classList.add("warnings");
  const [drawing, viewOf] = [picture(signal), tickView(names)];

  const showTick = latestOnly(async () => {
    const [number, follows] = [position.tick(), position.follows()];
    const { history, current } = follows ? page : await ask(`/ticks?from=${number}&limit=1`);
    const item = history[0] ?? current;
    if (itemChanged(item)) {
      fill(tick.heading, `Tick ${item?.tick}`);
      tick.show(item && viewOf(item));
    }
    side.showCursor(follows ? null : number);
    drawing.load(`${path}/picture${follows ? "" : `?tick=${number}`}`);
  });
  const position = scrubber(() => trouble.attempt(showTick), signal);
  const side = sidePanels(path, names, position, signal);
  const loadSide = () => trouble.attempt(() => side.load(page.here));
  const steer = steering(path, names, head, loadSide);
  const seats = seatLinks(head.seats);

  function showPage() {
    const { trial } = page;
    const canSteer = page.here && !trial.outcome;
    steer.node.hidden = steer.buttons.hidden = !canSteer;
    if (trial.outcome) {
      seats.hidden = true;
      side.end();
    }
    steer.showPace(page.tick_interval);
    if (pageChanged(page)) {
      fill(status, outcomeBadge(trial));
      fill(facts, factsOf(head, page));
      warnings.show(trial.warnings.map((warning) => h("p.text", warning)));
    }
    position.span(page.first, page.total - 1, !trial.outcome);
    if (position.follows()) trouble.attempt(showTick);
  }

  const title = head.scenario || head.parameters.environment.implementation;
  showPage();
  show(
    `${title} ${shortId(head.id)}`,
    h(".heading", h("div", h(".inline", h("h1", title), status), facts), steer.buttons),
    trouble.node,
    failure.node,
    seats,
    position.node,
    h(
      ".split",
      h(".stack", drawing.node, tick.node),
      h(".stack", side.returns, steer.node, side.reactions, side.sources),
    ),
    side.diagnostics,
    warnings.node,
  );

  for (let loadedAt = 0; !page.trial.outcome; showPage()) {
    if (Date.now() - loadedAt >= SIDE_MS || page.tick_interval === "manual") {
      await loadSide();
      loadedAt = Date.now();
    }
    await pause(FRAME_MS, signal);
    await untilVisible();
    await poll(`${path}/ticks?from=${page.total}&limit=1`, POLL_SECONDS, signal);
    page = await ask("/ticks?from=-1&limit=1");
  }
  if (page.trial.error) failure.show(failureReport(await ask("?history=false")));
  await loadSide();
}

function factsOf(head, { trial, here, waiting_for: awaited, tick_interval: interval }) {
  const environment = head.parameters.environment.implementation;
  const live = [
    pace(interval),
    awaited.length > 0 && `waiting for ${awaited.join(", ")}`,
    !here && "running in another process",
  ];
  const facts = [
    h("code", { title: trial.id }, shortId(trial.id)),
    head.scenario && head.scenario !== environment && environment,
    `seed ${trial.seed}`,
    count(trial.ticks, "tick"),
    head.parent &&
      h("a", { href: route`#/trials/${head.parent}` }, `forked at tick ${head.parent_tick}`),
    ...(trial.outcome ? [moment(trial.started), !trial.error && trial.reason] : live),
  ];
  return facts.filter(Boolean).map((fact) => h("span", fact));
}
