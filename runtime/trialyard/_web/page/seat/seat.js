// A seat's page. It asks only the routes that the seat's own token opens.

import { get, pause, poll, route, send } from "../shared/api.js";
import { card, fill, h } from "../shared/dom.js";
import { changeDetector } from "../shared/json.js";
import { folded, isEmpty, isImage, view } from "../shared/values.js";
import { coaching } from "./coaching.js";
import { conversation, heard } from "./conversation.js";
import { instructions } from "./instructions.js";
import { moves } from "./moves.js";
import { observation } from "./observation.js";
import { recentEvents } from "./recent_events.js";
import { seatPicture } from "./seat_picture.js";
import { ending, heading } from "./status.js";

const POLL_SECONDS = 25;
const POLL_GAP_MS = 15;
const POLL_GAP_BESIDE_FRAMES_MS = 200;

const isOwnMove = (entry) => ["action", "accepted"].includes(entry.kind);

const main = document.querySelector("main");
const path = route`seats/${location.pathname.split("/").pop()}`;

async function sit() {
  const about = await get(path);
  let seat = about;
  let hasPlayed = about.log.some(isOwnMove);
  const viewChanged = changeDetector();
  const [seen, past, yours, end] = ["What you see", "So far", "Your move", "The end"].map(
    (title) => card(title),
  );
  const post = (name, body) => send("POST", `${path}/${name}`, body);
  const controls = moves(about, play, (keys) => post("keys", keys));
  const coach = about.coached !== null && coaching(about.coached, controls, post);
  const guide = instructions(about, controls.nameOf, () => controls.starting(post("begin")));
  const [head, news] = [heading(about), recentEvents(controls.nameOf)];
  const drawing = seatPicture(path, about, () => seat);
  const log = conversation(controls.nameOf);
  if (coach && !about.has_ended) await post("attend");

  async function play(action) {
    update(await post(`action?since=${seat.version}`, { tick: seat.tick, action }));
  }

  /** The answers to a poll and to an action may overlap, and come in either order. */
  function update(next) {
    if (next.version < seat.version) return;
    const before = seat;
    seat = next;
    show(next.log.filter((entry) => entry.version > before.version));
    if (!hasPlayed && (hasPlayed = next.log.some(isOwnMove))) makeRoom();
    const isTalk = main.classList.contains("talk");
    if (seat.status === "over") end.node.scrollIntoView({ block: "nearest" });
    else if (isTalk && seat.tick !== before.tick) yours.node.scrollIntoView({ block: "nearest" });
  }

  /** The instructions give way at the first move. If all is in view, no button moves. */
  function makeRoom() {
    const picture = main.querySelector(".picture:not([hidden])");
    if ([picture, ...yours.node.querySelectorAll("button")].every(isClear)) return;
    guide.fold();
    (picture ?? yours.node).scrollIntoView({ block: "nearest" });
  }

  function isClear(node) {
    if (!node?.checkVisibility()) return true;
    const { top, bottom } = node.getBoundingClientRect();
    return top >= head.node.getBoundingClientRect().bottom && bottom <= innerHeight;
  }

  function show(entries) {
    const isOver = seat.status === "over";
    head.show(seat);
    controls.show(seat);
    guide.show(seat);
    if (coach) coach.show(seat);
    drawing.show();
    if (!isEmpty(seat.observation)) {
      main.classList.toggle("talk", !seat.is_fast && !!heard(seat.observation));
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
    main.classList.toggle("in-columns", controls.isRow() && !main.classList.contains("talk"));
    end.show(isOver && ending(seat, about.coached));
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
    const query = `after=${seat.version}&since=${seat.version}&only_news=${seat.is_fast}`;
    update(await poll(`${path}?${query}`, POLL_SECONDS));
    await pause(seat.is_fast && drawing.isShown() ? POLL_GAP_BESIDE_FRAMES_MS : POLL_GAP_MS);
  }
}

sit().catch((error) =>
  fill(main, h("h1", "This seat cannot be shown"), h("p.card.text", error.message)),
);
