import inspect
import itertools
import pickle
from pathlib import Path

import pytest

import trialyard
from processes import served
from trialyard._project import prepare_imports

PROJECT = Path(__file__).parent
prepare_imports(PROJECT / "cogment.yaml")

from arena_scripts import appeared, counter, echo  # noqa: E402


class Stage:
    """Starts trials in which each part is a function of a test module, or an implementation."""

    def __init__(self, yard, endpoint, folder):
        self.yard = yard
        self.endpoint = endpoint
        self._folders = (folder / str(number) for number in itertools.count())

    async def start(self, environment=counter, scenario=None, *, case="", settings=None, **changes):
        """Actors go by name. Each seat is on the stage's link, unless `settings` moves it."""
        folder = next(self._folders)
        folder.mkdir()
        names = ["ana", "bo", "cy"] if scenario == "trio" else ["ana", "bo"]
        parts = {f"actors.{name}": changes.pop(name, echo) for name in names}
        seats = {}
        for seat, part in {"environment": environment, **parts}.items():
            config = seats[f"{seat}.config"] = {"folder": str(folder), "case": case}
            seats[f"{seat}.endpoint"] = self.endpoint
            seats[f"{seat}.initial_connection_timeout"] = 60
            if isinstance(part, str):
                seats[f"{seat}.implementation"] = part
            else:
                config["script"] = f"{Path(inspect.getfile(part)).stem}:{part.__name__}"
        trial = await self.yard.start(scenario, settings=seats | (settings or {}), **changes)
        return Play(trial, folder)

    async def play(self, *arguments, **keywords):
        play = await self.start(*arguments, **keywords)
        await play.end()
        return play


class Play:
    def __init__(self, trial, folder):
        self.trial = trial
        self.folder = folder

    async def end(self):
        self.result = await self.trial
        return self.result

    async def seen_by(self, name):
        return pickle.loads((await self.flag(f"{name}.record")).read_bytes())

    async def flag(self, name):
        return await appeared(self.folder / name)

    def raise_flag(self, name):
        (self.folder / name).touch()

    @property
    def failure(self):
        assert self.result.outcome == "failed"
        error = self.result.error
        return error.participant, error.tick, error.kind

    @property
    def warnings(self):
        """Apart from the one that Cogment's protocol always draws."""
        return [text for text in self.result.warnings if "Cogment's protocol" not in text]


@pytest.fixture(scope="session")
def service(other_processes):
    """Gives a context manager that serves this project over one link."""

    def serve(link, port=0, **options):
        protocol = ["--protocol", "cogment"] if link == "cogment" else []
        return served("serve", "--port", port, *protocol, cwd=PROJECT, **options)

    return serve


@pytest.fixture(scope="session")
def batched_url(service):
    with service("batched") as server:
        yield server.url


@pytest.fixture(scope="session")
def cogment_url(service):
    with service("cogment") as server:
        yield server.url


@pytest.fixture(
    params=[
        "local",
        pytest.param("batched", marks=pytest.mark.process),
        pytest.param("cogment", marks=pytest.mark.process),
    ]
)
def link(request):
    return request.param


@pytest.fixture
def endpoint(link, request):
    return "" if link == "local" else request.getfixturevalue(f"{link}_url")


@pytest.fixture
async def yard():
    async with trialyard.Orchestrator(PROJECT, record=False) as yard:
        yield yard


@pytest.fixture
def stage(yard, endpoint, tmp_path):
    return Stage(yard, endpoint, tmp_path)


@pytest.fixture
def local_stage(yard, tmp_path):
    return Stage(yard, "", tmp_path)
