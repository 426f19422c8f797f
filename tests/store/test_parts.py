"""Named rewards and scores, in records and exports."""

import json
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

import trialyard
from processes import served
from trialyard import records
from trialyard._store.totals import parts_of

PROJECT = Path(__file__).parent / "rubric"
PARTS = {"ana": {"speed": 2.0, "style": 0.75}, "bo": {"bonus": 5.0, "speed": 2.0, "style": 0.25}}


@pytest.fixture
def graded(store):
    return trialyard.run(project=PROJECT, store=store, trials=3, seed=10)


@pytest.fixture
def rows(store):
    def export(**choice):
        records.export(out := store.with_name("rows.jsonl"), store=store, **choice)
        return [json.loads(line) for line in out.read_text().splitlines()]

    return export


def test_show_has_the_total_of_each_part(graded, cli, cli_json):
    assert cli_json("trials", "show", graded[0].id)["parts"] == PARTS
    lines = cli("trials", "show", graded[0].id).stdout.splitlines()
    assert ["ana", "style", "0.75"] in [line.split() for line in lines]


@pytest.mark.process
async def test_totals_come_back_from_workers_and_from_another_orchestrator(store):
    async with trialyard.Orchestrator(PROJECT, store=store, workers=1) as yard:
        assert [parts_of(each) async for each in yard.run()] == [PARTS]
    with records.open(store) as opened:
        assert [*map(parts_of, opened.trials())] == [PARTS]
    with served("orchestrator", "--port", 0, "--no-record", cwd=PROJECT) as server:
        async with trialyard.Orchestrator(url=server.url) as yard:
            assert parts_of(await (await yard.start())) == PARTS


def test_a_row_has_the_parts_of_its_reward_whenever_they_were_sent(graded, rows):
    expected = [
        ("ana", 2.75, {"speed": 2.0, "style": 0.75}),
        ("ana", 10.0, {}),
        ("bo", 7.0, {"bonus": 5.0, "speed": 2.0}),
        ("bo", 0.25, {"style": 0.25}),
    ]
    found = [(row["actor"], row["reward"], row["parts"]) for row in rows(seed=10)]
    assert sorted(found, key=lambda row: row[0]) == expected


def test_a_renamed_part_is_a_divergence(graded, store):
    def verify(**settings):
        return records.verify(graded[0].id, project=PROJECT, store=store, settings=settings)

    assert verify() is None
    assert verify(**{"environment.config.name": "pace"}).field == "rewards[1].part"


async def test_a_fork_has_the_parts_that_its_parents_actors_sent(graded, store):
    async with trialyard.Orchestrator(PROJECT, store=store) as yard:
        fork = await (await yard.start(parent=graded[0].id, at=3))
    assert parts_of(fork) == PARTS


def test_every_format_has_the_parts_and_the_task(graded, store, rows, tmp_path):
    def export(name, **choice):
        records.export(tmp_path / name, store=store, actor="ana", **choice)
        return tmp_path / name

    with np.load(export("rows.npz")) as arrays:
        assert arrays["parts/style"].tolist() == [0.75, 0] * 3
        assert arrays["task"].tolist() == [*"001122"]
        assert (set(arrays["sample"]), set(arrays["variant"])) == ({0}, {"{}"})
    table = records.stack(pq.read_table(export("rows.parquet")))
    np.testing.assert_array_equal(table["parts"]["style"], [0.75, np.nan] * 3)
    assert table["task"].tolist() == [*"001122"]
    chats = rows(format="chat", actor="ana")
    assert [(row["parts"], row["task"]) for row in chats] == [(PARTS["ana"], n) for n in "012"]
    assert pq.read_table(export("chat.parquet", format="chat")).to_pylist() == [
        row | {"variant": None} for row in chats
    ]


def test_minari_has_the_parts_and_the_task(graded, store, tmp_path):
    import minari

    records.export(tmp_path / "set-v0", store=store, actor="ana", format="minari")
    dataset = minari.load_dataset(str(tmp_path / "set-v0"))
    assert dataset[1].infos["parts"]["style"].tolist() == [0.75, 0, 0]
    assert [each["task"] for each in dataset.storage.get_episode_metadata(range(3))] == [*"012"]


@pytest.fixture
def judged(graded, store):
    """The first trial has no score, and "bo" has one only in the last."""
    with records.open(store) as opened:
        opened.add_note(graded[1].id, "judge", {"wit": 1, "tact": 2}, actor="ana")
        opened.add_note(graded[2].id, "judge", 7, actor="ana")
        opened.add_note(graded[2].id, "judge", -1, actor="bo")


def test_a_score_is_the_reward_of_the_last_action(judged, store, rows, tmp_path):
    with pytest.warns(UserWarning, match='Left out 1 trial with no score "judge"'):
        scored = rows(score="judge", actor="ana")
        records.export(tmp_path / "rows.npz", store=store, score="judge", actor="ana")
    assert [(row["reward"], row["parts"]) for row in scored] == [
        (0, {}),
        (3, {"wit": 1, "tact": 2}),
        (0, {}),
        (7, {}),
    ]
    with np.load(tmp_path / "rows.npz") as arrays:
        assert arrays["rewards"].tolist() == [0, 3, 0, 7]


@pytest.mark.filterwarnings("ignore:Left out")
@pytest.mark.parametrize(
    ("choice", "returns"),
    [
        ({}, [3, 7, -1]),
        ({"min_return": 4}, [7]),
        ({"max_return": 3}, [3, -1]),
        ({"limit": 1}, [3]),
        ({"min_return": 0, "offset": 1}, [7]),
        ({"sort": "-return", "actor": "ana"}, [7, 3]),
    ],
)
def test_bounds_sorts_and_pages_go_by_the_score(judged, rows, choice, returns):
    assert [row["return"] for row in rows(format="chat", score="judge", **choice)] == returns


def test_the_command_counts_what_has_no_score(judged, cli):
    done = cli("export", "-", "--format", "chat", "--score", "judge")
    assert len(done.stdout.splitlines()) == 3
    assert "Left out 1 trial with" in done.stderr and "Left out 1 seat with" in done.stderr
    done = cli("export", "rows.jsonl", "--score", "jduge")
    assert done.returncode == 2 and '"judge"' in done.stderr
