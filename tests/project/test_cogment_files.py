import subprocess
import sys

import pytest

from trialyard._project import read_parameter_file, write_cogment_modules

COGMENT_SPEC = """\
import:
  proto:
    - data.proto
  python: []
commands:
  generate: python -m cogment.generate
version: 2
trial:
  config_type: Config
  pre_hooks: []
actor_classes:
  - name: player
    action:
      space: GAME.Config.Move
    observation:
      space: GAME.Config
trial_params:
  max_steps: 10
  properties: {count: 10, fair: no}
  environment:
    endpoint: grpc://environment:9000
    implementation:
  actors:
    - name: ana
      actorClass: player
      endpoint: cogment://client
      config: {content: CAc=}
"""


def write_cogment_project(folder):
    folder.write("GAME.proto", 'syntax = "proto3"; package GAME; message Config {message Move {}}')
    folder.write("cogment.yaml", COGMENT_SPEC.replace("data.proto", "GAME.proto"))


def test_a_cogment_project_loads_unchanged(folder):
    write_cogment_project(folder)
    spec = folder.load().resolve()
    assert (spec.max_ticks, spec.properties) == (11, {"count": "10", "fair": "no"})
    assert (spec.environment.implementation, spec.actors[0].config) == ("", b"\x08\x07")


def test_what_cogment_refuses_is_refused(folder):
    write_cogment_project(folder)
    folder.edit("python: []", "python: [delta]")
    folder.edit("    observation:\n", "    observation:\n      delta: GAME.Config\n")
    python, delta = folder.mistakes()
    assert python.startswith('cogment.yaml:4: "import.python" is not supported')
    assert delta.startswith('cogment.yaml:16: "delta" is not supported')


@pytest.mark.process
def test_generated_settings_work_without_the_project(folder):
    write_cogment_project(folder)
    folder.edit("max_steps", "ignored_here")
    written = write_cogment_modules(folder.root)
    names = ("GAME_pb2.py", "GAME_pb2.pyi", "cog_settings.py")
    assert written == [folder.path(name) for name in names]
    code = (
        "import cog_settings as s; print(s.actor_classes['player'].action_space.__name__,"
        f" s.trial.config_type is s.{folder.name}_pb.Config, s.environment.config_type)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "Move True None\n"


def test_parameter_file(folder):
    write_cogment_project(folder)
    params = read_parameter_file(folder.path("cogment.yaml"))
    assert (params.max_steps, params.max_inactivity) == (10, 30)
    assert dict(params.properties) == {"count": "10", "fair": "no"}
    assert (params.actors[0].actor_class, params.actors[0].config.content) == (
        "player",
        b"\x08\x07",
    )
    folder.edit("max_steps: 10", "maxInactivity: 0")
    assert read_parameter_file(folder.path("cogment.yaml")).max_inactivity == 0


def test_mistakes_in_a_parameter_file(folder):
    write_cogment_project(folder)
    folder.edit("max_steps", "max_step")
    folder.edit("grpc://environment:9000", "cogment://discover/datastore")
    folder.edit("content: CAc=", "level: 3")
    key, endpoint, config = folder.mistakes(
        lambda: read_parameter_file(folder.path("cogment.yaml"))
    )
    assert key.startswith("cogment.yaml:18:")
    assert key.endswith('Did you mean "max_steps"?')
    assert endpoint.startswith("cogment.yaml:21:")
    assert "A trial cannot use cogment://discover/datastore" in endpoint
    assert config.endswith('"level". Choose from: content.')
