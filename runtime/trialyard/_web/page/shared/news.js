// Signals and messages, as the owner and a seat both see them.

import { h } from "./dom.js";
import { brief, isEmpty } from "./values.js";

const addressed = (from, to) => (to?.length ? `${from} → ${to.join(", ")}` : from);

const item = (kind, heading, text, more) =>
  h(`.news.${kind}`, h(".hint", heading), h(".text", text), more ? h(".hint", more) : null);

/** One signal. Its addressees are not shown if they are `everyone`. */
export function signalItem({ text, source, data, to }, everyone = []) {
  const heading = source ? `Signal from ${source}` : "Signal";
  const some = to?.length === everyone.length ? null : to;
  return item("signal", addressed(heading, some), text, !isEmpty(data) && brief(data));
}

export function messageItem({ sender, to, payload }) {
  const isWrapped = payload?.["@type"] && Object.keys(payload).length === 2 && "value" in payload;
  return item(
    "message",
    addressed(`Message from ${sender}`, to),
    brief(isWrapped ? payload.value : payload),
  );
}
