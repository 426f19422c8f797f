"""One seat of many trials at once, as a Gymnasium vector environment."""

from collections.abc import Callable, Coroutine, Mapping, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space, concatenate, create_empty_array, iterate

from trialyard._base.errors import UsageError, suggest
from trialyard._core.seeds import checked_seed
from trialyard._engine.episodes import GAVE_UP, OutOfOrder, TrialFailed
from trialyard._engine.external_seats import Turn
from trialyard._engine.plan import Plan
from trialyard._hosted.instance_threads import ThreadSharing
from trialyard._spaces.gym.message_codecs import Bounds
from trialyard._wrappers.rollouts import Rollouts
from trialyard._wrappers.scenario import BlockingScenario
from trialyard._wrappers.seat_spaces import Info, SeatSpaces, spaces_of


class TrialVectorEnv(VectorEnv[Any, Any, Any]):
    """A Gymnasium `VectorEnv` whose trials all run at once, with one thread switch per call."""

    def __init__(
        self,
        scenario: BlockingScenario,
        count: Any,
        seat: str | None,
        bounds: Bounds | None,
        mode: Any,
    ) -> None:
        if not isinstance(count, int | np.integer) or count < 1:
            raise UsageError(f"num_envs is a whole number from 1 up, not {count!r}.")
        actor = scenario.seat(seat)
        self._seat: str = actor.name
        self._spaces: SeatSpaces = spaces_of([actor], bounds, scenario.adapter)[actor.name]
        self.num_envs = int(count)
        self.autoreset_mode: AutoresetMode = _mode(mode)
        self.metadata = {"autoreset_mode": self.autoreset_mode, "render_modes": []}
        self.single_observation_space = self._spaces.observation_space
        self.single_action_space = self._spaces.action_space
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._scenario = scenario
        self._rollouts = [
            Rollouts(scenario, [self._seat], own_values=True) for _ in range(self.num_envs)
        ]
        for each in self._rollouts:
            each.episode.validator = None  # a refusal would come after other copies had stepped
        self._turns: list[Turn] = []
        """The latest turn of each copy. Empty before a reset, and after a call that failed."""
        self._sharing = ThreadSharing()
        if scenario.adapter:
            scenario.adapter.allow_sharing(self._sharing)

    @property
    def trial_ids(self) -> list[str | None]:
        """The id of each copy's latest trial."""
        return [each.trial_id for each in self._rollouts]

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: Info | None = None
    ) -> tuple[Any, Info]:
        seeds, options = self._seeds(seed), dict(options or {})
        chosen = self._chosen(options.pop("reset_mask", None))
        plan = self._scenario.plan_with(options)
        if isinstance(seed, int | np.integer):
            super().reset(seed=seeds[0])
        turns, self._turns = dict(enumerate(self._turns)), []
        fresh = self._call(self._reset, plan, {index: seeds[index] for index in chosen})
        infos: Info = {}
        for index, turn in zip(chosen, fresh, strict=True):
            turns[index] = turn
            infos = self._add_info(infos, self._spaces.info(turn), index)
        self._turns = list(turns.values())
        return self._observations(), infos

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, Info]:
        checked = self._checked(actions)
        self._turns = []
        stepped, turns = self._call(self._step, checked)
        self._turns = turns
        infos: Info = {}
        for index, (last, turn) in enumerate(zip(stepped, turns, strict=True)):
            info = self._spaces.info(turn)
            if last is not turn:
                final = self._spaces.observation(last.observation)
                info |= {"final_obs": final, "final_info": self._spaces.info(last)}
            if info:
                infos = self._add_info(infos, info, index)
        return (
            self._observations(),
            np.array([turn.reward for turn in stepped], np.float64),
            np.array([turn.terminated for turn in stepped], np.bool_),
            np.array([turn.truncated for turn in stepped], np.bool_),
            infos,
        )

    def close_extras(self, **_: Any) -> None:
        self._scenario.close()

    def __del__(self) -> None:
        """Do nothing: the scenario closes itself, without blocking the garbage collector."""

    def _call(self, work: Callable[..., Coroutine[Any, Any, Any]], *arguments: Any) -> Any:
        async def all_or_none() -> Any:
            try:
                return await work(*arguments)
            except BaseException as error:
                self._sharing.start_over()
                failed = isinstance(error, TrialFailed | UsageError)
                for each in self._rollouts:
                    each.episode.abandon(
                        "Another trial of the vector failed." if failed else GAVE_UP
                    )
                raise

        return self._scenario.call(all_or_none)

    async def _reset(self, plan: Plan, seeds: Mapping[int, int | None]) -> list[Turn]:
        chosen = [self._rollouts[index] for index in seeds]
        for each in chosen:  # all first, so that they reach the disk together
            each.episode.abandon("The caller reset the episode.")
        for each, seed in zip(chosen, seeds.values(), strict=True):
            await each.begin(plan, seed)
        return [(await each.answer())[self._seat] for each in chosen]

    async def _step(self, actions: list[Any]) -> tuple[list[Turn], list[Turn]]:
        """Step every copy. Return the result of each action, and the turns after any autoreset."""
        plan, seat = self._scenario.plan, self._seat
        # Starting a trial lets go of the GIL, so it comes before any thread has steps to take.
        for each, action in zip(self._rollouts, actions, strict=True):
            if action is None:
                await each.begin(plan, None)
        for each, action in zip(self._rollouts, actions, strict=True):
            if action is not None:
                each.send(action)
        stepped = [(await each.answer())[seat] for each in self._rollouts]
        turns = stepped.copy()
        if self.autoreset_mode is AutoresetMode.SAME_STEP:
            ended = dict.fromkeys(index for index, turn in enumerate(stepped) if turn.done)
            for index, turn in zip(ended, await self._reset(plan, ended), strict=True):
                turns[index] = turn
        return stepped, turns

    def _checked(self, actions: Any) -> list[Any]:
        """Convert and check the whole batch, so that no trial is stepped unless all can be."""
        if not self._turns:
            raise OutOfOrder("Reset before the first step, and after a call that failed.")
        is_manual = self.autoreset_mode is AutoresetMode.DISABLED
        if ended := is_manual and [index for index, turn in enumerate(self._turns) if turn.done]:
            advice = 'Call reset(options={"reset_mask": terminated | truncated}) first.'
            raise OutOfOrder(f"The episodes at {ended} are done. {advice}")
        try:
            is_list = isinstance(actions, list)
            each = actions if is_list else list(iterate(self.action_space, actions))
        except (TypeError, KeyError, IndexError, ValueError):
            each = []
        if len(each) != self.num_envs:
            raise UsageError(f"A step takes a batch of {self.num_envs} actions: see action_space.")
        checked = [
            None if turn.done else {self._seat: self._spaces.action(action)}
            for turn, action in zip(self._turns, each, strict=True)
        ]
        if (adapter := self._scenario.adapter) and adapter.outline().check_action:
            for given in filter(None, checked):
                adapter.check(given[self._seat])
        return checked

    def _observations(self) -> Any:
        space = self.single_observation_space
        seen = [self._spaces.observation(turn.observation) for turn in self._turns]
        seen = [self._spaces.observation(None) if each is None else each for each in seen]
        if isinstance(space, gymnasium.spaces.Box):  # several times as fast as stacking
            return np.array(seen, space.dtype)
        batch: Any = create_empty_array(space, self.num_envs)
        return concatenate(space, seen, batch)

    def _seeds(self, seed: Any) -> list[int | None]:
        if seed is None:
            return [None] * self.num_envs
        if not isinstance(seed, list | tuple | np.ndarray):
            return [checked_seed(checked_seed(seed) + index) for index in range(self.num_envs)]
        if len(seed) != self.num_envs:
            raise UsageError(f"Give one seed, or a list of {self.num_envs}, not {len(seed)}.")
        return [None if each is None else checked_seed(each) for each in seed]

    def _chosen(self, mask: Any) -> list[int]:
        flags = np.ones(self.num_envs, np.bool_) if mask is None else np.asarray(mask)
        if flags.dtype != np.bool_ or flags.shape != (self.num_envs,):
            raise UsageError(f"reset_mask is an array of {self.num_envs} booleans.")
        if not (self._turns or flags.all()):
            raise OutOfOrder("Reset them all, with no reset_mask, before resetting only some.")
        return [int(index) for index in np.flatnonzero(flags)]


def _mode(mode: Any) -> AutoresetMode:
    names = {each.name.lower(): each for each in AutoresetMode}
    for name, each in names.items():
        if mode is each or str(mode).lower() in (name, each.value.lower()):
            return each
    raise UsageError(f"There is no autoreset mode {mode!r}. {suggest(mode, names)}")
