"""Pictures: drawn only when wanted, for the right eyes, and never at a trial's expense."""

import asyncio
import struct
import zlib
from pathlib import Path

import numpy
import pytest
from arena_pb2 import Move
from arena_scripts import action_sets, everyone, flag, note, raise_flag, turns

import trialyard
from trialyard import records

PIXELS = numpy.arange(24, dtype="uint8").reshape(2, 4, 3)

on_our_own_links = pytest.mark.parametrize(
    "link", ["local", pytest.param("batched", marks=pytest.mark.process)]
)


def svg(text):
    return f'<svg xmlns="http://www.w3.org/2000/svg"><text>{text}</text></svg>'


def text_of(picture):
    return picture and picture.data.decode().split("text>")[1].removesuffix("</")


async def painted(session):
    """Counts ticks. The case picks the drawing function."""
    position = 0

    def world():
        note(session, position)
        return svg(f"world {position}")

    def by_seat(seat=None):
        return None if seat == "bo" else svg(f"{seat or 'world'} {position}")

    async def slowly():
        await asyncio.sleep(0.01)
        return world()

    async def never():
        raise_flag(session, "drawing")
        await flag(session, "release")

    drawings = {
        "world": world,
        "by_seat": by_seat,
        "slowly": slowly,
        "never": never,
        "array": lambda: PIXELS,
        "floats": lambda: PIXELS / 255,
        "bare": lambda: "<svg/>",
        "raises": lambda: 1 / 0,
        "prose": lambda: "a map",
        "flat": lambda: [1, 2, 3],
        "huge": lambda: svg("x" * 5_000_000),
    }
    name, _, public = session.config.case.partition(" ")
    session.start(everyone(0))
    if name:
        session.set_picture(drawings[name], public=bool(public))
    async for tick in action_sets(session):
        position = tick + 1
        raise_flag(session, f"tick {tick}")
        session.produce_observations(everyone(position))


async def pauses_at_one(session):
    async for seen in turns(session):
        if seen.tick_id == 1:
            raise_flag(session, "paused")
            await flag(session, "go")
        session.do_action(Move())


async def paused(stage, case):
    """A trial that stands at tick 1, and the way to its pictures."""
    play = await stage.start(painted, case=case, ana=pauses_at_one, max_ticks=3)
    await play.flag("paused")
    return play, play.trial.picture


async def finish(play):
    play.raise_flag("go")
    return await play.end()


async def test_nothing_is_drawn_unless_someone_looks(stage):
    play = await stage.play(painted, case="world", max_ticks=3)
    assert await play.trial.picture() is None
    assert (await play.seen_by("env")).notes == []


async def test_viewers_share_one_drawing_per_tick_and_keep_the_last(stage, link):
    play, picture = await paused(stage, "world")
    seen = [*await asyncio.gather(picture(), picture()), await picture()]
    await finish(play)
    drawn = (await play.seen_by("env")).notes
    if link == "cogment":
        assert (seen, drawn) == ([None] * 3, [])
    else:
        assert list(map(text_of, seen)) == ["world 1"] * 3
        assert (text_of(await picture()), drawn) == ("world 3", [1, 3])


@on_our_own_links
async def test_a_public_picture_goes_to_the_seats_that_have_none(stage):
    settings = {"public_picture": True}
    play = await stage.start(
        painted, case="by_seat", ana=pauses_at_one, max_ticks=3, settings=settings
    )
    await play.flag("paused")
    assert [text_of(await play.trial.picture(seat)) for seat in ("ana", "bo")] == [
        "ana 1",
        "world 1",
    ]
    await finish(play)


@on_our_own_links
@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ("", [None, None, None]),
        ("world", ["world 1", None, None]),
        ("world public", ["world 1", "world 1", "world 1"]),
        ("by_seat", ["world 1", "ana 1", None]),
        ("by_seat public", ["world 1", "ana 1", "world 1"]),
    ],
)
async def test_a_seat_sees_only_what_is_meant_for_it(stage, case, expected):
    play, picture = await paused(stage, case)
    assert [text_of(await picture(seat)) for seat in (None, "ana", "bo")] == expected
    for nobody in ("", "anna"):
        with pytest.raises(trialyard.UsageError, match="No actor is named"):
            await picture(nobody)
    await finish(play)
    assert text_of(await picture("ana")) == (expected[1] and expected[1].replace("1", "3"))


@pytest.mark.parametrize("case", ["array", "floats"])
async def test_an_array_becomes_a_png(local_stage, case):
    play, picture = await paused(local_stage, case)
    image = await picture()
    assert (image.media_type, image.data[:4]) == ("image/png", b"\x89PNG")
    assert struct.unpack(">IIBB", image.data[16:26]) == (4, 2, 8, 2)
    rows = zlib.decompress(image.data[41:-16])
    assert rows == b"\0" + PIXELS[0].tobytes() + b"\0" + PIXELS[1].tobytes()
    await finish(play)


async def test_an_svg_gets_the_namespace_that_browsers_need(local_stage):
    play, picture = await paused(local_stage, "bare")
    assert (await picture()).data == b'<svg xmlns="http://www.w3.org/2000/svg"/>'
    await finish(play)


@on_our_own_links
@pytest.mark.parametrize(
    ("case", "cause"),
    [
        ("raises", "ZeroDivisionError"),
        ("prose", "SVG text, PNG bytes or an RGB array"),
        ("flat", "shape"),
        ("huge", "4 MiB"),
    ],
)
async def test_a_bad_picture_is_only_a_warning(stage, case, cause):
    play, picture = await paused(stage, case)
    assert await picture() is None
    assert (await finish(play)).outcome == "truncated"
    [warning] = play.warnings
    assert "picture of tick 1" in warning and cause in warning


async def test_ticks_go_on_while_a_viewer_waits(local_stage):
    play, picture = await paused(local_stage, "never")
    viewer = asyncio.create_task(picture())
    await play.flag("drawing")
    play.raise_flag("go")
    await play.flag("tick 2")
    assert not viewer.done()
    play.raise_flag("release")
    assert await viewer is None
    assert (await play.end()).outcome == "truncated"


@on_our_own_links
@pytest.mark.parametrize("case", ["world", "slowly"])
async def test_recorded_pictures_are_stored_with_their_ticks(stage, case, tmp_path):
    store = tmp_path / "trials.db"
    async with trialyard.Orchestrator(Path(__file__).parent, store=store) as stage.yard:
        play = await stage.play(painted, case=case, max_ticks=2, settings={"record_pictures": True})
    with records.open(store) as opened:
        ticks = list(opened.trial(play.result.id).history())
    assert [text_of(tick.picture) for tick in ticks] == ["world 0", "world 1", "world 2"]
    assert ticks[0].to_json()["picture"]["media_type"] == "image/svg+xml"


@pytest.mark.parametrize(
    ("adapter", "seat", "public"),
    [
        ("gymnasium:CartPole-v1", "agent", True),
        ("pettingzoo:classic/tictactoe-v3", "player_1", True),
        ("pettingzoo:classic/rps-v2", "player_0", False),
    ],
)
async def test_a_hosted_environment_is_drawn_by_its_own_renderer(yard, adapter, seat, public):
    trial = await yard.start(adapter, seed=1, settings={"tick_interval": "manual"})
    await trial.tick()
    before = await trial.picture()
    await trial.tick()
    await trial.tick()
    after = await trial.picture()
    assert before.media_type == "image/png" and before != after
    assert await trial.picture(seat) == (after if public else None)
    trial.stop()
    assert (await trial).warnings == []
