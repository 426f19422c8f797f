import base64
import sys

from trialyard._project import Project, Scenario
from trialyard._project.overrides import Overrides, Placement
from trialyard._spaces.space import UNTYPED_CONFIG, VALUE


def test_defaults_of_a_project(loaded):
    spec = loaded.project.resolve()
    ana, bo = spec.actors
    assert (spec.scenario, spec.max_ticks, spec.max_inactivity) == ("default", 100, 0)
    assert spec.wait_for_services
    assert spec.environment.name == "env"
    for seat in spec.participants:
        assert (seat.connection_timeout, seat.start_timeout, seat.response_timeout) == (
            30,
            600,
            600,
        )
    assert (ana.config, ana.action_type) == (None, f"{loaded.name}.Action")
    assert loaded.pb2.Style.FromString(bo.config).rock == 0.5
    assert [file.name for file in loaded.project.proto_files] == [f"{loaded.name}.proto"]


def test_extends_merges_mappings_deeply_and_actors_by_name(folder):
    folder.append("""\
        scenarios:
          longer:
            extends: long
            environment: {config: {moves: [rock]}}
          long:
            extends: default
            name: The long one
            description: First to 100
            tags: [slow]
            max_steps: 9
            environment: {config: {targetScore: 100, layout: ring, moves: [paper, paper]}}
            actors:
              - {name: bo, config: {paper: 0.25}, default_action: {move: Paper}}
              - {name: cy, actor_class: judge, endpoint: client, default_action: [1, two]}
              - {name: di, actor_class: player, initial_connection_timeout: 2}
        """)
    project, pb2 = folder.load(), folder.pb2
    assert list(project.scenarios) == ["default", "longer", "long"]
    assert project.scenarios["long"] == Scenario("long", "The long one", "First to 100", ("slow",))
    assert project.scenarios["longer"] == Scenario("longer", "longer", "", ())
    spec = project.resolve("longer")
    _, bo, cy, di = spec.actors
    assert spec.max_ticks == 10
    rules = pb2.Rules(target_score=100, layout="ring", moves=[pb2.ROCK])
    assert pb2.Rules.FromString(spec.environment.config) == rules
    assert pb2.Style.FromString(bo.config) == pb2.Style(rock=0.5, paper=0.25)
    assert pb2.Action.FromString(bo.default_action).move == pb2.PAPER
    assert (cy.endpoint, cy.connection_timeout, cy.response_timeout) == ("cogment://client", 0, 0)
    assert VALUE.decode(cy.default_action) == [1, "two"]
    assert (di.implementation, di.connection_timeout, di.start_timeout) == ("mixed", 2, None)


def test_forms_of_a_config(folder):
    content = base64.b64encode(b"\x08\x07").decode()
    folder.append(f"""\
        scenarios:
          empty: {{extends: default, environment: {{config: null}}}}
          raw:
            extends: default
            environment: {{config: {{content: {content}}}}}
            actors: [{{name: ana, config: {{content: {content}}}}}]
          amended:
            extends: raw
            environment: {{config: {{fair: true}}}}
            actors: [{{name: ana, config: {{content: Play well., depth: 2}}}}]
        """)
    project, rules = folder.load(), folder.pb2.Rules
    assert project.resolve("empty").environment.config is None
    raw, amended = project.resolve("raw"), project.resolve("amended")
    assert raw.environment.config == raw.actors[0].config == b"\x08\x07"
    assert raw.actors[0].config_type == ""
    assert rules.FromString(amended.environment.config) == rules(target_score=7, fair=True)
    assert UNTYPED_CONFIG.decode(amended.actors[0].config) == {"content": "Play well.", "depth": 2}


def test_every_mistake_is_reported_at_once_with_a_line_and_a_suggestion(folder):
    folder.edit("GAME.Observation", "GAME.Observaton")
    folder.edit('free: "GAME:play"', 'free: "GAME:paly"')
    folder.edit("max_ticks", "max_tiks")
    folder.edit("target_score", "target_scor")
    folder.edit("ana, actor_class: player", "ana, actor_class: plaier")
    folder.edit("implementation: mixed", "implementation: mixd")
    folder.append("""\
        scenarios:
          same: {extends: default}
          lost: {extends: defualt}
          loop: {extends: loop}
          both: {extends: same, max_ticks: 1, max_steps: 1}
          cast:
            extends: default
            actors:
              - {name: bo, actor_class: judge, implementation: mixed}
              - {name: bo, actor_class: judge, endpoint: "grpc://far:1", implementation: theirs}
              - {name: cy, actor_class: judge, endpoint: "far:1"}
        """)
    assert [line.removeprefix("cogment.yaml:") for line in folder.mistakes()] == [
        '5: unknown message type "GAME.Observaton". Did you mean "GAME.Observation"?',
        '12: actor implementation "free": "GAME" has no "paly". Did you mean "play"?',
        '15: unknown key "max_tiks". Did you mean "max_ticks"?',
        '16: unknown GAME.Rules field "target_scor". Did you mean "target_score"?',
        '18: unknown actor class "plaier". Did you mean "player"?',
        '19: unknown actor implementation "mixd". Did you mean "mixed"?',
        '22: unknown scenario "defualt". Did you mean "default"?',
        '23: "extends" goes in a circle: loop -> loop.',
        '24: write "max_ticks" or "max_steps", not both.',
        '28: "mixed" plays the class player, not "judge".',
        '29: two actors are named "bo". Rename one.',
        '30: "endpoint" cannot be used: "far:1" is not an endpoint. '
        "Write grpc://HOST:PORT, cogment://discover or cogment://client.",
    ]


def test_unknown_scenario(loaded):
    [mistake] = loaded.mistakes(lambda: loaded.project.resolve("defalt"))
    assert mistake.endswith('unknown scenario "defalt". Did you mean "default"?')


def test_only_what_is_asked_for_is_imported(folder):
    folder.write("GAME_bad.py", "import json\n\njson.loads('{')\n")
    folder.edit("    free:", '    bad: "GAME_bad:play"\n    gone: "GAME_bat:play"\n    free:')
    project = folder.load()
    assert folder.name not in sys.modules
    catalog = project.catalog_for(project.resolve())
    assert (list(catalog.environments), list(catalog.actors)) == (["table"], ["free", "mixed"])
    mixed = catalog.actors["mixed"]
    assert mixed.config_space.decode(mixed.config).rock == 0.5
    assert list(project.catalog(["free"]).classes) == ["hosted", "player", "judge"]
    unknown, bad, gone = folder.mistakes(lambda: project.catalog(["bad", "gone", "tabel"]))
    assert 'Did you mean "table"?' in unknown
    assert bad.startswith("cogment.yaml:12:")
    assert "GAME_bad.py:3: JSONDecodeError" in bad
    assert gone.endswith('there is no module "GAME_bat". Did you mean "GAME_bad"?')


def test_code_that_cannot_run_is_named(folder):
    folder.write("GAME.py", "def play(session): ...\n")
    folder.write("GAME_syntax.py", "\ndef (:\n")
    folder.write("json.py", "async def play(session): ...\n")
    folder.edit("    free:", '    a: "GAME_syntax:play"\n    b: "json:play"\n    free:')
    project = folder.load()
    table, syntax, hidden = folder.mistakes(lambda: project.catalog(["table", "a", "b"]))
    assert "not an async function" in table
    assert "GAME_syntax.py:2: SyntaxError" in syntax
    assert "one of Python's own" in hidden


def test_the_nearest_project_upwards_is_found(folder, monkeypatch):
    monkeypatch.chdir(folder.path("proto"))
    assert Project.load().root == folder.root
    assert "has no cogment.yaml" in folder.mistakes(lambda: Project.load("."))[0]


def test_an_empty_file_is_a_mistake(folder):
    folder.write("cogment.yaml", "# nothing yet\n")
    assert "is empty" in folder.mistakes()[0]


def test_a_datalog_that_cannot_be_used_is_reported_at_its_own_line(folder):
    folder.append("""\
        scenarios:
          logged:
            extends: default
            datalog: {endpoint: "cogment://client"}
        """)
    assert folder.mistakes() == [
        "cogment.yaml:23: the datalog cannot be a client. Give it a grpc://HOST:PORT endpoint."
    ]


def test_an_actor_without_an_implementation_needs_one_from_the_run(folder):
    folder.edit("actor_class: player, implementation: free", "actor_class: judge")
    project = folder.load()
    [mistake] = folder.mistakes(project.resolve)
    assert 'this actor has no "implementation"' in mistake
    filled = Overrides(actors={"ana": Placement("free")})
    assert project.resolve(None, filled).actors[0].implementation == "free"
    folder.append("a mistake: elsewhere\n")
    assert mistake in folder.mistakes()
