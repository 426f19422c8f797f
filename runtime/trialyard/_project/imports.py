"""Imports of a project's code and protos, with checks for clashes with modules already loaded."""

import importlib
import importlib.util
import os
import re
import runpy
import sys
import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from google.protobuf.descriptor import FileDescriptor

from trialyard._base.errors import UsageError, suggest
from trialyard._base.generated_modules import add_generated_files
from trialyard._base.locations import GENERATED
from trialyard._base.module_owners import (
    ForeignModule,
    activate,
    file_of,
    module_file,
    refuse_foreign,
    roots,
    same_content,
    top_level_names,
)
from trialyard._config.problems import ProblemList, shown
from trialyard._project.protos import Proto
from trialyard._spaces.descriptors import attach_comments

_NEW_PROCESS = "Start a new process (in a notebook, restart the kernel)."


def extend_path(root: Path, protos: Sequence[Proto] = ()) -> None:
    """Make the project's code and generated modules importable, ahead of any other project's."""
    activate(root)
    nested = (proto for proto in protos if "." in proto.module)
    add_generated_files({each.module: root / GENERATED / each.outputs[0] for each in nested})
    importlib.invalidate_caches()


def report_module_clashes(root: Path, report: ProblemList) -> None:
    """Report loaded modules of an earlier project that this one has in another form."""
    others = tuple(os.path.join(other, "") for other in roots - {root.resolve()})
    if not others:
        return
    top_level = top_level_names(root)
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] not in top_level or name.endswith("_pb2"):
            continue
        if (file := file_of(module)) and file.startswith(others):
            own = module_file(root, name)
            if own and not same_content(own, Path(file)):
                report.add(shown(own), _module_clash(name, file))


def import_protos(
    root: Path, protos: Sequence[Proto], report: ProblemList
) -> tuple[FileDescriptor, ...] | None:
    """Import the generated modules and return their descriptors, or None after a mistake."""
    files = []
    for proto in protos:
        try:
            if proto.module in sys.modules:
                _register_again(root / GENERATED / proto.outputs[0])
            files.append(importlib.import_module(proto.module).DESCRIPTOR)
            attach_comments(files[-1], proto.comments)
        except Exception as error:
            if isinstance(error, TypeError) and re.search("pool|conflict", str(error), re.I):
                problem = f"clashes with one that is already loaded ({error}). {_NEW_PROCESS}"
            else:
                problem = f"cannot be imported as {proto.module}: {_failure(error, root)}"
            report.add(f"{shown(proto.path)}:1", f"this proto {problem}")
            return None
    return tuple(files)


def _register_again(file: Path) -> None:
    """Run a generated module again, which raises `TypeError` if its proto has changed."""
    runpy.run_path(str(file))


def import_object(root: Path, target: str) -> Any:
    """Import `module:attribute`. Raises `UsageError` with the place in the user's code."""
    module_name, _, attributes = target.partition(":")
    extend_path(root)
    own = module_file(root, module_name)
    try:
        if own:
            _require_own(module_name, own)
        else:
            refuse_foreign(root, module_name)
        found = importlib.import_module(module_name)
    except _ShadowedModule:
        raise
    except (Exception, SystemExit) as error:
        if isinstance(error, ModuleNotFoundError) and _is_within(module_name, error.name):
            if isinstance(error, ForeignModule):
                raise UsageError(str(error)) from None
            hint = suggest(module_name, _modules_near(root, module_name))
            raise UsageError(f'there is no module "{module_name}". {hint}') from None
        raise UsageError(f'importing "{module_name}" failed: {_failure(error, root)}') from None
    owner = module_name
    for attribute in attributes.split("."):
        if not hasattr(found, attribute):
            members = getattr(found, "__dict__", {}).items()
            known = (name for name, member in members if callable(member) and name[0] != "_")
            raise UsageError(f'"{owner}" has no "{attribute}". {suggest(attribute, known)}')
        found, owner = getattr(found, attribute), attribute
    return found


class _ShadowedModule(UsageError):
    """The error for a project's module that Python would not import, as another has its name."""


def _require_own(name: str, own: Path) -> None:
    package = name.partition(".")[0]
    try:
        loaded = sys.modules.get(name)
        spec = None if loaded else importlib.util.find_spec(name)
    except ModuleNotFoundError as error:
        if not _is_within(name, error.name):
            raise
        spec = None
    origin = spec.origin if spec else getattr(loaded, "__file__", None)
    if not (origin and same_content(own, Path(origin))):
        other = origin or getattr(sys.modules.get(package), "__file__", None) or "Python itself"
        raise _ShadowedModule(_module_clash(name if origin else package, other))


def _module_clash(name: str, other: str) -> str:
    if name.partition(".")[0] in sys.stdlib_module_names:
        return f'the module "{name}" has the name of one of Python\'s own. Rename it.'
    return f'the module "{name}" clashes with one already loaded from {other}. {_NEW_PROCESS}'


def _is_within(module: str, package: str | None) -> bool:
    return f"{module}.".startswith(f"{package}.")


def _modules_near(root: Path, name: str) -> list[str]:
    files = root.glob("[!.]*/" * name.count(".") + "[!._]*.py")
    return sorted(".".join(file.relative_to(root).with_suffix("").parts) for file in files)


def _failure(error: BaseException, root: Path) -> str:
    """Describe an error, with the last line of the user's own code that led to it."""
    places = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
    message = str(error)
    if isinstance(error, SyntaxError) and error.filename:
        places.append((error.filename, error.lineno))
        message = error.msg
    places = [(file, line) for file, line in places if file != __file__ and file[:1] != "<"]
    in_project = [
        (file, line)
        for file, line in places
        if Path(file).is_relative_to(root) and "site-packages" not in Path(file).parts
    ]
    place = "".join(f"{shown(file)}:{line}: " for file, line in (in_project or places)[-1:])
    return f"{place}{type(error).__name__}: {message}"
