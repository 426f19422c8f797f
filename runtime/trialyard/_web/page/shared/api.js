// Calls to the server, which may want a token and may be out of reach for a while.

import { fill } from "./dom.js";
import { parse, stringify } from "./json.js";
import { askForToken, savedToken } from "./token.js";

/** Where the app is mounted, which need not be the root of its host. */
export const ROOT = new URL("../..", import.meta.url);

const LONGEST_RETRY_MS = 5000;
const SILENCE_MS = 75_000; // longer than the server holds any poll

export class Refused extends Error {
  constructor(status, body) {
    const { detail = `The server answered with status ${status}.` } = body ?? {};
    super(Array.isArray(detail) ? detail.map((each) => each.msg).join("\n") : detail);
    this.status = status;
    this.detail = detail;
  }
}

class Unreachable extends Error {
  message = "The server cannot be reached. Try again in a moment.";
}

/** A template for a route, in which each value is escaped: route`trials/${id}`. */
export const route = (parts, ...values) =>
  String.raw({ raw: parts }, ...values.map(encodeURIComponent));

async function exchange(method, path, body, signal) {
  for (;;) {
    const token = savedToken();
    const headers = { "content-type": "application/json" };
    if (token) headers.authorization = `Bearer ${token}`;
    const limits = [signal, AbortSignal.timeout(SILENCE_MS)].filter(Boolean);
    const options = { method, headers, body: stringify(body), signal: AbortSignal.any(limits) };
    let response, content;
    try {
      response = await fetch(new URL(`api/${path}`, ROOT), { ...options, cache: "no-store" });
      content = await response.blob();
    } catch {
      signal?.throwIfAborted();
      throw new Unreachable();
    }
    const json = content.type.includes("json") ? parse(await content.text()) : null;
    signal?.throwIfAborted();
    if (response.ok) return json ?? (content.size ? content : null);
    if (response.status >= 502 && !json) throw new Unreachable(); // a proxy's own answer
    if (response.status !== 401) throw new Refused(response.status, json);
    await askForToken(token);
  }
}

export const send = (method, path, body) => exchange(method, path, body);

/** Fetches JSON, a Blob or null. It retries until the server answers, and warns meanwhile. */
export const get = (path, signal) => persist(path, path, signal);

/** A long poll. A retry asks for an answer at once, so that the warning can end. */
export const poll = (path, seconds, signal) =>
  persist(`${path}&wait=${seconds}`, `${path}&wait=0`, signal);

async function persist(path, retryPath, signal) {
  const banner = document.getElementById("connection");
  for (let delay = 250; ; delay = Math.min(2 * delay, LONGEST_RETRY_MS)) {
    try {
      const answer = await exchange("GET", path, undefined, signal);
      fill(banner);
      return answer;
    } catch (error) {
      if (error instanceof Refused) fill(banner);
      if (!(error instanceof Unreachable)) throw error;
      if (!banner.hasChildNodes()) fill(banner, "The connection is lost. Trying again…");
      await pause(delay, signal);
      path = retryPath;
    }
  }
}

export async function pause(milliseconds, signal) {
  await new Promise((resolve) => setTimeout(resolve, milliseconds));
  signal?.throwIfAborted();
}

/** Waits while the tab is hidden, so that nothing is fetched or drawn for nobody. */
export async function untilVisible() {
  while (document.hidden) {
    await new Promise((resolve) =>
      document.addEventListener("visibilitychange", resolve, { once: true }),
    );
  }
}

/** Runs `work` one call at a time. Of the calls that come meanwhile, only the last is made. */
export function latestOnly(work) {
  let next = null;
  let running = null;
  const drain = async () => {
    try {
      while (next) {
        const values = next;
        next = null;
        await work(...values);
      }
    } finally {
      running = null;
    }
  };
  return (...values) => {
    next = values;
    return (running ??= drain());
  };
}
