"""The built-in `human`: a person plays seats of `trialyard run` in the terminal."""

import asyncio

from trialyard._base.errors import UsageError
from trialyard._cli.human.form import ActionPrompt
from trialyard._cli.human.terminal import Terminal
from trialyard._core.briefings import SeatBriefing
from trialyard._core.spec import seat_of
from trialyard._engine.external_seats import human_seats, with_external_seats
from trialyard._engine.plan import Plan
from trialyard._project.builtin_actors import HUMAN
from trialyard._sessions.actor import ActorSession
from trialyard._sessions.events import RecvEvent, RecvObservation
from trialyard._sessions.internals import init_of
from trialyard._sessions.seat_driver import SeatDriver
from trialyard._sessions.text_seats import legal_actions, news_in
from trialyard._spaces.text_form import to_text, turn_text

_COACH_PROMPT = "Enter accepts; c corrects; r 1 or r -1 rewards:"


class Person:
    """The person at the terminal, who may play several seats from one keyboard."""

    def __init__(self, *, on_stderr: bool) -> None:
        self.terminal = Terminal(on_stderr=on_stderr)
        self.keyboard = asyncio.Lock()
        self.gone = asyncio.Event()
        """Set when the input ends."""
        self.playing: set[asyncio.Task[None]] = set()

    async def see_the_end(self) -> None:
        """Wait until the seats have printed the ending. A hard end is reported before that."""
        if self.playing:
            await asyncio.wait(self.playing)
        self.playing.clear()

    def seated(self, plan: Plan) -> Plan:
        """Return the plan with its `human` seats played by this person."""
        names = human_seats(plan)
        watched = {each.name: seat_of(each) for each in plan.spec.players}
        seats = {
            name: _TerminalSeat(
                self,
                f"[{name}] " if names[1:] else "",
                plan.spec.briefing.of(watched[name]),
            )
            for name in names
        }
        return with_external_seats(plan, seats, HUMAN) if seats else plan


class _TerminalSeat:
    """One seat of a person: prints its events, and prompts for its actions."""

    _driver: SeatDriver

    def __init__(self, person: Person, label: str, briefing: SeatBriefing) -> None:
        self._briefing = briefing
        self._person = person
        self._label = label

    async def play(self, session: ActorSession) -> None:
        driver = self._driver = SeatDriver(session, keep=0)
        task = asyncio.current_task()
        assert task is not None
        self._person.playing.add(task)
        verb = "coach" if self._coaches else "play"
        self._tell(f'You {verb} "{session.seat}". Ctrl-C or Ctrl-D stops the trial.', "cyan")
        if text := self._briefing.as_text():
            self._tell(text)
        await driver.run_interruptible(self)
        self._person.terminal.withdraw()
        total = "" if self._coaches else f"Your return is {driver.total_reward:g}."
        self._tell(f"{session.reason} {total}".strip() + "\n", "cyan")

    @property
    def _coaches(self) -> bool:
        return bool(init_of(self._driver.session).coached)

    def on_missed(self, seen: RecvObservation) -> None:
        self._person.terminal.withdraw()
        if not self._coaches:  # whose silence accepts
            self._tell("Too late: the trial has moved on.", "yellow")

    def on_event(self, event: RecvEvent) -> None:
        for reward in event.rewards:
            if reward.total:
                self._tell(f"Reward: {reward.total:+g}", "green" if reward.total > 0 else "red")
        for text in news_in(event):
            self._tell(text)
        if event.observation and not self._driver.due:
            self._show(event.observation, "the end")

    async def take_turn(self, seen: RecvObservation) -> None:
        person = self._person
        async with person.keyboard:
            self._show(seen, "your turn")
            legal = legal_actions(self._driver.session, seen)
            try:
                accepts = self._coaches and await self._accepts(seen)
                action = None if accepts else await ActionPrompt(person.terminal, legal).fill()
            except EOFError:
                person.gone.set()
                await asyncio.Future()  # keep the keyboard until the trial has stopped
        self._driver.act(action)

    async def _accepts(self, seen: RecvObservation) -> bool:
        """Show a coach the proposal, and take its rewards until it accepts or wants to correct."""
        session = self._driver.session
        if session.proposal is None:
            self._tell(f'"{session.seat}" has not acted.')
        else:
            self._tell(f'"{session.seat}" proposes: {to_text(session.proposal)}')
        while line := (await self._person.terminal.ask(_COACH_PROMPT)).lower():
            if line == "c":
                return False
            try:
                if not line.startswith("r"):
                    raise ValueError
                session.add_reward(float(line[1:]), 1.0, [session.seat], seen.tick_id)
            except (ValueError, UsageError):
                self._tell("Press Enter, or type c, or r and a number.", "red")
        return True

    def _show(self, seen: RecvObservation, occasion: str) -> None:
        terminal = self._person.terminal
        terminal.tell(f"\n{self._label}Tick {seen.tick_id}, {occasion}", "cyan")
        terminal.tell(turn_text(seen.observation, info=seen.info))

    def _tell(self, text: str, colour: str | None = None) -> None:
        self._person.terminal.tell(f"{self._label}{text}", colour)
