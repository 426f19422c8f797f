"""The geography of the Sundered Isles, which everyone knows. All its names are invented."""

import math
from dataclasses import dataclass

CENTRE = "Crownspire"
# For each faction: its home, the island on the way to the centre, and that towards the next home.
SECTORS = [
    ("Emberhold", "Glimmerholm", "Saltwhistle"),
    ("Rookspindle", "Thistlekey", "Drowsy Reef"),
    ("Mossmantle", "Pearlwrack", "Gullgossip"),
    ("Duskharrow", "Lanternfell", "Kelpenny"),
    ("Frostwhim", "Quillshoal", "Mistmurmur"),
    ("Sunsorrel", "Brinebell", "Tarrytide"),
]


@dataclass
class Place:
    x: float
    y: float
    """From -1 to 1, with the centre at 0."""
    neighbours: list[str]


def chart(factions: int) -> dict[str, Place]:
    """A wheel with a sector for each faction, so that no seat is better than another."""
    places = {CENTRE: Place(0, 0, [])}
    lanes = []
    for index, (home, inner, border) in enumerate(SECTORS[:factions]):
        for name, turn, distance in ((home, 0, 1.14), (inner, 0, 0.56), (border, 0.5, 0.9)):
            angle = math.tau * ((index + turn - 0.5) / factions - 0.25)
            x, y = distance * math.cos(angle), distance * math.sin(angle)
            places[name] = Place(max(-1, min(x, 1)), max(-0.9, min(y, 0.9)), [])
        behind = SECTORS[(index - 1) % factions][2]
        lanes += [(home, inner), (inner, CENTRE)]
        lanes += [(own, shared) for own in (home, inner) for shared in (border, behind)]
    for one, other in lanes:
        places[one].neighbours.append(other)
        places[other].neighbours.append(one)
    return places
