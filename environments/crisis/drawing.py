"""A view of the isles as an SVG sea chart."""

import math
from collections.abc import Iterator
from html import escape
from random import Random

from crisis_pb2 import Faction, Island, View

from environments.crisis.chart import chart

WIDTH, HEIGHT = 560, 690
"""So narrow that text of size 18 can be read on a phone."""
COLOURS = ["#f2a65a", "#8fb8ff", "#7fd6a4", "#f08ba8", "#c9a7ff", "#f1e27a"]
INK, PALE, DIM, FREE, ALARM = "#10202f", "#eef4f8", "#9db4c6", "#ddd3b8", "#ff6b5e"

Point = tuple[float, float]

_DEFINITIONS = """<defs>
<radialGradient id="sea" r=".75"><stop stop-color="#1f5673"/><stop offset="1" stop-color="#0d2438"/>
</radialGradient>
<pattern id="waves" width="96" height="64" patternUnits="userSpaceOnUse">
<path d="M8 16q6-6 12 0t12 0M56 48q6-6 12 0t12 0" fill="none" stroke="#fff" opacity=".07"/>
</pattern>
<filter id="mist" x="-50%" y="-50%" width="200%" height="200%"><feGaussianBlur stdDeviation="13"/>
</filter>
</defs>"""


def draw_map(view: View, seat: str | None = None) -> str:
    colours = {faction.name: COLOURS[index] for index, faction in enumerate(view.factions)}
    points = {
        name: (WIDTH / 2 + place.x * 226, 300 + place.y * 212)
        for name, place in chart(len(view.factions)).items()
    }
    attacked = {attack.island for attack in view.attacks}
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT}" '
        'font-family="system-ui, sans-serif" text-anchor="middle">',
        _DEFINITIONS,
        *(
            f'<rect width="{WIDTH}" height="{HEIGHT}" rx="14" fill="url(#{fill})"/>'
            for fill in ("sea", "waves")
        ),
        *_lanes(view, points),
        *(
            part
            for each in view.islands
            for part in _island(each, points[each.name], colours, each.name in attacked)
        ),
        *_heading(view, seat),
        *(
            part
            for index, faction in enumerate(view.factions)
            for part in _card(faction, index, len(view.factions), faction.name == seat)
        ),
        "</svg>",
    ]
    return "\n".join(parts)


def _text(x: float, y: float, text: object, size: int, fill: str = PALE, style: str = "") -> str:
    printable = "".join(each for each in str(text) if each.isprintable())
    place = f'x="{x:.0f}" y="{y:.0f}"'
    return f'<text {place} font-size="{size}" fill="{fill}" {style}>{escape(printable)}</text>'


def _lanes(view: View, points: dict[str, Point]) -> Iterator[str]:
    for island in view.islands:
        for other in island.neighbours:
            if island.name < other:
                (x1, y1), (x2, y2) = points[island.name], points[other]
                yield (
                    f'<path d="M{x1:.0f} {y1:.0f}L{x2:.0f} {y2:.0f}" stroke="{DIM}" opacity=".8" '
                    'stroke-width="2" stroke-dasharray="1 6" stroke-linecap="round"/>'
                )


def _coast(name: str, centre: Point, radius: float) -> str:
    """A smooth, irregular outline, always the same for one name."""
    rng, corners = Random(name), []
    for step in range(11):
        angle, reach = math.tau * step / 11, radius * rng.uniform(0.82, 1.18)
        x, y = 1.3 * reach * math.cos(angle), 0.9 * reach * math.sin(angle)
        corners.append((centre[0] + x, centre[1] + y))
    curves = [
        (f"{x:.0f} {y:.0f}", f"{(x + next_x) / 2:.0f} {(y + next_y) / 2:.0f}")
        for (x, y), (next_x, next_y) in zip(corners, corners[1:] + corners[:1], strict=True)
    ]
    return f"M{curves[-1][1]}" + "".join(f"Q{bend} {end}" for bend, end in curves) + "Z"


def _island(island: Island, at: Point, colours: dict[str, str], attacked: bool) -> Iterator[str]:
    x, y = at
    radius = 27 if island.home else 30
    shore, shallows = (_coast(island.name, at, radius + more) for more in (0, 6))
    if not island.HasField("owner"):
        yield f'<path d="{shallows}" fill="#b9c9d6" opacity=".35" filter="url(#mist)"/>'
        yield f'<path d="{shore}" fill="none" stroke="{DIM}" stroke-dasharray="4 5"/>'
        yield _text(x, y + 8, "?", 24, DIM)
    else:
        glow = f'fill="{ALARM}" opacity=".8"' if attacked else 'fill="#7fd0e0" opacity=".2"'
        yield f'<path d="{shallows}" {glow}/>'
        yield f'<path d="{shore}" fill="{colours.get(island.owner, FREE)}" stroke="#fff8e6"/>'
        if island.home:
            keep = "v-20h5v5h5v-5h6v5h5v-5h5v20h-9v-7h-8v7z"
            yield f'<path d="M{x - 26:.0f} {y + 9:.0f}{keep}" fill="{INK}"/>'
        else:
            shield = "l15 4v13q0 11-15 17q-15-6-15-17v-13z"
            yield f'<path d="M{x - 15:.0f} {y - 17:.0f}{shield}" fill="{INK}"/>'
            yield _text(x - 15, y + 5, island.garrison if island.HasField("garrison") else "?", 18)
        yield _text(x + 16, y + 6, f"+{island.harvest}", 18, INK, 'font-weight="700"')
    halo = f'stroke="{INK}" stroke-width="3" stroke-opacity=".6" paint-order="stroke"'
    is_at_edge = abs(x - WIDTH / 2) > 220  # below, its name would run into its neighbour's
    yield _text(min(x, WIDTH - 60), y - 32 if is_at_edge else y + 45, island.name, 18, PALE, halo)


def _heading(view: View, seat: str | None) -> Iterator[str]:
    left, right = 'text-anchor="start"', 'text-anchor="end"'
    yield _text(16, 34, "The Sundered Isles", 24, PALE, f'{left} font-family="Georgia, serif"')
    turns = view.turns - view.turn
    remaining = f"{turns} turns left" if turns > 1 else "The last turn"
    sight = f", as {seat[:14]} sees it" if seat else ""
    line = view.verdict or remaining + sight
    yield _text(16, 60, line, min(18, 980 // len(line)), DIM, left)
    share = min(view.tension / view.war_at, 1)
    yield _text(WIDTH - 16, 26, f"Tension {view.tension}, war at {view.war_at}", 18, PALE, right)
    for width, fill in ((190, INK), (190 * share, ALARM if share > 0.6 else COLOURS[0])):
        yield f'<rect x="354" y="33" width="{width:.0f}" height="8" rx="4" fill="{fill}"/>'
    key = "Shield: garrison. +N: harvest. Red shore: attacked."
    yield _text(WIDTH / 2, HEIGHT - 12, key, 18, DIM)


def _card(faction: Faction, index: int, count: int, is_own: bool) -> Iterator[str]:
    columns = math.ceil(count / 2)
    width, colour = (WIDTH - 16) / columns, COLOURS[index]
    x, y = 12 + index % columns * width, 552 + index // columns * 54
    yield (
        f'<rect x="{x:.0f}" y="{y}" width="{width - 8:.0f}" height="48" rx="8" fill="{INK}" '
        f'stroke="{colour}" stroke-opacity="{1 if is_own else 0.3}"/>'
    )
    known = faction.HasField("ships")
    stock = f"wealth {faction.wealth}, ships {faction.ships}" if known else "hidden by fog"
    middle, size = x + width / 2 - 4, 18 if columns < 3 else 16
    yield _text(middle, y + 20, faction.name[:14], 18, colour, 'font-weight="700"')
    yield _text(middle, y + 41, stock, size, PALE if known else DIM)
