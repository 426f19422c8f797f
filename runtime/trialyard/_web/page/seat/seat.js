// A seat's page. It asks only the routes that the seat's own token opens.

import { get, pause, poll, route, send, untilVisible } from "../shared/api.js";
import { coaching } from "./coaching.js";
import { conversation, spoken } from "./conversation.js";
import { card, fill, form, h } from "../shared/dom.js";
import { pace } from "../shared/format.js";
import { changeDetector } from "../shared/json.js";
import { recentEvents } from "./recent_events.js";
import { markdown } from "../shared/markdown.js";
import { isFast, moves } from "./moves.js";
import { observation } from "./observation.js";
import { picture } from "../shared/picture.js";
import { ending, heading } from "./status.js";
import { brief, folded, isEmpty, isImage, view } from "../shared/values.js";

const POLL_SECONDS = 25;
const POLL_GAP_MS = 15;
const POLL_GAP_BESIDE_FRAMES_MS = 200;

const main = document.querySelector("main");
const path = route`seats/${location.pathname.split("/").pop()}`;

async function sit() {
  const about = await get(path);
  let seat = about;
  const viewChanged = changeDetector();
  const [seen, past, yours, end] = ["What you see", "So far", "Your move", "The end"].map(
    (title) => card(title),
  );
  const controls = moves(about, play, (keys) => send("POST", `${path}/keys`, keys));
  const coach = about.coaches !== null && coaching(about.coaches, controls, reward);
  const [head, guide, news] = [heading(about), instructions(about, controls), recentEvents(controls.nameOf)];
  const drawing = seatPicture(about, () => seat);
  const log = conversation(controls.nameOf);

  async function play(action) {
    update(await send("POST", `${path}/action?since=${seat.version}`, { tick: seat.tick, action }));
  }

  async function reward(value) {
    const { tick } = seat;
    if (tick === null) throw new Error("There is nothing to reward yet.");
    await send("POST", `${path}/reward`, { tick, value });
    return tick;
  }

  /** The answers to a poll and to an action may overlap, and come in either order. */
  function update(next) {
    if (next.version < seat.version) return;
    const before = seat;
    seat = next;
    show(next.log.filter((entry) => entry.version > before.version));
    const isTalk = main.classList.contains("talk");
    if (seat.status === "over") end.node.scrollIntoView({ block: "nearest" });
    else if (isTalk && seat.tick !== before.tick) yours.node.scrollIntoView({ block: "nearest" });
  }

  function show(entries) {
    const isOver = seat.status === "over";
    head.show(seat);
    controls.show(seat);
    guide.show(seat);
    if (coach) coach.show(seat);
    drawing.show();
    if (!isEmpty(seat.observation)) {
      main.classList.toggle("talk", !isFast(seat) && !!spoken(seat.observation));
    }
    // An observation that is just an image would only repeat the picture.
    const isRepeated = isImage(seat.observation) && drawing.isShown();
    if (seat.tick !== null && viewChanged(isRepeated || [seat.observation, seat.info])) {
      seen.show(
        !isRepeated && [
          observation(seat.observation, about.observation_form),
          !isEmpty(seat.info) && folded("Info", () => view(seat.info)),
        ],
      );
    }
    if (entries.length) log.add(entries);
    news.add(entries);
    past.node.hidden = !log.node.hasChildNodes();
    yours.node.hidden = isOver;
    main.classList.toggle("in-columns", controls.isRow());
    end.show(isOver && ending(seat, about.coaches));
  }

  seen.node.classList.add("seen");
  past.show(log.node).classList.add("past");
  yours.show((coach || controls).node).classList.add("yours");
  end.node.classList.add("yours");
  main.classList.add("seat");
  fill(
    main,
    head.node,
    h(
      ".split",
      h(".stack", drawing.node, seen.node),
      h(".stack", guide.node, yours.node, end.node, news.node, past.node),
    ),
  );
  show(seat.log);
  while (!seat.has_ended) {
    const query = `after=${seat.version}&since=${seat.version}&only_news=${isFast(seat)}`;
    update(await poll(`${path}?${query}`, POLL_SECONDS));
    await pause(isFast(seat) && drawing.isShown() ? POLL_GAP_BESIDE_FRAMES_MS : POLL_GAP_MS);
  }
}

/** What the seat is told beforehand, with the button that starts a trial on the clock. */
function instructions(about, controls) {
  const { description, instructions: text, coaches, tick_interval: interval, log } = about;
  const role = `You coach ${coaches}. You see what it sees, and may replace its moves or reward it.`;
  const told = [
    coaches !== null && h("p", role),
    description !== about.scenario && description && h(".muted", markdown(description)),
    text && markdown(text),
  ].filter(Boolean);
  const isNew = !log.some((entry) => ["action", "accepted", "missed"].includes(entry.kind));
  const close = () => {
    fold.open = false;
    scrollTo(0, 0);
  };
  const closer = h("div", h("button", { type: "button", onclick: close }, "Got it"));
  const fold = h("details", { open: isNew }, h("summary", "How to play"), h(".stack", told, closer));
  const begin = () => send("POST", `${path}/begin`).then(close);
  const silence = h("p");
  const rate = interval < 1 ? `${+(1 / interval).toFixed(1)} ticks a second` : pace(interval);
  const starter = form(
    begin,
    h("p", `This game runs on a clock: ${rate}. It starts when every player is ready.`),
    silence,
    h("div", h("button.primary", "Start")),
  );
  const node = h("section.card.guide.stack", { "aria-label": "How to play" });
  const show = (seat) => {
    starter.hidden = seat.has_begun || seat.status === "over";
    closer.hidden = !starter.hidden;
    node.hidden = starter.hidden && !told.length;
    if (!starter.hidden) fill(silence, ifSilent(about, controls.nameOf));
  };
  return { node: fill(node, told.length ? fold : null, starter), show };
}

function ifSilent({ coaches, controls, default_action: usual, must_not_miss: isFatal }, nameOf) {
  if (coaches !== null) return `While you do nothing, ${coaches} plays by itself.`;
  const action = controls.find((each) => each.idle)?.action ?? usual;
  if (action !== null) return `A tick on which you do nothing plays: ${nameOf(action) ?? brief(action)}.`;
  return isFatal ? "If you let your turn pass, the game fails." : "A turn that you let pass is lost.";
}

/** The seat's picture, or a word on why there is none. A fast game's frames come one by one. */
function seatPicture(about, current) {
  const drawing = picture();
  const withheld = h(
    "p.card.muted.withheld",
    { hidden: about.picture !== "withheld" },
    "This game has a picture, which is withheld from your seat, since it may show what you " +
      "should not know. Whoever starts the game can make it public.",
  );
  let [isStreaming, hasAsked] = [false, false];
  const wantsFrames = () => isFast(current()) && current().has_begun && !current().has_ended;
  const isShown = () => !drawing.node.hidden;

  async function show() {
    if (about.picture !== "shown" || isStreaming) return;
    if (hasAsked && wantsFrames() && !isShown()) return; // it would be refused on every tick
    if (wantsFrames() && isShown()) {
      isStreaming = true;
      while (wantsFrames() && isShown()) {
        await untilVisible();
        if (!(await drawing.load(`${path}/picture?fresh=true`, true))) break;
      }
      isStreaming = false;
    }
    const { tick, has_ended: isLast } = current();
    if (await drawing.load(`${path}/picture`, isLast)) withheld.hidden = true;
    else if (!hasAsked && !isLast && tick !== null) {
      hasAsked = true;
      withheld.hidden = (await get(`${path}/picture/state`)).picture !== "withheld";
    }
  }
  return { node: [drawing.node, withheld], show, isShown };
}

sit().catch((error) =>
  fill(main, h("h1", "This seat cannot be shown"), h("p.card.text", error.message)),
);
