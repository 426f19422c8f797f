import re
import shlex
from pathlib import Path

from trialyard._project import Overrides, parse_setting

PAGE = (Path(__file__).parents[2] / "docs/project-file.md").read_text("utf-8")


def block(language):
    return re.search(f"```{language}\n(.*?)```", PAGE, re.DOTALL)[1].replace("maze", "GAME")


def test_the_examples_of_the_page_load(folder):
    folder.write("cogment.yaml", block("yaml"))
    folder.write("proto/GAME.proto", block("proto"))
    project = folder.load()
    assert [actor.name for actor in project.resolve("crowded").actors] == ["ana", "bo", "guest"]

    words = shlex.split(block("sh"))
    settings = [words[index + 1] for index, word in enumerate(words) if word == "--set"]
    spec = project.resolve("large", Overrides(tuple(map(parse_setting, settings))))
    rules = folder.pb2.Rules(size=12, exits=[folder.pb2.NORTH, folder.pb2.SOUTH])
    assert folder.pb2.Rules.FromString(spec.environment.config) == rules
    assert spec.actors[1].optional
