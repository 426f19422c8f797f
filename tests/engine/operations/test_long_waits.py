"""The log line of a trial that waits long for a participant."""

import asyncio
import logging

import pytest

import trialyard
from trialyard._engine import long_waits


@pytest.fixture
async def lines(monkeypatch):
    monkeypatch.setattr(long_waits, "LONG_WAIT_SECONDS", 0.1)
    monkeypatch.setattr(long_waits, "_SECONDS_BETWEEN_SAMPLES", 0)
    queue, handler = asyncio.Queue(), logging.Handler()
    handler.emit = queue.put_nowait
    monkeypatch.setattr(logging.getLogger("trialyard"), "handlers", [handler])
    return queue


async def game(session):
    session.start([("*", 0)])
    async for event in session.all_events():
        if event.actions:
            session.produce_observations([("*", 0)])


async def stuck_game(session):
    session.start([("*", 0)])
    await asyncio.sleep(0.6)
    session.end([("*", 0)])


quick = trialyard.policy(lambda observation: 0)


@trialyard.policy
async def slow(observation):
    await asyncio.sleep(0.5)
    return 0


@pytest.mark.parametrize(
    ("environment", "actor", "name"), [(game, slow, "bo"), (stuck_game, quick, "env")]
)
async def test_it_is_logged_once_whom_a_trial_waits_for(lines, environment, actor, name):
    async with trialyard.Orchestrator(record=False) as yard:
        actors = {"ana": quick, "bo": actor}
        result = await (await yard.start(environment=environment, actors=actors, max_ticks=2))
    line = lines.get_nowait()
    assert f'Trial {result.id} has waited 0.1 s for "{name}", at tick' in line.getMessage()
    assert (line.trial, line.participant, lines.empty()) == (result.id, name, True)


@pytest.mark.parametrize(
    "settings",
    [{"tick_interval": "manual"}, {"tick_interval": 60}, {"actors.ana.endpoint": "client"}],
)
async def test_the_pace_and_open_seats_are_not_logged(lines, tmp_path, settings):
    (tmp_path / "cogment.yaml").write_text(
        "actor_classes: [{name: p, observation: {space: trialyard.v1.Value},"
        " action: {space: trialyard.v1.Value}}]\n"
        f"implementations: {{environments: {{game: '{__name__}:game'}},"
        f" actors: {{quick: '{__name__}:quick'}}}}\n"
        "trial_params: {environment: {implementation: game},"
        " actors: [{name: ana, actor_class: p, implementation: quick}]}\n"
    )
    async with trialyard.Orchestrator(tmp_path, record=False) as yard:
        await yard.start(settings=settings)
        witness = await (await yard.start(actors={"ana": slow}, max_ticks=1))
    assert (lines.get_nowait().trial, lines.empty()) == (witness.id, True)
