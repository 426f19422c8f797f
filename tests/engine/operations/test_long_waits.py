"""The log line of a trial that waits long for a participant."""

import asyncio
import logging

import pytest

import trialyard
from plain_parts import never_acts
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
    async for _ in session.all_events():
        pass


quick = trialyard.policy(lambda observation: 0)


@pytest.mark.parametrize(
    ("environment", "actor", "name"), [(game, never_acts, "bo"), (stuck_game, quick, "env")]
)
async def test_it_is_logged_once_whom_a_trial_waits_for(lines, environment, actor, name):
    async with trialyard.Orchestrator(record=False) as yard:
        trials = []
        for _ in range(2):  # a second line about the first trial would come before the second's
            trial = await yard.start(environment=environment, actors={"ana": quick, "bo": actor})
            trials.append(trial)
            line = await asyncio.wait_for(lines.get(), 30)
            assert f'Trial {trial.id} has waited 0.1 s for "{name}", at tick' in line.getMessage()
            assert (line.trial, line.participant) == (trial.id, name)
        for trial in trials:
            trial.stop(hard=True)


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
        held = await yard.start(settings=settings)
        witness = await yard.start(actors={"ana": never_acts})
        assert (await asyncio.wait_for(lines.get(), 30)).trial == witness.id
        for trial in (held, witness):
            trial.stop(hard=True)
