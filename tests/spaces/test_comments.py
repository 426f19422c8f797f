"""Which comments of a proto are kept, and how they are cached."""

import itertools
import os
import sys

import pytest

from trialyard._project import Project
from trialyard._spaces.json_schemas import json_schema
from trialyard._spaces.space import named_space

_numbers = itertools.count()


class ProtoProject:
    """A project with one proto, in a package that no other test uses."""

    def __init__(self, root):
        self.root = root
        self.package = f"commented{next(_numbers)}"
        self.cache = root / ".trialyard/generated/comments.json"
        (root / "cogment.yaml").write_text(f"import: {{proto: [{self.package}.proto]}}")

    def write(self, body, encoding="utf-8", newline="\n"):
        text = f'syntax = "proto3";\npackage {self.package};\n{body}\n'
        (self.root / f"{self.package}.proto").write_text(text, encoding, newline=newline)

    def model(self):
        Project.load(self.root)
        return named_space(f"{self.package}.Move").model


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    return ProtoProject(tmp_path)


FIELDS = {
    "// Above.\nint32 {} = {};": "Above.",
    "int32 {} = {}; // Beside.": "Beside.",
    "// Above.\nint32 {} = {}; /* Beside. */": "Above.\nBeside.",
    "// One,\n//   indented,\n//\n// two.\nint32 {} = {};": "One,\n  indented,\n\ntwo.",
    "/**\n * One,\n * two.\n **/\nint32 {} = {};": "One,\ntwo.",
    "/* One,\n   two. */\nint32 {} = {};": "One,\ntwo.",
    "/// Slashes.\nint32 {} = {};": "Slashes.",
    "// /path, or *\nint32 {} = {};": "/path, or *",
    "// Größe ≥ 1 🎲\nint32 {} = {};": "Größe ≥ 1 🎲",
    "// A heading.\n\nint32 {} = {};": "",
    "map<string, int32> {} = {}; // A map.": "A map.",
    "optional int32 {} = {}; // Optional.": "Optional.",
}


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-16", "\r\n")])
def test_every_style_of_comment(project, encoding, newline):
    fields = (each.format(f"f{number}", number) for number, each in enumerate(FIELDS, 1))
    body = "\n\n".join([*fields, "\tmessage Pass {}\t// After é.\nPass pass = 99;"])
    project.write(f"message Move {{ // Opening.\n\n{body}\n}} // Closing.", encoding, newline)
    model = project.model()
    *fields, last = model.fields.values()
    assert [each.description for each in fields] == list(FIELDS.values())
    assert (model.description, last.type.description) == ("Opening.", "After é.")


def test_a_comment_that_is_not_utf_8_keeps_its_other_letters(project):
    project.write("// Règles\nmessage Move {}", "cp1252")
    assert project.model().description == "R\ufffdgles"


def test_loading_again_shows_an_edited_comment(project):
    for comment in ("First.", "Second."):
        project.write(f"// {comment}\nmessage Move {{}}")
        assert json_schema(project.model())["description"] == comment
    project.write("message Move {}")
    assert "description" not in json_schema(project.model())


@pytest.mark.parametrize("left", [None, '{"another stamp": {}}', "{"])
def test_a_cache_with_current_modules_but_no_current_comments(project, left):
    project.write("// Kept.\nmessage Move {}")
    project.model()
    project.cache.unlink()
    if left:
        project.cache.write_text(left)
    assert project.model().description == "Kept."
    assert "Kept." in project.cache.read_text()


def test_a_read_only_cache_without_comments(project, monkeypatch):
    project.write("// Kept.\nmessage Move {}")
    project.model()
    project.cache.unlink()
    monkeypatch.setattr(os, "access", lambda path, mode: mode != os.W_OK)  # root may write anywhere
    assert project.model().description == "Kept."
    assert not project.cache.exists()
