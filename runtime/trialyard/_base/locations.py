"""The default paths of a project and its store. Finding them loads neither."""

import os
from pathlib import Path

SPEC_FILE = "cogment.yaml"
DEFAULT_STORE = Path(".trialyard", "trials.db")
GENERATED = Path(".trialyard", "generated")


def find_spec_file(start: Path) -> Path | None:
    """Return the nearest `cogment.yaml`, in `start` or above it."""
    start = start.resolve()
    candidates = (folder / SPEC_FILE for folder in (start, *start.parents))
    return next(filter(os.path.isfile, candidates), None)


def default_store(project: str | os.PathLike[str] | None = None) -> Path:
    """Return the store of this project, or else the nearest one, or else this folder."""
    named = Path(project).expanduser() if project else find_spec_file(Path.cwd()) or Path.cwd()
    return (named.parent if named.is_file() else named).absolute() / DEFAULT_STORE
