// A model's conversation, with its reasoning and tool calls, a page of turns at a time.
// For a seat that no model played, it has the observations and actions as text.

import { get, latestOnly, route } from "../shared/api.js";
import { h, notice, refill } from "../shared/dom.js";
import { changeDetector } from "../shared/json.js";
import { textView } from "../shared/values.js";

const LONGEST_UNFOLDED = 1200;
const PREVIEW = 400;

/**
 * Gives an element that loads itself, from `tick` on. Its `showTick(tick)` turns to that tick's
 * page and marks the turn. `tickLink(tick)` may give the link that heads a turn.
 */
export function transcript(trialId, actor, { signal, tick: first = null, tickLink } = {}) {
  tickLink ??= (tick) => h("a", { href: route`#/trials/${trialId}?tick=${tick}` }, `Tick ${tick}`);
  const turns = h("ol.turns", { tabindex: 0, "aria-label": `The turns of ${actor}` });
  const [pager, trouble] = [h(".heading"), notice()];
  const items = new Map(); // by tick, so that what the reader has unfolded stays so
  let page = null;

  function item({ tick, passages }) {
    if (!items.has(tick)) items.set(tick, { node: h("li.turn"), hasChanged: changeDetector() });
    const { node, hasChanged } = items.get(tick);
    if (hasChanged(passages)) refill(node, tickLink(tick), passages.map(passage));
    return node;
  }

  function draw() {
    const ticks = page.turns.map((turn) => turn.tick);
    for (const tick of items.keys()) if (!ticks.includes(tick)) items.delete(tick);
    refill(turns, ticks.length ? page.turns.map(item) : h("li.muted", "It has had no turn."));
    const turn = (text, tick) =>
      tick !== null && h("button", { onclick: () => showTick(tick), "data-key": text }, text);
    const buttons = h(".inline", turn("Earlier ticks", page.earlier), turn("Later ticks", page.later));
    refill(pager, h("span.hint", `Ticks ${ticks[0]} to ${ticks.at(-1)}`), buttons);
    pager.hidden = !buttons.hasChildNodes();
  }

  const holds = (tick) =>
    page?.turns.length > 0 &&
    tick > (page.earlier === null ? -1 : page.turns[0].tick - 1) &&
    tick < (page.later ?? page.turns.at(-1).tick);

  const load = latestOnly(async (tick) => {
    if (!holds(tick ?? 0)) {
      page = await get(
        route`trials/${trialId}/transcript?actor=${actor}&tick=${tick ?? 0}`,
        signal,
      );
      draw();
    }
    const at = tick === null ? null : page.turns.findLast((turn) => turn.tick <= tick)?.tick;
    for (const [each, { node }] of items) node.ariaCurrent = each === at ? "true" : null;
    turns.scrollTop = items.get(at)?.node.offsetTop ?? 0; // scrollIntoView would move the page too
  });
  const showTick = (tick) => trouble.attempt(() => load(tick));

  showTick(first);
  return Object.assign(h(".transcript.stack", turns, pager, trouble.node), { showTick });
}

function passage({ kind, heading, text }) {
  const whole = h("div", textView(text));
  if (kind === "system") return h("details.passage.system", h("summary.hint", heading), whole);
  const node = h(`.passage.${kind}-text`, h(".hint", heading));
  if (text.length <= LONGEST_UNFOLDED) {
    if (text) node.append(whole);
    return node;
  }
  const onclick = () => start.replaceWith(whole);
  const more = h("button.quiet.link", { onclick }, "Show all");
  const start = h("div", textView(`${text.slice(0, PREVIEW)}… `), more);
  node.append(start);
  return node;
}
