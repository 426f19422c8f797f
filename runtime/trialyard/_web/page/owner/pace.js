// The control for a trial's `tick_interval`.

import { chip, h } from "../shared/dom.js";

/** Keeps the focus where it is, or leaving a typed pace would first put that into effect. */
export const keepFocus = (event) => event.preventDefault();

export function paceField(interval) {
  const limits = { type: "number", min: 0.001, step: "any", required: true };
  const seconds = h("input", { ...limits, value: 1, "aria-label": "Seconds a tick" });
  const clock = h("label.seconds", seconds, h("span.muted", "seconds a tick"));

  // Each has a name of its own. In one group an arrow key would go from Manual to Full speed.
  const kinds = ["Full speed", "On the clock", "Manual"].map((text) => {
    const kind = chip(text, { type: "radio", name: text, onchange: () => choose(kind) });
    kind.addEventListener("mousedown", keepFocus);
    return kind;
  });
  const [fast, timed, manual] = kinds;

  function choose(kind) {
    for (const each of kinds) each.control.checked = each === kind;
    clock.hidden = seconds.disabled = kind !== timed;
  }

  /** `running` is the pace from before a manual one, which "On the clock" then offers. */
  function set(to, running = to) {
    if (running > 0) seconds.value = running;
    choose(to === "manual" ? manual : to ? timed : fast);
  }

  set(interval);
  return {
    node: h("fieldset.field", h("legend.label", "Pace"), h(".chips", kinds, clock)),
    read: () =>
      manual.control.checked ? "manual" : timed.control.checked ? seconds.valueAsNumber : 0,
    set,
  };
}
