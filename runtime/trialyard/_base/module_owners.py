"""Separation of the modules of several projects in one process.

Python keeps one module for each name. Where two projects have a module of one name, `sys.modules`
holds that of the project that asked last, and the other's is set aside until it asks again.
Once a second project is loaded, `builtins.__import__` is wrapped to see which one asks: an import
hook would not do, since Python consults none for a name that is in `sys.modules`.
"""

import builtins
import importlib
import importlib.util
import os
import re
import sys
import threading
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache, partial
from pathlib import Path
from types import ModuleType
from typing import Any

from trialyard._base.locations import GENERATED, SPEC_FILE

_IMPORT_ATTEMPTS = 3
_NOT_OWNED = ("__main__", "conftest")
_CALLER = re.compile(r"(.*\.)?(__main__|conftest|test_\w*|\w*_test)")
"""Scripts and tests. They may lie in one project's folder, and use or serve any project."""

roots: set[Path] = set()
"""The resolved folder of every project that this process has loaded."""
_added_to_path: set[Path] = set()
"""Those that are on `sys.path` only because they were loaded."""
_set_aside: defaultdict[tuple[Path, str], dict[str, ModuleType]] = defaultdict(dict)
"""By project and top-level name: the modules that another project's have displaced."""
_claimed_by: dict[str, Path] = {}
_lock = threading.RLock()


class ForeignModule(ModuleNotFoundError):
    """The error for a module that a project lacks, and that Python would take from another."""


def activate(root: Path) -> None:
    """Make imports find this project's modules before any other's."""
    root = _resolved(root)
    with _lock:
        if len(roots) == 1 and root not in roots:
            builtins.__import__ = partial(_import_for_owner, builtins.__import__)
        roots.add(root)
        _put_first(root)
        for name in top_level_names(root) & sys.modules.keys():
            _claim(root, name)


def import_for(root: Path | None, name: str) -> ModuleType:
    """Import a module as this project has it, on any thread and whichever project asked last."""
    if root is None or roots == {_resolved(root)}:
        return importlib.import_module(name)
    for _ in range(_IMPORT_ATTEMPTS):  # another project may ask between the two steps
        activate(root)
        if not module_file(root, name):
            refuse_foreign(root, name)
        module = importlib.import_module(name)
        if not _displaced_owner(_resolved(root), name, module):
            return module
    raise ForeignModule(
        f'the module "{name}" clashes with one already loaded from {file_of(module)}. Rename it.',
        name=name,
    )


def top_level_names(root: Path) -> set[str]:
    return {path.name.removesuffix(".py") for path in root.glob("*")}.difference(_NOT_OWNED)


def module_file(root: Path, name: str) -> Path | None:
    """Return the file that the project has for a module, if any."""
    stem = root.joinpath(*name.split("."))
    return next(filter(Path.is_file, (stem / "__init__.py", Path(f"{stem}.py"))), None)


def refuse_foreign(root: Path, name: str) -> None:
    """Raise `ForeignModule` if this name would be found only because another project was loaded."""
    if _CALLER.fullmatch(name):
        return
    parts = name.split(".")
    for length in range(1, len(parts) + 1):
        prefix = ".".join(parts[:length])
        if module := sys.modules.get(prefix):
            file = file_of(module)
        elif spec := importlib.util.find_spec(prefix):
            file = spec.origin if spec.has_location else None
        else:
            return
        if file:
            home = _home(prefix, file)
            is_foreign = home in _added_to_path and home != _resolved(root)
            if is_foreign and not (prefix.endswith("_pb2") or _is_on_users_path(prefix, file)):
                raise ForeignModule(
                    f'the project in {root} has no module "{prefix}", and {file} belongs to '
                    "another project. Copy it, or add its folder to PYTHONPATH.",
                    name=prefix,
                )
            return
        if not hasattr(module or importlib.import_module(prefix), "__path__"):
            return  # only a namespace package can span projects


def same_content(one: Path, other: Path) -> bool:
    return one == other or (other.is_file() and one.read_bytes() == other.read_bytes())


def _is_on_users_path(name: str, file: str) -> bool:
    """Whether the user has put this module's folder on `sys.path`, or one with a copy of it."""
    if sys.path.count(str(_home(name, file))) > 1:
        return True
    folders = (_resolved(os.path.abspath(entry)) for entry in sys.path)
    found = (module_file(each, name) for each in folders if each not in _added_to_path)
    first = next(filter(None, found), None)
    return first is not None and same_content(first, Path(file))


def _import_for_owner(
    original: Any,
    name: str,
    globals: Mapping[str, Any] | None = None,
    locals: Mapping[str, Any] | None = None,
    fromlist: Sequence[str] | None = (),
    level: int = 0,
) -> Any:
    """Run an `import` statement, which in a project's code gets that project's modules.

    A function may import long after its project was loaded, while another project plays too.
    """
    importer, file = (globals.get("__name__"), globals.get("__file__")) if globals else (None, None)
    if type(importer) is str and type(file) is str:
        root = _home(importer, file)
        if root in roots and not _CALLER.fullmatch(importer):
            top = (importer if level else name).partition(".")[0]
            is_claimed = _claimed_by.get(top) == root and top in sys.modules
            if not (is_claimed and sys.path[1:2] == [str(root)]):  # as `_put_first` leaves it
                with _lock:
                    _put_first(root)
                    _claim(root, top)
            if not level:
                for each in (name, *(f"{name}.{member}" for member in fromlist or ())):
                    refuse_foreign(root, each)
    return original(name, globals, locals, fromlist, level)


def _put_first(root: Path) -> None:
    folders = [str(root / GENERATED), str(root)]
    if sys.path[:2] == folders:
        return
    listed = sum(_resolved(os.path.abspath(entry)) == root for entry in sys.path)
    if not listed:
        _added_to_path.add(root)
    elif listed > 1:
        _added_to_path.discard(root)
    sys.path[:] = folders + [entry for entry in sys.path if entry not in folders]


def _claim(root: Path, top: str) -> None:
    """Set aside other projects' modules under a top-level name, and bring back this project's."""
    _claimed_by[top] = root
    if not ((root / top).is_dir() or module_file(root, top)):
        return
    owners: dict[str, Path] = {}
    for name in sorted(each for each in list(sys.modules) if each.partition(".")[0] == top):
        parent, _, child = name.rpartition(".")
        if owner := owners.get(parent) or _displaced_owner(root, name, sys.modules[name]):
            owners[name] = owner
            _set_aside[owner, top][name] = sys.modules.pop(name)
            if parent in sys.modules:  # a namespace package, which the projects share
                vars(sys.modules[parent]).pop(child, None)
    for name, module in _set_aside.pop((root, top), {}).items():
        parent, _, child = name.rpartition(".")
        sys.modules[name] = module
        if parent in sys.modules:
            vars(sys.modules[parent]).setdefault(child, module)


def _displaced_owner(root: Path, name: str, module: object) -> Path | None:
    """Return the other project whose module is loaded under a name that this project has too."""
    file = file_of(module)
    if not file or name.endswith("_pb2") or not module_file(root, name):
        return None  # protobuf keeps one copy of each message for the whole process
    home = _home(name, file)
    return home if home != root and (home in roots or (home / SPEC_FILE).is_file()) else None


def file_of(module: object) -> str | None:
    file = getattr(module, "__dict__", {}).get("__file__")
    return file if isinstance(file, str) else None


@lru_cache(maxsize=4096)
def _home(name: str, file: str) -> Path:
    """Return the entry of `sys.path` under which this file has this module name."""
    folder = os.path.dirname(file)
    for _ in range(name.count(".") + os.path.basename(file).startswith("__init__.")):
        folder = os.path.dirname(folder)
    return _resolved(folder)


@lru_cache(maxsize=4096)
def _resolved(folder: str | Path) -> Path:
    return Path(os.path.realpath(folder))
