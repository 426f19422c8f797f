"""A project as people save it, through the command line."""

import json

import pytest

from processes import trialyard

NEWS = ["--set", "sources=[{name: news, file: news.jsonl, every: 1 tick}]"]


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "Mes Projets" / "café n°1"
    assert trialyard("init", folder).returncode == 0
    return folder


def played(project, *arguments):
    done = trialyard("run", "--seed=1", "--json", *arguments, cwd=project)
    [trial] = json.loads(done.stdout)["trials"]
    return {key: trial[key] for key in ("outcome", "ticks", "returns", "warnings")}


@pytest.mark.process
def test_windows_files_in_a_folder_with_spaces_and_accents_play_the_same(project):
    clean = played(project, "--set", "max_ticks=2")
    for path in (project / "cogment.yaml", project / "proto" / "guess.proto"):
        path.write_text(path.read_text("utf-8"), "utf-8-sig", newline="\r\n")
    (project / "news.jsonl").write_text('{"Text": "Zoë"}\n\n', "utf-8-sig", newline="\r\n")
    typed = ["--set", 'max_ticks = "2"\r', "--set", "max_inactivity=1e3"]
    assert played(project, *typed, "--set", "actors.bo.optional=Yes", *NEWS) == clean


@pytest.mark.process
def test_each_unclear_event_is_named_with_its_cause(project):
    lines = {
        '{"text": "a", "text": "b"}': 'duplicate key "text"',
        '{"text": "a", "Text": "b"}': 'duplicate key "text"',
        '{"text": "a", "data": {"x": 1, "x": 2}}': 'duplicate key "x"',
        '{"text": "a", "y": 1, "data": {"y": 2}}': 'duplicate key "y"',
        '{"text": "a", "y": 1, "data": 0}': 'A signal has no "y"',
        '{"text": "a"} {"text": "b"}': "this is not JSON (Extra data)",
    }
    (project / "news.jsonl").write_bytes("\n".join([*lines, ""]).encode())
    with (project / "cogment.yaml").open("a") as file:
        file.write("    sources: [{name: news, file: news.jsonl}]\n")
    done = trialyard("check", cwd=project)
    assert done.returncode
    for number, cause in enumerate(lines.values(), 1):
        assert f"news.jsonl:{number}: {cause}" in done.stdout + done.stderr
