// How a trial's sources and participants are doing.

import { badge, h, table } from "../shared/dom.js";
import { count, duration } from "../shared/format.js";

const TONES = { ok: "good", failing: "failed", finished: "finished" };

/** An error of several lines holds a traceback or a piece of a file, whose columns must line up. */
export const errorText = (text) =>
  text.trim().includes("\n") ? h("pre", { tabindex: 0 }, text.trimEnd()) : text;

export function sourceItem(source) {
  const isStale = source.stale && source.status !== "failing";
  const status = isStale
    ? badge("stale", "warning")
    : badge(source.status, TONES[source.status] ?? "");
  const read = source.last_success ? `read ${duration(source.staleness)} ago` : "never read";
  return h(
    "div",
    h(
      ".inline",
      h("b", source.name),
      status,
      h("span.muted", `${count(source.items, "item")}, ${read}`),
    ),
    h(".hint", source.origin),
    source.last_error ? h("p.hint.error", `Last error: ${source.last_error}`) : null,
  );
}

export function diagnosticsTable(diagnostics) {
  const entries = Object.entries(diagnostics);
  const tokens = ({ tokens: { prompt, completion } }) => prompt + completion;
  const hasModels = entries.some(([, each]) => each.model || tokens(each));
  const hasRefusals = entries.some(([, each]) => each.refused_actions);
  const figures = {
    Latency: (each) => duration(each.latency.p50),
    p90: (each) => duration(each.latency.p90),
    p99: (each) => duration(each.latency.p99),
    Timeouts: (each) => each.timeouts,
    Defaults: (each) => each.defaults_used,
    ...(hasRefusals && { Refused: (each) => each.refused_actions }),
    ...(hasModels && { Retries: (each) => each.retries, Tokens: tokens }),
  };
  const column = (name) => (/^p\d/.test(name) ? ".right.optional" : ".right");
  const headings = [
    "Participant",
    ...Object.keys(figures).map((name) => h(`th${column(name)}`, name)),
  ];
  const row = ([name, each]) => [
    [
      name,
      " ",
      h(
        "span.hint",
        [each.model ?? each.implementation, each.endpoint].filter(Boolean).join(" at "),
      ),
    ],
    ...Object.entries(figures).map(([name, figure]) => h(`td${column(name)}`, figure(each))),
  ];
  const error = ([name, each]) =>
    each.last_error && h(".hint.error", errorText(`${name}: ${each.last_error}`));
  return [table(headings, entries.map(row)), entries.map(error).filter(Boolean)];
}

export function failureReport({ error, traceback }, tickLink) {
  const causes = {
    code: "Its code failed",
    timeout: "It ran out of time",
    connection: "Its connection failed",
  };
  const fact = (name, value) => h("div", h("dt", name), h("dd.text", value));
  return [
    h(
      "dl.record",
      fact("Participant", h("b", error.participant)),
      fact("When", error.tick === null ? "Before the first tick" : tickLink(error.tick)),
      fact("Cause", causes[error.kind] ?? error.kind),
      fact("Message", errorText(error.message)),
    ),
    traceback ? h("pre", { tabindex: 0, "aria-label": "Traceback" }, traceback.trimEnd()) : null,
  ];
}
