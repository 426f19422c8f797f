// The screen that starts a scenario.

import { get, ROOT, route, send } from "../shared/api.js";
import { badge, card, chip, fill, form, h, labelled } from "../shared/dom.js";
import { fields } from "../shared/fields.js";
import { isRecord, own, parse, same, stringify } from "../shared/json.js";
import { errorText } from "./health.js";
import { markdown } from "../shared/markdown.js";
import { paceField } from "./pace.js";
import { labelOf } from "../shared/schemas.js";
import { inFormWords } from "../shared/sending.js";
import { isEmpty } from "../shared/values.js";

export async function startScreen({ id, show, signal }) {
  const { scenarios, why_empty: why } = await get("scenarios", signal);
  if (!scenarios.length) {
    const link = h("a", { href: "#/trials" }, "See the recorded trials");
    return show("Start", h("h1", "Nothing to start"), h(".card.stack", h("p", why), h("p", link)));
  }
  const chosen = id ?? scenarios[0].id;
  const address = (scenario) => route`#/start/${scenario.id}`;
  const entry = (scenario) =>
    h(
      "a",
      { href: address(scenario), "aria-current": scenario.id === chosen && "true" },
      h(
        ".inline",
        h("b", scenario.name),
        scenario.tags.map((tag) => badge(tag, "")),
      ),
      h(".hint", summaryOf(scenario.description)),
    );
  const option = (each) =>
    h("option", { value: address(each), selected: each.id === chosen }, each.name);
  const select = h(
    "select",
    { onchange: () => (location.hash = select.value) },
    scenarios.map(option),
  );
  const settings = await get(route`scenarios/${chosen}`, signal).then(
    (scenario) => startCard(scenario, signal),
    (error) => {
      signal.throwIfAborted();
      return h(".card.failure.text", errorText(error.message));
    },
  );
  show(
    "Start",
    h("h1", "Start a trial"),
    h(
      ".split.start",
      h("nav.card.scenarios", { "aria-label": "Scenarios" }, scenarios.map(entry)),
      h(".stack", h(".narrow", labelled("Scenario", select)), settings),
    ),
  );
}

/** The first paragraph as plain text, since it goes inside a link. */
const summaryOf = (description) => markdown(description ?? "").querySelector("p")?.textContent;

/** The form of one scenario. What is typed in it is kept for as long as the tab is open. */
function startCard(scenario, signal) {
  const key = `start ${ROOT.pathname} ${scenario.id}`;
  const frame = card(scenario.name);
  // A draft is for the scenario as it was: the project may have changed, or be another.
  const basis = stringify(scenario);
  const saved = drafts.read(key);

  function draw(draft) {
    const { nodes, read } = startFields(scenario, draft);
    const keep = () => {
      drafts.write(key, { basis, draft: read(true) });
      reset.hidden = false;
    };
    const onclick = () => {
      drafts.write(key, null);
      draw({});
    };
    const reset = h("button.quiet", { type: "button", onclick, hidden: isEmpty(draft) }, "Reset");
    async function start() {
      if (!reset.hidden) keep(); // removing a row of a list fires no event
      const body = { scenario: scenario.id, wait_for_players: true, ...read(false) };
      const trial = await inFormWords(() => send("POST", "trials", body));
      if (signal.aborted) return;
      location.hash = route`#/trials/${trial.id}`;
      // The form stays busy while it is on the screen, so it starts no second trial.
      await new Promise(() => {});
    }
    const node = form(start, nodes, h(".inline", h("button.primary", "Start trial"), reset));
    for (const kind of ["input", "change"]) node.addEventListener(kind, keep);
    return frame.show(scenario.description ? markdown(scenario.description) : null, node);
  }

  return draw(saved?.basis === basis ? saved.draft : {});
}

/** A browser may forbid storage, or have no room. The form then works without it. */
const drafts = {
  read(key) {
    try {
      return parse(sessionStorage.getItem(key) ?? "null");
    } catch {
      return null;
    }
  },
  write(key, value) {
    try {
      sessionStorage.setItem(key, stringify(value));
    } catch {}
  },
};

/** `read(false)` gives the body of a request, and `read(true)` a draft to pass back in. */
function startFields(scenario, draft) {
  const given = { ...scenario, max_ticks: scenario.max_ticks || null, ...draft };
  const whole = { type: "number", min: 0, step: 1 };
  const seed = h("input", { ...whole, placeholder: "Random", value: given.seed });
  const ticks = h("input", { ...whole, placeholder: "No limit", value: given.max_ticks });
  const pace = paceField(given.tick_interval);
  const hasConfig = !isEmpty(scenario.config_form) || !isEmpty(scenario.config);
  const config = hasConfig && fields(configSchema(scenario), { value: given.config });
  if (config && config.node) showDefaults(config.node, scenario.config);
  const seats = scenario.seats.map((seat) => seatChoice(seat, draft));
  const [recorded, shared] = [given.record_pictures, given.public_picture].map((checked) =>
    h("input", { type: "checkbox", checked }),
  );

  function read(isDraft) {
    const typed = (input) => (isDraft ? input.value : wholeIn(input));
    const values = config ? config.read(isDraft) : undefined;
    const coached = seats.map(({ name, coach }) => [name, coach.value]).filter(([, each]) => each);
    return {
      seed: seed.value ? typed(seed) : undefined,
      max_ticks: typed(ticks),
      tick_interval: pace.read(),
      record_pictures: recorded.checked,
      public_picture: shared.checked,
      config: isDraft ? values : changes(scenario.config, values),
      open_seats: seats.filter((seat) => seat.open.checked).map((seat) => seat.name),
      coaches: coached.length ? Object.fromEntries(coached) : undefined,
    };
  }

  const hint = "A person who plays or coaches a seat gets a link to it on the next screen.";
  const rows = seats.map((seat) => seat.node);
  const option = (box, text, more) => h("div", h("label.check", box, text), h("p.hint", more));
  const pictures = [
    option(recorded, "Record pictures", "The replay then has the picture of every tick."),
    scenario.picture !== "public" &&
      option(
        shared,
        "Show the whole picture to the players",
        "A seat with no picture of its own then sees yours, with all that the game hides from it.",
      ),
  ];
  const nodes = [
    h("fieldset.field", h("legend.label", "Seats"), h(".seat-choices", rows), h("span.hint", hint)),
    pace.node,
    h(".columns", labelled("Seed", seed), labelled("Tick limit", ticks)),
    config?.node &&
      h(
        ".config",
        h("h3", "Config"),
        h("p.hint", "What is left empty keeps its default."),
        config.node,
      ),
    scenario.picture !== "none" &&
      h(
        "fieldset.field",
        h(
          "legend.label",
          scenario.picture === "unknown" ? "Pictures, if it draws any" : "Pictures",
        ),
        pictures,
      ),
  ];
  return { nodes, read };
}

const wholeIn = (input) =>
  parse(String(BigInt(/^\d+$/.test(input.value) ? input.value : +input.value)));

/** Who plays a seat, and who coaches it. What the scenario has settled cannot be taken away. */
function seatChoice({ name, implementation, open, coach: settled, coaches = [] }, draft) {
  const plays = chip("A person plays", {
    type: "checkbox",
    checked: open || !!draft.open_seats?.includes(name),
    disabled: open,
    "aria-label": `A person plays ${name}`,
  });
  const text = (each) => (each === "human" ? "A person coaches" : `Coach: ${each}`);
  const option = (value) =>
    h("option", { value, selected: value === own(draft.coaches, name) }, text(value));
  const coach = h(
    "select",
    { "aria-label": `Coach of ${name}` },
    h("option", { value: "" }, settled ? text(settled) : "No coach"),
    coaches.filter((each) => each !== settled).map(option),
  );
  const who = h("span.who", h("b", name), " ", h("span.muted", open ? "open" : implementation));
  return { name, open: plays.control, coach, node: h("div", who, plays, coach) };
}

/** An emptied field takes the scenario's value, so it says what that is. */
function showDefaults(node, defaults) {
  const show = () => {
    for (const control of node.querySelectorAll("[data-key]")) {
      const [key, choice] = control.dataset.key.split("=");
      const step = (value, name) => (isRecord(value) ? own(value, name) : undefined);
      const value = key.split(".").slice(1).reduce(step, defaults);
      if (isEmpty(value)) continue;
      const text = `Default: ${labelOf(value)}`;
      if (choice === "Not set") fill(control.nextElementSibling, text);
      else if (control.matches("select")) fill(control.options[0], text);
      else if (control.matches("textarea, [type=number]")) control.placeholder = text;
    }
  };
  show();
  node.addEventListener("change", show); // which may have made more fields
}

/** A config with no type has the fields that the scenario gives it. */
function configSchema({ config_form: schema, config }) {
  if (!isEmpty(schema) || !isRecord(config)) return schema;
  return {
    type: "object",
    properties: Object.fromEntries(Object.keys(config).map((key) => [key, {}])),
  };
}

function changes(before, after) {
  if (!isRecord(after)) return undefined;
  return Object.fromEntries(
    Object.entries(after).filter(([key, value]) => !same(value, own(before, key))),
  );
}
