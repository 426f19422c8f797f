"""A small project whose players report where they ran, and can kill or block their process."""

SPEC = """
actor_classes:
  - name: player
    observation: {space: trialyard.v1.Value}
    action: {space: trialyard.v1.Value}
implementations:
  environments:
    dice: "scale_game:dice"
    rows: "scale_rows:Counting"
  actors:
    roller: "scale_game:roller"
    low: "scale_game:low"
    spy: "scale_game:spy"
    mortal: "scale_game:mortal"
    doomed: "scale_game:doomed"
    endless: "scale_game:endless"
    stuck: "scale_game:stuck"
    frozen: "scale_game:frozen"
    busy: "scale_game:busy"
    student: "scale_game:student"
    rows_roller: "scale_rows:roller"
    rows_mortal: "scale_rows:mortal"
    rows_doomed: "scale_rows:doomed"
    rows_endless: "scale_rows:endless"
    rows_stuck: "scale_rows:stuck"
    rows_student: "scale_rows:student"
trial_params:
  max_ticks: 5
  environment: {implementation: dice}
  actors:
    - {name: ana, actor_class: player, implementation: roller}
    - {name: bo, actor_class: player, implementation: roller}
scenarios:
  brief: {extends: default, max_ticks: 2, tags: [quick]}
  rows:
    extends: default
    environment: {implementation: rows}
    actors: [{name: ana, implementation: rows_roller}, {name: bo, implementation: rows_roller}]
"""

GAME = """
import asyncio, ctypes, os, signal, sys, time
from pathlib import Path

import trialyard


async def dice(session):
    tick = 0
    session.start([("*", {"tick": tick, "seed": session.seed})])
    async for event in session.all_events():
        if event.actions:
            tick += 1
            for name, entry in zip(("ana", "bo"), event.actions):
                session.add_reward(entry.action + session.rng.random(), 1.0, [name])
            session.produce_observations([("*", {"tick": tick, "seed": session.seed})])


def place():
    ray = sys.modules.get("ray")
    node = ray.get_runtime_context().get_node_id() if ray and ray.is_initialized() else ""
    files = sorted(str(each) for each in Path().rglob("*") if each.is_file()) if node else []
    return {"pid": os.getpid(), "file": __file__, "node": node, "files": files}


@trialyard.policy
def roller(observation, session):
    return session.rng.randint(1, 6)


@trialyard.policy
def low(observation):
    print("a player's own output")
    return -1


@trialyard.policy
def spy(observation):
    return 0, place()


@trialyard.policy
async def mortal(observation, session):
    '''Rolls as `roller` does. The first attempt at seed 3 dies, with some ticks on disk.'''
    if observation["seed"] == 3 and not Path("died").exists():
        await asyncio.sleep(0.3)
        if observation["tick"] == 3:
            Path("died").touch()
            os._exit(7)
    return session.rng.randint(1, 6)


@trialyard.policy
async def doomed(observation, session):
    if observation["seed"] == 3:
        os._exit(7)
    await asyncio.sleep(0.05)
    return 1


@trialyard.policy
async def endless(observation):
    if observation["tick"] == 0:
        os.write(2, f"playing in {os.getpid()}\\n".encode())
    await asyncio.sleep(0.02)
    return 1


@trialyard.policy
def stuck(observation):
    os.write(2, f"playing in {os.getpid()}\\n".encode())
    time.sleep(600)


@trialyard.policy
def frozen(observation):
    if not Path("froze").exists():
        Path("froze").touch()
        os.kill(os.getpid(), signal.SIGSTOP)
    return 1


@trialyard.policy
def busy(observation):
    ctypes.PyDLL(None).usleep(1_200_000)  # with the GIL, so no thread of this process runs
    return 1


@trialyard.policy
async def student(observation, session):
    '''Plays what the model says, once that is not negative.'''
    while (move := (await session.fetch("model"))["move"]) < 0:
        await asyncio.sleep(0.01)
    return move, place()
"""

ROWS = """
import asyncio, os, sqlite3, time
from pathlib import Path

import numpy as np
import trialyard


class Counting:
    '''Shows 1,000 times the seed plus the tick, and pays ana what she plays.'''

    def __init__(self, size, config):
        self.seen = np.zeros(size, np.int64)

    def reset(self, rows, seeds):
        self.seen[rows] = seeds * 1_000
        return trialyard.VectorStep(dict.fromkeys(("ana", "bo"), self.seen[rows]))

    def step(self, actions):
        self.seen += 1
        return trialyard.VectorStep(dict.fromkeys(actions, self.seen), {"ana": actions["ana"]})


def roll(batch):
    return (batch.random() * 6).astype(np.int64)


@trialyard.policy(vector=True)
def roller(seen, batch):
    return roll(batch)


@trialyard.policy(vector=True)
async def mortal(seen, batch):
    '''The first attempt at seed 3 dies, once some ticks are on disk if any are to be.'''
    if 3_600 in seen and not Path("died").exists():
        query = "SELECT 1 FROM trials WHERE seed = 3 AND ticks > 0"
        while not (Path("impatient").exists() or stored(query)):
            await asyncio.sleep(0.02)
        Path("died").touch()
        os._exit(7)
    if 3_550 in seen:
        await asyncio.sleep(0.01)  # which ends a slice, so the first chunk is on its way
    return roll(batch)


def stored(query):
    return sqlite3.connect(".trialyard/trials.db").execute(query).fetchall()


@trialyard.policy(vector=True)
def doomed(seen, batch):
    return os._exit(7) if 3_002 in seen else roll(batch)


@trialyard.policy(vector=True)
def endless(seen, batch):
    if batch.first.any():
        os.write(2, f"playing in {os.getpid()}\\n".encode())
    if not Path("hurry").exists():
        time.sleep(0.02)
    return roll(batch)


@trialyard.policy(vector=True)
def stuck(seen):
    os.write(2, f"playing in {os.getpid()}\\n".encode())
    time.sleep(600)


@trialyard.policy(vector=True)
async def student(seen, batch):
    move, zeros = (await batch.fetch("model"))["move"], seen * 0
    return zeros + move, {"pid": zeros + os.getpid(), "capacity": zeros + batch.capacity}
"""


def write_project(folder):
    (folder / "cogment.yaml").write_text(SPEC)
    (folder / "scale_game.py").write_text(GAME)
    (folder / "scale_rows.py").write_text(ROWS)
    return folder


def gist(result):
    """All of a trial that its seed decides."""
    rows = [(r.tick, r.actor, r.observation, r.action, r.reward) for r in result.transitions()]
    return result.seed, result.outcome, result.ticks, result.returns, rows


def place_of(result):
    return next(result.transitions("ana")).action_info
