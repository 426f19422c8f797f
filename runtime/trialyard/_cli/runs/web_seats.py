"""`trialyard run --web`: the seats of `human` are played in a browser, or by an agent over MCP."""

import asyncio
from contextlib import AsyncExitStack, suppress
from dataclasses import replace

from trialyard._base.errors import UsageError
from trialyard._base.settings import LOOPBACK
from trialyard._cli import output
from trialyard._cli.servers import raise_open_file_limit
from trialyard._engine.external_seats import human_seats
from trialyard._engine.live_trial import LiveTrial
from trialyard._engine.plan import Plan
from trialyard._run.runner import Runner
from trialyard._run.schedules import Schedule
from trialyard._web.api.plans import with_pictures
from trialyard._web.api.seats.web_seat import WebSeat
from trialyard._web.server import WebServer
from trialyard._web.step.catalog import ScenarioCatalog

_SECONDS_TO_OPEN_A_LINK = 30.0
_SECONDS_TO_SEE_THE_END = 3.0
_SECONDS_FOR_THE_LAST_PICTURE = 0.5


class WebSeats:
    """A web server for the length of a run, and the links to its seats."""

    def __init__(self, runner: Runner, schedule: Schedule, *, on_stderr: bool) -> None:
        planner = runner.planner
        if not any(human_seats(planner.plan(arm)) for arm in schedule.arms):
            raise UsageError("--web needs a seat for a person or an agent. Add --actor NAME=human.")
        self._runner = runner
        self._catalog = ScenarioCatalog(planner, schedule.arms[0], joinable=True)
        self._say = output.note if on_stderr else output.say

    async def open(self, stack: AsyncExitStack) -> None:
        raise_open_file_limit()
        settings = replace(self._runner.settings, host=LOOPBACK)
        self._server = WebServer(self._runner, self._catalog, settings)
        self._api = self._server.api
        await self._server.start(0)
        stack.push_async_callback(self._server.stop)
        stack.push_async_callback(self._server.end_episodes)
        stack.push_async_callback(self._linger)

    def start(self, plan: Plan, seed: int) -> LiveTrial:
        about = self._catalog.listed().get(plan.spec.scenario or "")
        name = about["name"] if about else self._catalog.description.name
        trial = self._api.seats.start(with_pictures(plan), seed, (), name)
        seats, url = self._api.seats.of(trial).values(), self._server.url
        for seat in seats:
            seat.await_player()
            if not seat.has_begun:
                asyncio.get_running_loop().call_later(_SECONDS_TO_OPEN_A_LINK, _give_up_on, seat)
            if seat.is_coach:
                self._say(f'You coach "{seat.actor}". Do so at {url}{seat.link}')
            else:
                self._say(f'The seat "{seat.name}" is yours. Take it at {url}{seat.link}')
        for seat in seats:
            verb = "coach" if seat.is_coach else "play"
            self._say(f'An agent can {verb} "{seat.actor}" over MCP at {url}{seat.link}/mcp')
        return trial

    async def _linger(self) -> None:
        """Wait a moment for every page that was opened to show the ending, and agents to leave."""
        opened = [seat for seat in self._api.seats.all() if seat.visited]
        if opened:
            with suppress(TimeoutError):
                async with asyncio.timeout(_SECONDS_TO_SEE_THE_END):
                    for seat in opened:
                        await seat.saw_ending.wait()
                        await seat.has_no_agent.wait()
            await asyncio.sleep(_SECONDS_FOR_THE_LAST_PICTURE)


def _give_up_on(seat: WebSeat) -> None:
    """A paced run plays on without a player who never comes, so that a script does not hang."""
    if not seat.visited:
        seat.begin()
