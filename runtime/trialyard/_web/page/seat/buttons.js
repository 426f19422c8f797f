// A button for each of a seat's moves, where they are few or have names.

import { described, optionNotes } from "../shared/descriptions.js";
import { h } from "../shared/dom.js";
import { own, same } from "../shared/json.js";
import { keyName } from "./keys.js";
import { labelOf, pathTo, resolve, valuesOf } from "../shared/schemas.js";

const MOST_BUTTONS = 100;
const SMALLEST_BOARD = 9;
const LONGEST_ROW = 12;
const WAYS = { up: "ArrowUp", down: "ArrowDown", left: "ArrowLeft", right: "ArrowRight" };

/**
 * The moves that get a button, each `{value, label, note, action, legal, keys}`. `isWhole` says
 * that there are no others, and `hints` has the descriptions that go with them.
 */
export function movesOf(schema, choices, controls) {
  const listed = listedMoves(schema, schema, choices, "");
  const all = listed?.moves ?? [];
  const named = controls.map(({ name, action, keys }) => {
    const move = all.find((each) => same(each.action, action));
    const label = name.replace(/^./, (first) => first.toUpperCase());
    return { legal: !listed, ...move, label, action, keys };
  });
  const others = all.filter((move) => !named.some((each) => same(each.action, move.action)));
  const rest = named.length ? others.map((move) => ({ ...move, keys: [] })) : withUsualKeys(all);
  return { moves: [...named, ...rest], hints: listed?.hints ?? [], isWhole: !!listed };
}

/** Every move, if the action comes down to one short choice. */
function listedMoves(unresolved, root, choices, path) {
  const schema = resolve(unresolved, root);
  const allowed = own(choices, path);
  const names = Object.keys(schema.properties ?? {});
  if (!allowed && names.length === 1 && path.split(".").length < 5) {
    const inner = listedMoves(schema.properties[names[0]], root, choices, pathTo(path, names[0]));
    if (!inner) return null;
    const moves = inner.moves.map((move) => ({ ...move, action: { [names[0]]: move.action } }));
    return { moves, hints: [schema.description, ...inner.hints] };
  }
  if (schema.type === "array" && !allowed?.every(Array.isArray)) return null;
  const values = valuesOf(schema) ?? allowed;
  if (!values?.length || values.length > MOST_BUTTONS) return null;
  const moves = values.map((value) => ({
    value,
    label: labelOf(value, schema),
    note: own(schema.notes, value),
    action: value,
    legal: !allowed || allowed.some((each) => same(each, value)),
  }));
  return { moves, hints: [schema.description] };
}

function withUsualKeys(moves) {
  const ways = moves.map((move) => move.label.toLowerCase());
  const hasArrows = Object.keys(WAYS).every((way) => ways.includes(way));
  const areNumbers = moves.every((move) => Number.isInteger(move.value));
  return moves.map((move, index) => {
    const digit = String(areNumbers ? move.value : index + 1);
    const keys = [hasArrows && own(WAYS, ways[index]), digit.length === 1 && digit];
    return { ...move, keys: keys.filter(Boolean) };
  });
}

const wayOf = (move) => Object.keys(WAYS).find((way) => move.keys.includes(WAYS[way]));

function layoutOf(moves) {
  if (new Set(moves.map(wayOf).filter(Boolean)).size === 4) return "pad";
  if (!moves.every((move) => /\d$/.test(move.label) && Number.isInteger(move.value))) {
    return "options";
  }
  if (!moves.every((move, index) => move.value === moves[0].value + index)) return "keys";
  if (moves.length >= SMALLEST_BOARD && Number.isInteger(Math.sqrt(moves.length))) return "board";
  return moves.length <= LONGEST_ROW ? "row" : "keys";
}

/** `input` has `click(move, isDouble)`, `down(move)`, which may take a pointer's press, and `up()`. */
export function buttons({ moves, hints }, input, byColumns) {
  const layout = layoutOf(moves);
  const nodes = moves.map((move) => {
    let isTaken = false;
    const attributes = {
      type: "button",
      onpointerdown: (event) => {
        isTaken = !event.button && input.down(move);
        if (isTaken) event.currentTarget.setPointerCapture(event.pointerId);
      },
      onlostpointercapture: () => isTaken && input.up(move),
      oncontextmenu: (event) => isTaken && event.preventDefault(),
      onclick: (event) => (isTaken && event.detail) || input.click(move, event.detail > 1),
      "aria-label": move.label,
      "aria-keyshortcuts": move.keys.map((key) => key.replaceAll(" ", "Space")).join(" ") || null,
      "data-way": layout === "pad" && wayOf(move),
      "data-key": move.label,
    };
    const [key] = move.keys.map(keyName);
    const label = layout === "row" || layout === "board" ? move.label.match(/-?\d+$/)[0] : move.label;
    const hint = key && key !== label && h("kbd", { "aria-hidden": "true" }, key);
    return h("button.move", attributes, label, hint || null);
  });
  const selector = `.${layout}${layout === "board" && byColumns ? ".by-columns" : ""}`;
  const grid = h(selector, { role: "group", "aria-label": "Moves" }, nodes);
  grid.style.setProperty("--side", Math.sqrt(moves.length));
  // A disabled button would lose the focus with every move.
  const open = (isOpen) =>
    nodes.forEach((button, index) => {
      const state = String(!(isOpen && moves[index].legal));
      if (button.ariaDisabled !== state) button.ariaDisabled = state;
    });
  const mark = (held) =>
    nodes.forEach((button, index) => button.classList.toggle("held", moves[index] === held));
  const notes = optionNotes(moves.map((move) => [move.label, move.note]));
  const [above, below] = layout === "row" ? [null, described(hints)] : [described(hints), null];
  return { node: h(".stack", above, grid, below, notes), layout, open, mark };
}
