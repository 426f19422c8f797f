"""The options that filter and page recorded trials. Their names are `Store.trials` keywords."""

from typing import Any

import click

from trialyard._cli.options import combined
from trialyard._store.queries import SORTS


def _variant(_context: object, _option: object, given: tuple[str, ...]) -> dict[str, Any] | None:
    if not given:
        return None
    from trialyard._project import parse_setting
    from trialyard._run.tasks.variants import variant_filter

    return variant_filter(parse_setting(each, "--variant") for each in given)


filter_options = combined(
    click.option("--scenario", metavar="NAME", help="Only trials of this scenario."),
    click.option(
        "--outcome",
        metavar="OUTCOME",
        help="Only trials that are finished, truncated, stopped, failed, interrupted or running.",
    ),
    click.option("--run", metavar="ID", help="Only trials of this run."),
    click.option("--seed", type=int, metavar="S", help="Only trials with this seed."),
    click.option("--task", metavar="ID", help="Only trials of this task."),
    click.option(
        "--variant",
        multiple=True,
        metavar="PATH=VALUE",
        callback=_variant,
        help="Only trials in which --vary gave the path this value. Repeatable.",
    ),
    click.option("--implementation", metavar="IMPL", help="Only seats that IMPL played."),
    click.option("--actor", metavar="NAME", help="Only this seat, or this team's seats."),
    click.option(
        "--min-return", type=float, metavar="X", help="Only seats or teams that earned at least X."
    ),
    click.option(
        "--max-return", type=float, metavar="X", help="Only seats or teams that earned at most X."
    ),
)
paging_options = combined(
    click.option(
        "--sort",
        metavar="KEY",
        help=f"One of {', '.join(SORTS)}. With a - before it, the greatest come first.",
    ),
    click.option("--limit", type=click.IntRange(min=0), metavar="N", help="At most N trials."),
    click.option("--offset", type=click.IntRange(min=0), metavar="N", help="Skip the first N."),
)


def given(options: dict[str, Any]) -> dict[str, Any]:
    """Return the options that the user gave."""
    return {name: value for name, value in options.items() if value is not None}
