"""Event files and the user's own sources."""

import json
import sys

import pytest

import trialyard
from trialyard import ProjectError
from trialyard._base.limits import DEFAULT_LIMITS
from trialyard._core.spec import SourceSpec
from trialyard._engine.sources import polling as sources
from trialyard._engine.sources.event_files import BadLine, EventFile


@pytest.fixture
def calls(desk):
    desk.write({"run": "newsroom:ticker"})
    desk.run(max_ticks=1, settings={"sources": []})
    sys.modules["newsroom"].calls.clear()
    return sys.modules["newsroom"].calls


def test_a_file_played_by_ticks_lands_on_the_same_ticks_every_time(desk):
    desk.events(*"abcd")
    desk.write({"name": "news", "file": "events.jsonl", "every": "2 ticks", "start": 1})
    assert desk.heard(desk.run(max_ticks=9)) == [(0, "b"), (2, "c"), (4, "d")]
    assert desk.heard(desk.run(max_ticks=9, settings={"sources.news.start_index": 3})) == [(0, "d")]


async def test_news_by_ticks_does_not_hurry_the_pace(desk):
    desk.events(*"abc")
    async with desk.live({"file": "events.jsonl", "every": "1 tick"}) as trial:
        ticks = [await trial.tick() for _ in range(3)]
    assert [(each["tick"], each["actions"]["ana"]) for each in ticks] == [
        (0, ["a"]),
        (1, ["b"]),
        (2, ["c"]),
    ]


async def test_a_file_as_people_save_it_is_played_on_the_clock_and_followed(desk):
    file = desk.root / "events.jsonl"
    file.write_bytes(
        b'\xef\xbb\xbf{"text": "caf\xc3\xa9"}\r\n\r\n{oops\r\n'
        b'{"Text": "two", "source": "wire", "place": "Orm"}\r\n{"text": "thr'
    )
    async with desk.live({"type": "jsonl", "path": "events.jsonl", "interval": "5 ms"}) as trial:
        await desk.health_when(trial, lambda health: health["status"] == "failing")
        with file.open("ab") as appending:
            appending.write(b'ee"}')
        await trial.refresh_sources()
        await desk.health_when(trial, lambda health: health["status"] == "finished")
        assert await desk.texts(trial) == ["café", "two", "three"]
        signals = [each for entry in await trial.reactions() for each in entry["signals"]]
    assert [(each["source"], each["data"]) for each in signals[:2]] == [
        ("events", None),
        ("wire", {"place": "Orm"}),
    ]
    assert "events.jsonl:3: this is not JSON" in (await trial).warnings[0]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_file_that_grows_a_byte_at_a_time_gives_each_event_once(tmp_path, encoding, line_end):
    texts, read = ["café", "上\u2028😀", "end"], []
    lines = [json.dumps({"text": text}, ensure_ascii=False) for text in texts]
    content = (line_end.join(lines) + line_end + "\x1a").encode(encoding)
    source = SourceSpec(name="news", kind="file", origin="", address="news", root=str(tmp_path))
    events = EventFile(source, DEFAULT_LIMITS)
    for size in range(len(content) + 1):
        (tmp_path / "news").write_bytes(content[:size])
        try:
            read += iter(events.next, None)
        except ProjectError as error:
            assert not isinstance(error, BadLine)  # a half-written line is tried again
    assert events.next() is None
    assert [each.text for each in read] == texts


def test_an_event_may_narrow_its_source_but_not_widen_it(desk):
    desk.events({"text": "a", "to": ["ana", "bo"]}, {"text": "b", "to": "ana"}, "c")
    desk.write({"file": "events.jsonl", "every": "1 tick", "to": ["bo"]})
    result = desk.run(max_ticks=3)
    assert (desk.heard(result, "ana"), desk.heard(result, "bo")) == ([], [(0, "a"), (2, "c")])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "events.jsonl: cannot be read"),
        ('"a"'.encode("utf-16")[:-1], "events.jsonl:1: this is not UTF-8"),
        ('"é"\n'.encode("latin-1"), "events.jsonl:1: this is not UTF-8"),
        (b'{"txt": "a"}\n', 'Did you mean "text"?'),
        (b'{"text": "a", "to": ["anna"]}\n', 'events.jsonl:1: the trial has no actor "anna"'),
        (b"x" * 2_000_000, "over the limit"),
    ],
    ids=["missing", "cut", "latin-1", "key", "actor", "long"],
)
def test_a_bad_file_is_named_and_the_trial_goes_on(desk, content, cause):
    if content:
        (desk.root / "events.jsonl").write_bytes(content)
    desk.write({"file": "events.jsonl", "every": "1 tick"})
    result = desk.run(max_ticks=2)
    assert result.outcome == "truncated" and cause in result.warnings[0]


async def test_a_function_that_raises_is_tried_again(desk, calls):
    async with desk.live({"run": "newsroom:unreliable", "every": 3600}) as trial:
        health = await desk.health_when(trial, lambda health: health["last_error"])
        assert health["last_error"] == "ConnectionError: no line"
        await trial.refresh_sources()
        assert await desk.texts(trial, "bo") == ["rain", "secret"]
        assert desk.heard(await trial, "ana") == [(0, "rain")]
    assert "newsroom.py" in (await trial).warnings[0]


async def test_each_failure_doubles_the_wait_up_to_a_limit(desk, monkeypatch):
    waits, rest = [], sources._Source._sleep

    async def noting(source, seconds):
        waits.append(round(seconds, -2))
        await rest(source, 0 if len(waits) < 4 else 3600)

    monkeypatch.setattr(sources._Source, "_sleep", noting)
    async with desk.live({"run": "newsroom:confused", "every": 100}) as trial:
        health = await desk.health_when(trial, lambda health: health["failures"] == 4)
    assert waits == [200, 400, 800, 900]
    assert "not a value of type int" in health["last_error"]


async def test_a_generator_ends_with_its_trial(desk, calls):
    async with desk.live({"run": "newsroom:ticker"}) as trial:
        await desk.health_when(trial, lambda health: health["items"] == 3)
        assert await desk.texts(trial) == ["one", "two", "three"]
        with pytest.raises(trialyard.UsageError, match="has ended"):
            await trial.refresh_sources()
    assert calls == ["closed"]


async def test_nothing_of_a_flood_is_lost(desk):
    async with desk.live({"run": "newsroom:flood"}) as trial:
        await desk.health_when(trial, lambda health: health["status"] == "finished")
        assert await desk.texts(trial) == list(map(str, range(1200)))


@pytest.mark.parametrize("at", [1, 2, 3])
def test_a_fork_takes_up_the_file_where_its_record_leaves_off(desk, at):
    desk.events(*"xabcd")
    desk.write({"name": "news", "file": "events.jsonl", "every": "2 ticks"})
    parent = desk.run(max_ticks=7, settings={"sources.news.start": 1})
    assert desk.heard(desk.run(parent=parent.id, at=at)) == desk.heard(parent)


async def test_a_fork_on_the_clock_gets_no_event_twice(desk):
    desk.events(*"abc")
    async with desk.live({"file": "events.jsonl", "every": 3600}) as parent:
        await desk.health_when(parent, lambda health: health["items"])
        assert await desk.texts(parent) == ["a"]
    async with desk.yard() as yard:
        fork = await yard.start(parent=parent.id, at=1)
        await desk.health_when(fork, lambda health: health["items"])
        assert await desk.texts(fork) == ["a", "b"]


@pytest.mark.parametrize("every", ["1 hour", "1000 ticks"])
@pytest.mark.parametrize("rotated", [False, True])
@pytest.mark.parametrize("new", ["x", "xyz", "wxyz", "axc", ""])
async def test_a_replaced_file_is_read_afresh_with_a_warning(desk, every, rotated, new):
    desk.events(*"abc")
    async with desk.live({"file": "events.jsonl", "every": every, "start": 1}) as trial:
        await trial.tick()
        while (await trial.refresh_sources())[0]["status"] != "finished":
            pass
        if rotated:
            (desk.root / "events.jsonl").rename(desk.root / "events.jsonl.1")
        desk.events(*new)
        while (await trial.refresh_sources())[0]["status"] != "finished":
            pass
        assert await desk.texts(trial) == ["b", "c", *new]
    [warning] = (await trial).warnings
    assert "events.jsonl, was rewritten, truncated or rotated" in warning


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
async def test_a_file_that_is_saved_anew_with_more_lines_has_only_grown(desk, encoding):
    desk.events("a")
    async with desk.live({"file": "events.jsonl", "every": "1 hour"}) as trial:
        await desk.health_when(trial, lambda health: health["items"])
        (desk.root / "saved").write_text('"a"\n"b"\n', encoding)
        (desk.root / "saved").replace(desk.root / "events.jsonl")
        await trial.refresh_sources()
        assert await desk.texts(trial) == ["a", "b"]
    assert (await trial).warnings == []
