// What a seat is told beforehand, with the button that starts a trial on the clock.

import { fill, form, h } from "../shared/dom.js";
import { pace } from "../shared/format.js";
import { markdown } from "../shared/markdown.js";
import { brief } from "../shared/values.js";

/** `start()` says that the seat's person is ready. */
export function instructions(about, nameOf, start) {
  const { description, instructions: text, coached, tick_interval: interval, log } = about;
  const role = `You coach ${coached}. You see what it sees, and may replace its moves or reward it.`;
  const told = [
    coached !== null && h("p", role),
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
  const begin = () => start().then(close);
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
    if (!starter.hidden) fill(silence, ifSilent(about, nameOf));
  };
  return { node: fill(node, told.length ? fold : null, starter), show, fold: () => (fold.open = false) };
}

function ifSilent({ coached, controls, default_action: usual, must_not_miss: isFatal }, nameOf) {
  if (coached !== null) return `While you do nothing, ${coached} plays by itself.`;
  const action = controls.find((each) => each.idle)?.action ?? usual;
  if (action !== null) return `A tick on which you do nothing plays: ${nameOf(action) ?? brief(action)}.`;
  return isFatal ? "If you let your turn pass, the game fails." : "A turn that you let pass is lost.";
}
