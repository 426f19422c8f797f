// How a seat stands: its heading with the countdown, and at the end who won.

import { badge, fill, h } from "../shared/dom.js";
import { number } from "../shared/format.js";
import { changeDetector } from "../shared/json.js";

const COUNTDOWN_MS = 100;
const NAMES = new Intl.ListFormat("en");

/** Whether the game is over but for its coach's reward for the last move. */
export const isLastCall = (seat) => seat.status !== "over" && (seat.last_call ?? null) !== null;

function statusOf(seat) {
  if (seat.status === "over") return ["Game over", "finished"];
  if (isLastCall(seat)) return ["Last move", "good"];
  if (!seat.has_begun) return ["Not started", "pending"];
  if (seat.is_fast && seat.tick !== null) return ["Playing", "good"];
  return seat.status === "must_act" ? ["Your turn", "good"] : ["Waiting", ""];
}

export function heading({ name: own, coached, side, scenario }) {
  const name = coached === null ? own : `Coach of ${coached}`;
  const [status, facts] = [h("span", { role: "status" }), h("p.facts")];
  const [seconds, bar] = [h("span.number", { role: "timer" }), h(".countdown", { hidden: true })];
  const factsChanged = changeDetector();
  let [closesAt, interval, isDue] = [null, 0, false];

  function countDown() {
    const left = closesAt === null ? 0 : Math.max(closesAt - performance.now(), 0) / 1000;
    const time = `${interval < 3 ? left.toFixed(1) : Math.ceil(left)} s`;
    const text = !left ? "" : isDue ? `${time} left` : `next in ${time}`;
    if (seconds.textContent !== text) fill(seconds, text);
    bar.hidden = !(left && isDue);
    if (left) bar.style.setProperty("--left", Math.min(left / interval, 1));
  }
  setInterval(countDown, COUNTDOWN_MS);

  function show(seat) {
    const [label, tone] = statusOf(seat);
    if (status.textContent !== label) {
      fill(status, badge(label, tone));
      document.title = `${label} · ${name}`;
    }
    const told = [
      scenario !== "default" && scenario,
      side && `${coached === null ? "your" : "its"} side: ${side}`,
      seat.tick !== null && `tick ${seat.tick}`,
      `return ${number(seat.return)}`,
    ].filter(Boolean);
    if (factsChanged(told)) fill(facts, ...told.map((fact) => h("span.number", fact)));
    const isTimed = seat.seconds_left !== null && !seat.is_fast;
    closesAt = isTimed ? performance.now() + 1000 * seat.seconds_left : null;
    [interval, isDue] = [seat.tick_interval, seat.status === "must_act"];
    if (isLastCall(seat)) {
      closesAt = performance.now() + 1000 * seat.last_call;
      [interval, isDue] = [seat.last_call, true];
    }
    countDown();
  }

  const top = h(".heading", h("h1", name), h(".inline", seconds, status));
  return { node: h("header.standing", top, facts, bar), show };
}

export function ending(seat, coached) {
  const whose = coached === null ? "Your return" : `The return of ${coached}`;
  const score = `${whose} is ${number(seat.return)}`;
  return [
    seat.result && h("p.score", verdict(seat.result, coached === null)),
    h(seat.result ? "p" : "p.score", score),
    seat.reason ? h("p.muted.text", seat.reason) : null,
    !seat.has_ended && h("p.muted", "The result comes here when the whole game has ended."),
  ];
}

function verdict({ kind, winners, own, is_team: isTeam }, isPlayer) {
  if (kind === "draw") return "It is a draw";
  if (kind === "level") return "All sides have the same return";
  if (!winners.length) return "Nobody won";
  const isOwn = isPlayer && own !== null;
  const others = winners.filter((each) => each !== own);
  if (kind === "highest") {
    const names = isOwn ? [isTeam ? "your team" : "you", ...others] : winners;
    return `Highest return: ${NAMES.format(names)}`;
  }
  if (!isOwn) return `${NAMES.format(winners)} won`;
  const won = isTeam ? "Your team won" : "You won";
  return others.length ? `${won}, with ${NAMES.format(others)}` : won;
}
