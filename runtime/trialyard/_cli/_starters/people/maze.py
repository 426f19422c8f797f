"""A maze with a flag, and a student that does what people have shown it."""

import warnings

from maze_pb2 import DOWN, LEFT, RIGHT, UP, Action, Observation

import trialyard

MAP = """\
#########
#...#...#
#.#.#.#F#
#.#...###
#...#...#
#########
"""
WIDTH = MAP.index("\n") + 1
STEPS = {UP: -WIDTH, DOWN: WIDTH, LEFT: -1, RIGHT: 1}
COLOURS = {"#": "#455a64", ".": "#eceff1", "F": "#43a047", "@": "#1e88e5"}


async def maze(session: trialyard.EnvironmentSession) -> None:
    place = session.rng.choice([index for index, square in enumerate(MAP) if square == "."])

    def seen() -> str:
        return f"{MAP[:place]}@{MAP[place + 1 :]}"

    session.set_picture(lambda: picture(seen()), public=True)
    session.start([("*", Observation(map=seen()))])
    async for event in session.all_events():
        if event.actions:
            step = STEPS[event.actions[0].action.move]
            place += step if MAP[place + step] != "#" else 0
            if MAP[place] == "F":
                session.add_reward(1.0, 1.0, ["*"])
                session.end([("*", Observation(map=seen()))])
            else:
                session.produce_observations([("*", Observation(map=seen()))])


def picture(text: str) -> str:
    rows = text.split()
    squares = "".join(
        f'<rect x="{x}" y="{y}" width="0.95" height="0.95" fill="{COLOURS[square]}"/>'
        for y, row in enumerate(rows)
        for x, square in enumerate(row)
    )
    return f'<svg viewBox="0 0 {len(rows[0])} {len(rows)}">{squares}</svg>'


@trialyard.policy
async def student(observation: Observation, session: trialyard.ActorSession) -> Action:
    try:
        lessons = await session.fetch("lessons")
    except trialyard.UsageError:
        warnings.warn("Playing at random. Run learn.py, and leave out --no-record.", stacklevel=1)
        lessons = {}
    return Action(move=lessons.get(observation.map, session.rng.choice(list(STEPS))))
