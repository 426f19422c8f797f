// A seat's controls: a button for each move if they are few or have names, and otherwise a form.

import { buttons, movesOf } from "./buttons.js";
import { form, h, notice, refill } from "../shared/dom.js";
import { fields } from "../shared/fields.js";
import { parse, same, stringify } from "../shared/json.js";
import { followKeyboard, inTurns, onTheClock } from "./keys.js";
import { resolve } from "../shared/schemas.js";
import { inFormWords } from "../shared/sending.js";

const DRAFT = `draft:${location.pathname}`;

/** Whether its ticks come too fast to be answered one by one. */
export const isFast = ({ tick_interval: seconds }) => seconds > 0 && seconds < 0.5;

/** `play(action)` answers the open tick, and `tell(keys)` reports what is pressed and held. */
export function moves({ action_form: schema, controls, coaches }, play, tell) {
  const [body, outcome] = [h(".stack"), notice()];
  let seat, listed, pad, entry, shownChoices;
  let isSending = false;

  const isOpen = () => seat.status === "must_act" && !isSending;
  const isPlaying = () => seat.has_begun && seat.status !== "over";
  const hasIdle = !!coaches || controls.some((each) => each.idle);
  const isSteered = () => isPlaying() && (isFast(seat) || (hasIdle && seat.tick_interval > 0));
  const showOpen = () => (pad?.open(isOpen() || isSteered()), entry?.open(isOpen()));
  const refuse = (why) => outcome.say(`Not played: ${why}`, "warning");

  async function send(action) {
    isSending = true;
    showOpen();
    try {
      await inFormWords(() => play(action));
    } finally {
      isSending = false;
      showOpen();
    }
  }

  function isLegal({ action, label }) {
    const legal = listed.moves.some((move) => move.legal && same(move.action, action));
    if (!legal) refuse(`${label} is not a legal move now.`);
    return legal;
  }

  const complain = (error) => outcome.say(error.message, "failed");
  const turns = inTurns({
    isOpen,
    play: (move) => isLegal(move) && send(move.action).catch(complain),
    refuse: (late, why) => refuse(`${late.map((move) => move.label).join(", ")}. ${why}`),
  });
  const clock = onTheClock({ isActive: isSteered, tell: (keys) => tell(keys).catch(complain) });

  function hold(move) {
    clock.hold(move);
    pad?.mark(move);
  }

  function press(move, { isRepeat = false, isHeld = false } = {}) {
    if (!isRepeat) outcome.say("");
    if (isHeld) pad.mark(move);
    // A key that sticks should not fill a column, or take square after square.
    const repeats = !(seat.choices?.[""] && ["row", "board"].includes(pad.layout));
    if (!isSteered()) return void ((repeats || !isRepeat) && turns.press(move, isRepeat));
    if (isRepeat) hold(move);
    else if (isLegal(move)) clock.press(move, isHeld);
  }

  const fingers = new Set();
  const pointer = {
    click: press,
    down: (move) => isSteered() && (fingers.add(move), press(move, { isHeld: true }), true),
    up: (move) => (fingers.delete(move), hold([...fingers].at(-1) ?? null)),
  };
  followKeyboard(
    () => (isPlaying() ? listed.moves : []),
    (move, isRepeat) => press(move, { isRepeat, isHeld: true }),
    hold,
  );

  async function sendForm(action) {
    if (!isOpen()) throw new Error("It is not your turn yet. What you have entered is kept.");
    await send(action);
    sessionStorage.removeItem(DRAFT);
    build(undefined, true);
  }

  function build(value, hasSent) {
    const choices = (shownChoices = seat.choices);
    listed = movesOf(schema, choices ?? {}, controls);
    pad = listed.moves.length ? buttons(listed, pointer, seat.board_order === "columns") : null;
    // Before the first turn nobody knows which of a form's fields are choices.
    entry = listed.isWhole || !choices ? null : actionForm(schema, choices, value, sendForm, hasSent);
    const typed = pad && entry ? h("details", h("summary", "Another action"), entry.node) : entry?.node;
    const later = !pad && !entry && h("p.muted", "Your controls appear on your first turn.");
    refill(body, pad?.node, typed, later);
    showOpen();
  }

  function show(next) {
    seat = next;
    if (!listed || !same(seat.choices, shownChoices)) {
      build(entry?.draft() ?? parse(sessionStorage.getItem(DRAFT) ?? "null"), entry?.isUntouched());
    }
    body.classList.toggle("steered", isSteered());
    showOpen();
    turns.next();
  }

  return {
    node: h(".moves.stack", body, outcome.node),
    show,
    /** For a coach. It is never kept for a later turn, whose proposal nobody has seen. */
    accept(isRepeat) {
      if (isOpen()) outcome.attempt(() => send(null));
      else if (!isRepeat) refuse("there is no proposal to accept yet.");
    },
    isRow: () => pad?.layout === "row",
    nameOf: (action) => listed?.moves.find((move) => same(move.action, action))?.label,
  };
}

/** Once it `hasSent`, a second Enter does not send the emptied form as another move. */
function actionForm(schema, choices, value, send, hasSent) {
  const isMessage = !!resolve(schema, schema).properties;
  const entry = fields(schema, { value, choices, label: isMessage ? "" : "Action" });
  const onkeydown = (event) => event.key === "Enter" && event.repeat && event.preventDefault();
  const button = h("button.primary", { onkeydown, "data-key": "send" }, "Send");
  const submit = () => {
    const action = entry.read();
    if (action === undefined) throw new Error("Enter an action first.");
    return send(action);
  };
  const node = form(submit, entry.node, h("div", button));
  const draft = () => entry.read(true);
  let isUntouched = hasSent;
  for (const type of ["input", "change"]) {
    node.addEventListener(type, () => {
      isUntouched = false;
      sessionStorage.setItem(DRAFT, stringify(draft() ?? null));
    });
  }
  const ignoreEnter = (event) => {
    if (!isUntouched || event.key !== "Enter" || !event.target.matches("input, textarea")) return;
    event.preventDefault();
    event.stopPropagation();
  };
  node.addEventListener("keydown", ignoreEnter, { capture: true });
  return {
    node,
    draft,
    isUntouched: () => isUntouched,
    open: (isOpen) => (button.ariaDisabled = String(!isOpen)),
  };
}
