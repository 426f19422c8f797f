"""One seat as the object that TRL's GRPO trainer resets, calls as tools and asks for its reward."""

import json
import logging
import threading
import weakref
from collections.abc import Mapping
from typing import Any

from trialyard._base.errors import TrialyardError, UsageError
from trialyard._core.seeds import actor_seed, checked_seed
from trialyard._engine.episodes import OutOfOrder
from trialyard._engine.external_seats import Turn
from trialyard._engine.plan import declared_fields
from trialyard._hosted.libraries import traits_of
from trialyard._spaces import text_form
from trialyard._spaces.json_actions import BadAction, action_from_json, choices_to_json
from trialyard._spaces.json_form import to_json
from trialyard._spaces.plain_forms import plain
from trialyard._spaces.space import named_space
from trialyard._spaces.tools import Tool, flat_tools, hosted_tools
from trialyard._wrappers.episode_series import EpisodeSeries
from trialyard._wrappers.scenario import BlockingScenario
from trialyard._wrappers.tool_methods import identifier, method_of

log = logging.getLogger("trialyard")

_OVER = "The episode is over. Call no more tools."
_TRAINERS_COLUMNS = ("prompt", "image", "images", "seed")


class EnvironmentFactory:
    """TRL's `environment_factory`. Its environments share an orchestrator, which `close` ends."""

    def __init__(
        self, scenario: BlockingScenario, seat: str | None, seed: int, group: int | None
    ) -> None:
        if group is not None and not (isinstance(group, int) and group > 0):
            raise UsageError(f"num_generations is a whole number from 1 up, not {group!r}.")
        self._scenario, self._seat = scenario, scenario.seat(seat)
        self._actions = named_space(self._seat.action_type, self._seat.action_shape)
        self._seeds = _GroupSeeds(checked_seed(seed), group)
        methods: dict[str, Any] = {}
        for tool in self._tools():
            name = identifier(tool.name, {*methods, *vars(_Environment)})
            methods[name] = method_of(tool, name, _Environment._play)
        # TRL logs the reward under the name of the class.
        self._class = type(identifier(scenario.name, ()), (_Environment,), methods)

    def __call__(self) -> Any:
        return self._class(self)

    def close(self) -> None:
        self._scenario.close()

    def _tools(self) -> list[Tool]:
        adapter = self._scenario.adapter
        own = hosted_tools(adapter.describe().tools if adapter else ())
        return own or flat_tools(self._actions.model)

    def _options(self, row: Mapping[str, Any]) -> dict[str, Any]:
        """The columns of a row that the config takes. A hosted OpenEnv class gets them all."""
        plan = self._scenario.plan
        takes_any = traits_of(plan.spec.environment.adapter).takes_any_reset_key
        known = row if takes_any else declared_fields(plan)
        return {
            key: value
            for key, value in row.items()
            if key in known and key not in _TRAINERS_COLUMNS and value is not None
        }


class _GroupSeeds:
    """A source of seeds that are equal within a GRPO group.

    TRL does not say where a group begins. It resets each environment once for a batch, so a second
    reset of any one opens the next batch.
    """

    def __init__(self, seed: int, group: int | None) -> None:
        self._seed, self._group = seed, group
        self._batch = 0
        self._members: set[object] = set()
        self._lock = threading.Lock()

    def seed_for(self, member: object, row: Mapping[str, Any]) -> int:
        with self._lock:
            if member in self._members:
                self._batch += 1
                self._members.clear()
            group = len(self._members) // self._group if self._group else 0
            self._members.add(member)
            task = [self._batch, group, to_json(plain(row))]
        return actor_seed(self._seed, json.dumps(task, sort_keys=True))


class _Environment:
    """The base of the class that TRL trains on, to which the factory adds a method for each tool.

    TRL makes a tool of every public method but `reset` and `get_reward`. It ignores properties.
    """

    def __init__(self, factory: EnvironmentFactory) -> None:
        self._factory = factory
        self._scenario, self._seat = factory._scenario, factory._seat
        self._series = EpisodeSeries(self._scenario, [self._seat.name])
        self._member = object()
        self._turn: Turn | None = None
        self._reward: float | None = 0.0
        abandon = self._series.episode.abandon, "The trainer dropped the episode."
        weakref.finalize(self, self._scenario.soon, *abandon).atexit = False

    @property
    def done(self) -> bool:
        return bool(self._turn and self._turn.done)

    @property
    def trial_id(self) -> str | None:
        return self._series.trial_id

    def reset(self, /, **row: Any) -> str:
        """Stop the last episode if it is still going, and give the first observation of another."""
        drawn = self._factory._seeds.seed_for(self._member, row)
        seed = drawn if row.get("seed") is None else row["seed"]
        plan = self._scenario.plan_with(self._factory._options(row))
        self._turn, self._reward = None, None
        self._turn = self._scenario.call(self._series.reset, plan, seed)[self._seat.name]
        self._reward = 0.0
        gap = "\n\n" if _has_words(row.get("prompt")) else ""  # TRL joins the two as they are
        return gap + self._text(self._turn)

    def get_reward(self) -> float | None:
        """The episode's total reward. None if its trial failed, which TRL leaves unscored."""
        return self._reward

    def _play(self, data: Any) -> str:
        turn, seat = self._turn, self._seat
        if turn is None:
            raise OutOfOrder("Reset before the first action.")
        if turn.done:
            return _OVER
        self._series.check_steppable()
        choices = turn.choices if turn.must_act else None
        try:
            limits = self._scenario.engine.settings.limits
            action = action_from_json(self._factory._actions, data, choices, limits=limits)
            turns = self._scenario.call(self._series.step, {seat.name: action})
        except BadAction as error:  # TRL shows it to the model, which may try again
            raise UsageError(f"{error} Nothing was played.") from None
        except TrialyardError as error:
            log.warning("Trial %s gets no reward: %s", self.trial_id, error)  # TRL would hide it
            self._reward = None
            raise
        turn = self._turn = turns[seat.name]
        assert self._reward is not None
        self._reward += turn.reward
        return "\n".join([self._text(turn), f"Reward: {turn.reward:g}", *[_OVER] * turn.done])

    def _text(self, turn: Turn) -> str:
        earlier = [view for view in turn.views if view.tick_id != turn.tick]
        news = [
            *(text_form.view_text(each.observation, each.info) for each in earlier),
            *(text_form.message_text(each.sender_name, each.payload) for each in turn.messages),
            *(text_form.signal_text(each.source, each.text, each.data) for each in turn.signals),
        ]
        spelt = choices_to_json(self._factory._actions, turn.choices if turn.must_act else {})
        info = turn.info | turn.coaching.as_info(to_json) if turn.coaching else turn.info
        return text_form.turn_text(turn.observation, spelt, news, info)


def _has_words(prompt: Any) -> bool:
    return bool(prompt[-1].get("content") if prompt and isinstance(prompt, list) else prompt)
