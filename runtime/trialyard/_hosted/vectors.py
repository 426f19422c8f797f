"""Environments in a vector: which of them can play there, and on which `Rows`."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeGuard

from trialyard._base.errors import UsageError
from trialyard._base.settings import Settings
from trialyard._hosted.adapter import Adapter
from trialyard._hosted.building import build
from trialyard._hosted.games import wrong_width
from trialyard._hosted.rows import GameRows, Hosting
from trialyard._sessions.catalog import Implementation
from trialyard._sessions.vector.calls import CallDeadline, caller_for
from trialyard._sessions.vector.classes import ClassRows
from trialyard._sessions.vector.environments import LocalEnvironment
from trialyard._sessions.vector.steps import Rows, SeatRows
from trialyard._sessions.vector.vector_step import is_vector_class


class Needs(NamedTuple):
    """What the players and the record need of a hosted environment, as `Hosting` has it."""

    stacked: Collection[int]
    is_exact: bool


def why_not_environment(implementation: Implementation) -> str:
    """Say why an environment cannot play in a vector. Empty if it can."""
    if isinstance(implementation.run, Adapter):
        return why_not_hosted(implementation.run)
    if is_vector_class(implementation.run):
        return ""
    return (
        "it is a coroutine, which plays one trial. Write a class with `reset(rows, seeds)` and "
        "`step(actions)`, or host a Gymnasium or PettingZoo environment."
    )


def environment_for(
    implementation: Implementation,
    settings: Settings,
    size: int,
    config: bytes | None,
    seats: Sequence[SeatRows],
    *,
    deadline: CallDeadline,
    needs: Callable[[], Needs],
) -> LocalEnvironment:
    """Make an environment of so many rows. Its `needs` are asked for when it is built."""
    run, name = implementation.run, implementation.name

    def build() -> Rows:
        own_config = implementation.config_from(config, implementation.config_space)
        if isinstance(run, Adapter):
            return hosted_rows(run, settings, size, own_config, seats, *needs())
        return ClassRows(run, size, own_config, seats)

    if is_foreign := seeds_itself(run):
        _check_foreign(run, size, implementation.config_from(config, implementation.config_space))
    caller = caller_for(
        name, settings.limits, deadline, isinstance(run, Adapter) and not is_foreign
    )
    return LocalEnvironment(build, caller, name)


def seeds_itself(adapter: object) -> TypeGuard[Adapter]:
    """Whether this plays in a vector as another library's vector, and not as single instances."""
    if not isinstance(adapter, Adapter):
        return False
    return adapter.outline().vector_width is not None and not adapter.recipe.isolation


def _check_foreign(adapter: Adapter, size: int, config: Any) -> None:
    outline = adapter.outline()
    if outline.vector_width and outline.vector_width != size:
        reason = wrong_width(outline.vector_width, size)
    elif config and outline.resets_itself:
        reason = 'Its vector resets its own rows, so they would not get "config". Use "args".'
    elif not adapter.recipe.reuse:
        reason = 'Its vector plays all trials on the same rows. Remove "reuse".'
    else:
        return
    raise UsageError(f"{adapter.recipe.target} cannot play in this vector. {reason}")


def why_not_hosted(adapter: Adapter) -> str:
    """Say why an adapter cannot play in a vector. Empty if it can."""
    recipe, outline = adapter.recipe, adapter.outline()
    if outline.library == "openenv":
        return "it is an OpenEnv environment, whose observations and actions are no arrays."
    if outline.seats is None:
        return "it does not list its possible_agents, so its spaces are unknown."
    if recipe.record_state:
        return "its state is to be recorded. Record that without a vector."
    if (outline.one_thread or not outline.concurrent) and not recipe.isolation:
        return "its instances cannot share a process. Give it isolation: process."
    return ""


def hosted_rows(
    adapter: Adapter,
    settings: Settings,
    size: int,
    config: Any,
    seats: Sequence[SeatRows],
    stacked: Collection[int],
    is_exact: bool,
) -> Rows:
    """Build an instance for each row. The last arguments are those of `Hosting`."""
    recipe = adapter.recipe
    if seeds_itself(adapter):
        from trialyard._hosted.gym.foreign_rows import ForeignRows

        return ForeignRows(recipe, adapter.outline(), size, dict(config or {}), seats[0], is_exact)
    make = partial(build, recipe, settings)
    hosting = Hosting(make, size, dict(config or {}), recipe.reuse, seats, stacked, is_exact)
    if adapter.outline().library == "gymnasium" and not recipe.isolation:
        from trialyard._hosted.gym.rows import GymnasiumRows, has_array_spaces

        if has_array_spaces(hosting):
            return GymnasiumRows(hosting)
    return GameRows(hosting)
