// A trial's notes, and the owner's ratings and comments on it, an actor or a tick.

import { send } from "../shared/api.js";
import { card, fill, form, h, labelled, notice, refill } from "../shared/dom.js";
import { textBox } from "../shared/fields.js";
import { moment } from "../shared/format.js";
import { inFormWords, sendingButton } from "../shared/sending.js";
import { view } from "../shared/values.js";

const AUTHOR = "owner";
const RATINGS = [1, 2, 3, 4, 5];

/** `notes` are the trial's, or null if the server has no store. */
export function notesCard(path, notes, subjects, position, tickLink) {
  if (notes === null) {
    const why = h(
      "p.muted",
      "This server runs with --no-record, so it has nowhere to keep ratings and comments.",
    );
    return { node: card("Notes").show(why), showTick() {} };
  }
  const [list, outcome] = [h("ol.judgements"), notice()];
  const option = (name) => h("option", { value: name }, name);
  const whole = h("option", { value: "" }, "The whole trial");
  const about = h(
    "select",
    { "aria-label": "About", onchange: light },
    whole,
    subjects.map(option),
  );
  // A live trial would move on to another tick while the comment is being written.
  const onchange = () => (atTick.checked ? position.hold(position.tick()) : light());
  const [atTick, tickText] = [h("input", { type: "checkbox", onchange }), h("span")];
  const subject = () => ({
    actor: about.value || null,
    tick: atTick.checked ? position.tick() : null,
  });

  async function change(method, part, body) {
    ({ notes } = await inFormWords(() => send(method, `${path}/notes${part}`, body)));
    draw();
  }
  const add = (name, value, on) => change("POST", "", { name, value, author: AUTHOR, ...on });
  async function remove(note) {
    try {
      await change("DELETE", `/${note.id}`);
    } catch (error) {
      if (error.status !== 404) throw error;
      await change("GET", ""); // another tab has removed or replaced it
    }
  }

  const ownRatings = ({ actor, tick }) =>
    notes.filter(
      (note) =>
        note.name === "rating" &&
        note.author === AUTHOR &&
        note.actor === actor &&
        note.tick === tick,
    );
  const rate = (value) => add("rating", value, { ...subject(), replace: true });
  const stars = RATINGS.map((value) =>
    sendingButton("button.quiet", "★", outcome, () => rate(value), {
      "aria-label": `Rate ${value} of 5`,
      title: `${value} of 5`,
    }),
  );

  function light() {
    const given = ownRatings(subject()).at(-1)?.value;
    stars.forEach((star, index) => {
      star.classList.toggle("lit", index < given);
      star.ariaPressed = String(index + 1 === given);
    });
  }

  const text = textBox({ required: true });
  async function comment() {
    if (text.value.trim()) await add("comment", text.value.trim(), subject());
    text.value = "";
  }

  function item(note) {
    const facts = [
      note.actor,
      note.tick !== null && tickLink(note.tick),
      note.author && `by ${note.author}`,
      moment(note.created),
    ];
    const isSure = () =>
      note.author === AUTHOR || confirm(`Remove the note “${note.name}” for good?`);
    const shown = facts.filter(Boolean).map((fact) => h("span", fact));
    return h(
      "li",
      h("div", content(note), h("p.facts.hint", shown)),
      sendingButton("button.quiet", "Remove", outcome, () => isSure() && remove(note)),
    );
  }

  function draw() {
    refill(list, notes.map(item).reverse());
    light();
  }

  draw();
  return {
    node: card("Notes").show(
      h(".inline.subject", about, h("label.check", atTick, tickText)),
      h(".inline", h("span.label", "Rating"), h(".stars", stars)),
      form(comment, h(".joined", labelled("Comment", text), h("button", "Add"))),
      outcome.node,
      list,
    ),
    showTick(tick) {
      fill(tickText, `At tick ${tick}`);
      light();
    },
  };
}

function content({ name, value }) {
  if (name === "comment" && typeof value === "string") return h("p.text", value);
  if (name !== "rating" || !RATINGS.includes(value)) return view({ [name]: value });
  return h("p", h("span.rated", { "aria-hidden": "true" }, "★".repeat(value)), ` ${value} of 5`);
}
