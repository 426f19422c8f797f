"""Validates the signals that callers send, and resolves their addressees."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

from trialyard._base.errors import UsageError, suggest
from trialyard._base.limits import Limits
from trialyard._core.cast import Cast
from trialyard._core.ticks import SentSignal
from trialyard._sessions.events import Signal
from trialyard._spaces.values import encode_value

SignalLike = str | Signal | Mapping[str, Any]
"""A text, a `Signal`, or a dict with `text`, `source`, `data` and `to`."""
SignalsLike = SignalLike | Iterable[SignalLike]

SIGNAL_KEYS = ("text", "source", "data", "to")


@dataclass(frozen=True, slots=True)
class Draft:
    """A valid signal whose addressees are still names. With no names, it is for every actor."""

    text: str
    source: str
    data: bytes | None
    to: tuple[str, ...]

    def addressed(self, cast: Cast) -> SentSignal:
        receivers = {who for name in self.to or ["*"] for who in _reached_by(name, cast)}
        if not receivers:
            raise UsageError("Every actor that this signal is for has been dismissed.")
        return SentSignal(self.text, self.source, self.data, tuple(sorted(receivers)))


def read_signals(
    signals: SignalsLike, limits: Limits, to: Iterable[str] | None = None
) -> list[Draft]:
    """Validate one signal or several. `to` is the default for those that name no addressee."""
    if isinstance(signals, str | Signal | Mapping):
        signals = [signals]
    elif isinstance(signals, bytes) or not isinstance(signals, Iterable):
        raise UsageError(f"signals is a list, not {_kind(signals)}.")
    listed = list(islice(signals, limits.signals_per_tick.value + 1))
    if len(listed) > limits.signals_per_tick.value:
        raise UsageError(
            f"A tick carries up to {limits.signals_per_tick} signals. Send fewer at once."
        )
    names = _names(to, limits)
    return [_draft(each, names, limits) for each in listed]


def _draft(signal: object, to: tuple[str, ...], limits: Limits) -> Draft:
    if isinstance(signal, str):
        signal = {"text": signal}
    elif isinstance(signal, Signal):
        signal = {"text": signal.text, "source": signal.source, "data": signal.data}
    elif not isinstance(signal, Mapping):
        raise UsageError(f"A signal is a text, or has text, source and data. Got {_kind(signal)}.")
    for key in signal:
        if key not in SIGNAL_KEYS:
            wrong = str(key)[:80]
            raise UsageError(f'A signal has no "{wrong}". {suggest(wrong, SIGNAL_KEYS)}')
    text, source = (
        _text(signal.get(key), f"A signal's {key}", limits) for key in ("text", "source")
    )
    data = _data(signal.get("data"), limits)
    if data is None and not text.strip():
        raise UsageError("This signal is empty. Give it a text, or data.")
    return Draft(text, source, data, _names(signal.get("to"), limits) or to)


def _text(text: object, what: str, limits: Limits) -> str:
    if text is None:
        return ""
    if not isinstance(text, str):
        raise UsageError(f"{what} must be text, not {_kind(text)}.")
    try:
        _check_size(text[: limits.signal_bytes.value + 1].encode(), what, limits)
    except UnicodeEncodeError:
        raise UsageError(f"{what} must be valid Unicode.") from None
    return text


def _data(data: object, limits: Limits) -> bytes | None:
    if data is None:
        return None
    try:
        encoded = encode_value(data, limits)
    except UsageError as error:
        raise UsageError(f"A signal's data cannot be sent. {error}") from None
    _check_size(encoded, "A signal's data", limits)
    return encoded


def _check_size(encoded: bytes, what: str, limits: Limits) -> None:
    if len(encoded) > limits.signal_bytes.value:
        raise UsageError(f"{what} may take up to {limits.signal_bytes}. Shorten it.")


def _names(to: object, limits: Limits) -> tuple[str, ...]:
    if to is None:
        return ()
    if isinstance(to, str | bytes | Mapping) or not isinstance(to, Iterable):
        raise UsageError(f'"to" is a list of actors\' names, not {_kind(to)}.')
    names = tuple(dict.fromkeys(_text(name, 'A name in "to"', limits) for name in to))
    if not names:
        raise UsageError('"to" is empty. Name an actor, or leave it out to reach them all.')
    return names


def _reached_by(name: str, cast: Cast) -> tuple[int, ...]:
    receivers = cast.targets.get(name)
    if receivers is None:
        hint = suggest(name[:80], [*cast.names[:-1], *filter(None, cast.teams)])
        raise UsageError(f'The trial has no actor "{name[:80]}". {hint}')
    if cast.dismissed.intersection(receivers):
        raise UsageError(f'"{name}" has been dismissed, so no signal can reach it.')
    return receivers


def _kind(value: object) -> str:
    return "nothing" if value is None else f"a value of type {type(value).__name__}"
