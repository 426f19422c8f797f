"""Briefings: what the players of a trial are told beforehand. No record keeps them."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

PictureKind = Literal["public", "private", "none", "unknown"]
"""Whether an environment draws, and for its seats too. Only a hosted one can tell beforehand."""


class NamedAction(NamedTuple):
    """An action that has a name, and the keys that play it."""

    name: str
    action: Any
    """As JSON."""
    keys: tuple[str, ...] = ()
    """Each is a browser's `KeyboardEvent.key`, or several joined by "+" that are held together."""
    idle: bool = False
    """Whether it is played on a paced tick when no key is held."""


@dataclass(frozen=True, slots=True)
class SeatBriefing:
    """What the player of one seat is told."""

    instructions: str = ""
    """Markdown."""
    controls: tuple[NamedAction, ...] = ()
    side: str = ""
    """Its team, or what the game calls it."""

    def as_text(self) -> str:
        """All of it for a player who has no buttons, and so must know what each action means."""
        meanings = "; ".join(
            f"{json.dumps(each.action)} is {each.name}"
            for each in self.controls
            if not isinstance(each.action, dict)  # fields have names of their own
        )
        side = self.side and f"Your side: {self.side}."
        return "\n\n".join(
            filter(None, [self.instructions, side, meanings and f"Actions: {meanings}."])
        )


@dataclass(frozen=True, slots=True)
class Briefing:
    """What is told of a trial, and to each of its seats."""

    description: str = ""
    seats: Mapping[str, SeatBriefing] = field(default_factory=dict)
    picture: PictureKind = "unknown"
    refuses_recording: bool = False
    """Whether the scenario says `record_pictures: false`, and so overrules the page's default."""

    def of(self, seat: str) -> SeatBriefing:
        return self.seats.get(seat, _NOTHING)


_NOTHING = SeatBriefing()
