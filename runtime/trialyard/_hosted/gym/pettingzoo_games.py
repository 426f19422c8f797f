"""PettingZoo's environments as games, in their parallel and their turn-based form."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from trialyard._base.errors import UsageError
from trialyard._hosted.games import ONLY_SEAT, GameStep, Outline
from trialyard._hosted.gym.games import FaramaGame, ask, reward_of, show
from trialyard._spaces.own_values import Own, own_copy


class _PettingZooGame(FaramaGame):
    """What the `Game`s of PettingZoo's two APIs have in common."""

    def __init__(self, env: Any, make: Callable[..., Any]) -> None:
        super().__init__(env, make)
        self._possible: list[Any] = list(getattr(env, "possible_agents", ()))
        self._gone: set[Any] = set()

    def outline(self) -> Outline:
        env = self.env
        seats = {
            self._seat(agent): (env.observation_space(agent), env.action_space(agent))
            for agent in self._possible
        }
        if len(seats) < len(self._possible):
            raise UsageError("Two of its agents have the same name when written as text.")
        space = getattr(env, "state_space", None)
        return replace(self._outline(seats or None), state_space=Own(space))

    def state(self) -> Own:
        try:
            return Own(own_copy(self.env.state()))
        except Exception as error:
            return Own(error)

    def _note_state(self, turn: GameStep, may_end: bool) -> None:
        """Ask for the state only if it is recorded, or if a wrapper could not ask later."""
        if self.wanted.every_state:
            try:
                turn.state = own_copy(self.env.state())
            except NotImplementedError:
                raise UsageError("It has no state() to record. Remove record_state.") from None
            turn.last_state = Own(turn.state)
        elif may_end and self.wanted.own_seats:
            turn.last_state = self.state()

    def _came_back(self, agent: Any) -> UsageError:
        return UsageError(
            f'"{self._seat(agent)}" came back after its end, but a seat that has ended cannot play '
            "again. Keep it in `agents` while it is out, or give each life a name of its own."
        )

    def _seat(self, agent: Any) -> str:
        if len(self._possible) == 1:
            return ONLY_SEAT
        return "_".join(map(str, agent)) if isinstance(agent, tuple) else str(agent)

    def _ask(self, turn: GameStep, agent: Any) -> None:
        ask(turn, self._seat(agent), self.env.action_space(agent), not self._possible)

    def _action(self, agent: Any, actions: dict[str, Any]) -> Any:
        seat = self._seat(agent)
        return self._checked(seat, self.env.action_space(agent), actions[seat])


class ParallelGame(_PettingZooGame):
    """A PettingZoo environment whose agents act at once."""

    def own_reset(self, seed: int, config: dict[str, Any]) -> GameStep:
        observations, infos = self.bare_reset(seed, config)
        self._playing: list[Any] = []
        self._gone = set()
        return self._turn(False, observations, {}, {}, {}, infos)

    def own_step(self, actions: dict[str, Any], last: bool) -> GameStep:
        checked = {agent: self._action(agent, actions) for agent in self._playing}
        return self._turn(last, *self.env.step(checked))

    def _turn(self, last: bool, *results: Mapping[Any, Any]) -> GameStep:
        observations, rewards, terminations, truncations, infos = results
        turn, present = GameStep(), dict.fromkeys(self.env.agents)
        # The results may have keys that are no agents, and one that ends has left `agents`.
        ending = (a for a in self._possible if terminations.get(a) or truncations.get(a))
        agents = dict.fromkeys([*present, *self._playing, *ending])
        self._playing = []
        for agent in agents:
            flags = bool(terminations.get(agent)), bool(truncations.get(agent))
            if agent in self._gone:
                if not (any(flags) or last):
                    raise self._came_back(agent)
                continue
            seat = self._seat(agent)
            show(turn, seat, observations.get(agent), infos.get(agent))
            if agent in present and not any(flags):
                self._playing.append(agent)
                self._ask(turn, agent)
            else:
                self._gone.add(agent)
                turn.ended[seat] = flags if any(flags) else (True, False)
        for agent, reward in rewards.items():
            if agent in agents or agent in self._gone or agent in self._possible:
                turn.rewards[self._seat(agent)] = reward_of(reward)
        if self._possible and infos.keys() - agents.keys():
            turn.common = {key: each for key, each in infos.items() if key not in self._possible}
        self._note_state(turn, last or bool(turn.ended))
        return turn


class AecGame(_PettingZooGame):
    """A PettingZoo environment whose agents take turns."""

    def own_reset(self, seed: int, config: dict[str, Any]) -> GameStep:
        self.bare_reset(seed, config)
        self._gone = set()
        return self._next(GameStep(), False)

    def own_step(self, actions: dict[str, Any], last: bool) -> GameStep:
        env, mover = self.env, self.env.agent_selection
        env.step(self._action(mover, actions))
        earned = env.rewards.items()  # of this step alone, unlike what `last()` gives
        turn = GameStep(rewards={self._seat(a): reward_of(r) for a, r in earned if r or a == mover})
        self._next(turn, last)
        for agent in env.agents if last else ():
            if (seat := self._seat(agent)) not in turn.observations and agent not in self._gone:
                show(turn, seat, env.observe(agent), env.infos.get(agent))
        return turn

    def _next(self, turn: GameStep, last: bool) -> GameStep:
        """Give each finished agent its closing turn, up to the next that has a move to make."""
        env = self.env
        ends = any(env.terminations.values()) or any(env.truncations.values())
        self._note_state(turn, last or ends or not env.agents)
        while env.agents:
            agent, seat = env.agent_selection, self._seat(env.agent_selection)
            observation, _, terminated, truncated, info = env.last()
            if seat in turn.ended and (terminated or truncated):
                raise UsageError(f'"{seat}" has ended, but step(None) did not remove it.')
            if agent in self._gone:
                raise self._came_back(agent)
            show(turn, seat, observation, info)
            if not (terminated or truncated):
                self._ask(turn, agent)
                break
            turn.ended[seat] = bool(terminated), bool(truncated)
            self._gone.add(agent)
            show(turn, seat, own_copy(observation), own_copy(info))  # the step may change them
            env.step(None)
        return turn
