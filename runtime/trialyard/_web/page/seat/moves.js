// A seat's controls: a button for each move if they are few or have names, and otherwise a form.

import { buttons, movesOf } from "./buttons.js";
import { form, h, notice, refill } from "../shared/dom.js";
import { fields } from "../shared/fields.js";
import { parse, same, stringify } from "../shared/json.js";
import { followKeyboard, inTurns, onTheClock } from "./keys.js";
import { resolve } from "../shared/schemas.js";
import { inFormWords } from "../shared/sending.js";

const DRAFT = `draft:${location.pathname}`;
const DOUBLE_CLICK_MS = 400;

/** `play(action)` answers the open tick, and `tell(keys)` reports what is pressed and held. */
export function moves({ action_form: schema, controls, coached }, play, tell) {
  const [body, formSlot, outcome] = [h(".stack"), h("div"), notice()];
  const isCoach = coached !== null;
  let seat, listed, pad, entry, shownChoices, shownProposal;
  let [isSending, isStarting] = [false, false];
  let sending = Promise.resolve();

  const isOpen = () => seat.status === "must_act" && !isSending;
  const isPlaying = () => (seat.has_begun || isStarting) && seat.status !== "over";
  const hasIdle = isCoach || controls.some((each) => each.idle);
  const isSteered = () => isPlaying() && (seat.is_fast || (hasIdle && seat.tick_interval > 0));
  const showOpen = () => (pad?.open(isOpen() || isSteered()), entry?.open(isOpen()));
  const refuse = (why) => outcome.say(`Not played: ${why}`, "warning");

  async function send(action) {
    isSending = true;
    showOpen();
    try {
      await (sending = inFormWords(() => play(action)));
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
    if (isCoach && !isSteered() && !isOpen()) {
      return void (isRepeat || refuse("there is no proposal to replace now."));
    }
    if (!isSteered()) return void ((repeats || !isRepeat) && turns.press(move, isRepeat));
    if (isRepeat) hold(move);
    else if (isLegal(move)) clock.press(move, isHeld, seat.tick);
  }

  // The second half of a coach's double click may land on the next proposal.
  const takesOnePress = () => isCoach && !seat.is_fast;
  const fingers = new Set();
  let [lastDown, lastDownAt] = [null, 0];
  const pointer = {
    click: (move, isDouble) => (isDouble && takesOnePress()) || press(move),
    down(move) {
      if (!isSteered()) return false;
      const isDouble = move.label === lastDown && performance.now() - lastDownAt < DOUBLE_CLICK_MS;
      [lastDown, lastDownAt] = [move.label, performance.now()];
      fingers.add(move);
      press(move, { isHeld: true, isRepeat: isDouble && takesOnePress() });
      return true;
    },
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
    clearForm();
  }

  function clearForm() {
    sessionStorage.removeItem(DRAFT);
    buildForm(undefined, true);
  }

  /** For a coach. It is never kept for a later turn, whose proposal nobody has seen. */
  function accept(isRepeat) {
    if (isOpen()) outcome.attempt(() => send(null).then(clearForm));
    else if (!isRepeat) refuse("there is no proposal to accept yet.");
  }

  /** A coach's form holds the proposal until it is touched. */
  function buildForm(draft, isUntouched) {
    const value = isCoach && isUntouched ? (seat.proposal ?? undefined) : draft;
    const options = { value, choices: seat.choices, isUntouched, accept: isCoach && accept };
    // Before the first turn nobody knows which of a form's fields are choices.
    entry = listed.isWhole || !seat.choices ? null : actionForm(schema, sendForm, options);
    shownProposal = seat.proposal;
    refill(formSlot, entry?.node);
    showOpen();
  }

  function build() {
    const draft = entry ? entry.draft() : parse(sessionStorage.getItem(DRAFT) ?? "null");
    const isUntouched = entry ? entry.isUntouched() : isCoach && draft === null;
    listed = movesOf(schema, (shownChoices = seat.choices) ?? {}, controls);
    pad = listed.moves.length ? buttons(listed, pointer, seat.board_order === "columns") : null;
    buildForm(draft, isUntouched);
    const typed = entry && (pad ? h("details", h("summary", "Another action"), formSlot) : formSlot);
    const later = !pad && !entry && h("p.muted", "Your controls appear on your first turn.");
    refill(body, pad?.node, typed, later);
  }

  function show(next) {
    seat = next;
    const isProposed = !seat.is_fast && seat.proposal !== null && !same(seat.proposal, shownProposal);
    if (!listed || !same(seat.choices, shownChoices)) build();
    else if (isProposed && entry?.isUntouched()) buildForm(undefined, true);
    body.classList.toggle("steered", isSteered());
    showOpen();
    turns.next();
  }

  /** Keys count from the click on Start, though the page has yet to hear that the game is on. */
  async function starting(request) {
    isStarting = true;
    turns.expectTurn();
    try {
      await request;
    } catch (error) {
      isStarting = false;
      throw error;
    }
  }

  return {
    node: h(".moves.stack", body, outcome.node),
    show,
    accept,
    starting,
    /** Waits until a move that is being sent has been answered. */
    settled: () => sending.catch(() => {}),
    isRow: () => pad?.layout === "row",
    nameOf: (action) => listed?.moves.find((move) => same(move.action, action))?.label,
  };
}

/**
 * While it `isUntouched`, Enter does not send it, since it has just been emptied or holds a
 * proposal. For a coach, Enter then calls `accept`.
 */
function actionForm(schema, send, { value, choices, isUntouched, accept }) {
  const isMessage = !!resolve(schema, schema).properties;
  const entry = fields(schema, { value, choices, label: isMessage ? "" : "Action", isWhole: true });
  const onkeydown = (event) => event.key === "Enter" && event.repeat && event.preventDefault();
  const button = h("button.primary", { onkeydown, "data-key": "send" }, "Send");
  const submit = () => {
    const action = entry.read();
    if (action === undefined) throw new Error("Enter an action first.");
    return send(action);
  };
  const node = form(submit, entry.node, h("div", button));
  const draft = () => entry.read(true);
  for (const type of ["input", "change"]) {
    node.addEventListener(type, () => {
      isUntouched = false;
      sessionStorage.setItem(DRAFT, stringify(draft() ?? null));
    });
  }
  const ignoreEnter = (event) => {
    if (!isUntouched || event.key !== "Enter" || !event.target.matches("input, textarea")) return;
    if (event.shiftKey || event.isComposing) return;
    event.preventDefault();
    event.stopPropagation();
    if (accept) accept(event.repeat);
  };
  node.addEventListener("keydown", ignoreEnter, { capture: true });
  return {
    node,
    draft,
    isUntouched: () => isUntouched,
    open: (isOpen) => (button.ariaDisabled = String(!isOpen)),
  };
}
