// The screen that starts a scenario.

import { get, route, send } from "./api.js";
import { badge, card, chip, form, h, labelled } from "./dom.js";
import { fields } from "./fields.js";
import { isRecord, own, parse, same } from "./json.js";
import { paceField } from "./pace.js";
import { isEmpty } from "./values.js";

export async function startScreen({ id, show, signal }) {
  const { scenarios } = await get("scenarios", signal);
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
      h(".hint", scenario.description),
    );
  const option = (each) =>
    h("option", { value: address(each), selected: each.id === chosen }, each.name);
  const select = h(
    "select",
    { onchange: () => (location.hash = select.value) },
    scenarios.map(option),
  );
  const settings = await get(route`scenarios/${chosen}`, signal).then(startCard, (error) => {
    signal.throwIfAborted();
    return h("p.card.failure.text", error.message);
  });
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

function startCard(scenario) {
  const whole = { type: "number", min: 0, step: 1 };
  const seed = h("input", { ...whole, placeholder: "Random" });
  const ticks = h("input", {
    ...whole,
    placeholder: "No limit",
    value: scenario.max_ticks || null,
  });
  const pace = paceField(scenario.tick_interval);
  const pictures = h("input", { type: "checkbox", checked: scenario.record_pictures });
  const hasConfig = !isEmpty(scenario.config_form) || !isEmpty(scenario.config);
  const config = hasConfig && fields(configSchema(scenario), { value: scenario.config });
  const seats = scenario.seats.map(({ name, implementation, open }) => {
    const attributes = { type: "checkbox", value: name, checked: open, disabled: open };
    return chip([name, h("small.muted", open ? "open" : implementation)], {
      ...attributes,
      "aria-label": name,
    });
  });

  async function start() {
    const wholeIn = (input) =>
      parse(String(BigInt(/^\d+$/.test(input.value) ? input.value : +input.value)));
    const trial = await send("POST", "trials", {
      scenario: scenario.id,
      seed: seed.value ? wholeIn(seed) : undefined,
      max_ticks: wholeIn(ticks),
      tick_interval: pace.read(),
      record_pictures: pictures.checked,
      config: config ? changes(scenario.config, config.read()) : undefined,
      open_seats: seats.filter((seat) => seat.control.checked).map((seat) => seat.control.value),
    });
    location.hash = route`#/trials/${trial.id}`;
  }

  const hint = h("span.hint", "Each open seat gets a link, by which a person plays it.");
  return card(scenario.name).show(
    scenario.description ? h("p.muted", scenario.description) : null,
    form(
      start,
      h("fieldset.field", h("legend.label", "Open seats"), h(".chips", seats), hint),
      pace.node,
      h(".columns", labelled("Seed", seed), labelled("Tick limit", ticks)),
      config?.node && h(".config", h("h3", "Config"), config.node),
      h("label.check", pictures, "Record pictures, for the replay"),
      h("div", h("button.primary", "Start trial")),
    ),
  );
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
