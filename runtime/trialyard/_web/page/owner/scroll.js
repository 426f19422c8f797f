// Brings Back, Forward and a reload to where the page was scrolled. The browser cannot, since a
// screen is drawn only after its data has come.

history.scrollRestoration = "manual";

let entry = null; // the name of the history entry whose screen is shown
let waiting = new AbortController();

/** Call it before a screen is left. */
export function saveScroll() {
  waiting.abort();
  if (entry && scrollY) sessionStorage.setItem(entry, scrollY);
  else if (entry) sessionStorage.removeItem(entry);
}

/** Call it once a screen is shown. It follows the screen's growth until the reader takes over. */
export function restoreScroll() {
  entry = history.state?.entry ?? `scroll ${Date.now()} ${Math.random()}`;
  history.replaceState({ ...history.state, entry }, "");
  const wanted = Number(sessionStorage.getItem(entry));
  scrollTo(0, wanted);
  waiting.abort();
  if (Math.abs(scrollY - wanted) < 1) return;
  const { signal } = (waiting = new AbortController());
  const growth = new ResizeObserver(() => scrollTo(0, wanted));
  growth.observe(document.body);
  signal.addEventListener("abort", () => growth.disconnect());
  for (const name of ["wheel", "pointerdown", "keydown"]) {
    addEventListener(name, () => waiting.abort(), { signal, passive: true });
  }
}

addEventListener("pagehide", saveScroll);
