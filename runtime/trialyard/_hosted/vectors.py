"""Hosted environments in a vector: which of them can play there, and on which `Rows`."""

from collections.abc import Collection, Sequence
from functools import partial
from typing import Any

from trialyard._base.settings import Settings
from trialyard._hosted.adapter import Adapter
from trialyard._hosted.building import build
from trialyard._hosted.rows import GameRows, Hosting
from trialyard._sessions.vector.steps import Rows, SeatRows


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
    make = partial(build, recipe, settings)
    hosting = Hosting(make, size, dict(config or {}), recipe.reuse, seats, stacked, is_exact)
    if adapter.outline().library == "gymnasium" and not recipe.isolation:
        from trialyard._hosted.gym.rows import GymnasiumRows, has_array_spaces

        if has_array_spaces(hosting):
            return GymnasiumRows(hosting)
    return GameRows(hosting)
