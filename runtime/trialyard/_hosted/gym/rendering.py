"""The `rgb_array` frames of Gymnasium's and PettingZoo's environments.

Some draw on every step, or load their art, once they have a `render_mode`. So an instance is built
without one, and has it only for the moment of a picture.
"""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from trialyard._base.errors import UsageError

RGB = "rgb_array"
PYGAME = threading.RLock()
"""All instances share one pygame, which any of them may shut down as it closes."""

_OPEN_BOARDS = ("tictactoe", "connect_four", "chess", "go")
_HEADLESS = {
    "SDL_VIDEODRIVER": "dummy",
    "SDL_AUDIODRIVER": "dummy",
    "SDL_NO_SIGNAL_HANDLERS": "1",
    "PYGAME_HIDE_SUPPORT_PROMPT": "1",
}


def can_render(env: Any) -> bool:
    inner = _inner(env)
    modes = getattr(inner, "metadata", {}).get("render_modes") or ()
    return RGB in modes and getattr(inner, "render_mode", None) in (None, RGB)


def is_public(env: Any) -> bool:
    """Whether a frame shows nothing that is hidden from a player."""
    inner = _inner(env)
    boards = tuple(f"pettingzoo.classic.{game}." for game in _OPEN_BOARDS)
    stated = getattr(inner, "metadata", {}).get("public_picture")
    return bool(type(inner).__module__.startswith(boards) if stated is None else stated)


def render(env: Any, build_rendering: Callable[[], Any]) -> Any:
    """`build_rendering` makes another instance, with the mode set from the start."""
    inner = _inner(env)
    with PYGAME, _headless():
        if getattr(inner, "render_mode", None) == RGB:
            return _copied(env.render())
        with _in_rgb_mode(inner):
            try:
                frame = inner.render()
            except Exception:
                _borrow_art(inner, build_rendering())
                frame = inner.render()
    if frame is None:
        raise UsageError(f"It gave no frame. Try building it with --arg render_mode={RGB}.")
    return _copied(frame)


def _borrow_art(inner: Any, twin: Any) -> None:
    """Take over what an environment sets up only if it starts with a mode."""
    twin.reset(seed=0)
    for name, value in vars(_inner(twin)).items():
        if name not in vars(inner) or (name == "screen" and inner.screen is None):
            setattr(inner, name, value)


def _inner(env: Any) -> Any:
    return getattr(env, "unwrapped", env)


def _copied(frame: Any) -> Any:
    """The next step may paint over it before the loop has read it."""
    return frame.copy() if hasattr(frame, "copy") else frame


@contextmanager
def _in_rgb_mode(inner: Any) -> Iterator[None]:
    engine = vars(inner).get("env")  # some games leave the drawing to an object of their own
    holders = [inner, engine] if hasattr(engine, "render_mode") else [inner]
    for holder in holders:
        holder.render_mode = RGB
    try:
        yield
    finally:
        for holder in holders:
            holder.render_mode = None


@contextmanager
def _headless() -> Iterator[None]:
    added = {key: value for key, value in _HEADLESS.items() if key not in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for key in added:
            del os.environ[key]
