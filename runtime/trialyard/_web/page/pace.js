// The control for a trial's `tick_interval`.

import { chip, h } from "./dom.js";

export function paceField(interval) {
  const limits = { type: "number", min: 0.001, step: "any", required: true };
  const seconds = h("input", { ...limits, "aria-label": "Seconds a tick" });
  const clock = h("label.seconds", seconds, h("span.muted", "seconds a tick"));
  const onchange = () => (clock.hidden = seconds.disabled = !timed.control.checked);
  const kind = (text) => chip(text, { type: "radio", name: "pace", onchange });
  const [fast, timed, manual] = ["Full speed", "On the clock", "Manual"].map(kind);

  function set(to) {
    (to === "manual" ? manual : to ? timed : fast).control.checked = true;
    seconds.value = to > 0 ? to : 1;
    onchange();
  }

  set(interval);
  return {
    node: h("fieldset.field", h("legend.label", "Pace"), h(".chips", fast, timed, manual, clock)),
    read: () =>
      manual.control.checked ? "manual" : timed.control.checked ? seconds.valueAsNumber : 0,
    set,
  };
}
