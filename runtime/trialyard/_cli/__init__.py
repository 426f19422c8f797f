"""The `trialyard` command. A command's module, and all that it needs, loads only when it runs."""

import gc
import os
import sys
import traceback
from importlib import import_module
from typing import Any

import click

from trialyard._base.errors import TrialyardError, UsageError, suggest
from trialyard._base.version import __version__
from trialyard._cli import output
from trialyard._cli.project_option import accept_project

__all__ = ["main"]

_SECTIONS = {
    "Projects": {
        "init": "Write a starter project.",
        "check": "Find the mistakes in a project, and try each scenario.",
        "scenarios": "List a project's scenarios.",
    },
    "Playing": {
        "run": "Run trials and report their results.",
        "tournament": "Rank implementations by playing them against each other.",
        "join": "Play one seat of another process's trial.",
        "signal": "Send news to a live trial, and see the reaction.",
    },
    "Results": {
        "trials": "List, show or delete trials; start, steer or stop live ones.",
        "report": "Compare the variants of a run, or several runs.",
        "score": "Score recorded trials with a function or a model.",
        "replay": "Print a recorded trial, or check it against today's code.",
        "export": "Write recorded trials as data to train on.",
        "weights": "List or prune the versions of published models.",
    },
    "Servers": {
        "web": "Serve the web page, and open trials to reset/step programs.",
        "serve": "Host environments and actors as a gRPC service.",
        "orchestrator": "Run a project's trials for other processes.",
    },
    "Cogment's commands": {
        "generate": "Write the modules that Cogment programs import.",
        "launch": "Run the scripts of a launch file.",
        "services": "Run an orchestrator, datastore, model registry or directory.",
        "client": "Add, find and remove the entries of a directory.",
    },
    "About": {
        "limits": "List the limits in force.",
        "version": "Print the version.",
    },
}
_COMMANDS = [name for section in _SECTIONS.values() for name in section]


class _LazyCommands(click.Group):
    """The top-level group. It imports a command on use, and turns errors into exit statuses."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in _COMMANDS:
            return accept_project(import_module(f"{__name__}.commands.{cmd_name}").command)
        if cmd_name.startswith("-") or ctx.resilient_parsing:
            return None
        raise UsageError(f'There is no command "{cmd_name}". {suggest(cmd_name, _COMMANDS)}')

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, _COMMANDS))
        for title, section in _SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), text) for name, text in section.items()])

    def invoke(self, ctx: click.Context) -> Any:
        from trialyard._base.settings import read_limits

        try:
            read_limits()
            return super().invoke(ctx)
        except TrialyardError as error:
            _report(str(error))
            _release_locals(error)
            sys.exit(2 if isinstance(error, UsageError) else 1)
        except click.ClickException as error:
            from trialyard._cli.logs import logs_json

            if not logs_json():
                raise
            _report(error.format_message())
            sys.exit(error.exit_code)
        except KeyboardInterrupt:
            sys.exit(output.INTERRUPTED)


def _report(text: str) -> None:
    from logging import ERROR

    from trialyard._cli.logs import as_logged, logs_json

    output.note(as_logged(text, ERROR), None if logs_json() else "red")


def _release_locals(error: BaseException | None) -> None:
    """Free the traceback's locals, since a gRPC server among them would complain at exit."""
    while error:
        traceback.clear_frames(error.__traceback__)
        error = error.__context__
    gc.collect()


@click.group(cls=_LazyCommands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="trialyard %(version)s")
def _trialyard() -> None:
    """Run, record and compare trials: plays of an environment with its actors.

    New here? Try `trialyard init demo && cd demo && trialyard run`.
    """


def main() -> None:
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # read once, when gRPC is imported
    output.prepare_streams()
    accept_project(_trialyard)(prog_name="trialyard")
