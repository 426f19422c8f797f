// What a coach has beside a seat's controls: the actor's proposal, Accept, and rewards.

import { fill, h, notice } from "../shared/dom.js";
import { signed } from "../shared/format.js";
import { changeDetector } from "../shared/json.js";
import { actionView } from "./conversation.js";
import { isLastCall } from "./status.js";

/** `post(name, body)` calls one of the seat's routes. */
export function coaching(actor, controls, post) {
  const [proposal, advice, played] = [h(".proposed"), h("p.hint"), h("p.hint.played")];
  const outcome = notice();
  const proposalChanged = changeDetector();
  let seat;

  const onclick = (event) => event.detail > 1 || controls.accept();
  const accept = h("button.primary", { onclick, "aria-keyshortcuts": "Enter" }, "Accept");
  const finishNow = () => outcome.attempt(() => post("finish"));
  const finishOnce = (event) => event.detail > 1 || finishNow();
  const finish = h("button.primary", { onclick: finishOnce, "aria-keyshortcuts": "Enter" }, "Finish");

  async function reward(value) {
    await controls.settled(); // a move that is on its way is the one that is meant
    if (!seat.latest_move) throw new Error("No move has been played yet.");
    const { tick } = seat.latest_move;
    await post("reward", { tick, value });
    outcome.say(`Sent ${signed(value)} for the move of tick ${tick}.`);
  }
  const rewarders = [1, -1].map((value) => {
    const attributes = { onclick: () => outcome.attempt(() => reward(value)), type: "button" };
    return h("button", attributes, `Reward ${signed(value)}`);
  });

  // A button that a click had focused would take the next Enter, which is meant to accept.
  document.addEventListener("mousedown", (event) => {
    if (!event.target.closest("button, summary")) return;
    event.preventDefault();
    document.activeElement?.blur();
  });
  document.addEventListener("keydown", (event) => {
    const isTaken = event.target.matches("input, textarea, select, button, summary, a");
    if (event.key !== "Enter" || isTaken) return;
    if (accept.checkVisibility()) controls.accept(event.repeat);
    else if (finish.checkVisibility() && !event.repeat) finishNow();
  });

  function showProposal() {
    // A fast game's page seldom catches a tick that is still open.
    const action = seat.proposal ?? (seat.is_fast ? (seat.latest_move?.proposal ?? null) : null);
    if (!proposalChanged([action, isLastCall(seat)])) return;
    if (isLastCall(seat)) fill(proposal, "That was the last move. Reward it, or finish.");
    else if (action === null) fill(proposal, h("span.muted", `${actor} has yet to propose a move.`));
    else fill(proposal, `${actor} proposes: `, h("b", actionView(action, controls.nameOf)));
  }

  function show(next) {
    seat = next;
    const [isClosing, move] = [isLastCall(seat), seat.latest_move];
    showProposal();
    accept.hidden = seat.is_fast || isClosing;
    accept.ariaDisabled = String(seat.status !== "must_act");
    finish.hidden = !isClosing;
    advice.hidden = controls.node.hidden = isClosing;
    advice.textContent = seat.is_fast
      ? "Hold a key or a button to take over."
      : seat.tick_interval > 0
        ? "Or play another move in its place. If you do nothing, the proposal is played."
        : "Or play another move in its place.";
    for (const button of rewarders) button.ariaDisabled = String(!move);
    const name = move && controls.nameOf(move.action);
    played.textContent = move
      ? `For the move just played, at tick ${move.tick}${name ? `: ${name}` : ""}`
      : "For the move just played: none yet";
  }

  const rewards = h(".rewarding", { role: "group", "aria-label": "Rewards" }, rewarders, played);
  const top = h(".heading", proposal, accept, finish);
  return { node: h(".stack.coaching", rewards, outcome.node, top, advice, controls.node), show };
}
