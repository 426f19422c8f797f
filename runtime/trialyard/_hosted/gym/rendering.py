"""The `rgb_array` frames of Gymnasium's and PettingZoo's environments.

Some draw on every step, or load their art, once they have a `render_mode`. So an instance is built
without one, and has it only for the moment of a picture.
"""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from trialyard._base.errors import UsageError
from trialyard._hosted.gym.briefings import has_open_picture

RGB = "rgb_array"
PYGAME = threading.RLock()
"""All instances share one pygame, which any of them may shut down as it closes."""

_HEADLESS = {
    "SDL_VIDEODRIVER": "dummy",
    "SDL_AUDIODRIVER": "dummy",
    "SDL_NO_SIGNAL_HANDLERS": "1",
    "PYGAME_HIDE_SUPPORT_PROMPT": "1",
}


def can_render(inner: Any) -> bool:
    """Whether an unwrapped environment can give a frame."""
    modes = getattr(inner, "metadata", {}).get("render_modes") or ()
    return RGB in modes and getattr(inner, "render_mode", None) in (None, RGB)


def is_public(inner: Any) -> bool:
    """Whether a frame shows nothing that is hidden from a player."""
    stated = getattr(inner, "metadata", {}).get("public_picture")
    return bool(has_open_picture(inner) if stated is None else stated)


def render(env: Any, build_rendering: Callable[[], Any], first: bool) -> Any:
    """Return a frame. `build_rendering` makes another instance, with the mode set at the start."""
    inner = _inner(env)
    with PYGAME, _headless() if first or _pygame_is_stopped() else nullcontext():
        if getattr(inner, "render_mode", None) == RGB:
            return _copied(env.render())
        with _in_rgb_mode(inner):
            try:
                frame = inner.render()
            except _setup_errors():
                _copy_render_state(inner, build_rendering())
                frame = inner.render()
    if frame is None:
        raise UsageError(f"It gave no frame. Try building it with --arg render_mode={RGB}.")
    return _copied(frame)


def _pygame_is_stopped() -> bool:
    display = sys.modules.get("pygame.display")
    return display is not None and not display.get_init()


def _setup_errors() -> tuple[type[Exception], ...]:
    """Return the errors of drawing with an attribute that is unset, or before pygame's `init`."""
    pygame = sys.modules.get("pygame")
    return AttributeError, TypeError, AssertionError, *([pygame.error] if pygame else [])


def _copy_render_state(inner: Any, twin: Any) -> None:
    """Give an environment the attributes that it sets only if it is built with a mode.

    PettingZoo's chess and rock-paper-scissors cannot draw without them, and a live instance cannot
    be rebuilt. Of the attributes that it has, only a `screen` of None is replaced.
    """
    twin.reset(seed=0)
    for name, value in vars(_inner(twin)).items():
        if name not in vars(inner) or (name == "screen" and inner.screen is None):
            setattr(inner, name, value)


def _inner(env: Any) -> Any:
    return getattr(env, "unwrapped", env)


def _copied(frame: Any) -> Any:
    """Copy a frame, since the next step may paint over it before the loop has read it."""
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
    """Have pygame start with no display, sound or signal handlers.

    SDL reads these settings only from the environment, as it starts. So they are set just for a
    frame that may start it, and the user's child processes do not inherit them.
    """
    added = {key: value for key, value in _HEADLESS.items() if key not in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for key in added:
            del os.environ[key]
