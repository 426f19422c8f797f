"""A scenario as what a trainer expects: a Gymnasium, PettingZoo or TRL environment.

Each episode is an ordinary trial in which the caller holds seats, and the scenario's actors play
the rest. The scenario may be an adapter, such as `"gymnasium:CartPole-v1"`. The keywords from
`project` on are those of `trialyard.run`. Calls block, and work from any thread.
"""

import os
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any

from trialyard._base.extras import require
from trialyard._engine.episodes import TrialFailed
from trialyard._run.options import Code, arguments
from trialyard._wrappers.scenario import BlockingScenario
from trialyard._wrappers.trl_environments import EnvironmentFactory

if TYPE_CHECKING:
    from gymnasium.vector import AutoresetMode

    from trialyard._wrappers.gymnasium_envs import TrialEnv
    from trialyard._wrappers.vector.env import TrialVectorEnv

__all__ = ["TrialFailed", "as_gymnasium", "as_pettingzoo", "as_trl_environment", "as_vector_env"]


def as_gymnasium(
    scenario: str | None = None,
    *,
    seat: str | None = None,
    action_bounds: Mapping[str, tuple[float, float]] | None = None,
    project: str | os.PathLike[str] | None = None,
    settings: Mapping[str, Any] | None = None,
    environment: Code | None = None,
    actors: Mapping[str, Code] | None = None,
    coaches: Mapping[str, Code] | None = None,
    max_ticks: int | None = None,
    args: Mapping[str, Any] | None = None,
    store: str | os.PathLike[str] | None = None,
    record: bool = True,
) -> "TrialEnv":
    """A `gymnasium.Env` for one seat, by default the first. A failed trial raises `TrialFailed`.

    `action_bounds` gives the range of an action's numbers by field, as in `{"cell": (0, 8)}`.
    Without it, whole numbers go from 0 to 255, and others from -1 to 1.
    """
    keywords = arguments(locals())
    require("gym", "gymnasium")
    from trialyard._wrappers.gymnasium_envs import TrialEnv

    return TrialEnv(BlockingScenario(keywords), seat, action_bounds)


def as_vector_env(
    scenario: str | None = None,
    num_envs: int = 1,
    *,
    seat: str | None = None,
    seats: Collection[str] | None = None,
    workers: int | None = None,
    autoreset_mode: "AutoresetMode | str" = "next_step",
    action_bounds: Mapping[str, tuple[float, float]] | None = None,
    project: str | os.PathLike[str] | None = None,
    settings: Mapping[str, Any] | None = None,
    environment: Code | None = None,
    actors: Mapping[str, Code] | None = None,
    coaches: Mapping[str, Code] | None = None,
    max_ticks: int | None = None,
    args: Mapping[str, Any] | None = None,
    store: str | os.PathLike[str] | None = None,
    record: bool = True,
) -> "TrialVectorEnv":
    """A `gymnasium.vector.VectorEnv` of trials that run at once, each as in `as_gymnasium`.

    `autoreset_mode` is an `AutoresetMode`, or "next_step", "same_step" or "disabled". With `seats`,
    each of those seats of each of the `num_envs` trials is a row. `workers` spreads the
    environment's instances over so many processes.
    """
    keywords = arguments(locals())
    del keywords["workers"]  # a runner's would play whole trials
    require("gym", "gymnasium")
    from trialyard._wrappers.vector.env import TrialVectorEnv

    opened = BlockingScenario(keywords)
    return TrialVectorEnv(opened, num_envs, seat, seats, action_bounds, autoreset_mode, workers)


def as_pettingzoo(
    scenario: str | None = None,
    *,
    seats: Collection[str] | None = None,
    parallel: bool = False,
    action_bounds: Mapping[str, tuple[float, float]] | None = None,
    project: str | os.PathLike[str] | None = None,
    settings: Mapping[str, Any] | None = None,
    environment: Code | None = None,
    actors: Mapping[str, Code] | None = None,
    coaches: Mapping[str, Code] | None = None,
    max_ticks: int | None = None,
    args: Mapping[str, Any] | None = None,
    store: str | os.PathLike[str] | None = None,
    record: bool = True,
) -> Any:
    """A `pettingzoo.AECEnv`, or a `ParallelEnv`, whose agents are `seats`: by default all."""
    keywords = arguments(locals())
    require("gym", "gymnasium", "pettingzoo")
    from trialyard._wrappers.pettingzoo_envs import TrialAECEnv, TrialParallelEnv

    kind = TrialParallelEnv if parallel else TrialAECEnv
    return kind(BlockingScenario(keywords), seats, action_bounds)


def as_trl_environment(
    scenario: str | None = None,
    *,
    seat: str | None = None,
    seed: int = 0,
    num_generations: int | None = None,
    project: str | os.PathLike[str] | None = None,
    settings: Mapping[str, Any] | None = None,
    environment: Code | None = None,
    actors: Mapping[str, Code] | None = None,
    coaches: Mapping[str, Code] | None = None,
    max_ticks: int | None = None,
    args: Mapping[str, Any] | None = None,
    store: str | os.PathLike[str] | None = None,
    record: bool = True,
) -> EnvironmentFactory:
    """The `environment_factory` of TRL's `GRPOTrainer`, which then needs no dataset.

    Rollouts with the same row in one batch get the same task, drawn from `seed`. Given the
    trainer's `num_generations`, each group of a batch gets its own.
    """
    return EnvironmentFactory(BlockingScenario(arguments(locals())), seat, seed, num_generations)
