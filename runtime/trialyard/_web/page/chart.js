// A line for each actor's return, tick by tick.

import { fill, h, svg } from "./dom.js";
import { number } from "./format.js";

const HEIGHT = 190;
const MARGIN = { top: 10, right: 12, bottom: 24, left: 44 };
const COLOURS = 8;

/** The mark by which an actor is known in the chart and beside its name. */
export const swatch = (index) => h(`span.swatch.series-${index % COLOURS}`);

export function chart() {
  const plot = h(".plot");
  const legend = h("ul.legend");
  let latest = null;

  /** `series` is `[name, values]` pairs, with a value for each of `ticks`. `cursor` is a tick. */
  function show(ticks, series, cursor = null) {
    latest = [ticks, series, cursor];
    const at = cursor === null ? ticks.length - 1 : ticks.findLastIndex((tick) => tick <= cursor);
    const entry = ([name, values], index) =>
      h("li", swatch(index), name, h("b.number", number(values[at] ?? 0)));
    fill(legend, series.map(entry));
    if (plot.clientWidth) fill(plot, drawing(plot.clientWidth, ...latest));
  }

  new ResizeObserver(() => latest && show(...latest)).observe(plot);
  return { node: h("figure.chart", plot, legend), show };
}

function drawing(width, ticks, series, cursor) {
  const finite = series.flatMap(([, values]) => values).filter(Number.isFinite);
  const low = finite.reduce((a, b) => Math.min(a, b), 0);
  const levels = roundSteps(
    low,
    finite.reduce((a, b) => Math.max(a, b), low ? 0 : 1e-9),
    4,
  );
  const [first, last] = [ticks[0] ?? 0, Math.max(ticks.at(-1) ?? 0, (ticks[0] ?? 0) + 1)];
  const x = scale(first, last, MARGIN.left, width - MARGIN.right);
  const y = scale(levels[0], levels.at(-1), HEIGHT - MARGIN.bottom, MARGIN.top);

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
    .map((tick) => svg("text", { x: x(tick), y: HEIGHT - 6, "text-anchor": "middle" }, tick));
  const line = ([, values], index) => {
    const points = values.map((value, at) => Number.isFinite(value) && [x(ticks[at]), y(value)]);
    return svg(`polyline.series-${index % COLOURS}`, { points: points.filter(Boolean).join(" ") });
  };
  const now = { x1: x(cursor), x2: x(cursor), y1: MARGIN.top, y2: HEIGHT - MARGIN.bottom };
  return svg(
    "svg",
    { width, height: HEIGHT, role: "img", "aria-label": "Each actor's return, by tick" },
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
