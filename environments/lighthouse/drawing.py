"""A view of the inquest as an SVG: the islanders around the lighthouse."""

import math
from html import escape

from lighthouse_pb2 import KEEPER, LOOKOUT, WRECKER, Islander, Role, View

WIDTH, HEIGHT, RADIUS = 560, 420, 40
NIGHT, PALE, UNKNOWN = "#12202f", "#eef4f8", "#9db4c6"
COLOURS = {KEEPER: "#7fd6a4", LOOKOUT: "#f1e27a", WRECKER: "#ff8b7e"}

Point = tuple[float, float]

_BACKGROUND = f"""<rect width="{WIDTH}" height="{HEIGHT}" fill="{NIGHT}"/>
<marker id="tip" viewBox="0 0 8 8" refX="7" refY="4" markerWidth="5" markerHeight="5" orient="auto">
<path d="M0 0L8 4L0 8z" fill="{PALE}"/></marker>
<path d="M262 250l8-70h20l8 70zM266 176v-18l14-12l14 12v18z" fill="#2c4358"/>"""


def draw_table(view: View) -> str:
    places = {}
    for index, islander in enumerate(view.islanders):
        angle = 2 * math.pi * index / len(view.islanders)
        places[islander.name] = (WIDTH / 2 + 200 * math.sin(angle), 192 - 135 * math.cos(angle))
    arrows = [(each.name, each.voted_for) for each in view.islanders if each.voted_for]
    legend = "Arrows are votes."
    if not any(each.HasField("voted_for") for each in view.islanders):
        last = [each for each in view.heard if each.round == view.round - 1]
        arrows = [(each.speaker, each.to) for each in last if each.to in places]
        legend = "Arrows are the last round's whispers."
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT}" '
        'font-family="system-ui, sans-serif" text-anchor="middle">',
        _BACKGROUND,
        *(_arrow(places[start], places[end]) for start, end in arrows),
        *(_islander(each, view, places[each.name]) for each in view.islanders),
        _text(view.now, (WIDTH / 2, HEIGHT - 30), 16, PALE),
        _text(legend if arrows else "", (WIDTH / 2, HEIGHT - 10), 13, UNKNOWN),
        "</svg>",
    ]
    return "".join(parts)


def _islander(islander: Islander, view: View, place: Point) -> str:
    is_you = islander.name == view.you
    role = view.role if is_you else islander.role
    label, colour = "?", COLOURS.get(role, UNKNOWN)
    if role:
        label = Role.Name(role).lower()
    elif islander.name in view.clue:
        label = "innocent" if view.role == KEEPER else "suspect"
        colour = COLOURS[KEEPER if view.role == KEEPER else WRECKER]
    (x, y), ring = place, f'stroke="{PALE}" stroke-width="5"' if is_you else ""
    return (
        f'<circle cx="{x:.0f}" cy="{y:.0f}" r="{RADIUS}" fill="{colour}" {ring}/>'
        + _text(islander.name, (x, y - 2), 17, NIGHT)
        + _text(label, (x, y + 16), 13, NIGHT)
    )


def _arrow(start: Point, end: Point) -> str:
    share = (RADIUS + 6) / math.dist(start, end)
    dx, dy = (end[0] - start[0]) * share, (end[1] - start[1]) * share
    path = f"M{start[0] + dx:.0f} {start[1] + dy:.0f}L{end[0] - dx:.0f} {end[1] - dy:.0f}"
    return f'<path d="{path}" stroke="{PALE}" stroke-width="2" marker-end="url(#tip)"/>'


def _text(text: str, place: Point, size: int, colour: str) -> str:
    where = f'x="{place[0]:.0f}" y="{place[1]:.0f}"'
    return f'<text {where} font-size="{size}" fill="{colour}">{escape(text)}</text>'
