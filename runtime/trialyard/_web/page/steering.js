// What the owner can do to a live trial.

import { ROOT, send } from "./api.js";
import { card, chip, form, h, labelled, notice } from "./dom.js";
import { textBox } from "./fields.js";
import { paceField } from "./pace.js";

const STOP_FREELY_MS = 5 * 60_000;

const waiting = ({ waiting_for: names }) => (names.length ? names.join(", ") : "the actors");

/** `path` is the trial's route. `changed` is called after each thing that was done. */
export function steering(path, names, trial, changed) {
  let interval = trial.tick_interval;
  const call = async (method, part, body) => {
    const answer = await send(method, path + part, body);
    changed(answer);
    return answer;
  };

  const text = textBox({ required: true, placeholder: "News from outside" });
  const to = names.map((name) => chip(name, { type: "checkbox", value: name }));
  async function signal(say) {
    const some = to.filter((box) => box.control.checked).map((box) => box.control.value);
    const signals = [{ text: text.value, source: "owner" }];
    const answer = await call("POST", "/signals", { signals, to: some.length ? some : undefined });
    text.value = "";
    say(answer.waiting_for ? `Sent. The trial is waiting for ${waiting(answer)}.` : "");
  }

  const pace = paceField(interval);
  const paceForm = form(() => call("PATCH", "", { tick_interval: pace.read() }), pace.node);
  paceForm.addEventListener("change", () => paceForm.requestSubmit());

  const outcome = notice();
  async function tick() {
    const answer = await call("POST", "/tick", {});
    if (answer.waiting_for) outcome.say(`Tick ${answer.tick} is waiting for ${waiting(answer)}.`);
  }
  async function stop() {
    const isYoung = Date.now() - Date.parse(trial.started) < STOP_FREELY_MS;
    if (isYoung || confirm("Stop this trial for good?")) await call("DELETE", "");
  }
  const button = (selector, label, work) =>
    h(selector, { onclick: () => outcome.attempt(work) }, label);

  const addressees = h("fieldset.field", h("legend.label", "Only to"), h(".chips", to));
  return {
    buttons: h(
      ".inline",
      outcome.node,
      button("button", "One tick", tick),
      button("button.danger", "Stop", stop),
    ),
    node: card("Steer").show(
      form(
        signal,
        h(".joined", labelled("Signal", text), h("button.primary", "Send")),
        names.length > 1 && addressees,
      ),
      paceForm,
    ),
    showPace(to) {
      if (to !== interval) pace.set((interval = to));
    },
  };
}

export function seatLinks(seats) {
  const outcome = notice();
  const row = ([name, link]) => {
    const href = new URL(`seat/${link.split("/").pop()}`, ROOT).href;
    const onfocus = () => address.select();
    const address = h("input", {
      readonly: true,
      value: href,
      "aria-label": `Link for ${name}`,
      onfocus,
    });
    const copy = async () => {
      address.select();
      try {
        await navigator.clipboard.writeText(href);
      } catch {
        // Over plain HTTP only localhost has the clipboard's API.
        if (!document.execCommand("copy")) return outcome.say("Copy the selected link.");
      }
      outcome.say(`Copied the link for ${name}.`);
    };
    const take = { href, target: "_blank", rel: "noopener", "aria-label": `Take seat ${name}` };
    return h(
      ".seat-link",
      h("b", name),
      address,
      h("button", { onclick: copy }, "Copy"),
      h("a.button.primary", take, "Take seat"),
      h("p.hint", "An agent can play it over MCP at ", h("code", `${href}/mcp`)),
    );
  };
  const rows = Object.entries(seats).map(row);
  return card("Open seats").show(rows.length > 0 && [rows, outcome.node]);
}
