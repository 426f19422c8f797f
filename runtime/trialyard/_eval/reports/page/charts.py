"""The charts of a report. Widths are percentages, so their text keeps its size on any screen."""

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple
from xml.etree.ElementTree import Element

from trialyard._base.figures import counted, figure
from trialyard._eval.reports.figures import Bar
from trialyard._eval.reports.page.markup import Content, node

_STEPS = 4
_LARGEST = 1e300
_ROW_MIDDLE = 14
_BARS_HEIGHT = 44
_LINES_TOP, _LINES_BOTTOM = 10, 190
_MOST_POINTS = 32


class Series(NamedTuple):
    """The name of a row or a line, and the class that colours it."""

    label: str
    colour: str


class Estimate(NamedTuple):
    """A dot with its interval, and the figure that is written beside them."""

    series: Series
    value: float
    interval: tuple[float, float] | None
    text: str


class _Axis:
    """A horizontal scale between round numbers."""

    def __init__(self, values: Iterable[float]) -> None:
        values = [_bounded(value) for value in values]
        low, high = min(values), max(values)
        if high - low <= max(abs(high) * 1e-12, 1 / _LARGEST):
            margin = max(abs(high) / 2, 1)
            low, high = low - margin, high + margin
        rough = (high - low) / _STEPS
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(
            (power * times for times in (1, 2, 2.5, 5) if power * times >= rough), power * 10
        )
        self.ticks = [n * step for n in range(math.floor(low / step), math.ceil(high / step) + 1)]

    def share(self, value: float) -> float:
        return 100 * (_bounded(value) - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])

    def x(self, value: float) -> str:
        return f"{self.share(value):.2f}%"

    def lines(self) -> list[Element]:
        return [
            node("line.grid" if tick else "line.zero", x1=self.x(tick), x2=self.x(tick), y2="100%")
            for tick in self.ticks
        ]

    def labels(self) -> Element:
        texts = (node("text", f"{tick:z,.10g}", x=self.x(tick), y=15) for tick in self.ticks)
        return node("div.row.axis", node("svg", texts, aria_hidden="true"))


def interval_chart(estimates: Sequence[Estimate], *, with_zero: bool = False) -> Element | None:
    if not estimates:
        return None
    ends = [end for each in estimates for end in each.interval or [each.value]]
    axis = _Axis(ends + [0.0] * with_zero)
    rows = []
    for series, value, interval, text in estimates:
        marks = [node("circle", cx=axis.x(value), cy=_ROW_MIDDLE, r=5.5)]
        if interval:
            low, high = map(axis.x, interval)
            marks.insert(0, node("line.span", x1=low, x2=high, y1=_ROW_MIDDLE, y2=_ROW_MIDDLE))
        rows.append(_row(series, [axis.lines(), marks], text))
    return node("div.chart", rows, axis.labels())


def histogram_chart(histograms: Sequence[tuple[Series, Sequence[Bar]]]) -> Element | None:
    """A row of bars for each series, all on one scale."""
    if not (histograms := [each for each in histograms if each[1]]):
        return None
    axis = _Axis(end for _, bars in histograms for bar in bars for end in (bar.low, bar.high))
    totals = [sum(bar.tasks for bar in bars) for _, bars in histograms]
    tallest = max(
        bar.tasks / total
        for (_, bars), total in zip(histograms, totals, strict=True)
        for bar in bars
    )
    rows = []
    for (series, bars), total in zip(histograms, totals, strict=True):
        marks = [_bar(axis, bar, bar.tasks / total / tallest) for bar in bars]
        rows.append(_row(series, [axis.lines(), marks], counted(total, "task")))
    return node("div.chart.tall", rows, axis.labels())


def pass_chart(
    lines: Sequence[tuple[Series, Sequence[float | None]]], ks: Sequence[int]
) -> Element:
    """pass@k against k, from 1. `ks` are labelled."""
    most = max(len(shares) for _, shares in lines)
    shown = {*ks, *range(1, most + 1, math.ceil(most / _MOST_POINTS))}

    def x(k: int) -> str:  # by its logarithm, since the first few samples gain the most
        return f"{100 * math.log(k) / math.log(most):.2f}%"

    def y(share: float) -> str:
        return f"{_LINES_BOTTOM + share * (_LINES_TOP - _LINES_BOTTOM):.1f}"

    marks: list[Element] = []
    for share in (0, 0.25, 0.5, 0.75, 1):
        marks.append(node("line.grid", x2="100%", y1=y(share), y2=y(share)))
        marks.append(node("text.side", f"{share:.0%}", x=-10, y=y(share), dy=4))
    marks += [node("text", f"k = {k}" if k == 1 else str(k), x=x(k), y=y(0), dy=20) for k in ks]
    for series, shares in lines:
        points = [(k, it) for k, it in enumerate(shares, 1) if it is not None and k in shown]
        segments = [
            node("line", x1=x(k), y1=y(share), x2=x(next_k), y2=y(next_share))
            for (k, share), (next_k, next_share) in pairwise(points)
        ]
        dots = [
            node("circle", node("title", f"pass@{k}: {share:.1%}"), cx=x(k), cy=y(share), r=4)
            for k, share in points
            if k in ks
        ]
        marks.append(node(f"g.{series.colour}", segments, dots))
    legend = node("div.legend", (swatch(series) for series, _ in lines))
    return node("div.lines", node("svg", marks, role="img", aria_label="pass@k by k"), legend)


def split_chart(higher: int, same: int, lower: int) -> Element:
    """One bar, divided among the tasks on which a variant was higher, the same and lower."""
    counts = {"higher": higher, "same": same, "lower": lower}
    bar = (node(f"span.{name}", style=f"flex: {count}") for name, count in counts.items() if count)
    keys = (swatch(Series(f"{count:,} {name}", name)) for name, count in counts.items())
    return node("div", node("div.split", bar), node("div.legend", "Tasks:", keys))


def swatch(series: Series) -> Element:
    return node("span.name", node(f"i.{series.colour}"), series.label)


def _row(series: Series, marks: Content, text: str) -> Element:
    picture = node(f"svg.{series.colour}", marks, role="img", aria_label=f"{series.label}: {text}")
    return node("div.row", swatch(series), picture, node("span.value", text))


def _bar(axis: _Axis, bar: Bar, share: float) -> Element:
    height = max(share * (_BARS_HEIGHT - 6), 1.5)
    left, width = axis.share(bar.low), axis.share(bar.high) - axis.share(bar.low)
    span = f"{figure(bar.low)} to {figure(bar.high)}"
    if bar.low == bar.high:
        left, width, span = left - 1.25, 2.5, figure(bar.low)
    return node(
        "rect",
        node("title", f"{span}: {counted(bar.tasks, 'task')}"),
        x=f"{left:.2f}%",
        width=f"{max(width, 0.5):.2f}%",
        y=f"{_BARS_HEIGHT - height:.1f}",
        height=f"{height:.1f}",
    )


def _bounded(value: float) -> float:
    return min(max(value, -_LARGEST), _LARGEST)
