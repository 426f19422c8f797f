// A seat's picture, or a word on why there is none. A fast game's frames come one by one.

import { get, untilVisible } from "../shared/api.js";
import { h } from "../shared/dom.js";
import { picture } from "../shared/picture.js";

/** `path` is the seat's route, and `current()` gives the seat as it is now. */
export function seatPicture(path, about, current) {
  const drawing = picture();
  const withheld = h(
    "p.card.muted.withheld",
    { hidden: about.picture !== "withheld" },
    "This game has a picture, which is withheld from your seat, since it may show what you " +
      "should not know. Whoever starts the game can make it public.",
  );
  let isStreaming = false;
  let state = null; // why a request brought no picture, once the server has been asked
  const wantsFrames = () => current().is_fast && current().has_begun && !current().has_ended;
  const isShown = () => !drawing.node.hidden;

  async function show() {
    if (about.picture !== "shown" || isStreaming) return;
    const isLacking = state === "withheld" || state === "none";
    if (isLacking && wantsFrames() && !isShown()) return; // it would be refused on every tick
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
    else if (state === null && !isLast && tick !== null) {
      state = "asked";
      state = (await get(`${path}/picture/state`)).picture;
      withheld.hidden = state !== "withheld";
    }
  }
  return { node: [drawing.node, withheld], show, isShown };
}
