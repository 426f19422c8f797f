// Moves through a trial's ticks. At its right end it follows a live trial.

import { fill, h, svg } from "../shared/dom.js";

const PLAY_MS = 500;
const USES_ARROWS = "input:not([type=radio], [type=checkbox], [type=range]), textarea, select, pre";
const ICONS = {
  back: "M3 3h2v10H3zM13 3v10L6 8z",
  on: "M11 3h2v10h-2zM3 3v10l7-5z",
  play: "M4 2v12l10-6z",
  pause: "M3.5 2.5h3v11h-3zM9.5 2.5h3v11h-3z",
};

const icon = (name) =>
  svg("svg", { width: 16, height: 16, "aria-hidden": "true" }, svg("path", { d: ICONS[name] }));

/**
 * `onMove` is called whenever the viewer changes `tick`, and `onBeyond` when they press the right
 * arrow at the end of a live trial.
 */
export function scrubber(onMove, onBeyond, signal) {
  let [first, last] = [0, 0];
  let chosen = null; // null follows the last
  let timer = null;
  let isLive = false;

  const button = (label, name, onclick) =>
    h("button", { "aria-label": label, title: label, onclick }, icon(name));
  const play = button("Play the replay", "play", () => setPlaying(!timer));
  const range = h("input", {
    type: "range",
    "aria-label": "Tick",
    oninput: () => go(range.valueAsNumber),
  });
  const place = h("span.place");
  const latest = h("button.latest", { onclick: () => go(Infinity) }, "Live");
  const steps = [
    button("Previous tick", "back", () => go(tick() - 1)),
    play,
    button("Next tick", "on", () => go(tick() + 1)),
  ];
  const tick = () => Math.max(Math.min(chosen ?? last, last), first);

  function draw() {
    Object.assign(range, { min: first, max: last, value: tick() });
    fill(place, `${tick()} / ${last}`).style.minWidth = `${2 * String(last).length + 2}ch`;
    latest.hidden = !isLive;
    latest.ariaPressed = String(chosen === null);
  }

  function move(to) {
    chosen = to >= last ? null : Math.max(to, first);
    if (chosen === null) setPlaying(false);
    draw();
    onMove();
  }

  function go(to) {
    setPlaying(false);
    move(to);
  }

  function setPlaying(playing) {
    clearInterval(timer);
    timer = playing ? setInterval(() => move(tick() + 1), PLAY_MS) : null;
    play.ariaLabel = play.title = playing ? "Pause the replay" : "Play the replay";
    fill(play, icon(playing ? "pause" : "play"));
    if (playing && chosen === null) move(first);
  }

  const onKey = (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    const isTaken = event.altKey || event.metaKey || event.ctrlKey;
    if (!step || isTaken || event.target.matches(USES_ARROWS)) return;
    event.preventDefault();
    // A key that is held to reach the end must not go on to play the trial.
    if (step > 0 && isLive && chosen === null && !event.repeat) onBeyond();
    else go(tick() + step);
  };
  document.addEventListener("keydown", onKey, { signal });
  signal.addEventListener("abort", () => clearInterval(timer));

  return {
    node: h(".card.scrubber", steps, range, place, latest),
    go,
    /** As `go`, but it stays there even if that is the latest tick of a live trial. */
    hold(to) {
      setPlaying(false);
      chosen = Math.max(Math.min(to, last), first);
      draw();
      onMove();
    },
    tick,
    follows: () => chosen === null,
    span(from, to, live) {
      [first, last, isLive] = [from, Math.max(from, to), live];
      draw();
    },
  };
}
