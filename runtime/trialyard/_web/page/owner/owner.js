// The owner's page: shows the screen that the address names.

import { here } from "./address.js";
import { compareScreen } from "./compare.js";
import { fill, h } from "../shared/dom.js";
import { runScreen } from "./run.js";
import { runsScreen, tournamentsScreen } from "./runs.js";
import { restoreScroll, saveScroll } from "./scroll.js";
import { startScreen } from "./start.js";
import { trialScreen } from "./trial.js";
import { trialsScreen } from "./trials.js";

const SCREENS = new Map([
  ["start", [startScreen, startScreen]],
  ["runs", [runsScreen, runScreen]],
  ["compare", [compareScreen, compareScreen]],
  ["trials", [trialsScreen, trialScreen]],
  ["tournaments", [tournamentsScreen, runScreen]],
]);

const main = document.querySelector("main");
let leaving = new AbortController();

async function open() {
  saveScroll();
  leaving.abort();
  leaving = new AbortController();
  const { signal } = leaving;
  const { path, query } = here();
  const [named, id] = path.split("/");
  const section = SCREENS.has(named) ? named : "start";
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent =
      link.hash === `#/${section === "compare" ? "runs" : section}` ? "page" : null;
  }
  const show = (title, ...children) => {
    if (signal.aborted) return;
    document.title = `${title} · trialyard`;
    fill(main, children).focus({ preventScroll: true });
    restoreScroll();
  };
  try {
    const screen = SCREENS.get(section)[id ? 1 : 0];
    await screen({ id: id && decodeURIComponent(id), query, show, signal });
  } catch (error) {
    if (!signal.aborted)
      show("Error", h("h1", "This cannot be shown"), h("p.card.text", error.message));
  }
}

addEventListener("hashchange", open);
open();
