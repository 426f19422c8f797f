"""`trialyard launch`: runs the scripts of one of Cogment's launch files."""

import os
import sys
from math import isnan
from pathlib import Path

import click

from trialyard._base.errors import ProjectError, TrialyardError, UsageError
from trialyard._base.settings import read_limits
from trialyard._cli.launch.console import LaunchConsole
from trialyard._cli.launch.file import read_launch_file
from trialyard._cli.launch.launcher import Launcher
from trialyard._cli.options import GRACE_SECONDS
from trialyard._cli.project_option import refuse_project


@click.command("launch", context_settings={"allow_interspersed_args": False})
@click.argument("file", type=click.Path(path_type=Path))
@click.argument("arguments", nargs=-1, metavar="[ARGS]...")
@click.option(
    "-q", "--quiet", count=True, help="Hide starts and stops; -qq all notes; -qqq prefixes too."
)
@click.option(
    "--grace",
    type=click.FloatRange(0, 86_400),
    default=GRACE_SECONDS + 5,  # longer than our servers' own, so that they can drain
    show_default=True,
    metavar="SECONDS",
    help="How long a script has between SIGTERM and SIGKILL.",
)
@refuse_project
def command(file: Path, arguments: tuple[str, ...], quiet: int, grace: float) -> None:
    """Run the scripts of a launch file side by side, until one of them ends.

    All that follows FILE is passed to its templates, as {{.__1}}, {{.__2}} and so on.
    """
    if sys.platform == "win32":
        raise UsageError("`launch` needs process groups, which Windows lacks. Use WSL.")
    if isnan(grace):
        raise UsageError("--grace is a number of seconds.")
    if arguments[:1] == ("--",):  # Cogment needs it before arguments that start with a dash
        arguments = arguments[1:]
    console = LaunchConsole(quiet)
    try:
        scripts = read_launch_file(file, arguments, os.environ, read_limits(), console.note)
    except ProjectError as mistakes:
        raise TrialyardError(str(mistakes)) from None  # for the status 1, which is Cogment's
    sys.exit(Launcher(scripts, console, grace).run())
