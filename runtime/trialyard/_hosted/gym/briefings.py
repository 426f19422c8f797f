"""What a person needs to play the games that come with Gymnasium, PettingZoo and Atari."""

import re
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from gymnasium.spaces import Discrete

from trialyard._core.briefings import NamedAction, SeatBriefing

_KEYS = {
    "left": ("ArrowLeft", "a"),
    "right": ("ArrowRight", "d"),
    "up": ("ArrowUp", "w"),
    "down": ("ArrowDown", "s"),
    "fire": (" ", " "),
}
_LEFT, _RIGHT = _KEYS["left"], _KEYS["right"]


def _walks(*ways: str) -> tuple[NamedAction, ...]:
    return tuple(NamedAction(way, action, _KEYS[way]) for action, way in enumerate(ways))


def _pushes(left: str, right: str, strongest_left: float) -> tuple[NamedAction, ...]:
    return (
        NamedAction(left, [strongest_left], _LEFT),
        NamedAction(f"gently {left}", [strongest_left / 2], ("q",)),
        NamedAction("let go", [0.0], (" ",), idle=True),
        NamedAction(f"gently {right}", [-strongest_left / 2], ("e",)),
        NamedAction(right, [-strongest_left], _RIGHT),
    )


_HILL = (
    "Drive the car to the flag on the right-hand hill. The engine is too weak to climb it, so rock "
    "back and forth: push the way that the car is already rolling. "
)
_CAR = "\n\nThe numbers are the car's position and its velocity."
_GYMNASIUM = {
    "classic_control.cartpole": SeatBriefing(
        "Keep the pole upright for as long as you can, by pushing the cart towards the side that "
        "the pole is falling to. You must push on every tick. The game ends when the pole leans "
        "more than 12 degrees, or the cart reaches the edge.\n\nThe numbers are the cart's "
        "position and velocity, then the pole's angle and how fast it turns. Right is positive.",
        _walks("left", "right"),
    ),
    "classic_control.mountain_car": SeatBriefing(
        f"{_HILL}Each tick costs 1.{_CAR}",
        (
            NamedAction("left", 0, _LEFT),
            NamedAction("coast", 1, (" ",), idle=True),
            NamedAction("right", 2, _RIGHT),
        ),
    ),
    "classic_control.continuous_mountain_car": SeatBriefing(
        f"{_HILL}The flag earns 100. A full push costs 0.1, and a gentle one a quarter of that."
        + _CAR,
        _pushes("left", "right", -1.0),
    ),
    "classic_control.pendulum": SeatBriefing(
        "Swing the pendulum up, and hold it upright. You are too weak to lift it in one go, so "
        "build up a swing. Each tick costs more the further it is from the top and the faster it "
        "turns.\n\nThe numbers are the cosine and sine of its angle from the top, and how fast it "
        "turns anticlockwise.",
        _pushes("anticlockwise", "clockwise", 2.0),
    ),
    "classic_control.acrobot": SeatBriefing(
        "Swing the tip of the chain above the line, in as few ticks as you can. You turn only the "
        "joint between the two links, so pump as on a swing. Each tick costs 1.\n\nThe numbers are "
        "the cosine and sine of each joint's angle, then how fast each turns.",
        (
            NamedAction("clockwise", 0, _LEFT),
            NamedAction("let go", 1, (" ",), idle=True),
            NamedAction("anticlockwise", 2, _RIGHT),
        ),
    ),
    # Its picture is drawn from the observation alone: the dealer's second card stays face down.
    "toy_text.blackjack": SeatBriefing(
        "Get nearer to 21 than the dealer, without going over. **Hit** takes another card. "
        "**Stick** ends your turn, and the dealer then draws to 17 or more. Court cards count 10, "
        "and an ace 11 or 1. A win earns 1, and a loss costs 1.\n\nThe numbers are your total, the "
        "dealer's open card (1 is an ace), and 1 if you hold an ace that counts 11.",
        (NamedAction("stick", 0, ("s",)), NamedAction("hit", 1, ("h",))),
    ),
    "toy_text.frozen_lake": SeatBriefing(
        "Cross the ice to the goal without falling into a hole. Either ends the game. If the ice "
        "is slippery, as it is by default, two steps in three go to one side of the way that you "
        "chose.\n\nThe number is your square, counted row by row from 0.",
        _walks("left", "down", "right", "up"),
    ),
    "toy_text.cliffwalking": SeatBriefing(
        "Walk from the bottom left corner to the bottom right one, around the cliff between them. "
        "Each step costs 1. A step off the cliff costs 100, and puts you back at the start.\n\n"
        "The number is your square, counted row by row from 0.",
        _walks("up", "right", "down", "left"),
    ),
    "toy_text.taxi": SeatBriefing(
        "Drive to the passenger and pick them up, then drive to the building and drop them off, "
        "which earns 20. Both are on coloured squares. Each other tick costs 1.\n\nThe number "
        "stands for the places of the taxi, the passenger and the destination together.",
        (
            *_walks("down", "up", "right", "left"),
            NamedAction("pick up", 4, ("p",)),
            NamedAction("drop off", 5, ("o",)),
        ),
    ),
}
_BOARDS = {
    "tictactoe": (
        ("X", "O"),
        "Take turns to mark an empty square. Three of your marks in a row, a column or a diagonal "
        "win. X begins.",
    ),
    "connect_four": (
        ("red", "black"),
        "Take turns to drop a piece into a column. Four of yours in a line win: across, upwards or "
        "diagonally. Red begins. The columns are numbered from 0, on the left.",
    ),
    "chess": (
        ("white", "black"),
        "Checkmate the other king. A move is the number `(8 * file + rank) * 73 + kind`, where the "
        "piece's file and rank count from 0, with your own back rank as 0.",
    ),
    "go": (
        ("black", "white"),
        "Take turns to place a stone, and surround more of the board than your rival. Black "
        "begins. The highest number passes, and two passes in a row end the game.",
    ),
}
_ATARI = (
    "An Atari 2600 game: score as much as you can. The arrows, or W, A, S and D, move the "
    "joystick, and the space bar is its button. Hold keys together to combine them. Many games "
    "wait for the button before they begin."
)
_PONG = (
    "You are the green paddle on the right. Move it up and down to get the ball past your rival. "
    "The first to 21 points wins."
)


def has_open_picture(inner: Any) -> bool:
    """Whether it is a game whose picture is known to hide nothing from a player."""
    return bool(_board(inner) or _stock(inner) or _is_atari(inner))


def stock_briefings(env: Any, seats: Collection[str]) -> dict[str, SeatBriefing]:
    """Return each seat's briefing, or nothing for a game that is not known."""
    inner = getattr(env, "unwrapped", env)
    if board := _board(inner):
        sides, rules = board
        pairs = zip(seats, sides, strict=False)
        return {seat: SeatBriefing(rules, side=side) for seat, side in pairs}
    briefing = _atari(inner) if _is_atari(inner) else _stock(inner)
    if briefing is None or not _keeps_actions(env, inner):
        return {}
    # Its arguments may have narrowed its range, and a hosted game refuses what lies outside.
    fitting = tuple(each for each in briefing.controls if _fits(each.action, env.action_space))
    return dict.fromkeys(seats, SeatBriefing(briefing.instructions, fitting))


def _board(inner: Any) -> tuple[tuple[str, str], str] | None:
    found = re.match(r"pettingzoo\.classic\.(\w+)\.", type(inner).__module__)
    return _BOARDS.get(found[1]) if found else None


def _stock(inner: Any) -> SeatBriefing | None:
    found = re.fullmatch(r"gymnasium\.envs\.(.+)", type(inner).__module__)
    return _GYMNASIUM.get(found[1]) if found else None


def _is_atari(inner: Any) -> bool:
    return type(inner).__module__ == "ale_py.env"


def _keeps_actions(env: Any, inner: Any) -> bool:
    """Whether no wrapper gives the actions another meaning."""
    while env is not inner:
        if hasattr(type(env), "action") or env.action_space != inner.action_space:
            return False
        env = env.env
    return True


def _fits(action: Any, space: Any) -> bool:
    if isinstance(space, Discrete):
        return action in space
    with suppress(AttributeError, TypeError):
        return bool(space.low[0] <= action[0] <= space.high[0])
    return False


def _atari(inner: Any) -> SeatBriefing:
    is_pong = getattr(inner, "_game", "") == "pong"
    meanings = [
        re.findall("up|down|left|right|fire", m.lower()) for m in inner.get_action_meanings()
    ]
    is_turned = is_pong and ["up"] not in meanings  # the joystick's right moves the paddle up
    controls = []
    for action, parts in enumerate(meanings):
        if is_turned:
            parts = [{"right": "up", "left": "down"}.get(each, each) for each in parts]
        keys = ("+".join(each) for each in zip(*(_KEYS[part] for part in parts), strict=True))
        name = " + ".join(parts) or "nothing"
        controls.append(NamedAction(name, action, tuple(dict.fromkeys(keys)), idle=not parts))
    return SeatBriefing(_PONG if is_turned else _ATARI, tuple(controls))
