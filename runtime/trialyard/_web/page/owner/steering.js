// What the owner can do to a live trial.

import { latestOnly, ROOT, send } from "../shared/api.js";
import { card, chip, fill, form, h, labelled, notice } from "../shared/dom.js";
import { textBox } from "../shared/fields.js";
import { keepFocus, paceField } from "./pace.js";
import { inFormWords, sendingButton } from "../shared/sending.js";

const STOP_FREELY_MS = 5 * 60_000;

const waiting = ({ waiting_for: names }) => (names.length ? names.join(", ") : "the actors");

/** `path` is the trial's route. `changed` is called after each thing that was done. */
export function steering(path, names, trial, changed) {
  let [interval, running] = [trial.tick_interval, "manual"];
  let changedAt = 0;
  const call = async (method, part, body) => {
    const answer = await inFormWords(() => send(method, path + part, body));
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

  // Not a `form`, which would drop a choice that is made while another is on its way.
  const [pace, paceOutcome] = [paceField(interval), notice()];
  const changePace = latestOnly(async (wanted) => {
    if ((wanted || null) === interval) return;
    changedAt = Infinity;
    try {
      await call("PATCH", "", { tick_interval: wanted });
      if (interval !== "manual") running = interval;
      interval = wanted || null;
    } finally {
      changedAt = performance.now();
    }
  });
  const setPace = (wanted) => changePace(wanted).finally(drawPace);
  const onsubmit = (event) => {
    event.preventDefault();
    paceOutcome.attempt(() => setPace(pace.read()));
  };
  const onchange = () => paceForm.requestSubmit();
  const paceForm = h("form.stack", { onsubmit, onchange }, pace.node, paceOutcome.node);

  const outcome = notice();
  async function tick() {
    const answer = await call("POST", "/tick", {});
    if (answer.waiting_for) outcome.say(`Tick ${answer.tick} is waiting for ${waiting(answer)}.`);
  }
  async function stop() {
    const isYoung = Date.now() - Date.parse(trial.started) < STOP_FREELY_MS;
    if (isYoung || confirm("Stop this trial for good?")) await call("DELETE", "");
  }
  const toggle = () => setPace(interval === "manual" ? (running ?? 0) : "manual");
  const pause = sendingButton("button", "Pause", outcome, toggle, { onmousedown: keepFocus });

  function drawPace() {
    const isManual = interval === "manual";
    pace.set(interval, isManual ? running : interval);
    fill(pause, isManual ? "Resume" : "Pause").hidden = isManual && running === "manual";
  }
  drawPace();

  const addressees = h("fieldset.field", h("legend.label", "Only to"), h(".chips", to));
  return {
    buttons: h(
      ".inline",
      outcome.node,
      pause,
      sendingButton("button", "One tick", outcome, tick),
      sendingButton("button.danger", "Stop", outcome, stop),
    ),
    node: card("Steer").show(
      form(
        signal,
        h(".joined", labelled("Signal", text), h("button.primary", "Send")),
        names.length > 1 && addressees,
      ),
      paceForm,
    ),
    tickIfManual: () => interval === "manual" && outcome.attempt(tick),
    /** A page that was asked for before the latest change may still have the old pace. */
    showPace(page, askedAt) {
      const isSame = page.tick_interval === interval && page.running_pace === running;
      if (isSame || askedAt < changedAt) return;
      [interval, running] = [page.tick_interval, page.running_pace];
      drawPace();
    },
  };
}

export function seatLinks(seats, names) {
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
    const take = names.includes(name)
      ? `Take seat ${name}`
      : `Coach ${name.replace(/\.coach$/, "")}`;
    return h(
      ".seat-link",
      h("a.button.primary", { href, target: "_blank", rel: "noopener" }, take),
      address,
      h("button", { onclick: copy }, "Copy"),
      h("p.hint", "An agent can play it over MCP at ", h("code", `${href}/mcp`)),
    );
  };
  const rows = Object.entries(seats).map(row);
  const lead = h(
    "p",
    "Open your own seat in a new tab, or send its link to whoever plays it. ",
    h("span.muted", "This screen shows everything, also what a seat may not see."),
  );
  const node = card("Open seats").show(rows.length > 0 && [lead, rows, outcome.node]);
  node.classList.add("open-seats");
  return node;
}
