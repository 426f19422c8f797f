"""The page's sections, and the writing of its file."""

from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from xml.etree.ElementTree import Element, tostring

from trialyard._base.figures import counted, figure
from trialyard._eval.reports.figures import Comparison, Example, Group
from trialyard._eval.reports.page import charts
from trialyard._eval.reports.page.charts import Estimate, Series
from trialyard._eval.reports.page.markup import Content, node
from trialyard._eval.reports.page.transcripts import Passage, transcript
from trialyard._eval.reports.report import Report
from trialyard._eval.reports.wording import Grid, Wording, signed
from trialyard._store.files.drafts import checked_target, drafted
from trialyard._store.reader import Store

_COLOURS = 8
_MOST_GROUPS_WITH_TRANSCRIPTS = 12
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"


def write_page(report: Report, store: Store, out: Path, flags: Sequence[str] = ()) -> None:
    """`flags` lead the commands that the page quotes to the store."""
    target = checked_target(out, store.path, "report.html")
    text = tostring(_ReportPage(report, store, flags).root(), encoding="unicode", method="html")
    with drafted(target, overwrite=True) as draft:
        draft.write_text(f"<!doctype html>\n{text}\n", "utf-8", "backslashreplace")


class _ReportPage:
    """The conclusions first, then the figures behind them, then trials to read."""

    def __init__(self, report: Report, store: Store, flags: Sequence[str]) -> None:
        self._report = report
        self._store = store
        self._words = Wording(report, flags)
        actors = list(dict.fromkeys(each.actor for each in report.groups))
        # Charts put an actor's variants side by side.
        self._groups = sorted(report.groups, key=lambda each: actors.index(each.actor))
        self._comparisons = sorted(report.comparisons, key=lambda each: actors.index(each.actor))
        self._coloured = list(dict.fromkeys(map(self._colour_key, self._groups)))

    def root(self) -> Element:
        report = self._report
        head = node(
            "head",
            node("meta", charset="utf-8"),
            node("meta", http_equiv="Content-Security-Policy", content=_POLICY),
            Element("meta", name="viewport", content="width=device-width, initial-scale=1"),
            node("link", rel="icon", href="data:,"),
            node("title", f"Report of {', '.join(report.runs)}"),
            node("style", files(__package__).joinpath("style.css").read_text("utf-8")),
        )
        body: list[Content] = [
            node("header", node("h1", "Report"), node("p.muted", self._words.title())),
            [node("p.warning", each) for each in report.warnings],
        ]
        if report.groups:
            body += [
                self._verdicts(),
                self._runs(),
                self._means(),
                self._differences(),
                self._passes(),
            ]
            body += [self._spread(), self._totals(), self._transcripts()]
        else:
            body += [node("p", each) for each in self._words.remarks()]
        return node("html", head, node("body", node("main", body)), lang="en")

    def _verdicts(self) -> Content:
        verdicts = [
            node(f"p.verdict.{_direction(each)}", self._words.verdict(each))
            for each in self._comparisons
        ]
        return [verdicts, [node("p.muted", each) for each in self._words.cautions()]]

    def _runs(self) -> Content:
        grid = self._words.runs()
        return grid and _section("The runs", "What they do not have in common.", _table(grid))

    def _means(self) -> Content:
        estimates = [
            Estimate(self._series(each), each.mean, each.interval, figure(each.mean))
            for each in self._groups
            if each.mean is not None
        ]
        return _section(
            f"Mean {self._words.measure}",
            "Each line is a 95% interval.",
            charts.interval_chart(estimates),
            _table(self._words.means()),
            node("ul.muted", (node("li", each) for each in self._words.remarks())),
        )

    def _differences(self) -> Content:
        if not (comparisons := self._comparisons):
            return None
        estimates = [
            Estimate(self._series(it.groups[0]), it.difference, it.interval, signed(it.difference))
            for it in comparisons
            if it.difference is not None
        ]
        return _section(
            "Differences from the baseline",
            "Paired by task. An interval that crosses 0 could be chance.",
            charts.interval_chart(estimates, with_zero=True),
            _table(self._words.differences()),
            map(self._tasks, self._words.widest_comparisons()),
        )

    def _tasks(self, comparison: Comparison) -> Content:
        higher, lower = comparison.higher, comparison.lower
        return [
            node("h3", self._words.tasks_heading(comparison)),
            charts.split_chart(higher, comparison.tasks - higher - lower, lower),
            _table(self._words.tasks(comparison)),
            map(_command, self._words.listings(comparison)),
        ]

    def _passes(self) -> Content:
        if not (grid := self._words.passes()):
            return None
        lines = [(self._series(it), list(it.pass_at.values())) for it in self._groups]
        return _section(
            "pass@k",
            f"The chance that one of k samples reaches {self._report.threshold:g}.",
            charts.pass_chart(lines, self._words.ks()),
            _table(grid),
        )

    def _spread(self) -> Content:
        groups = [each for each in self._groups if each.tasks > 1]
        chart = charts.histogram_chart([(self._series(it), it._details.histogram) for it in groups])
        if chart is None:
            return None
        return _section("Spread over tasks", "The share of tasks that have each mean.", chart)

    def _totals(self) -> Content:
        parts, spending = self._words.parts(), self._words.spending()
        return [
            parts and _section("Parts", "The mean of each named part.", _table(parts)),
            spending and _section("Tokens and cost", "Totals of every attempt.", _table(spending)),
        ]

    def _transcripts(self) -> Content:
        groups = [each for each in self._groups if each.tasks]
        if not groups:
            return None
        shown = groups[:_MOST_GROUPS_WITH_TRANSCRIPTS]
        scope = f" Only the first {counted(len(shown), 'group')} are here." * (shown != groups)
        return _section(
            "Best and worst transcripts",
            f"A trial with a fallback is never among the best.{scope}",
            (self._examples(each, unfolded=index < 2) for index, each in enumerate(shown)),
        )

    def _examples(self, group: Group, unfolded: bool) -> Content:
        best, worst = group._details.best, group._details.worst
        lowest = worst[0].score
        # With few trials the two lists meet, and a trial goes to the nearer end.
        best = [each for index, each in enumerate(best) if each.score > lowest or not index]
        worst = [each for each in worst if each not in best]
        if best and best[0].score > lowest:
            worst = [each for each in worst if each.score < best[0].score]
        columns = [
            node(
                "div",
                (
                    self._example(group, title, example, unfolded and not index)
                    for index, example in enumerate(examples)
                ),
            )
            for title, examples in (("Best", best), ("Worst", worst))
        ]
        return [node("h3", charts.swatch(self._series(group))), node("div.examples", columns)]

    def _example(self, group: Group, title: str, example: Example, unfolded: bool) -> Element:
        record = self._store.trial(example.trial)
        passages = transcript(record, group._details.members or [group.actor])
        summary = node(
            "summary",
            node(f"b.{title.lower()}", title),
            f" Task {example.task}, sample {record.sample}: {figure(example.score)}",
            ", with a fallback" if example.fell_back else None,
        )
        return node(
            "details.example",
            summary,
            node("div.passages", map(_passage, passages), tabindex=0),
            _command(self._words.command("trials", "show", record.id)),
            open="" if unfolded else None,
        )

    def _series(self, group: Group) -> Series:
        colour = self._coloured.index(self._colour_key(group)) % _COLOURS
        return Series(self._words.label(group), f"series-{colour}")

    def _colour_key(self, group: Group) -> str:
        """Each group has a colour if there are enough, and else each variant."""
        few = len(self._report.groups) <= _COLOURS
        return self._words.label(group) if few else self._words.name(group.variant)


def _direction(comparison: Comparison) -> str:
    if not comparison.beyond_chance:
        return "same"
    return "higher" if (comparison.difference or 0) > 0 else "lower"


def _section(title: str, lead: str, *content: Content) -> Content:
    return [node("section", node("h2", title), node("p.muted", lead), content)]


def _table(grid: Grid) -> Element:
    kinds = [".number" if each.startswith(">") else "" for each in grid.headings]

    def row(tag: str, cells: Sequence[str]) -> Element:
        return node("tr", (node(tag + kind, it) for kind, it in zip(kinds, cells, strict=True)))

    head = node("thead", row("th", [each.removeprefix(">") for each in grid.headings]))
    body = node("tbody", (row("td", each) for each in grid.rows))
    return node("div.table", node("table", head, body), tabindex=0)


def _passage(passage: Passage) -> Element:
    text = node("div.text", passage.text) if passage.text else None
    if passage.kind == "system":
        return node("details.passage.system", node("summary", passage.heading), text)
    return node(f"div.passage.{passage.kind}", node("div.heading", passage.heading), text)


def _command(text: str) -> Element:
    return node("p.command", node("code", text))
