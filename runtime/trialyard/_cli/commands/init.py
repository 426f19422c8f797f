"""`trialyard init`: writes a starter project."""

import os
import shlex
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import click

from trialyard._base.errors import UsageError
from trialyard._base.extras import how_to_add
from trialyard._cli import output
from trialyard._cli.project_option import project_path


class _Starter(NamedTuple):
    """What `init` says of a folder of `_starters`."""

    what: str
    commands: tuple[str, ...]
    extra: str = ""
    module: str = ""
    """One that shows whether the extra is installed."""


_STARTERS = {
    "game": _Starter("a guessing game", ("trialyard run --trials 100", "trialyard check")),
    "train": _Starter(
        "a game of catch and its learner",
        ("python train.py", "trialyard run --trials 1000 --vector 250"),
        "gym",
        "numpy",
    ),
    "evaluate": _Starter(
        "a quiz with two solvers",
        (
            "trialyard run --samples 4 --vary actors.solver.implementation=small,large",
            "trialyard report --html report.html",
        ),
    ),
    "people": _Starter(
        "a maze and a student that learns from you",
        (
            "trialyard run --actor ana=human --web",
            "python learn.py",
            "trialyard run --coach ana=human --web",
        ),
        "web",
        "fastapi",
    ),
}
_GITIGNORE = ".trialyard/\n.cogment-directory-data\n.pytest_cache/\n.venv/\n__pycache__/\n"


@click.command("init")
@click.argument("folder", metavar="DIR", required=False)
@click.option(
    "--starter",
    type=click.Choice(list(_STARTERS), case_sensitive=False),
    default="game",
    show_default=True,
    help="A game of two scripts; or a project to train a policy, to evaluate solvers on tasks, "
    "or to learn from people.",
)
def command(folder: str | None, starter: str) -> None:
    """Write a starter project, with a test, into DIR. No file is ever overwritten."""
    if not (folder := folder or project_path()):
        raise UsageError(
            "Name a folder: `trialyard init demo`, or `trialyard init .` for this one."
        )
    root, files = Path(folder).expanduser(), _files_of(starter)
    if taken := [name.as_posix() for name in files if os.path.lexists(root / name)]:
        raise UsageError(
            f"{folder} already has {', '.join(taken)}. Nothing was written: choose another folder."
        )
    if not os.path.lexists(root / ".gitignore"):  # a repository's own is left as it is
        files[Path(".gitignore")] = _GITIGNORE.encode()
    try:
        for name in files:
            (root / name).parent.mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            (root / name).write_bytes(content)
    except OSError as error:
        raise UsageError(f"{error.filename} cannot be written: {error.strerror}.") from None
    what, commands, extra, module = _STARTERS[starter]
    output.say(f"Wrote {what} to {folder}. Try it:\n")
    if not root.samefile("."):
        output.say(f"  cd {shlex.quote(str(root))}")
    for line in commands:
        output.say(f"  {line}")
    if module and not find_spec(module):
        output.say(f"\nIt needs {module}, which is not installed. {how_to_add(extra)}")


def _files_of(starter: str) -> dict[Path, bytes]:
    folder = Path(__file__).parents[1] / "_starters" / starter
    names = [file.relative_to(folder) for file in sorted(folder.rglob("*")) if file.is_file()]
    return {
        name: (folder / name).read_bytes()
        for name in names
        if not any(part == "__pycache__" or part.startswith(".") for part in name.parts)
    }
