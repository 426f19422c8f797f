"""Several seats as a PettingZoo environment, in its turn-based and its parallel form."""

from collections.abc import Collection, Mapping
from typing import Any

from gymnasium import Space
from pettingzoo import AECEnv, ParallelEnv

from trialyard._base.errors import UsageError, suggest
from trialyard._core.seeds import actor_seed, checked_seed
from trialyard._engine.coached_seats import COACH_REWARD
from trialyard._engine.episodes import OutOfOrder
from trialyard._engine.external_seats import Turn
from trialyard._spaces.gym.message_codecs import Bounds
from trialyard._spaces.gym.spaces import detached
from trialyard._spaces.own_values import Own, own_copy
from trialyard._wrappers.episode_series import EpisodeSeries
from trialyard._wrappers.scenario import BlockingScenario
from trialyard._wrappers.seat_spaces import Info, as_element, spaces_of


class _MultiAgentEnv:
    """What the parallel and the turn-based environment share: agents, spaces and episodes.

    A seat counts as an agent from its first observation, view or reward, until it is done.
    """

    render_mode = None

    def __init__(
        self, scenario: BlockingScenario, seats: Collection[str] | None, bounds: Bounds | None
    ) -> None:
        self._scenario = scenario
        self._spaces = spaces = spaces_of(scenario.seats(seats).values(), bounds, scenario.adapter)
        self._series = EpisodeSeries(scenario, spaces, own_values=True)
        self.metadata = {"name": scenario.name, "render_modes": []}
        self.possible_agents = list(spaces)
        self.agents: list[str] = []
        self.observation_spaces = {name: each.observation_space for name, each in spaces.items()}
        self.action_spaces = {name: each.action_space for name, each in spaces.items()}
        own = scenario.adapter and scenario.adapter.outline().state_space
        if own and own.value is not None:
            self.state_space: Space[Any] = detached(own.value)

    @property
    def trial_id(self) -> str | None:
        """The id of the latest episode's trial, by which its record can be found."""
        return self._series.trial_id

    def observation_space(self, agent: str) -> Space[Any]:
        return self.observation_spaces[self._known(agent)]

    def action_space(self, agent: str) -> Space[Any]:
        return self.action_spaces[self._known(agent)]

    def state(self) -> Any:
        """The `state()` of a hosted PettingZoo environment, as it is now."""
        adapter = self._scenario.adapter
        if not (adapter and adapter.outline().state_space):
            raise NotImplementedError("Only a hosted PettingZoo environment has a state().")
        if self.trial_id is None:
            raise OutOfOrder("Reset before asking for the state.")
        state = self._scenario.call(self._series.state)
        if type(state) is not Own:
            return as_element(self.state_space, state) if hasattr(self, "state_space") else state
        if isinstance(state.value, Exception):
            raise state.value
        return own_copy(state.value)

    def close(self) -> None:
        self._scenario.close()

    def _known(self, agent: str) -> str:
        if agent not in self._spaces:
            raise UsageError(f'There is no agent "{agent}". {suggest(agent, self._spaces)}')
        return agent

    def _begin(self, seed: int | None, options: Info | None, in_turns: bool) -> dict[str, Turn]:
        plan = self._scenario.plan_with(options)
        turns = self._scenario.call(self._series.reset, plan, seed)
        # A game of turns need not show the others anything before their first move.
        all_present = in_turns and len(self._series.episode.acting) == 1
        present = {
            name: turn for name, turn in turns.items() if all_present or turn.tick >= 0
        } or turns
        self.agents = list(present)
        if seed is not None:  # callers seed the spaces of `agents`, which leaves out latecomers
            for name in turns.keys() - present.keys():
                self.action_spaces[name].seed(actor_seed(checked_seed(seed), name))
        return present

    def _play(self, actions: Mapping[str, Any]) -> dict[str, Turn]:
        turns = self._scenario.call(self._series.step, actions)
        agents = set(self.agents)
        return {
            name: turn
            for name, turn in turns.items()
            if name in agents or turn.tick >= 0 or turn.reward
        }


class TrialParallelEnv(_MultiAgentEnv, ParallelEnv):  # type: ignore[misc]
    """A PettingZoo `ParallelEnv` in which each episode is a trial.

    An agent that need not act has `info["waiting"]`, and its action is ignored.
    """

    def reset(self, seed: int | None = None, options: Info | None = None) -> tuple[Info, Info]:
        return self._shown(self._begin(seed, options, in_turns=False))

    def step(self, actions: Mapping[str, Any]) -> tuple[Info, Info, Info, Info, Info]:
        self._series.check_steppable()
        if not isinstance(actions, Mapping):
            raise UsageError("A parallel step takes a dict of actions, keyed by agent.")
        given, acting = set(map(self._known, actions)), self._series.episode.acting
        if missing := [name for name in acting if name not in given]:
            raise UsageError(f"This step also needs an action for {', '.join(missing)}.")
        turns = self._play({name: self._spaces[name].action(actions[name]) for name in acting})
        self.agents = [name for name, turn in turns.items() if not turn.done]
        observations, infos = self._shown(turns)
        return (
            observations,
            {name: turn.reward for name, turn in turns.items()},
            {name: turn.terminated for name, turn in turns.items()},
            {name: turn.truncated for name, turn in turns.items()},
            infos,
        )

    def _shown(self, turns: Mapping[str, Turn]) -> tuple[Info, Info]:
        observations, infos, common = {}, {}, dict[Any, Any]()
        latest = max((turn.tick for turn in turns.values()), default=0)
        for name, turn in turns.items():
            observations[name] = self._spaces[name].observation(turn.observation)
            infos[name] = self._spaces[name].info(turn)
            if not (turn.must_act or turn.done):
                infos[name]["waiting"] = True
            if type(turn.observation) is Own and turn.tick == latest:
                common = turn.observation.value.common or {}
        return observations, infos | {key: common[key] for key in common if key not in infos}


class TrialAECEnv(_MultiAgentEnv, AECEnv):  # type: ignore[misc]
    """A PettingZoo `AECEnv` in which each episode is a trial.

    Agents that act on the same tick are selected one by one. The last one's step plays the tick.
    """

    def reset(self, seed: int | None = None, options: Info | None = None) -> None:
        turns = self._begin(seed, options, in_turns=True)
        self.rewards: dict[str, float] = {}
        self._cumulative_rewards: dict[str, float] = {}
        self.terminations: dict[str, bool] = {}
        self.truncations: dict[str, bool] = {}
        self.infos: dict[str, Info] = {}
        self._coach_rewards: dict[str, float] = {}
        self._seen: dict[str, Any] = {}
        self._moves: dict[str, Any] = {}
        self._update(turns)
        if not self._series.episode.acting:  # it was over before anyone's first move
            self._update(self._play({}))
        self._select()

    def observe(self, agent: str) -> Any:
        """The agent's latest observation or view."""
        if self.trial_id is None:
            raise OutOfOrder("Reset before the first observation.")
        return self._spaces[self._known(agent)].observation(self._seen.get(agent))

    def step(self, action: Any) -> None:
        if not self.agents:
            raise OutOfOrder("No episode is under way. Reset to start one.")
        agent = self.agent_selection
        if self._is_done(agent):
            self._retire(agent, action)
        else:
            self._move(agent, action)
        self._select()

    def _retire(self, agent: str, action: Any) -> None:
        if action is not None:
            raise UsageError(f'"{agent}" is done, so its only action is None.')
        self._was_dead_step(None)

    def _move(self, agent: str, action: Any) -> None:
        self._series.check_steppable()
        moves = {**self._moves, agent: self._spaces[agent].action(action)}
        turns = {}
        if len(moves) == len(self._series.episode.acting):
            turns, moves = self._play(moves), {}
        self._moves = moves
        self._cumulative_rewards[agent] = self._coach_rewards[agent] = 0.0
        self._update(turns)

    def _update(self, turns: Mapping[str, Turn]) -> None:
        self.rewards = dict.fromkeys(self.agents, 0.0)
        for name, turn in turns.items():
            if name not in self.rewards:
                self.agents.append(name)
            self.rewards[name] = turn.reward
            self._cumulative_rewards[name] = self._cumulative_rewards.get(name, 0.0) + turn.reward
            self.terminations[name], self.truncations[name] = turn.terminated, turn.truncated
            self.infos[name] = self._spaces[name].info(turn)
            if turn.coaching:  # it adds up as the reward of `last()` does
                earned = self._coach_rewards.get(name, 0.0) + turn.coaching.reward
                self.infos[name][COACH_REWARD] = self._coach_rewards[name] = earned
            self._seen[name] = turn.observation

    def _select(self) -> None:
        """Select the next agent. Those that are done get their closing turn first."""
        due = [name for name in self.agents if self._is_done(name)]
        due += [name for name in self._series.episode.acting if name not in self._moves]
        if due:
            self.agent_selection: str = due[0]

    def _is_done(self, agent: str) -> bool:
        return self.terminations[agent] or self.truncations[agent]
