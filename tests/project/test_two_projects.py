"""Projects in one process that have modules of the same names."""

import asyncio
import shutil
import sys

import pytest

import trialyard

SPEC = """\
actor_classes:
  - {name: p, observation: {space: trialyard.v1.Value}, action: {space: trialyard.v1.Value}}
implementations: {environments: {game: "GAME:game"}, actors: {ana: "GAME:ana"}}
trial_params:
  environment: {implementation: game}
  actors: [{name: ana, actor_class: p, implementation: ana}]
"""
CODE = """\
import trialyard
{early}
ana = trialyard.policy(lambda observation: 0)

async def game(session):
    session.start([("*", 0)])
    async for event in session.all_events():
        if event.actions:
            {late}
            session.add_reward(prizes.PRIZE, 1.0, ["*"])
            session.end([("*", 0)])
"""
PRIZES = """\
from pathlib import Path
PRIZE = int(next(each.name for each in Path(__file__).parents if each.name.isdigit()))
async def news():
    return str(PRIZE)
"""
HOSTED = """\
import gymnasium
import pettingzoo

SPACE = gymnasium.spaces.Discrete(1)

class Gym(gymnasium.Env):
    observation_space = action_space = SPACE
    def reset(self, seed=None, options=None):
        return 0, {}
    def step(self, action):
        return 0, PRIZE, True, False, {}

class parallel_env(pettingzoo.ParallelEnv):
    metadata, possible_agents = {}, ["agent"]
    observation_space = action_space = lambda self, agent: SPACE
    def reset(self, seed=None, options=None):
        self.agents = ["agent"]
        return {"agent": 0}, {"agent": {}}
    def step(self, actions):
        self.agents = []
        return tuple({"agent": each} for each in (0, PRIZE, True, False, {}))

class Open:
    state = {}
    def reset(self):
        return {"done": False}
    def step(self, action):
        return {"done": True, "reward": PRIZE}

gymnasium.register("GAME-v0", Gym)
gymnasium.register("GAME_by_name-v0", "GAME_lib.envs:Gym")
pettingzoo.register("parallel", "GAME-v0", entry_point=parallel_env)
"""
LAYOUTS = {
    "module": ("import GAME_prizes as prizes", {"GAME_prizes.py": PRIZES}),
    "package": (
        "from GAME_lib import prizes",
        {"GAME_lib/__init__.py": "from . import prizes", "GAME_lib/prizes.py": PRIZES},
    ),
    "namespace": ("from GAME_lib import prizes", {"GAME_lib/prizes.py": PRIZES}),
    "submodule": ("import GAME_lib.a.prizes as prizes", {"GAME_lib/a/prizes.py": PRIZES}),
}


@pytest.fixture(params=LAYOUTS)
def layout(request):
    return LAYOUTS[request.param]


@pytest.fixture(params=["early", "late"])
def copies(request, layout, folder):
    """Two copies of a project, in the folders 1 and 2. Each pays the number of its folder."""
    statement, files = layout
    code = CODE.format(**{"early": "", "late": "", request.param: statement})
    for name, text in {"cogment.yaml": SPEC, "GAME.py": code, **files}.items():
        folder.write(f"1/{name}", text)
    return folder.path("1"), shutil.copytree(folder.path("1"), folder.path("2"))


def prize(project):
    [result] = trialyard.run(project=project, record=False)
    return result.error.message if result.error else result.returns["ana"]


def test_each_copy_runs_its_own_modules_and_keeps_them(copies, folder):
    one, two = copies
    assert prize(one) == 1
    module = sys.modules[folder.name]
    assert [prize(two), prize(one)] == [2, 1]
    assert sys.modules[folder.name] is module


async def test_copies_play_at_once(copies):
    async def prizes(yard):
        return [result.returns["ana"] async for result in yard.run(trials=3, parallel=1)]

    one, two = (trialyard.Orchestrator(each, record=False) for each in copies)
    async with one, two:
        assert await asyncio.gather(prizes(one), prizes(two)) == [[1] * 3, [2] * 3]


@pytest.mark.parametrize("played", [False, True])
def test_a_missing_helper_is_not_taken_from_the_other_project(copies, played):
    one, two = copies
    next(two.rglob("*prizes.py")).unlink()
    trialyard.run(project=one, record=False) if played else trialyard.Orchestrator(one)
    try:
        outcome = prize(two)
    except trialyard.ProjectError as error:
        outcome = str(error)
    assert "prizes" in outcome


def test_a_missing_implementation_is_not_taken_from_the_other_project(copies, folder):
    assert prize(copies[0]) == 1
    folder.path("2/GAME.py").unlink()
    with pytest.raises(trialyard.ProjectError, match="belongs to another project"):
        prize(copies[1])


def test_a_folder_that_the_user_put_on_the_path_is_shared(copies):
    one, two = copies
    sys.path.append(str(one))
    for helper in two.glob("*_*"):
        shutil.rmtree(helper) if helper.is_dir() else helper.unlink()
    assert [prize(one), prize(two)] == [1, 1]


async def test_each_copy_runs_its_own_source(copies, layout, folder):
    module = list(layout[1])[-1].removesuffix(".py").replace("/", ".").replace("GAME", folder.name)
    settings = {"sources": [{"run": f"{module}:news", "every": 3600}], "tick_interval": "manual"}
    for project in copies:
        async with trialyard.Orchestrator(project, record=False) as yard:
            trial = await yard.start(settings=settings)
            await trial
            [reaction] = await trial.reactions()
        assert [each["text"] for each in reaction["signals"]] == [project.name]


@pytest.fixture
def hosting_copies(folder):
    folder.write("1/cogment.yaml", "scenarios: {}")
    folder.write("1/GAME_lib/envs.py", PRIZES + HOSTED)
    return folder.path("1"), shutil.copytree(folder.path("1"), folder.path("2"))


@pytest.mark.filterwarnings("ignore:.*Overriding environment")
@pytest.mark.parametrize(
    ("adapter", "isolation"),
    [
        ("gymnasium:GAME_lib.envs:Gym", "thread"),
        ("gymnasium:GAME_lib.envs:GAME-v0", "thread"),
        ("gymnasium:GAME_lib.envs:GAME_by_name-v0", "thread"),
        ("gymnasium:vector:GAME_lib.envs:GAME-v0", "thread"),
        ("pettingzoo:GAME_lib.envs", "thread"),
        ("pettingzoo:GAME_lib.envs:GAME-v0", "thread"),
        ("openenv:GAME_lib.envs:Open", "thread"),
        pytest.param("openenv:GAME_lib.envs:Open", "process", marks=pytest.mark.process),
    ],
)
async def test_each_copy_builds_its_own_instances(hosting_copies, folder, adapter, isolation):
    adapter = adapter.replace("GAME", folder.name)
    settings = {"environment.reuse": False, "environment.isolation": isolation}

    async def prizes(yard):
        run = yard.run(adapter, trials=2, settings=settings)
        return [result.error or result.returns["agent"] async for result in run]

    one, two = (trialyard.Orchestrator(each, record=False) for each in hosting_copies)
    async with one, two:
        assert [await prizes(each) for each in (one, two, one)] == [[1, 1], [2, 2], [1, 1]]


def test_a_missing_hosted_class_is_not_taken_from_the_other_project(hosting_copies, folder):
    one, two = hosting_copies
    adapter = f"gymnasium:{folder.name}_lib.envs:Gym"
    shutil.rmtree(folder.path("2/GAME_lib"))
    trialyard.run(adapter, project=one, record=False)
    with pytest.raises(trialyard.UsageError, match="belongs to another project"):
        trialyard.run(adapter, project=two, record=False)


def test_a_copy_on_the_users_own_path_stands_for_it(hosting_copies, folder):
    one, two = hosting_copies
    adapter = f"gymnasium:{folder.name}_lib.envs:Gym"
    sys.path.append(str(shutil.copytree(one, folder.path("shared/1"))))
    shutil.rmtree(folder.path("2/GAME_lib"))
    for project in one, two:
        assert trialyard.run(adapter, project=project, record=False)[0].returns == {"agent": 1}
