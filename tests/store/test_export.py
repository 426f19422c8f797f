import json

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import trialyard
from trialyard import records

COLUMNS = [
    *("trial", "tick", "actor", "observation", "action", "reward", "next_observation"),
    *("terminated", "truncated", "info", "action_info", "parts", "task", "sample", "variant"),
    *("chosen_by", "proposed_action"),
]


@pytest.fixture
def export(store):
    def write(name, **choice):
        out = store.with_name(name)
        count = records.export(out, store=store, **choice)
        if out.suffix == ".parquet":
            rows = pq.read_table(out)
        else:
            rows = [json.loads(line) for line in out.read_text().splitlines()]
        assert len(rows) == count
        return rows

    return write


def test_a_row_runs_from_one_action_to_the_actors_next(relay_store, export):
    first, last = export("rows.jsonl", seed=1, actor="ana")
    assert list(first) == COLUMNS
    assert [(row["tick"], row["reward"], row["terminated"]) for row in (first, last)] == [
        (0, 1.5, False),
        (2, 1.0, True),
    ]
    assert first["next_observation"] == last["observation"]
    assert (first["info"], first["action_info"]) == ({"leg": 1}, {"logp": -0.25})
    assert last["next_observation"]["metres"] == 8


@pytest.mark.parametrize(
    ("choice", "actors"),
    [
        ({"min_return": 2.5}, {"ana", "bo"}),
        ({"implementation": "panning"}, {"cam"}),
        ({"implementation": "relay"}, {"ana", "bo", "cam"}),
    ],
)
def test_a_filter_on_seats_chooses_whose_rows_are_written(relay_store, export, choice, actors):
    assert {row["actor"] for row in export("rows.jsonl", seed=1, **choice)} == actors


def test_parquet_has_the_same_rows_in_typed_columns(relay_store, export):
    table, lines = export("rows.parquet"), export("rows.jsonl")
    assert table.column_names == COLUMNS
    plain = ["trial", "tick", "actor", "reward", "terminated", "truncated"]
    assert table.select(plain).to_pylist() == [{key: row[key] for key in plain} for row in lines]
    seen, action = (table.schema.field(name).type for name in ("observation", "action"))
    assert (seen["metres"].type, seen["baton"].type) == (pa.int64(), pa.binary())
    assert seen["pixels"].type == pa.list_(pa.list_(pa.uint8()))
    assert (action["length"].type, action["angle"].type) == (pa.uint32(), pa.list_(pa.float32()))
    bo = next(row for row in table.to_pylist() if row["actor"] == "bo")
    assert bo["observation"]["wind"] == [{"key": "north", "value": 0.5}]
    assert (bo["action"]["gait"], bo["action"]["then"]["length"]) == ("RUN", 1)
    assert bo["observation"]["pixels"] is None


def nested(depth, inner):
    return inner if depth == 0 else [nested(depth - 1, inner)]


@pytest.mark.parametrize(
    ("observations", "expected"),
    [
        ([1, 2.5, None, 2**60], [1.0, 2.5, None, 2.0**60]),
        ([[14, 6, True], []], [[14, 6, 1], []]),
        ([{"a": 1}, {"b": "x"}], [{"a": 1, "b": None}, {"a": None, "b": "x"}]),
        ([{"a": 1, "b": 1}, {"a": 2, "b": [1]}], [{"a": 1, "b": "1"}, {"a": 2, "b": "[1]"}]),
        ([{}, {"a": {}}], [{"a": None}, {"a": None}]),
        ([np.ones((1, 2), ">i2"), None, np.zeros((2, 1), "f2")], [[[1, 1]], None, [[0], [0]]]),
        ([np.ones(2, bool), [0.5], np.ones(0)], [[1, 1], [0.5], []]),
        ([np.ones((2, 0, 3)), np.ones((1, 0, 3))], [[[], []], [[]]]),
        ([np.ones(1, "u8"), np.ones(1, "i1")], [["1"], ["1"]]),
        ([np.ones(1, "f2"), [None]], [[1], [None]]),
        ([np.array(3), np.array(4.5)], [3, 4.5]),
        ([np.array([1 + 2j])], [[[1, 2]]]),
        ([np.ones(1, "u1"), ["x"]], [["1"], ['"x"']]),
        ([np.ones((1, 1), "u1"), ["x"]], [["[1]"], ['"x"']]),
        ([nested(25, 1)], [nested(19, json.dumps(nested(6, 1)))]),
    ],
)
def test_values_get_a_type_that_fits_them_all(record, export, observations, expected):
    record(observations)
    assert export("rows.parquet")["observation"].to_pylist() == expected


@pytest.mark.parametrize("dtype", ["u1", ">i2", "u8", "f2", "f4", "f8", "?"])
@pytest.mark.parametrize("shape", [(3,), (2, 1, 3)])
def test_tensors_stack_back_with_their_shape_and_dtype(record, export, dtype, shape):
    images = np.random.default_rng(0).integers(0, 9, (4, *shape)).astype(dtype)
    record([{"eye": {"left": image}, "step": n} for n, image in enumerate(images)])
    table, expected = export("rows.parquet"), images.astype(images.dtype.newbyteorder("="))
    assert table.schema.field("observation").type["eye"].type["left"].type.list_size == shape[0]
    assert table["observation"][1].as_py()["eye"]["left"] == images[1].tolist()
    stacked = records.stack(table["observation"])
    np.testing.assert_array_equal(stacked["eye"]["left"], expected, strict=True)
    assert stacked["step"].tolist() == [0, 1, 2, 3]
    with pytest.raises(trialyard.UsageError, match='"next_observation" has nulls'):
        records.stack(table)
    following = records.stack(table.slice(1, 2))["next_observation"]["eye"]["left"]
    np.testing.assert_array_equal(following, expected[2:], strict=True)


def test_tensors_of_different_shapes_stack_once_they_are_apart(record, export):
    record([np.ones((2, 3), "f2")])
    record([np.ones((3, 2), "f2"), np.zeros((3, 2), "f2")])
    column = export("rows.parquet")["observation"]
    with pytest.raises(trialyard.UsageError, match="lists of 2 to 3 items"):
        records.stack(column)
    expected = np.float16([np.ones((3, 2)), np.zeros((3, 2))])
    np.testing.assert_array_equal(records.stack(column[1:]), expected, strict=True)
    with pytest.raises(trialyard.UsageError, match="takes a pyarrow column"):
        records.stack(column.to_pylist())


def test_one_seats_rows_stack_without_the_fields_of_other_classes(relay_store, export):
    table = export("rows.parquet", seed=1)
    seen = records.stack(table.filter(pc.equal(table["actor"], "cam"))["observation"])
    assert (seen["pixels"].ndim, seen["pixels"].dtype, "metres" in seen) == (3, np.uint8, False)


def test_parquet_comes_in_row_groups_and_a_late_key_is_kept(record, export, store):
    record([*({"image": np.zeros(2**20, "u1")} for _ in range(6)), {"score": 1}])
    assert export("rows.parquet")["observation"][-1].as_py() == {"image": None, "score": 1}
    assert pq.ParquetFile(store.with_name("rows.parquet")).num_row_groups > 1


def test_no_match_gives_an_empty_file(relay_store, export):
    assert export("rows.jsonl", seed=9) == export("chat.jsonl", seed=9, format="chat") == []
    with pytest.warns(UserWarning, match="Choose from: ana, bo, cam"):
        assert export("rows.parquet", actor="nobody").column_names == COLUMNS


def turns(conversation):
    return [(message["role"], message["content"]) for message in conversation["messages"]]


def test_chat_tells_each_seat_what_it_saw(relay_store, export):
    lines = export("chat.jsonl", format="chat")
    empty = {"parts": None, "variant": None}  # Parquet has no struct without fields
    assert export("chat.parquet", format="chat").to_pylist() == [each | empty for each in lines]
    for line in lines:
        roles = [role for role, _ in turns(line)]
        assert roles == ["user", "assistant"] * (len(roles) // 2)
    ana, bo, _ = lines[:3]
    assert (ana["return"], bo["return"]) == (2.5, 6)
    assert turns(ana)[1][1] == '{"length": 1, "gait": "WALK"}'
    assert 'Message from env: {"words": "Go!"}' in turns(ana)[2][1]
    assert "Go!" not in str(bo)


def test_chat_uses_a_models_own_words_without_its_failures(record, export):
    def exchange(answer, *sent):
        messages = [{"role": role, "content": content} for role, content in sent]
        return 0, {"llm": {"messages": messages, "answer": answer, "failed": ["gibberish"]}}

    answers = [
        exchange("Rock", ("system", "Play well."), ("user", "Round 1")),
        exchange(None, ("user", "Round 2")),
        exchange("Paper", ("user", "Round 3")),
        exchange(None, ("user", "Round 4")),
    ]
    record([1, 2, 3, 4], answers)
    record([1], [exchange(None, ("user", "Round 1"))])
    (line,) = export("chat.jsonl", format="chat")
    assert turns(line) == [
        ("system", "Play well."),
        ("user", "Round 1"),
        ("assistant", "Rock"),
        ("user", "Round 2\n\nRound 3"),
        ("assistant", "Paper"),
    ]


def test_only_an_ordinary_file_of_a_known_format_is_written(relay_store, tmp_path):
    before = relay_store.read_bytes()
    (tmp_path / "link.jsonl").symlink_to(relay_store)
    for out, complaint in [
        (relay_store, "the store itself"),
        (tmp_path / "link.jsonl", "the store itself"),
        (tmp_path, "not an ordinary file"),
        (relay_store / "rows.jsonl", "Cannot write"),
    ]:
        with pytest.raises(trialyard.UsageError, match=complaint):
            records.export(out, store=relay_store, format="jsonl")
    with pytest.raises(trialyard.UsageError, match="names no format"):
        records.export(tmp_path / "rows.csv", store=relay_store)
    assert relay_store.read_bytes() == before


def test_the_command(relay_store, cli, tmp_path):
    done = cli("export", "out/Best.PARQUET", "--sort=-return", "--limit=1", "--actor=bo")
    assert done.stdout == "Wrote 2 rows to out/Best.PARQUET\n"
    assert pq.read_table(tmp_path / "out" / "Best.PARQUET")["reward"].to_pylist() == [3, 3]


def test_a_dash_is_stdout(relay_store, cli, export, tmp_path):
    lines = cli("export", "-", "--actor=bo").stdout.splitlines()
    assert list(map(json.loads, lines)) == export("rows.jsonl", actor="bo")
    refused = cli("export", "-", "--format=parquet")
    assert (refused.returncode, "needs a file" in refused.stderr) == (2, True)
    assert not (tmp_path / "-").exists()
