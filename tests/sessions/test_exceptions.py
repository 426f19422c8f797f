"""Whatever user code raises fails its trials at once, and nothing else."""

import asyncio
import signal
import subprocess
import sys

import pytest

import trialyard

PROJECT = """\
actor_classes:
  - {name: p, observation: {space: trialyard.v1.Value}, action: {space: trialyard.v1.Value}}
implementations:
  environments: {game: "quitter:game"}
  actors: {quits: {run: "quitter:quits", blocking: BLOCKING}}
trial_params:
  max_ticks: 1
  environment: {implementation: game}
  actors: [{name: ana, actor_class: p, implementation: quits}]
"""


class Falsy(BaseException):
    """An exception that is false, as one that is also an empty collection is."""

    def __len__(self):
        return 0


KINDS = [GeneratorExit, SystemExit, KeyboardInterrupt, StopIteration, StopAsyncIteration, Falsy]
KINDS += [asyncio.CancelledError]


async def game(session):
    session.start([("*", 0)])
    async for event in session.all_events():
        if event.actions:
            session.end([("*", 0)])


@pytest.fixture
def play(tmp_path, monkeypatch):
    async def play(actor, blocking=False):
        monkeypatch.setitem(sys.modules, "quitter", sys.modules[__name__])
        monkeypatch.setattr(sys.modules[__name__], "quits", actor, raising=False)
        (tmp_path / "cogment.yaml").write_text(PROJECT.replace("BLOCKING", str(blocking)))
        async with trialyard.Orchestrator(tmp_path, record=False) as yard, asyncio.timeout(20):
            results = [result async for result in yard.run(trials=3, parallel=3)]
        assert [(each.outcome, each.error.participant) for each in results] == [
            ("failed", "ana")
        ] * 3
        [message] = {each.error.message for each in results}
        return message

    return play


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("batch", [None, 2])
@pytest.mark.parametrize("form", ["sync", "async", "blocking"])
async def test_a_policy(play, form, batch, kind):
    def plain(observation):
        raise kind

    async def awaiting(observation):
        await asyncio.sleep(0)
        raise kind

    policy = trialyard.policy(awaiting if form == "async" else plain, batch=batch)
    message = await play(policy, blocking=form == "blocking")
    assert ("cancelled" if kind is asyncio.CancelledError else kind.__name__) in message


@pytest.mark.parametrize("kind", KINDS)
async def test_a_coroutine(play, kind):
    async def actor(session):
        session.start()
        async for _ in session.all_events():
            raise kind

    assert ("cancelled" if kind is asyncio.CancelledError else kind.__name__) in await play(actor)


@pytest.mark.parametrize("batch", [None, 2])
async def test_a_generator_exit_from_another_task(play, batch):
    async def inner():
        raise GeneratorExit

    @trialyard.policy(batch=batch)
    async def outer(observation):
        await asyncio.create_task(inner())

    assert await play(outer) == "GeneratorExit"


INTERRUPTED = """
import asyncio, signal, trialyard

def handler(*_):
    raise KeyboardInterrupt

async def game(session):
    session.start([("*", 0)])
    await asyncio.Event().wait()

async def main():
    signal.signal(signal.SIGINT, {handler})
    policy = trialyard.policy(lambda _: signal.raise_signal(signal.SIGINT), batch={batch})
    async with trialyard.Orchestrator(record=False) as yard:
        await (await yard.start(environment=game, actors=dict(ana=policy)))

asyncio.run(main())
"""


@pytest.mark.process
@pytest.mark.parametrize(
    ("handler", "batch"), [("handler", 2), ("signal.default_int_handler", None)]
)
def test_a_real_ctrl_c_in_a_policy_still_ends_the_program(handler, batch):
    command = [sys.executable, "-c", INTERRUPTED.format(handler=handler, batch=batch)]
    assert subprocess.run(command, capture_output=True, timeout=60).returncode == -signal.SIGINT
