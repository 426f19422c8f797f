"""A pytest plugin: in a project, tests can import its modules and its `_pb2` modules.

Every pytest run loads this, so it imports the rest of trialyard only once it has found a project.
"""

import os
from pathlib import Path

import pytest

from trialyard._base.locations import find_spec_file


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    for spec_file in _spec_files(early_config):
        from trialyard._base.errors import ProjectError
        from trialyard._project import prepare_imports

        try:
            prepare_imports(spec_file)
        except ProjectError as error:
            raise pytest.UsageError(f"trialyard cannot prepare this project:\n{error}") from None


def _spec_files(config: pytest.Config) -> list[Path]:
    """Return each cogment.yaml above the tests to run, or else above the working directory."""
    here = config.invocation_params.dir
    defaults = config.getini("testpaths") if here == config.rootpath else []
    args = config.known_args_namespace.file_or_dir or defaults
    paths = filter(os.path.exists, (here / arg.partition("::")[0] for arg in args))
    found = [*filter(None, map(find_spec_file, paths))] or filter(None, [find_spec_file(here)])
    return list(dict.fromkeys(found))
