import re
from pathlib import Path

PAGE = (Path(__file__).parents[2] / "docs/reference/project-file.md").read_text("utf-8")


def block(language):
    return re.search(f"```{language}\n(.*?)```", PAGE, re.DOTALL)[1].replace("maze", "GAME")


def test_the_examples_of_the_page_load(folder):
    folder.write("cogment.yaml", block("yaml"))
    folder.write("proto/GAME.proto", block("proto"))
    project = folder.load()
    assert [actor.name for actor in project.resolve("crowded").actors] == ["ana", "bo", "guest"]
