"""An import hook that finds `game.data_pb2` even if the project has a package `game`."""

import importlib.util
import sys
from collections.abc import Mapping
from importlib.machinery import ModuleSpec
from pathlib import Path

generated_files: dict[str, Path] = {}
"""By module, the files that the hook finds."""


class _GeneratedModules:
    """The hook."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        file = generated_files.get(name)
        return importlib.util.spec_from_file_location(name, file) if file else None


_hook = _GeneratedModules()


def add_generated_files(files: Mapping[str, Path]) -> None:
    generated_files.update(files)
    if generated_files and _hook not in sys.meta_path:
        sys.meta_path.insert(0, _hook)
