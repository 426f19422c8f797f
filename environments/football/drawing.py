"""One match as SVG. A seat sees its own team attack to the right, as its moves do."""

import numpy as np

from environments.football.pitch import CENTRE, HEIGHT, TEAMS, WIDTH, distance, mirrored

SQUARE = 60
COLOURS = ("#2f6fed", "#e5484d")
SAFE, RISKY = "#ffffff", "#ffb224"
TRAIL = 'stroke-opacity=".45" style="stroke-width:12"'


def draw(
    squares: np.ndarray,
    before: np.ndarray,
    attacker: int,
    goals: np.ndarray,
    news: str,
    shot_chance: int,
    seat: str | None,
) -> str:
    us = TEAMS.index(seat) if seat else 0
    them = 1 - us
    now, were = (_centres(each, us) for each in (squares, before))
    ball, mate = now[attacker]
    ahead = 1 if attacker == us else -1

    parts = [_pitch(us)]
    is_marked = (distance(mirrored(squares[1 - attacker]), squares[attacker, 1]) <= 2).any()
    parts.append(_line(ball, mate, RISKY if is_marked else SAFE, 'stroke-dasharray="2 9"'))
    if shot_chance:
        x = SQUARE * WIDTH * (ahead > 0)
        parts.append(_line(ball, (x + 12 * ahead, ball[1]), "#fff", 'stroke-dasharray="10 7"'))
    for player in (1, 0):
        for team in (them, us):
            parts.append(_line(were[team, player], now[team, player], COLOURS[team], TRAIL))
            label = "You" if seat and (team, player) == (us, 0) else ""
            parts.append(_player(*now[team, player], COLOURS[team], player == 0, label))
    is_shielded = (distance(now[1 - attacker], ball) < SQUARE).any()  # from a rival on its square
    x, y = ball[0] + (-20 if is_shielded else 20) * ahead, ball[1] + 14
    parts.append(f'<circle cx="{x}" cy="{y}" r="9" fill="#fff" stroke="#111" stroke-width="2"/>')
    parts.append(f'<circle cx="{x}" cy="{y}" r="3.5" fill="#111"/>')

    middle, bottom = SQUARE * WIDTH // 2, SQUARE * HEIGHT
    parts.append(_text(middle, -17, f"{goals[us]} : {goals[them]}", 28))
    for team, x in (us, middle - 90), (them, middle + 90):
        parts.append(f'<rect x="{x - 40}" y="-42" width="80" height="30" rx="15" ')
        parts.append(f'fill="{COLOURS[team]}"/>{_text(x, -21, TEAMS[team].title(), 17)}')
    caption = [news, f"A shot has a chance of {shot_chance}%" if shot_chance else ""]
    if news.endswith("!"):  # a goal, for the team that does not kick off now
        colour = COLOURS[1 - attacker]
        parts.append(f'<rect y="{bottom + 5}" width="{2 * middle}" height="34" fill="{colour}"/>')
    parts.append(_text(middle, bottom + 29, ". ".join(filter(None, caption)), 20))
    box = f"-36 -54 {2 * middle + 72} {bottom + 98}"
    return f'<svg viewBox="{box}" font-family="sans-serif">{"".join(parts)}</svg>'


def _centres(squares: np.ndarray, us: int) -> np.ndarray:
    """Where to draw each team's players. Those who share a square stand a little apart."""
    seen = np.array([each if team == us else mirrored(each) for team, each in enumerate(squares)])
    players = seen.reshape(4, 2)
    is_shared = (distance(players[:, None], players) == 0).sum(axis=1).reshape(2, 2, 1) > 1
    sides = np.array([[(-11, 7), (-11, -11)], [(11, 7), (11, -11)]])[[us, 1 - us]]
    return seen * SQUARE + SQUARE // 2 + sides * is_shared


def _pitch(us: int) -> str:
    width, height, top = SQUARE * WIDTH, SQUARE * HEIGHT, SQUARE * (CENTRE - 1)
    grass = "".join(
        f'<rect x="{SQUARE * x}" y="{SQUARE * y}" width="{SQUARE}" height="{SQUARE}" '
        f'fill="{("#3f9b52", "#38904b")[(x + y) % 2]}"/>'
        for x in range(WIDTH)
        for y in range(HEIGHT)
    )
    goals = "".join(
        f'<rect x="{x}" y="{top}" width="22" height="{3 * SQUARE}" fill="{COLOURS[team]}"/>'
        for team, x in [(us, -22), (1 - us, width)]
    )
    return (
        f'<rect x="-36" y="-54" width="{width + 72}" height="{height + 98}" fill="#16301f"/>{grass}'
        f'<g fill="none" stroke="#fff" stroke-opacity=".7" stroke-width="2">{goals}'
        f'<path d="M0 0H{width}V{height}H0ZM{width // 2} 0V{height}"/>'
        f'<circle cx="{width // 2}" cy="{height // 2}" r="45"/></g>'
    )


def _player(x: int, y: int, colour: str, is_steered: bool, label: str) -> str:
    size = 'r="21" stroke="#fff" stroke-width="3"' if is_steered else 'r="16"'
    return f'<circle cx="{x}" cy="{y}" fill="{colour}" {size}/>{_text(x, y + 5, label, 15)}'


def _line(start, end, colour: str, style: str) -> str:
    path = f"M{start[0]} {start[1]}L{end[0]} {end[1]}"
    return f'<path d="{path}" stroke="{colour}" stroke-width="4" stroke-linecap="round" {style}/>'


def _text(x: int, y: int, words: str, size: int) -> str:
    style = f'font-size="{size}" font-weight="bold" text-anchor="middle" fill="#fff"'
    return f'<text x="{x}" y="{y}" {style}>{words}</text>' if words else ""
