"""A seat's config, which overrides the settings of its model."""

import pytest

import trialyard

TYPED = """
syntax = "proto3";
package knobs;
message Knobs { int32 level = 1; float temperature = 2; string model = 3; }
"""


def config(**values):
    return {"actors.ana.config": values}


@pytest.mark.parametrize("implementation", ["model", "llm:other"])
def test_prompts_and_temperatures_can_be_varied(server, project, implementation):
    trialyard.run(
        project=project(prompt="Listed.", temperature=0.5),
        actors={"ana": implementation},
        vary={"actors.ana.config.temperature": [0, 1], "actors.ana.config.prompt": ["A.", "B."]},
        record=False,
    )
    bodies = [each.body for each in server.requests]
    sent = {(each["temperature"], each["messages"][0]["content"][:2]) for each in bodies}
    assert sent == {(0, "A."), (0, "B."), (1, "A."), (1, "B.")}


async def test_what_a_config_leaves_out_stays(server, play):
    listed = {"max_tokens": 9, "extra_body": {"top_k": 3, "more": {"a": 1, "b": None}}}
    await play(model=listed, settings=config(extra_body={"more": {"a": 2}}))
    body = server.requests[0].body
    assert (body["max_tokens"], body["top_k"], body["more"]) == (9, 3, {"a": 2, "b": None})


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"model": "dearer"}, "model, address or key"),
        ({"baseUrl": "http://127.0.0.1:1/v1"}, "model, address or key"),
        ({"api_key_env": "HOME"}, "model, address or key"),
        ({"extra_body": {"model": "dearer"}}, "model, address or key"),
        ({"extra_body": {"api_key": "sk-123456"}}, "model, address or key"),
        ({"extra_body": {"provider": {"order": ["dear"]}}}, "model, address or key"),
        ({"extra_body": {"lora_path": "other"}}, "model, address or key"),
        ({"extra_body": {"azure_endpoint": "elsewhere"}}, "model, address or key"),
        ({"model_settings": {"model": "dearer"}}, "model, address or key"),
        ({"price": {"prompt": 0, "completion": 0}}, "what its model costs"),
        ({"extra_body": None}, "each of its keys"),
        ({"concurrency": 99}, "share it"),
        ({"temprature": 1}, '"temperature"'),
        ({"temperature": "hot"}, "must be a number"),
    ],
)
async def test_an_unfit_config_is_refused_before_play(server, play, values, words):
    with pytest.raises(trialyard.ProjectError, match=words):
        await play(settings=config(**values))
    assert not server.requests


@pytest.mark.parametrize(
    "body",
    [{"n": 50}, {"extra_body": {"top_k": 1}}, {"more": {"b": 1}}, {"more": {"model": "dearer"}}],
)
async def test_extra_body_takes_only_sampling_keys_and_the_implementations(server, play, body):
    listed = {"extra_body": {"more": {"a": 1, "model": "cheap"}}}
    with pytest.raises(trialyard.UsageError, match=r"ana.*cannot be in a config"):
        await play(model=listed, settings=config(extra_body=body))
    assert not server.requests
    await play(model=listed, settings=config(extra_body={"min_p": 0.1}))
    assert server.requests[0].body["min_p"] == 0.1


async def test_null_unsets_the_implementations_value(server, play):
    listed = {"prompt": "Listed.", "temperature": 1, "top_p": 1, "extra_body": {"top_k": 3}}
    nulls = config(system_prompt=None, temperature=None, extra_body={"top_k": None})
    await play(model=listed, settings=nulls)
    assert server.requests[0].body.keys() & {"temperature", "top_p", "top_k"} == {"top_p"}
    assert "Listed." not in server.messages(0)[0][1]


def written(path, config, typed=False):
    """Writes a config for the model's seat into the project, and perhaps a type for its class."""
    text = path.read_text().replace("tion: model}", f"tion: model, config: {config}}}")
    if typed:
        (path.parent / "knobs.proto").write_text(TYPED)
        text = text.replace("[bazaar.proto]", "[bazaar.proto, knobs.proto]")
        text = text.replace("- name: trader", "- name: trader\n    config_type: knobs.Knobs")
    path.write_text(text)
    return path


def test_a_projects_unknown_key_draws_a_warning(server, project, store):
    run = {"project": written(project(), "{temprature: 3, top_p: 1}"), "store": store}
    [result] = trialyard.run(**run, max_ticks=3)
    [warning] = result.warnings
    assert '"temprature"' in warning and '"temperature"' in warning
    assert result.error is None and server.requests[0].body["top_p"] == 1
    assert trialyard.run(**run, parent=result.id, at=0)[0].error is None


GAME_DATA = [
    ("model", "linear"),
    ("baseUrl", "http://127.0.0.1:1/v1"),
    ("api_key_env", "HOME"),
    ("price", "12"),
    ("run", "3"),
    ("temperature", "hot"),
    ("history", "[rome, gaul]"),
    ("retries", "1, max_retries: 2"),
    ("extra_body", "{model: dearer}"),
    ("extra_body", "{tail: true}"),
    ("extra_body", "null"),
]


@pytest.mark.parametrize(("key", "value"), GAME_DATA)
def test_a_projects_data_under_a_settings_name_draws_a_warning(server, project, store, key, value):
    """Release 1 passed over a model's config, so it may hold anything."""
    path = written(project(temperature=1), f"{{{key}: {value}, top_p: 0.5}}")
    run = {"project": path, "store": store}
    [result] = trialyard.run(**run, settings=config(seed=7))
    [fork] = trialyard.run(**run, parent=result.id, at=0)
    for each, request in zip((result, fork), server.requests, strict=True):
        assert each.error is None
        assert f'"{key}", which is not taken as a setting' in " ".join(each.warnings)
        sent = {key: request.body[key] for key in request.body.keys() - {"messages"}}
        del sent["response_format"]
        assert sent == {"model": "org/tiny:1b", "temperature": 1, "top_p": 0.5, "seed": 7}


def test_a_run_cannot_give_what_the_project_may_have(server, project):
    run = {"project": written(project(), "{model: linear, temperature: hot}"), "record": False}
    with pytest.raises(trialyard.ProjectError, match="model, address or key"):
        trialyard.run(**run, settings=config(model="linear"))
    with pytest.raises(trialyard.ProjectError, match="must be a number"):
        trialyard.run(**run, vary={"actors.*.config.temperature": [1, "hot"]})
    assert not server.requests
    [result] = trialyard.run(**run, actors={"ana": "llm:other"}, settings=config(temperature=0))
    assert (server.requests[0].body["temperature"], len(result.warnings)) == (0, 1)


@pytest.mark.parametrize("given", [{}, {"temperature": 0.5}])
def test_what_a_project_wrote_for_a_classs_field_is_no_setting(server, project, store, given):
    path = written(project(temperature=1), "{level: 3, temperature: 2}", typed=True)
    [result] = trialyard.run(project=path, store=store, settings=config(**given))
    trialyard.run(project=path, store=store, parent=result.id, at=0)
    sent = [each.body["temperature"] for each in server.requests]
    assert sent == [given.get("temperature", 1)] * 2 and not result.warnings


@pytest.mark.parametrize(
    ("values", "temperature"),
    [
        ({"level": 3, "model": "linear"}, None),
        ({"level": 3, "temperature": 0}, 0),
        ({"level": 3, "top_p": 1, "temperature": 2}, 2),
    ],
)
def test_a_class_may_have_a_config_type_of_its_own(server, project, values, temperature):
    path = written(project(), "{}", typed=True)
    [result] = trialyard.run(project=path, settings=config(**values), record=False)
    body = server.requests[0].body
    assert (result.error, body["model"], body.get("temperature")) == (
        None,
        "org/tiny:1b",
        temperature,
    )
