// An environment's picture. In an <img>, from a data address, an SVG can run and load nothing.

import { get, latestOnly, Refused, send } from "./api.js";
import { h } from "./dom.js";

export function picture(signal) {
  const image = h("img", { alt: "The environment's picture" });
  const node = h("figure.card.picture", { hidden: true }, image);
  image.addEventListener("load", () => (node.hidden = false));
  image.addEventListener("error", () => (node.hidden = true));

  let isDrawn = false;
  // After a game's end its server may stop, so the last picture is asked for only once.
  const fetchLatest = latestOnly(async (path, isLast = false) => {
    isDrawn = false;
    try {
      const blob = await (isLast ? send("GET", path) : get(path, signal));
      if (blob) image.src = await dataAddress(blob);
      else node.hidden = true;
      isDrawn = !!blob;
    } catch (error) {
      if (error instanceof Refused) node.hidden = true;
      else if (!isLast && error.name !== "AbortError") throw error;
    }
  });
  /** Gives whether there was a picture. */
  const load = (...values) => fetchLatest(...values).then(() => isDrawn);
  return { node, load };
}

function dataAddress(blob) {
  return new Promise((resolve) => {
    const reader = new FileReader();
    reader.addEventListener("loadend", () => resolve(reader.result));
    reader.readAsDataURL(blob);
  });
}
