// A line for each actor's return, tick by tick.

import { fill, h, svg } from "../shared/dom.js";
import { number } from "../shared/format.js";

const MARGIN = { top: 10, right: 12, bottom: 24, left: 44 };
const COLOURS = ["orange", "blue", "green", "pink", "purple", "yellow", "cyan", "grey"];
const NAMED = new Map([
  ...[...COLOURS, "red", "black", "white"].map((colour) => [colour, colour]),
  ...Object.entries({ gold: "yellow", gray: "grey", teal: "cyan", violet: "purple" }),
]);
const DASHES = [null, "7 5", "1 5", "10 5 1 5"];

/** A colour for each of these series. One whose team or own name has a colour's word gets that. */
export function coloursOf(names, teams = {}) {
  const wordIn = (name = "") =>
    name
      .toLowerCase()
      .split(/[^a-z]+/)
      .map((word) => NAMED.get(word))
      .find(Boolean);
  const teamOf = (name) => Object.keys(teams).find((team) => teams[team].includes(name));
  const named = names.map((name) => wordIn(teamOf(name)) ?? wordIn(name));
  const left = COLOURS.filter((colour) => !named.includes(colour));
  const free = left.length ? left : COLOURS;
  let used = 0;
  return named.map((colour) => colour ?? free[used++ % free.length]);
}

/** The mark by which an actor is known in the chart and beside its name. */
export const swatch = (colour) => h(`span.swatch.series-${colour}`);

export function chart(teams = {}) {
  const plot = h(".plot");
  const legend = h("ul.legend");
  let latest = null;

  /**
   * `series` is `[name, values]` pairs, with a value for each of `ticks`. `cursor` is a tick.
   * The legend has a number of `figures` for each series, by default its last value.
   */
  function show(ticks, series, cursor = null, figures = series.map(([, each]) => each.at(-1))) {
    latest = [ticks, series, cursor, figures];
    const colours = coloursOf(
      series.map(([name]) => name),
      teams,
    );
    const entry = ([name], index) =>
      h("li", swatch(colours[index]), name, h("b.number", number(figures[index] ?? "–")));
    fill(legend, series.map(entry));
    if (plot.clientWidth) fill(plot, drawing(plot, ticks, series, cursor, colours));
  }

  new ResizeObserver(() => latest && show(...latest)).observe(plot);
  return { node: h("figure.chart", plot, legend), show };
}

function drawing({ clientWidth: width, clientHeight: height }, ticks, series, cursor, colours) {
  const finite = series.flatMap(([, values]) => values).filter(Number.isFinite);
  const low = finite.reduce((a, b) => Math.min(a, b), 0);
  const levels = roundSteps(
    low,
    finite.reduce((a, b) => Math.max(a, b), low ? 0 : 1e-9),
    4,
  );
  const [first, last] = [ticks[0] ?? 0, Math.max(ticks.at(-1) ?? 0, (ticks[0] ?? 0) + 1)];
  const x = scale(first, last, MARGIN.left, width - MARGIN.right);
  const y = scale(levels[0], levels.at(-1), height - MARGIN.bottom, MARGIN.top);

  const level = (value) => [
    svg(value ? "line.grid" : "line.axis", {
      x1: x(first),
      x2: x(last),
      y1: y(value),
      y2: y(value),
    }),
    svg("text", { x: MARGIN.left - 8, y: y(value) + 4, "text-anchor": "end" }, compact(value)),
  ];
  const marks = roundSteps(first, last, width / 90)
    .filter((tick) => Number.isInteger(tick) && tick >= first && tick <= last)
    .map((tick) => svg("text", { x: x(tick), y: height - 6, "text-anchor": "middle" }, tick));
  const line = ([, values], index) => {
    const points = values.map((value, at) => Number.isFinite(value) && [x(ticks[at]), y(value)]);
    const alike = colours.slice(0, index).filter((each) => each === colours[index]).length;
    return svg(`polyline.series-${colours[index]}`, {
      points: points.filter(Boolean).join(" "),
      "stroke-dasharray": DASHES[alike % DASHES.length],
    });
  };
  const now = { x1: x(cursor), x2: x(cursor), y1: MARGIN.top, y2: height - MARGIN.bottom };
  return svg(
    "svg",
    { width, height, role: "img", "aria-label": "Each actor's return, by tick" },
    levels.map(level),
    marks,
    cursor !== null && svg("line.cursor", now),
    series.map(line),
  );
}

const compact = (value) =>
  value.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 });

const scale = (low, high, from, to) => (value) =>
  +(from + ((value - low) / (high - low)) * (to - from)).toFixed(1);

/** About `wanted` steps of 1, 2 or 5 times a power of ten, which cover the range. */
function roundSteps(low, high, wanted) {
  if (high - low <= 1e-9) return [low, low + 1];
  const rough = (high - low) / wanted;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough * 0.999);
  const first = Math.floor(low / step);
  const length = Math.ceil(high / step) - first + 1;
  return Array.from({ length }, (_, index) => +((first + index) * step).toPrecision(12));
}
