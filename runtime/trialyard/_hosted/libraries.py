"""The libraries that can be hosted: their adapters' names, their traits and their extras."""

from dataclasses import dataclass

from trialyard._base.extras import require
from trialyard._hosted.games import Recipe

PROCESS = "process"
ADAPTER_KEYS = ("args", "isolation", "reuse", "record_state")
"""The keys that an environment may have only if it is an adapter."""


@dataclass(frozen=True, slots=True, kw_only=True)
class LibraryTraits:
    """What the environments of one library do differently from a project's own."""

    has_episode_id: bool = False
    """Reset takes an `episode_id`, and observations and states may show it."""
    takes_any_reset_key: bool = False
    """Reset takes keywords that no config type declares, such as a task."""
    validates_actions: bool = False
    """Its action classes have validators of their own."""
    keeps_state: bool = False
    """An instance serves one client, and may remember that client's choices across resets."""


_NO_TRAITS = LibraryTraits()
LIBRARIES = {
    "gymnasium": _NO_TRAITS,
    "pettingzoo": _NO_TRAITS,
    "textarena": _NO_TRAITS,
    "openenv": LibraryTraits(
        has_episode_id=True, takes_any_reset_key=True, validates_actions=True, keeps_state=True
    ),
}


def traits_of(adapter: str) -> LibraryTraits:
    """Look up the library of an adapter such as `openenv:my.Env`. An empty one has no traits."""
    return LIBRARIES.get(adapter.partition(":")[0].lower(), _NO_TRAITS)


def is_adapter(name: str | None) -> bool:
    library, colon, _ = (name or "").partition(":")
    return bool(colon) and library.lower() in LIBRARIES


def is_remote(recipe: Recipe) -> bool:
    return recipe.target.lower().startswith(
        tuple(f"openenv:{scheme}://" for scheme in ("http", "https", "ws", "wss"))
    )


def require_library(recipe: Recipe) -> None:
    library = recipe.target.partition(":")[0].lower()
    if is_remote(recipe):
        require("web", "websockets", "httpx")
    elif library == "textarena":
        require("textarena", "textarena")
    elif library != "openenv" and recipe.factory is None:
        require("gym", library)
