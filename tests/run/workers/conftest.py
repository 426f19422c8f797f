import pytest

from run.workers.workers_project import write_project


@pytest.fixture
def project(tmp_path, monkeypatch):
    folder = tmp_path / "project"
    folder.mkdir()
    monkeypatch.chdir(write_project(folder))
    return folder


@pytest.fixture
def transfers(monkeypatch):
    """The versions whose data leave the caller, once for each time."""
    from trialyard._store.weights import WeightStore

    versions, data = [], WeightStore.data

    def counted(self, name, version):
        versions.append(version)
        return data(self, name, version)

    monkeypatch.setattr(WeightStore, "data", counted)
    return versions
