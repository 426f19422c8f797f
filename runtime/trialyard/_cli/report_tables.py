"""A report in the terminal."""

from collections.abc import Sequence

from trialyard._cli import output
from trialyard._eval.reports.report import Report
from trialyard._eval.reports.wording import Wording


def show_report(report: Report, flags: Sequence[str] | None = ()) -> None:
    """Print it. `flags` lead a printed command to its store; None means that it is in none."""
    for index, block in enumerate(Wording(report, flags).blocks()):
        if index:
            output.say()
        if isinstance(block, str):
            output.say(block)
        else:
            output.say_table(*block)
    show_warnings(report)


def show_warnings(report: Report) -> None:
    for warning in report.warnings:
        output.note(warning, "yellow")
