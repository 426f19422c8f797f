// The owner's page: shows the screen that the address names.

import { here } from "./address.js";
import { fill, h } from "./dom.js";
import { startScreen } from "./start.js";
import { tournamentScreen, tournamentsScreen } from "./tournaments.js";
import { trialScreen } from "./trial.js";
import { trialsScreen } from "./trials.js";

const SCREENS = new Map([
  ["start", [startScreen, startScreen]],
  ["trials", [trialsScreen, trialScreen]],
  ["tournaments", [tournamentsScreen, tournamentScreen]],
]);

const main = document.querySelector("main");
let leaving = new AbortController();

async function open() {
  leaving.abort();
  leaving = new AbortController();
  const { signal } = leaving;
  const { path, query } = here();
  const [named, id] = path.split("/");
  const section = SCREENS.has(named) ? named : "start";
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#/${section}` ? "page" : null;
  }
  const show = (title, ...children) => {
    document.title = `${title} · trialyard`;
    fill(main, children).focus({ preventScroll: true });
    scrollTo(0, 0);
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
