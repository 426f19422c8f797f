"""The built-in `human`: a person plays seats of `trialyard run` in the terminal."""

import asyncio

from trialyard._cli.human.form import ActionPrompt
from trialyard._cli.human.terminal import Terminal
from trialyard._engine.external_seats import human_seats, with_external_seats
from trialyard._engine.plan import Plan
from trialyard._project.builtin_actors import HUMAN
from trialyard._sessions.actor import ActorSession
from trialyard._sessions.events import RecvEvent, RecvObservation
from trialyard._sessions.seat_driver import SeatDriver
from trialyard._sessions.text_seats import legal_actions, news_in
from trialyard._spaces.text_form import turn_text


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
        seats = {name: _TerminalSeat(self, f"[{name}] " if names[1:] else "") for name in names}
        return with_external_seats(plan, seats, HUMAN) if seats else plan


class _TerminalSeat:
    """One seat of a person: prints its events, and prompts for its actions."""

    _driver: SeatDriver

    def __init__(self, person: Person, label: str) -> None:
        self._person = person
        self._label = label

    async def play(self, session: ActorSession) -> None:
        driver = self._driver = SeatDriver(session, keep=0)
        task = asyncio.current_task()
        assert task is not None
        self._person.playing.add(task)
        self._tell(f'You play "{session.name}". Ctrl-C or Ctrl-D stops the trial.', "cyan")
        await driver.run_interruptible(self)
        self._person.terminal.withdraw()
        self._tell(f"{session.reason} Your return is {driver.total_reward:g}.\n".lstrip(), "cyan")

    def on_missed(self, seen: RecvObservation) -> None:
        self._person.terminal.withdraw()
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
                action = await ActionPrompt(person.terminal, legal).fill()
            except EOFError:
                person.gone.set()
                await asyncio.Future()  # keep the keyboard until the trial has stopped
        self._driver.act(action)

    def _show(self, seen: RecvObservation, occasion: str) -> None:
        terminal = self._person.terminal
        terminal.tell(f"\n{self._label}Tick {seen.tick_id}, {occasion}", "cyan")
        terminal.tell(turn_text(seen.observation, info=seen.info))

    def _tell(self, text: str, colour: str | None = None) -> None:
        self._person.terminal.tell(f"{self._label}{text}", colour)
