// A seat's controls: a button for each move if they are few, and otherwise a form.

import { form, h, hintOf, notice, optionNotes, refill } from "./dom.js";
import { fields } from "./fields.js";
import { own, parse, same, stringify } from "./json.js";
import { labelOf, pathTo, resolve, valuesOf } from "./schemas.js";

const MOST_BUTTONS = 100;
const SMALLEST_BOARD = 9;
const ARROWS = { up: "↑", down: "↓", left: "←", right: "→" };
const DRAFT = `draft:${location.pathname}`;

/** A seat's controls. `play(action)` sends a move. `byColumns` numbers a square board downwards. */
export function moves(schema, play, { byColumns = false } = {}) {
  const node = h(".moves");
  let current = null;
  let shownChoices = null;
  let isOpen = false;

  const send = async (action) => {
    if (isOpen) await play(action);
  };

  function build(choices, value) {
    const listed = listedMoves(schema, schema, choices, "");
    const sendForm = async (action) => {
      if (!isOpen) throw new Error("It is not your turn yet. What you have entered is kept.");
      await play(action);
      sessionStorage.removeItem(DRAFT);
      build(shownChoices);
    };
    current = listed
      ? buttons(listed, send, byColumns)
      : actionForm(schema, choices, value, sendForm);
    refill(node, current.node);
    current.open(isOpen);
  }

  function show(choices, open) {
    isOpen = open;
    // A seat that waits has no choices, and its controls should not jump about meanwhile.
    if (!current || (open && !same(choices, shownChoices))) {
      shownChoices = choices;
      build(choices, current?.draft?.() ?? parse(sessionStorage.getItem(DRAFT) ?? "null"));
    }
    current.open(open);
  }

  document.addEventListener("keydown", (event) => {
    const isTaken = event.ctrlKey || event.metaKey || event.altKey || event.repeat;
    if (isTaken || !/^(\d|Arrow\w+)$/.test(event.key)) return;
    if (event.target.matches("input, textarea, select")) return;
    const button = node.querySelector(`[aria-keyshortcuts~="${event.key}"]`);
    if (button) event.preventDefault(); // an arrow would scroll the page too
    button?.click();
  });
  return { node, show };
}

/**
 * Every move as `{value, label, note, action, legal}`, if the action comes down to one short choice.
 * `hints` has the descriptions on the way to that choice.
 */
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

function buttons({ moves: listed, hints }, send, byColumns) {
  const outcome = notice();
  const areNumbers = listed.every((move) => Number.isInteger(move.value));
  const ways = listed.map((move) => move.label.toLowerCase());
  const isPad = Object.keys(ARROWS).every((way) => ways.includes(way));
  const nodes = listed.map((move, index) => {
    const way = isPad && own(ARROWS, ways[index]) ? ways[index] : null;
    const arrowKey = way && `Arrow${way[0].toUpperCase()}${way.slice(1)}`;
    const digit = areNumbers ? move.value : index + 1;
    const key = digit >= 0 && digit <= 9 ? digit : null;
    const onclick = () => move.legal && outcome.attempt(() => send(move.action));
    const attributes = {
      type: "button",
      onclick,
      "aria-keyshortcuts": arrowKey ? `${arrowKey} ${key ?? ""}`.trim() : key,
      "data-way": way,
      "data-key": move.label,
    };
    const shownKey = way ? ARROWS[way] : key;
    const hint = shownKey !== null && !areNumbers && h("kbd", { "aria-hidden": "true" }, shownKey);
    return h("button.move", attributes, move.label, hint);
  });
  const side = Math.sqrt(listed.length);
  const isRun = areNumbers && listed.at(-1).value - listed[0].value === listed.length - 1;
  const isBoard = isRun && Number.isInteger(side) && listed.length >= SMALLEST_BOARD;
  const layout = isBoard
    ? byColumns
      ? ".board.by-columns"
      : ".board"
    : areNumbers
      ? ".keys"
      : isPad
        ? ".options.pad"
        : ".options";
  const grid = h(layout, { role: "group", "aria-label": "Moves" }, nodes);
  grid.style.setProperty("--side", side);
  // A disabled button would lose the focus with every move.
  const open = (isOpen) =>
    nodes.forEach(
      (button, index) => (button.ariaDisabled = String(!(isOpen && listed[index].legal))),
    );
  const notes = optionNotes(listed.map((move) => [move.label, move.note]));
  const hint = hintOf(hints.filter(Boolean).join("\n"));
  return { node: h(".stack", hint, grid, notes, outcome.node), open };
}

function actionForm(schema, choices, value, send) {
  const isMessage = !!resolve(schema, schema).properties;
  const entry = fields(schema, { value, choices, label: isMessage ? "" : "Action" });
  const button = h("button.primary", { "data-key": "send" }, "Send");
  const submit = () => {
    const action = entry.read();
    if (action === undefined) throw new Error("Enter an action first.");
    return send(action);
  };
  const node = form(submit, entry.node, h("div", button));
  const draft = () => entry.read(true);
  for (const type of ["input", "change"]) {
    node.addEventListener(type, () => sessionStorage.setItem(DRAFT, stringify(draft() ?? null)));
  }
  return { node, draft, open: (isOpen) => (button.ariaDisabled = String(!isOpen)) };
}
