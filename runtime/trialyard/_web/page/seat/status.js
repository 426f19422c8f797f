// How a seat stands: its heading with the countdown, and at the end who won.

import { badge, fill, h } from "../shared/dom.js";
import { number } from "../shared/format.js";
import { changeDetector } from "../shared/json.js";
import { isFast } from "./moves.js";

const COUNTDOWN_MS = 100;
const NAMES = new Intl.ListFormat("en");

function statusOf(seat) {
  if (seat.status === "over") return ["Game over", "finished"];
  if (!seat.has_begun) return ["Not started", "pending"];
  if (isFast(seat) && seat.tick !== null) return ["Playing", "good"];
  return seat.status === "must_act" ? ["Your turn", "good"] : ["Waiting", ""];
}

export function heading({ name: own, coaches, side, scenario }) {
  const name = coaches === null ? own : `Coach of ${coaches}`;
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
      side && `${coaches === null ? "your" : "its"} side: ${side}`,
      seat.tick !== null && `tick ${seat.tick}`,
      `return ${number(seat.return)}`,
    ].filter(Boolean);
    if (factsChanged(told)) fill(facts, ...told.map((fact) => h("span.number", fact)));
    const isTimed = seat.seconds_left !== null && !isFast(seat);
    closesAt = isTimed ? performance.now() + 1000 * seat.seconds_left : null;
    [interval, isDue] = [seat.tick_interval, seat.status === "must_act"];
    countDown();
  }

  const top = h(".heading", h("h1", name), h(".inline", seconds, status));
  return { node: h("header.standing", top, facts, bar), show };
}

export function ending(seat, coaches) {
  const whose = coaches === null ? "Your return" : `The return of ${coaches}`;
  const score = `${whose} is ${number(seat.return)}`;
  return [
    seat.result && h("p.score", verdict(seat.result, coaches === null)),
    h(seat.result ? "p" : "p.score", score),
    seat.reason ? h("p.muted.text", seat.reason) : null,
    !seat.has_ended && h("p.muted", "The result comes here when the whole game has ended."),
  ];
}

function verdict({ winners, side, is_team: isTeam }, isPlayer) {
  if (!winners.length) return "It is a draw";
  if (!isPlayer || !winners.includes(side)) return `${NAMES.format(winners)} won`;
  const others = winners.filter((each) => each !== side);
  const won = isTeam ? "Your team won" : "You won";
  return others.length ? `${won}, with ${NAMES.format(others)}` : won;
}
