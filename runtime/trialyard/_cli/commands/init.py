"""`trialyard init`: writes a starter project."""

import os
import shlex
from pathlib import Path

import click

from trialyard._base.errors import UsageError
from trialyard._cli import output
from trialyard._cli.project_option import project_path

_TEMPLATE = Path(__file__).parents[1] / "_template"
_GITIGNORE = ".trialyard/\n.cogment-directory-data\n.pytest_cache/\n.venv/\n__pycache__/\n"


@click.command("init")
@click.argument("folder", metavar="DIR", required=False)
def command(folder: str | None) -> None:
    """Write a starter project, with a test, into DIR. No file is ever overwritten."""
    if not (folder := folder or project_path()):
        raise UsageError(
            "Name a folder: `trialyard init demo`, or `trialyard init .` for this one."
        )
    root, files = Path(folder).expanduser(), _template_files()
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
    output.say(f"Wrote a guessing game to {folder}. Try it:\n")
    if not root.samefile("."):
        output.say(f"  cd {shlex.quote(str(root))}")
    output.say("  trialyard run --trials 100\n  trialyard check")


def _template_files() -> dict[Path, bytes]:
    names = [file.relative_to(_TEMPLATE) for file in sorted(_TEMPLATE.rglob("*")) if file.is_file()]
    return {
        name: (_TEMPLATE / name).read_bytes()
        for name in names
        if not any(part == "__pycache__" or part.startswith(".") for part in name.parts)
    }
