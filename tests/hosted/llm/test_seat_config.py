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
    ("values", "temperature"),
    [
        ({"level": 3, "model": "linear"}, None),
        ({"level": 3, "temperature": 0}, 0),
        ({"level": 3, "top_p": 1, "temperature": 2}, 2),
    ],
)
def test_a_class_may_have_a_config_type_of_its_own(server, project, values, temperature):
    path = project()
    (path.parent / "knobs.proto").write_text(TYPED)
    text = path.read_text().replace("[bazaar.proto]", "[bazaar.proto, knobs.proto]")
    path.write_text(text.replace("- name: trader", "- name: trader\n    config_type: knobs.Knobs"))
    [result] = trialyard.run(project=path, settings=config(**values), record=False)
    body = server.requests[0].body
    assert (result.error, body["model"], body.get("temperature")) == (
        None,
        "org/tiny:1b",
        temperature,
    )
