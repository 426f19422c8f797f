"""A drain that runs out of grace may raise in user code, and nowhere else."""

import inspect

import pytest

import trialyard
from plain_parts import one_tick
from trialyard._base.tracebacks import is_interruptible

found = []


def look():
    found.append(is_interruptible(inspect.currentframe()))
    return 0


async def coroutine(session):
    session.start()
    async for event in session.all_events():
        if event.observation and event.type is trialyard.EventType.ACTIVE:
            session.do_action(look())


async def async_policy(observation):
    return look()


def plain(observation):
    return look()


@pytest.mark.parametrize(
    "actor",
    [
        coroutine,
        trialyard.policy(plain),
        trialyard.policy(async_policy),
        trialyard.policy(lambda observation, session: look()),
        trialyard.policy(lambda observation: trialyard.policy(plain)(observation)),
        trialyard.policy(lambda observation: 0, on_end=plain),
        trialyard.policy(lambda observations: [look()], batch=2),
        trialyard.policy(lambda observations: (look() for _ in observations), batch=2),
    ],
)
def test_every_form_of_actor_can_be_interrupted(actor):
    found.clear()
    [result] = trialyard.run(environment=one_tick, actors={"ana": actor}, record=False)
    assert (result.error, found) == (None, [True])


def test_user_code_that_a_session_calls_cannot():
    class Info(dict):
        def values(self):
            look()
            return super().values()

    found.clear()
    actor = trialyard.policy(lambda observation: (0, Info(a=1)))
    [result] = trialyard.run(environment=one_tick, actors={"ana": actor}, record=False)
    assert (result.error, set(found)) == (None, {False})
