import importlib
from pathlib import Path

import pytest

HERE = Path(__file__).parent


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(HERE)
    return tmp_path


@pytest.fixture
def guests():
    module = importlib.import_module("guests")
    module.CALLS = []  # an earlier test's instance may close late, into that test's list
    module.STUCK.clear()
    module.GO_ON.clear()
    yield module
    module.GO_ON.set()
