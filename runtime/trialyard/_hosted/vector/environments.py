"""Environments in a vector: which of them can play there, and on which `Rows`."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeGuard

from trialyard._base.errors import UsageError
from trialyard._base.settings import Settings
from trialyard._hosted.adapter import Adapter
from trialyard._hosted.building import build
from trialyard._hosted.games import Recipe, wrong_width
from trialyard._hosted.vector.game_rows import GameRows, Hosting
from trialyard._hosted.vector.instances import OverlappingInstances, RowInstance, RowInstances
from trialyard._hosted.vector.workers import BuildRows, WorkerRows, pickled_builder
from trialyard._sessions.catalog import Implementation
from trialyard._sessions.vector.calls import CallDeadline, caller_for
from trialyard._sessions.vector.classes import ClassRows
from trialyard._sessions.vector.environments import LocalEnvironment, Rows
from trialyard._sessions.vector.steps import VectorSeat
from trialyard._sessions.vector.vector_step import is_vector_class


class Needs(NamedTuple):
    """What the players and the record need of a hosted environment, as `Hosting` has it."""

    stacked: Collection[int]
    is_exact: bool


class Holder(NamedTuple):
    """A wrapper that holds seats of a vector, and what it asks of the environment."""

    seats: frozenset[str]
    config: dict[str, Any]
    """A hosted environment's config. The holder changes it in place, for the next resets."""
    workers: int
    has_loop: bool
    """False if it drives the vector on its own thread."""


def why_not_environment(implementation: Implementation) -> str:
    """Say why an environment cannot play in a vector. Empty if it can."""
    if isinstance(implementation.run, Adapter):
        return _why_not_hosted(implementation.run)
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
    seats: Sequence[VectorSeat],
    *,
    deadline: CallDeadline,
    needs: Callable[[], Needs],
    holder: Holder | None = None,
) -> LocalEnvironment:
    """Make an environment of so many rows. Its `needs` are asked for when it is built."""
    run, name = implementation.run, implementation.name
    is_hosted, workers = isinstance(run, Adapter), holder.workers if holder else 0

    def own_config() -> Any:
        if holder and is_hosted:
            return holder.config
        return implementation.config_from(config, implementation.config_space)

    def builder() -> BuildRows:
        if not isinstance(run, Adapter):
            return partial(ClassRows, run, seats=seats)
        if seeds_itself(run):
            return partial(_foreign_rows, run, seats[0], needs().is_exact)
        hosting = Hosting(seats, *needs(), holder.seats if holder else frozenset())
        make = partial(_hosted_rows, run.recipe, run.outline().library, hosting, settings)
        return partial(make, deadline=deadline) if holder and not workers else make

    def build() -> Rows:
        if workers:
            code = pickled_builder(builder())
            return WorkerRows(code, size, own_config(), seats, workers, deadline)
        return builder()(size, own_config())

    if seeds_itself(run):
        _check_foreign(run, size, own_config(), seats[0])
    blocks = workers > 0 or (is_hosted and not seeds_itself(run))
    # `WorkerRows` and `OverlappingInstances` keep the deadline themselves.
    for_caller = deadline._replace(seconds=0) if holder and blocks else deadline
    caller = caller_for(
        name, settings.limits, for_caller, blocks, holder is None or holder.has_loop
    )
    return LocalEnvironment(build, caller, name)


def seeds_itself(adapter: object) -> TypeGuard[Adapter]:
    """Whether this plays in a vector as another library's vector, and not as single instances."""
    if not isinstance(adapter, Adapter):
        return False
    return adapter.outline().vector_width is not None and not adapter.recipe.isolation


def _check_foreign(adapter: Adapter, size: int, config: Any, seat: VectorSeat) -> None:
    outline = adapter.outline()
    if outline.vector_width and outline.vector_width != size:
        reason = wrong_width(outline.vector_width, size)
    elif config and outline.resets_itself:
        reason = 'Its vector resets its own rows, so they would not get "config". Use "args".'
    elif not (seat.observation.is_numeric and seat.action.is_numeric):
        reason = "Its spaces hold more than arrays. Name a single environment in its place."
    elif not adapter.recipe.reuse:
        reason = 'Its vector plays all trials on the same rows. Remove "reuse".'
    else:
        return
    raise UsageError(f"{adapter.recipe.target} cannot play in this vector. {reason}")


def _why_not_hosted(adapter: Adapter) -> str:
    recipe, outline = adapter.recipe, adapter.outline()
    if outline.library == "openenv":
        return "it is an OpenEnv environment, whose observations and actions are no arrays."
    if outline.library == "textarena":
        return "it is a TextArena game, whose observations and actions are no arrays."
    if outline.seats is None:
        return "it does not list its possible_agents, so its spaces are unknown."
    if recipe.record_state:
        return "its state is to be recorded. Record that without a vector."
    if (outline.one_thread or not outline.concurrent) and not recipe.isolation:
        return "its instances cannot share a process. Give it isolation: process."
    return ""


def _foreign_rows(
    adapter: Adapter, seat: VectorSeat, is_exact: bool, size: int, config: Any
) -> Rows:
    from trialyard._hosted.gym.foreign.rows import ForeignRows

    return ForeignRows(adapter.recipe, adapter.outline(), size, dict(config or {}), seat, is_exact)


def _hosted_rows(
    recipe: Recipe,
    library: str,
    hosting: Hosting,
    settings: Settings,
    size: int,
    config: Any,
    deadline: CallDeadline | None = None,
) -> Rows:
    """Build an instance for each row. With a `deadline` to keep, their slow calls overlap."""
    make = partial(RowInstance, partial(build, recipe, settings), recipe.reuse)
    instances = RowInstances(make, size)
    if deadline:
        owner, may_share = recipe.target, not recipe.isolation
        instances = OverlappingInstances(make, size, owner, settings.limits, deadline, may_share)
    kind, config = GameRows, {} if config is None else config
    if library == "gymnasium" and not recipe.isolation:
        from trialyard._hosted.vector.gymnasium_rows import GymnasiumRows, has_array_spaces

        if has_array_spaces(hosting):
            kind = GymnasiumRows
    return kind(hosting, instances, config)
