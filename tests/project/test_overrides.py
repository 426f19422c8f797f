import pytest

from trialyard._base.errors import UsageError
from trialyard._project import Overrides, Placement, parse_setting
from trialyard._spaces.space import UNTYPED_CONFIG, VALUE


def resolve(loaded, *settings, **others):
    parsed = tuple(parse_setting(each) if isinstance(each, str) else each for each in settings)
    return loaded.project.resolve(None, Overrides(parsed, **others))


def rules(loaded, *settings):
    return loaded.pb2.Rules.FromString(resolve(loaded, *settings).environment.config)


@pytest.mark.parametrize(
    ("setting", "value"),
    [
        ("rate=1e-3", 0.001),
        ("rate='2.5'", 2.5),
        ("rate=-Infinity", float("-inf")),
        ("target_score=1e3", 1000),
        ("target_score= 010\r", 10),
        ("target_score=null", 0),
        ("fair=Yes", True),
        ("title=no", "no"),
        ("title=1.10", "1.10"),
        ("title=Été: a=b # 1", "Été: a=b # 1"),
        ("title={name} wins", "{name} wins"),
        ('title="a\\nb"', "a\nb"),
        ("moves=[paper, 0, Rock]", [1, 0, 0]),
        ("blob=aGk=", b"hi"),
        ("layout=ring", "ring"),
    ],
)
def test_a_setting_is_read_as_the_type_of_its_field(loaded, setting, value):
    field = setting.partition("=")[0]
    assert getattr(rules(loaded, f"environment.config.{setting}"), field) == value


def test_nested_and_well_known_fields(loaded):
    config = "environment.config={styles: {7: {rock: 1}}, pause: 1.5s, lives: 0, extra: [a, 1]}"
    result = rules(loaded, config, "environment.config.styles.7.paper=2")
    assert result.target_score == 3
    assert result.styles[7] == loaded.pb2.Style(rock=1, paper=2)
    assert result.pause.ToMilliseconds() == 1500
    assert result.HasField("lives")
    assert VALUE.decode(result.extra.SerializeToString()) == ["a", 1]


def test_a_message_replaces_a_config_and_can_be_amended(loaded):
    pb2 = loaded.pb2
    message = ("environment.config", pb2.Rules(style={"rock": 1}))
    result = rules(loaded, message, ("environment.config.style.paper", 2))
    assert result == pb2.Rules(style={"rock": 1, "paper": 2})


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("environment.config.target_score=-1", "from 0 to 4294967295"),
        ("environment.config.target_score=1.5", "a whole number"),
        ("environment.config.small=1e99", "fits 32 bits"),
        ("environment.config.rate=0,5", "a point for decimals"),
        ("environment.config.moves=[papper]", 'Did you mean "PAPER"?'),
        ("environment.config.moves=[paper", "not valid YAML"),
        ("environment.config.pause=3", "google.protobuf.Duration"),
        ("environment.config={size: 1, layout: a}", "not both"),
        ("environment.config.title=\udcff", "valid Unicode"),
        ("environment.config.\udcff=1", "unknown"),
        ("environment.cofig.rate=1", 'Did you mean "config"?'),
        ("actors.anna.optional=true", 'Did you mean "ana"?'),
        ("actors.ana.optional=maybe", "true or false"),
        ("actors.ana.config.greedy=no", "could be a boolean or text"),
        ("actors.ana.response_timeout=5s", "a number of seconds"),
        ("datalog.exclude_fields=[Rewards, action]", 'Did you mean "actions"?'),
        ("max_ticks.a=1", "not a mapping"),
        ("a..b=1", "not a path"),
    ],
)
def test_a_bad_setting_is_blamed_on_its_flag(loaded, setting, message):
    [mistake] = loaded.mistakes(lambda: resolve(loaded, setting))
    assert mistake.startswith(f"--set {setting.partition('=')[0]}: ")
    assert message in mistake


def test_settings_outside_typed_configs(loaded):
    spec = resolve(
        loaded,
        "actors.ana.config.rate=1e-3",
        "actors.bo.optional=on",
        "properties.run.id=010",
        "max_steps=5",
    )
    assert UNTYPED_CONFIG.decode(spec.actors[0].config).rate == 0.001
    assert spec.actors[1].optional
    assert (spec.properties, spec.max_ticks) == ({"run.id": "010"}, 6)
    assert resolve(loaded, "max_steps=5", max_ticks=0).max_ticks == 0
    assert loaded.project.resolve().max_ticks == 100


@pytest.mark.parametrize(
    ("text", "implementation", "endpoint"),
    [
        ("free", "free", ""),
        ("theirs@grpc://h:1", "theirs", "grpc://h:1"),
        ("@grpc://h:1", "mixed", "grpc://h:1"),
        ("free@cogment://client", "free", "cogment://client"),
        ("cogment://client", "mixed", "cogment://client"),
    ],
)
def test_placements(loaded, text, implementation, endpoint):
    bo = resolve(loaded, actors={"bo": Placement.parse(text)}).actors[1]
    assert (bo.implementation, bo.endpoint) == (implementation, endpoint)


def test_a_local_name_must_be_listed_or_supplied(loaded):
    [mistake] = loaded.mistakes(lambda: resolve(loaded, actors={"bo": Placement("mine")}))
    assert mistake.startswith('--actor bo: unknown actor implementation "mine"')
    spec = resolve(loaded, actors={"bo": Placement("mine", config={"a": 1}, supplied=True)})
    assert UNTYPED_CONFIG.decode(spec.actors[1].config) == {"a": 1}
    assert list(loaded.project.catalog_for(spec).actors) == ["free"]


def test_malformed_flags():
    with pytest.raises(UsageError, match="KEY=VALUE"):
        parse_setting("max_ticks")
    with pytest.raises(UsageError, match="IMPL@ENDPOINT"):
        Placement.parse("free@")


@pytest.mark.parametrize(
    ("placements", "seat", "undone"),
    [
        ({"actors": {"ana": Placement("free")}}, "implementation: mixed", "implementation"),
        ({"actors": {"ana": Placement("", "grpc://a:1")}}, "endpoint: 'grpc://b:1'", "endpoint"),
        ({"coaches": {"ana": Placement("free")}}, "coach: mixed", "implementation"),
    ],
)
def test_a_list_of_actors_that_undoes_a_placement_warns(loaded, caplog, placements, seat, undone):
    setting = f"actors=[{{name: ana, {seat}}}]"
    for _ in range(2):
        resolve(loaded, setting, **placements)
    [warning] = caplog.messages
    assert warning.startswith(f"--set actors: this list replaces the {undone} that")


def test_a_list_of_actors_may_amend_a_placement_or_narrow_it(loaded, caplog):
    setting = "actors=[{name: ana, optional: true}, {name: bo, implementation: free}]"
    spec = resolve(loaded, setting, actors={"*": Placement("mixed"), "bo": Placement("free")})
    assert [each.implementation for each in spec.actors] == ["mixed", "free"]
    assert caplog.messages == []
