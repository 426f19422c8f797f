// What a coach has beside a seat's controls: the actor's proposal, Accept, and rewards.

import { fill, h, notice } from "../shared/dom.js";
import { signed } from "../shared/format.js";
import { isFast } from "./moves.js";
import { line } from "../shared/values.js";

/** `reward(value)` sends a reward, and gives the tick that it went to. */
export function coaching(actor, controls, reward) {
  const [proposal, advice, outcome] = [h("p.proposed"), h("p.hint"), notice()];
  const onclick = (event) => event.detail > 1 || controls.accept();
  const accept = h("button.primary", { onclick, "aria-keyshortcuts": "Enter" }, "Accept");
  const rewarder = (value) => {
    const send = async () => outcome.say(`Sent ${signed(value)} for tick ${await reward(value)}.`);
    const attributes = { onclick: () => outcome.attempt(send), type: "button" };
    return h("button", attributes, `Reward ${signed(value)}`);
  };
  document.addEventListener("keydown", (event) => {
    const isFree = !event.target.matches("input, textarea, select, button, summary, a");
    if (event.key === "Enter" && isFree && accept.checkVisibility()) controls.accept(event.repeat);
  });

  function show(seat) {
    const [isDue, action] = [seat.status === "must_act", seat.proposal];
    if (isDue && action !== null) {
      fill(proposal, `${actor} proposes: `, h("b", controls.nameOf(action) ?? line(action)));
    } else fill(proposal, h("span.muted", `${actor} has yet to propose a move.`));
    proposal.hidden = accept.hidden = isFast(seat);
    accept.ariaDisabled = String(!isDue);
    advice.textContent = isFast(seat)
      ? `${actor} plays by itself. You take over for as long as you hold a key or a button.`
      : seat.tick_interval > 0
        ? "Or play another move in its place. If you do nothing, the proposal is played."
        : "Or play another move in its place.";
  }

  const rewards = h(".inline", rewarder(1), rewarder(-1));
  const hint = h("p.hint", `A reward tells ${actor} what you think of the move played on this tick.`);
  const top = h(".heading", proposal, accept);
  return { node: h(".stack", top, advice, controls.node, rewards, hint, outcome.node), show };
}
