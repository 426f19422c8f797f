import itertools
import sys
import textwrap

import pytest

from trialyard._base.errors import ProjectError
from trialyard._project import Project

PROTO = """\
syntax = "proto3";
package GAME;
import "google/protobuf/duration.proto";
import "google/protobuf/wrappers.proto";
import "trialyard/_wire/value.proto";

enum Move { ROCK = 0; PAPER = 1; }
message Observation { uint32 tick = 1; }
message Action { Move move = 1; }
message Style { double rock = 1; double paper = 2; }
message Rules {
  uint32 target_score = 1;
  double rate = 2;
  bool fair = 3;
  string title = 4;
  repeated Move moves = 5;
  map<int32, Style> styles = 6;
  Style style = 7;
  bytes blob = 8;
  oneof board { uint32 size = 9; string layout = 10; }
  google.protobuf.Duration pause = 11;
  google.protobuf.Int32Value lives = 12;
  trialyard.v1.Value extra = 13;
  float small = 14;
}
"""
CODE = """\
import GAME_pb2

async def play(session):
    pass
"""
SPEC = """\
import:
  proto: [proto/GAME.proto]
actor_classes:
  - name: player
    observation: {space: GAME.Observation}
    action: {space: GAME.Action}
  - {name: judge, observation: {space: trialyard.v1.Value}, action: {space: trialyard.v1.Value}}
implementations:
  environments:
    table: {run: "GAME:play", config_type: GAME.Rules}
  actors:
    free: "GAME:play"
    mixed: {run: "GAME:play", classes: [player], config_type: GAME.Style, config: {rock: 0.5}}
trial_params:
  max_ticks: 100
  environment: {implementation: table, config: {target_score: 3, size: 4}}
  actors:
    - {name: ana, actor_class: player, implementation: free}
    - {name: bo, actor_class: player, implementation: mixed}
"""
_numbers = itertools.count()


class Folder:
    """A valid project. GAME stands for a name that no other test gives a module or a proto."""

    def __init__(self, root):
        self.root = root
        self.name = f"game{next(_numbers)}x"
        self.write("proto/GAME.proto", PROTO)
        self.write("GAME.py", CODE)
        self.write("cogment.yaml", SPEC)

    def path(self, name):
        return self.root / name.replace("GAME", self.name)

    def write(self, name, text):
        self.path(name).parent.mkdir(parents=True, exist_ok=True)
        self.path(name).write_text(textwrap.dedent(text).replace("GAME", self.name), "utf-8")

    def read(self, name):
        return self.path(name).read_text("utf-8").replace(self.name, "GAME")

    def edit(self, old, new, name="cogment.yaml"):
        assert old in self.read(name)
        self.write(name, self.read(name).replace(old, new, 1))

    def append(self, text):
        self.write("cogment.yaml", self.read("cogment.yaml") + textwrap.dedent(text))

    def load(self):
        return Project.load(self.root)

    def mistakes(self, action=None):
        with pytest.raises(ProjectError) as raised:
            (action or self.load)()
        return [str(problem).replace(self.name, "GAME") for problem in raised.value.problems]

    @property
    def pb2(self):
        return sys.modules[f"{self.name}_pb2"]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    root = tmp_path / "my café: a=b"
    root.mkdir()
    monkeypatch.chdir(root)
    monkeypatch.setattr(sys, "path", list(sys.path))
    return Folder(root)


@pytest.fixture(scope="module")
def loaded(tmp_path_factory):
    """One project for the tests that only read it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "path", list(sys.path))
        folder = Folder(tmp_path_factory.mktemp("project"))
        folder.project = folder.load()
        yield folder
