from contextlib import ExitStack
from pathlib import Path

import pytest

from processes import ROOT

HERE = Path(__file__).parent
PROJECTS = {"rps": ROOT, "saloon": HERE / "saloon"}


@pytest.fixture
def make(tmp_path, monkeypatch):
    """Calls an adapter, unrecorded unless it names a store, and closes the result afterwards."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(HERE.parent / "hosted")
    with ExitStack() as opened:

        def made(adapter, scenario, *arguments, **keywords):
            if (project := scenario.partition("/")[0]) in PROJECTS:
                keywords["project"] = PROJECTS[project]
                scenario = scenario.partition("/")[2] or None
            env = adapter(scenario, *arguments, record="store" in keywords, **keywords)
            opened.callback(env.close)
            return env

        yield made
