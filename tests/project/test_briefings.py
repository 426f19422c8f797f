"""A scenario's instructions and controls, and the rules in a proto's comments."""

import pytest

from processes import trialyard
from trialyard._base.limits import DEFAULT_LIMITS
from trialyard._project import Overrides, Placement
from trialyard._spaces.json_actions import BadAction, action_from_json
from trialyard._spaces.json_schemas import json_schema
from trialyard._spaces.space import message_space
from trialyard._spaces.web_forms import web_form

LETTER = """\
message Action {
  Move move = 1;
  string to = 2;  // Who reads it. [rule: required with text]
  string text = 3;  // [rule: at most 5 characters]
  string place = 4;  // [Rule: required if move is PAPER]
  repeated Seal seals = 5;  // [rule: at most 2 items]
}
message Seal {
  string name = 1;  // [rule: required]
}"""


def with_action(folder, text):
    folder.edit("message Action { Move move = 1; }", text, "proto/GAME.proto")


def test_a_seats_instructions_follow_the_scenarios_and_its_controls_replace_them(folder):
    folder.append("""\
        scenarios:
          told:
            extends: default
            instructions: Win.
            controls:
              left: {move: rock}
              wait: {action: {move: PAPER}, keys: [Space, A, arrow_up + KeyB, 1, "+"], idle: yes}
            actors:
              - {name: bo, instructions: Or lose., controls: {only: {move: PAPER}}}
          fewer: {extends: told, controls: {left: null}}
        """)
    project = folder.load()
    ana, bo = map(project.resolve("told").briefing.of, ("ana", "bo"))
    assert (ana.instructions, bo.instructions) == ("Win.", "Win.\n\nOr lose.")
    assert ana.controls == (
        ("left", {"move": "ROCK"}, ("ArrowLeft",), False),
        ("wait", {"move": "PAPER"}, (" ", "a", "ArrowUp+b", "1", "+"), True),
    )
    assert bo.controls == (("only", {"move": "PAPER"}, (), False),)
    assert project.resolve("fewer").briefing.of("ana").controls == ana.controls[1:]


@pytest.mark.parametrize(
    ("controls", "complaint"),
    [
        ("{go: {move: ROK}}", '"ROCK"'),
        ("{go: {keys: [g]}}", 'the control "go" has no "action"'),
        ("{go: {action: {}, key: g}}", 'unknown key "key"'),
        ("{go: {action: {}, keys: [lefft]}}", 'unknown key "lefft"'),
        ("{up: {}, go: {action: {}, keys: ArrowUp}}", '"up" and "go" both have the key'),
        ("{a: {action: {}, idle: true}, b: {action: {}, idle: true}}", "both idle"),
        ("[left, right]", "must be a mapping"),
    ],
)
def test_a_mistake_in_controls_has_its_line(folder, controls, complaint):
    folder.edit("  max_ticks: 100", f"  controls: {controls}")
    [mistake] = folder.mistakes()
    assert mistake.startswith("cogment.yaml:15") and complaint in mistake


def test_rules_refuse_an_action_and_reach_its_schema_and_form(folder):
    with_action(folder, LETTER)
    folder.load()
    space = message_space(folder.pb2.Action)

    def refusal(**action):
        try:
            action_from_json(space, action, limits=DEFAULT_LIMITS)
        except BadAction as error:
            return str(error)

    assert refusal() is None
    assert refusal(move="PAPER", place="here", to="bo", text="héllo", seals=[{"name": "a"}]) is None
    assert (
        refusal(to="bo", text="hello!") == '"action.text" has 6 characters, and may have at most 5.'
    )
    assert refusal(to=" ", text="hi") == '"action.to" is required with "text".'
    assert refusal(move="PAPER") == '"action.place" is required when "move" is PAPER.'
    assert refusal(seals=[{}]) == '"action.seals[0].name" is required.'
    assert "at most 2" in refusal(seals=[{"name": "a"}] * 3)

    fields = json_schema(space.model)["properties"]
    assert (fields["text"]["maxLength"], fields["seals"]["maxItems"]) == (5, 2)
    assert fields["to"]["description"] == "Who reads it. Required with text."
    assert fields["seals"]["items"]["required"] == ["name"]
    assert web_form(space.model)["$defs"]["0"]["properties"]["text"]["maxLength"] == 5


@pytest.mark.parametrize(
    ("rule", "complaint"),
    [
        ("short", "is unknown"),
        ("at most 3 items", "is for a repeated field"),
        ("required with mvoe", '"move"'),
        ("required if move is PAPR", '"PAPER"'),
    ],
)
def test_a_rule_that_cannot_be_applied_stays_a_comment_with_a_warning(folder, rule, complaint):
    with_action(folder, LETTER.replace("required with text", rule))
    [warning] = map(str, folder.load().warnings())
    assert f"{folder.name}.proto:11" in warning and complaint in warning
    assert message_space(folder.pb2.Action).model.fields["to"].description.endswith(f"{rule}]")


@pytest.mark.process
def test_check_warns_of_an_unknown_rule_and_passes(folder):
    with_action(folder, LETTER.replace("required with text", "must exceed the last bid"))
    folder.edit("implementation: free", "implementation: human")  # so that nothing is played
    done = trialyard("check", cwd=folder.root)
    assert done.returncode == 0 and "must exceed the last bid" in done.stderr


def test_only_what_an_action_can_reach_has_rules(folder):
    seen = "string note = 1;  // [rule: required]\n uint32 bid = 2;  // [Rule: is the highest]\n"
    folder.edit("uint32 tick = 1;", seen, "proto/GAME.proto")
    with_action(folder, LETTER.replace("repeated Seal seals", "map<string, Seal> seals"))
    assert not any("bid" in str(each) for each in folder.load().warnings())
    assert message_space(folder.pb2.Observation).model.required == ()
    assert message_space(folder.pb2.Seal).model.required == ("name",)


@pytest.fixture
def briefed(folder):
    folder.edit(
        "  actors:\n    free",
        '    other: {run: "GAME:play", config_type: GAME.Rules}\n  actors:\n    free',
    )
    folder.edit(
        "  max_ticks: 100",
        "  description: A duel.\n  instructions: Win.\n  controls: {r: {move: ROCK}}",
    )
    folder.edit("implementation: mixed}", "implementation: free, instructions: Or lose.}")
    return folder


def told(spec):
    seats = spec.briefing.seats.items()
    return {name: (each.instructions, [c.name for c in each.controls]) for name, each in seats}


def setting(path, value):
    return Overrides(((path, value),))


def test_a_briefing_does_not_follow_its_scenario_into_another_environment(briefed):
    briefed.append("""\
        scenarios:
          moved:
            extends: default
            environment: {implementation: other}
            controls: {p: {move: PAPER}}
        """)
    project = briefed.load()
    for overrides in (
        Overrides(environment=Placement("other")),
        Overrides(
            environment=Placement("mine", supplied=True), settings=(("environment.config", None),)
        ),
        setting("environment.implementation", "other"),
    ):
        spec = project.resolve(None, overrides)
        assert (spec.briefing.description, told(spec)) == ("", {"ana": ("", []), "bo": ("", [])})
    assert told(project.resolve("moved")) == {"ana": ("", ["p"]), "bo": ("", ["p"])}
    for same in (Placement("table"), Placement("", "grpc://elsewhere:1")):
        assert (
            project.resolve(None, Overrides(environment=same)).briefing
            == project.resolve().briefing
        )


def test_a_seat_of_another_class_inherits_no_controls(briefed):
    briefed.append("""\
        scenarios:
          judged: {extends: default, actors: [{name: ana, actor_class: judge}]}
        """)
    project = briefed.load()
    wanted = {"ana": ("Win.", []), "bo": ("Win.\n\nOr lose.", ["r"])}
    assert told(project.resolve("judged")) == wanted
    assert told(project.resolve(None, setting("actors.ana.actor_class", "judge"))) == wanted
    assert told(project.resolve(None, setting("actors.*.actor_class", "judge")))["bo"][1] == []
    added = [
        {"name": "cy", "actor_class": "judge", "implementation": "free"},
        {"name": "di", "actor_class": "player", "implementation": "free"},
    ]
    seats = told(project.resolve(None, setting("actors", added)))
    assert (seats["cy"][1], seats["di"][1]) == ([], ["r"])
