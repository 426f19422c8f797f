// The keyboard, and the two ways in which a press becomes a move: in turns, or on the clock.

import { latestOnly } from "../shared/api.js";

const HEARTBEAT_MS = 500;
const PATIENCE_MS = 1000;
const MOST_WAITING = 5;
const NAMES = { ArrowUp: "↑", ArrowDown: "↓", ArrowLeft: "←", ArrowRight: "→", " ": "Space" };

/** The keys that are held together in a control's key, such as "ArrowUp+ ". */
const chordOf = (key) => key.match(/[^+]+|(?<=^|\+)\+/g) ?? [];

export const keyName = (key) =>
  chordOf(key)
    .map((each) => NAMES[each] ?? (each.length > 1 ? each : each.toUpperCase()))
    .join(" + ");

/**
 * Follows which of `moves()` the keyboard holds: the one with the most keys, and then the latest.
 * It calls `press(move, isRepeat)` as a key goes down, and `hold(move)` as one comes up.
 */
export function followKeyboard(moves, press, hold) {
  const down = new Map(); // by `code`, since Shift can change `key` while it is held
  const chords = () => moves().flatMap((move) => move.keys.map((key) => [move, chordOf(key)]));
  const heldMove = () => {
    const keys = [...down.values()];
    const rank = ([, chord]) => 100 * chord.length + Math.max(...chord.map((k) => keys.indexOf(k)));
    const held = chords().filter(([, chord]) => chord.every((key) => keys.includes(key)));
    return held.sort((one, other) => rank(other) - rank(one))[0]?.[0] ?? null;
  };
  document.addEventListener("keydown", (event) => {
    const key = event.key?.length === 1 ? event.key.toLowerCase() : event.key;
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.target.matches("input, textarea, select")) return;
    if (key === "Enter" && event.target.matches("button, summary, a")) return;
    if (!chords().some(([, chord]) => chord.includes(key))) return;
    event.preventDefault(); // an arrow would scroll the page too
    down.set(event.code || key, key);
    if (heldMove()) press(heldMove(), event.repeat);
  });
  document.addEventListener("keyup", (event) => {
    if (!down.delete(event.code || event.key)) return;
    event.preventDefault(); // the space bar would press the button that has the focus
    hold(heldMove());
  });
  const letGo = () => (down.clear(), hold(null));
  window.addEventListener("blur", letGo);
  document.addEventListener("visibilitychange", letGo);
}

/** Plays presses in order. Those that come just after a move wait a moment for the next turn. */
export function inTurns({ isOpen, play, refuse }) {
  let waiting = [];
  let isSending = false;
  let timer = null;

  function giveUp() {
    timer = null;
    if (waiting.length) refuse(waiting, "It is not your turn.");
    waiting = [];
  }

  async function next() {
    if (isSending || !waiting.length) return;
    if (!isOpen()) return void (timer ?? giveUp());
    clearTimeout(timer);
    isSending = true;
    await play(waiting.shift());
    isSending = false;
    expectTurn();
    next();
  }

  function expectTurn() {
    clearTimeout(timer);
    timer = setTimeout(giveUp, PATIENCE_MS);
  }

  function press(move, isRepeat) {
    if (isRepeat && (isSending || waiting.length || !isOpen())) return;
    if (waiting.length >= MOST_WAITING) return refuse([move], "Your earlier moves are still waiting.");
    waiting.push(move);
    next();
  }
  return { press, next, expectTurn };
}

/** Tells the server what is pressed and held, which it then plays on each tick by itself. */
export function onTheClock({ isActive, tell }) {
  const pressed = [];
  let held = [];
  let tick = null; // what the page showed at the first of those presses
  const report = latestOnly(() => tell({ pressed: pressed.splice(0), held, tick }));
  setInterval(() => isActive() && !document.hidden && report(), HEARTBEAT_MS);
  const hold = (move) => {
    const wasHeld = held.length;
    held = move && isActive() ? [move.action] : [];
    if (wasHeld || held.length) report();
  };
  const press = (move, isHeld, shownTick) => {
    if (!pressed.length) tick = shownTick;
    pressed.push(move.action);
    if (isHeld) hold(move);
    else report();
  };
  return { press, hold };
}
