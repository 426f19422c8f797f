import itertools

import pytest

from trialyard._base.errors import ProjectError
from trialyard._project import Overrides, Placement, parse_setting

MORE = """\
    - {name: cy, actor_class: player, implementation: free}
    - {name: ref, actor_class: judge, implementation: free}
  teams:
    red: [ana, bo]
    blue: [cy]
"""


@pytest.fixture
def teams(folder):
    folder.write("cogment.yaml", folder.read("cogment.yaml") + MORE)
    return folder


def overrides(*flags):
    """`--set` if the flag is a path, and otherwise `--actor`."""
    paths = [each for each in flags if each.startswith(("actors", "teams"))]
    placed = (each.split("=") for each in flags if each not in paths)
    actors = {name: Placement.parse(player) for name, player in placed}
    return Overrides(tuple(map(parse_setting, paths)), actors=actors)


def test_a_scenario_inherits_changes_or_removes_teams(teams):
    teams.append("""
        scenarios:
          same: {extends: default}
          changed: {extends: default, teams: {red: [ana], blue: null, green: [bo, cy]}}
          none: {extends: default, teams: null}
    """)
    project = teams.load()
    assert project.resolve("same").teams == {"red": ("ana", "bo"), "blue": ("cy",)}
    assert project.resolve("changed").teams == {"red": ("ana",), "green": ("bo", "cy")}
    assert project.resolve("none").teams == {}


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ("blue: [cyy]", 'unknown actor "cyy". Did you mean "cy"?'),
        ("blue: []", 'team "blue" has no members'),
        ("blue:", 'team "blue" has no members'),
        ("blue: [cy, bo]", '"bo" is in two teams, "red" and "blue"'),
        ("blue: [cy, cy]", '"cy" is in team "blue" twice'),
        ("blue: {cy: 1}", '"teams.blue" '),
        ("ref: [cy]", "has the name of an actor."),
        ("judge: [cy]", "has the name of an actor class"),
        ("env: [cy]", "has the name of the environment"),
        ("blue.*: [cy]", "is a wildcard"),
    ],
)
def test_a_mistake_has_its_line(teams, written, message):
    teams.edit("blue: [cy]", written)
    [mistake] = teams.mistakes()
    assert mistake.startswith(f"cogment.yaml:{len(teams.read('cogment.yaml').splitlines())}: ")
    assert message in mistake


@pytest.mark.parametrize(
    ("target", "seats"),
    [
        ("red", ["ana", "bo"]),
        ("red.*", ["ana", "bo"]),
        ("player.*", ["ana", "bo", "cy"]),
        ("*", ["ana", "bo", "cy", "ref"]),
    ],
)
def test_a_target_stands_for_its_seats(teams, target, seats):
    changes = overrides(f"{target}=cogment://client", f"actors.{target}.response_timeout=7")
    cast = teams.load().resolve(None, changes).actors
    assert [each.name for each in cast if each.endpoint == "cogment://client"] == seats
    assert [each.name for each in cast if each.response_timeout == 7] == seats


def test_the_narrowest_target_wins_in_any_order(teams):
    project, targets = teams.load(), ["*", "player.*", "red", "ana"]
    for order in itertools.permutations(enumerate(targets, 1)):
        changes = overrides(*(f"actors.{target}.response_timeout={n}" for n, target in order))
        cast = project.resolve(None, changes).actors
        assert [each.response_timeout for each in cast] == [4, 3, 2, 1]
    for flags in ["ana=free", "red=mixed"], ["ana=free", "actors.red.implementation=mixed"]:
        cast = project.resolve(None, overrides(*flags)).actors
        assert [each.implementation for each in cast[:2]] == ["free", "mixed"]


def test_a_team_has_the_seats_that_other_settings_give_it(teams):
    changes = overrides(
        "blue=mixed", "teams.blue=[cy, di]", "actors=[{name: di, actor_class: player}]"
    )
    cast = teams.load().resolve(None, changes).actors
    assert [each.name for each in cast if each.implementation == "mixed"] == ["bo", "cy", "di"]


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("reds=free", '--actor reds: unknown actor or team "reds". Did you mean "red"?'),
        ("player=free", 'Did you mean "player.*"?'),
        ("ana.*=free", 'unknown actor or team "ana.*"'),
        ("actors.bleu.*.optional=true", '"bleu.*". Did you mean "blue.*"?'),
        ("*=mixed", '--actor *: "mixed" plays the class player, not "judge"'),
    ],
)
def test_a_target_that_does_not_fit_is_refused(teams, flag, message):
    with pytest.raises(ProjectError) as raised:
        teams.load().resolve(None, overrides(flag))
    assert message in str(raised.value)
