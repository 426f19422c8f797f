"""Push delivery and the seat driver, on mock sessions."""

import asyncio

import pytest
from google.protobuf.wrappers_pb2 import Int32Value, StringValue

from trialyard import UsageError
from trialyard._sessions.inbox import PushListener
from trialyard._sessions.internals import inbox_of
from trialyard._sessions.seat_driver import SeatDriver
from trialyard.testing import MockActorSession


class Echo(PushListener):
    """Plays back each pushed observation, and notes the events that reach its task."""

    is_busy = False

    def __init__(self):
        self.read, self.cancelled = [], None

    async def play(self, session):
        super().__init__(inbox_of(session))
        self.session = session
        try:
            with self:
                session.start()
                self.read = [event.type.name async for event in session.all_events()]
        finally:
            self.cancelled = asyncio.current_task().cancelling()

    def receive(self, event):
        self.session.do_action(10 // event.observation.observation)


async def test_only_the_ending_wakes_the_task():
    echo = Echo()
    async with MockActorSession(echo.play) as mock:
        assert [await mock.observe(number) for number in (1, 2)] == [10, 5]
        await mock.end(0)
    assert echo.read == ["ENDING", "FINAL"]


async def test_an_error_in_a_listener_is_raised_by_its_task_without_a_cancellation():
    echo = Echo()
    async with MockActorSession(echo.play) as mock:
        with pytest.raises(RuntimeError, match="ZeroDivisionError"):
            await mock.observe(0)
    assert (echo.read, echo.cancelled) == ([], 0)


async def test_the_first_failure_wins_and_later_events_are_dropped():
    echo = Echo()
    async with MockActorSession(echo.play) as mock:
        await mock.observe(1)
        echo.fail(ValueError("first"))
        echo.fail(ValueError("second"))
        with pytest.raises(RuntimeError, match="ValueError: first"):
            await mock.end(0)
    assert echo.read == []


async def test_a_driver_gathers_up_to_its_bound_and_a_refused_action_stays_due():
    turns = asyncio.Queue()

    async def play(session):
        await SeatDriver(session, keep=2).run_pushed(turns.put_nowait)

    async with MockActorSession(play, actor_classes={"player": (None, Int32Value)}) as mock:
        for number in range(3):
            await mock.view(number)
            mock.reward(0.5)
        mock.send_message(StringValue(value="Hello"))
        mock.signal("Rain")
        asked = asyncio.create_task(mock.observe(3))
        driver = await turns.get()
        session = driver.session
        assert [view.observation for view in session.views] == [1, 2]
        assert (session.reward, len(session.messages), session.signals[0].text) == (1.5, 1, "Rain")
        with pytest.raises(UsageError):
            driver.act(StringValue())
        assert (driver.due.tick_id, driver.is_late) == (3, False)
        driver.act(Int32Value(value=7))
        driver.clear()
        assert (await asked).value == 7
        assert (driver.is_late, session.reward, driver.total_reward) == (True, 0, 1.5)


async def test_a_slow_turn_is_cancelled_when_the_trial_moves_on():
    log, thinking = [], asyncio.Event()

    class Ponderer:
        async def play(self, session):
            self.driver = SeatDriver(session, keep=0)
            await self.driver.run_interruptible(self)

        def on_event(self, event):
            log.append(f"saw {event.observation.observation}")

        def on_missed(self, seen):
            log.append(f"missed {seen.observation}")

        async def take_turn(self, seen):
            if seen.observation == "hard":
                thinking.set()
                try:
                    await asyncio.Future()
                finally:
                    log.append("stopped")
            self.driver.act("done")

    async with MockActorSession(Ponderer().play, patience=60) as mock:
        unanswered = asyncio.create_task(mock.observe("hard"))
        await thinking.wait()
        unanswered.cancel()
        assert await mock.observe("easy") == "done"
    assert log == ["saw hard", "missed hard", "saw easy", "stopped"]
