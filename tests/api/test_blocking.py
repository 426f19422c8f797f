"""Code that blocks the loop is named."""

import logging
import threading

import trialyard


async def one_tick(session):
    session.start([("*", 0)])
    async for event in session.all_events():
        if event.actions:
            session.end([("*", 1)])


def test_code_that_blocks_the_loop_is_reported_by_name_and_line(caplog):
    reported = threading.Event()

    @trialyard.policy
    def stubborn(observation):
        return reported.wait(60)

    def note(record):
        reported.set()
        return True

    caplog.handler.addFilter(note)
    with caplog.at_level(logging.WARNING, "trialyard"):
        (result,) = trialyard.run(environment=one_tick, actors={"ana": stubborn}, record=False)
    caplog.handler.removeFilter(note)
    line = stubborn.__wrapped__.__code__.co_firstlineno + 2
    assert result.outcome == "finished"
    assert f'"ana" is blocking every trial in this process, at {__file__}:{line}.' in caplog.text
