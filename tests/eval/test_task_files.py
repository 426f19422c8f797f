"""Tasks from files, as people really save them."""

import csv
import io
import json
import logging
import re

import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import trialyard

ROWS = [
    {"id": "a", "text": "1.10", "terms": [1, 2], "points": 2.5, "is_hard": True},
    {"id": "b", "text": ' say "née";\n2, 3', "terms": [3], "points": 4},
]
CLEAN = 'id,text,terms,points,is_hard\na,1.10,"[1, 2]",2.5,true\nb," say ""née"";\n2, 3",[3],4,\n'
SEMICOLONS = (
    "ID;Text;Terms;Points;Is hard;\n\n"
    'a;1.10;[1, 2];2.5;TRUE;\n;;;;;\nb;" say ""née"";\n2, 3";[3];4;;'
)
LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)


@pytest.fixture
def configs(exam, tmp_path):
    """The task and the config of each trial that a file gives."""

    def play(name, content, scenario="typed"):
        (file := tmp_path / name).write_bytes(content.encode() if type(content) is str else content)
        results = exam(scenario, tasks=file, record=False, transitions=True)
        return [{"id": each.task} | next(each.transitions()).observation for each in results]

    return play


def parquet(rows):
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), sink := io.BytesIO())
    return sink.getvalue()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.jsonl", LINES),
        ("t.JSONL", "\ufeff\r\n" + LINES.replace("}\n", "}\r\n\r\n").rstrip()),
        ("t.jsonl", LINES.encode("utf-16")),
        ("t.json", LINES),
        ("t.json", json.dumps(ROWS)),
        ("t.json", json.dumps(ROWS, indent=2)),
        ("t.csv", CLEAN),
        ("t.csv", "\ufeff" + CLEAN.replace("\n", "\r\n")),
        ("t.csv", SEMICOLONS),
        ("t.csv", f"sep=;\n{SEMICOLONS}"),
        ("t.tsv", SEMICOLONS.replace(";", "\t").replace("\t\n2", ";\n2").encode("utf-16")),
        ("t.csv", "," + CLEAN.replace("\na,", "\n0,a,").replace("\nb,", "\n1,b,")),
        ("t.parquet", parquet(ROWS)),
    ],
    ids=lambda value: value if len(value) < 12 else "",
)
def test_every_format_and_way_of_saving_gives_the_same_tasks(configs, name, content):
    assert configs(name, content) == ROWS


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.jsonl", '{"id": 1}\n\n{"id": 2\n{"id": 3}', r"t.jsonl:3: this task is not valid JSON"),
        ("t.jsonl", '{"id": 1}\n[2]', r"t.jsonl:2: a task is a JSON object"),
        ("t.jsonl", '{"id": 1}\n{"id": "1"}', r't.jsonl:2: the id "1" is that of .*t.jsonl:1'),
        ("t.jsonl", '{}\n{"id": 0}', r't.jsonl:2: the id "0"'),
        ("t.jsonl", '{"id": [1]}', r't.jsonl:1: "id" must be text'),
        ("t.jsonl", '{}\n{"points": "many"}', r't.jsonl:2: "config.points" must be a number'),
        ("t.jsonl", '{"points": 1, "points": 2}', r"t.jsonl:1: duplicate key"),
        ("t.jsonl", '{}\n{"text": "né"}'.encode("cp1252"), r"t.jsonl:2: this is not UTF-8"),
        ("t.jsonl", "\n", r"There are no tasks in .*t.jsonl"),
        ("t.json", '[{"id": 1},\n{"id": 2}', r't.json:2: the list of tasks needs a ","'),
        ("t.json", '{"name": "x", "data": [{"id": 1}]}', "could be one task, or hold many"),
        ("t.csv", "id,text\na,1\nb,2,3\n", r"t.csv:3: this row has 3 cells, and the header 2"),
        ("t.csv", 'id,text\na,"1\n2"\nb\n', r"t.csv:4: this row has 1 cell"),
        ("t.csv", 'id,text\na,"1\nb,2\n', r"t.csv:2: this row is not valid CSV"),
        ("t.csv", "Sums,,\nid,text,points\n", r"t.csv:2: .* no name.* no title"),
        ("t.csv", "id;points\na;1,5\n", r"t.csv:2: .* point for decimals"),
        ("t.csv", "id,text;points\n", r"t.csv:1: the header has commas and semicolons"),
        ("t.csv", "text,text\n", r't.csv:1: two columns are named "text"'),
        ("t.csv", "text\nné\n".encode("cp1252"), r"t.csv:2: this is not UTF-8"),
        ("t.parquet", parquet([{"points": "1"}, {"points": "x"}]), r"t.parquet, row 2: "),
        ("t.parquet", "id,text", "cannot be read as Parquet"),
        ("t.xlsx", "", "a task file ends in"),
    ],
    ids=lambda value: value if len(value) < 12 else "",
)
def test_a_bad_row_is_named_before_anything_is_played(exam, tmp_path, name, content, message):
    (file := tmp_path / name).write_bytes(content.encode() if type(content) is str else content)
    with pytest.raises(trialyard.UsageError, match=message):
        exam("typed", tasks=file)
    with trialyard.records.open(tmp_path / "trials.db") as store:
        assert store.count() == 0


def test_a_missing_file_is_named(exam):
    with pytest.raises(trialyard.UsageError, match=r"gone.csv: cannot be read: No such file"):
        exam("typed", tasks="gone.csv")


@pytest.mark.parametrize("name", ["t.jsonl", "t.csv"])
def test_a_row_past_the_limit_is_refused(configs, monkeypatch, name):
    row = "x" * 200_000
    content = json.dumps({"text": row}) if name == "t.jsonl" else f"text\n{row}"
    assert configs(name, content)[0]["text"] == row
    monkeypatch.setenv("TRIALYARD_MAX_TASK_BYTES", "1000")
    with pytest.raises(trialyard.UsageError, match="over the limit of 1,000 bytes"):
        configs(name, content)


def test_cells_with_no_type_are_read_as_json_would_write_them(configs):
    [config] = configs(
        "t.csv", 'id,a,b,c,d,e,f\n7,12,007,no,FALSE,"{""k"": 1.5}",null\n', "untyped"
    )
    cells = {"a": 12, "b": "007", "c": "no", "d": False, "e": {"k": 1.5}, "f": "null"}
    assert config == {"id": 7, "points": 1} | cells
    with pytest.raises(trialyard.UsageError, match=r'"1,5" under "b" could be a number or text'):
        configs("t.csv", "a;b\n1;1,5\n", "untyped")


def test_a_column_finds_an_untyped_configs_key_in_any_letter_case(configs):
    assert configs("t.csv", "ID,Points\na,3\n", "untyped") == [{"id": "a", "points": 3}]


def test_a_row_like_the_header_is_left_out_aloud_unless_it_could_be_a_task(configs, caplog):
    assert [each["text"] for each in configs("t.csv", "text\na\ntext\n")] == ["a", "text"]
    assert len(configs("t.csv", "id,text\n1,a\nid,text\n2,b\n")) == 2
    assert "t.csv:3 repeats the header" in caplog.text


def test_a_column_with_a_secrets_name_draws_a_warning(configs, caplog):
    assert configs("t.csv", "token\nthe\n", "untyped")[0]["token"] == "the"
    assert '"token" is the name of a secret' in caplog.text


def test_an_untyped_column_of_numbers_and_text_draws_a_warning(configs, caplog):
    configs("t.csv", 'id,answer\n1,900\nb,"1,200"\n', "untyped")
    [warning] = caplog.messages
    assert re.search(r'"answer" is read as text at .*t.csv:3, and as a number.*t.csv:2', warning)


def test_a_map_of_parquet_is_a_mapping(configs):
    column = pyarrow.array([[("k", 1)]], pyarrow.map_(pyarrow.string(), pyarrow.int64()))
    pyarrow.parquet.write_table(pyarrow.table({"m": column}), sink := io.BytesIO())
    assert configs("t.parquet", sink.getvalue(), "untyped")[0]["m"] == {"k": 1}


def test_a_row_of_totals_draws_a_warning(configs, caplog):
    configs("t.csv", "id,points\na,3\nTotal,3\n")
    assert "t.csv:3 looks like a row of totals" in caplog.text


def test_columns_that_a_typed_config_lacks_draw_one_warning(configs, caplog):
    with caplog.at_level(logging.WARNING, "trialyard"):
        played = configs("t.csv", "id,pionts,source\na,3,x\nb,4,y\n")
    assert played == [{"id": "a", "points": 1}, {"id": "b", "points": 1}]
    [warning] = caplog.messages
    assert '"pionts", "source"' in warning
    assert 'Did you mean "points"?' in warning


TEXT = st.text(st.sampled_from(list('ab é,;"\n\t[]{}\\1')), min_size=1).filter(str.strip)


@settings(max_examples=15, deadline=None, suppress_health_check=list(HealthCheck), derandomize=True)
@given(texts=st.lists(TEXT, min_size=1, max_size=4), separator=st.sampled_from(",;\t"))
def test_any_text_survives_a_csv_file_and_a_long_json_list(configs, texts, separator):
    rows = [{"id": str(number), "text": text, "points": 1} for number, text in enumerate(texts)]
    writer = csv.DictWriter(table := io.StringIO(), list(rows[0]), delimiter=separator)
    writer.writeheader()
    writer.writerows(rows)
    assert configs("t.csv", table.getvalue()) == rows
    padding = " " * (2**16 - 20)  # so that a row lies across two reads
    assert configs("t.json", padding + json.dumps(rows)) == rows
