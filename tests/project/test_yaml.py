import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trialyard._base.errors import ProjectError
from trialyard._project import Overrides, Text, read_parameter_file

CLEAN = "trial_params:\n  max_steps: 10\n  properties:\n    place: café\n"
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


def read(tmp_path, data):
    path = tmp_path / "params.yaml"
    path.write_bytes(data if isinstance(data, bytes) else data.encode())
    return read_parameter_file(path)


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("utf-16-le"),
        CLEAN.encode("utf-32"),
        f"\ufeff{CLEAN}".encode("utf-16-be"),
        CLEAN.replace("\n", "\r\r\n") + "\x1a",
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "  \n\n"),
        CLEAN.replace("10", '"10"'),
        CLEAN.replace("10", "1e1"),
        CLEAN.replace("max_steps", "maxSteps"),
        f"---\n{CLEAN}---\n",
        "x-base: &base {max_steps: 10}\n" + CLEAN.replace("max_steps: 10", "<<: *base"),
    ],
)
def test_reads_like_a_clean_file(tmp_path, data):
    params = read(tmp_path, data)
    assert (params.max_steps, dict(params.properties)) == (10, {"place": "café"})


REFUSED = {
    ":4: this is not UTF-8": CLEAN.encode("cp1252"),
    ":2: this line has a tab": CLEAN.replace("  max", "\tmax"),
    ":1: this line is a Markdown code fence": f"```yaml\n{CLEAN}```\n",
    "no-break": CLEAN.replace(": 10", ":\u00a010"),
    ':5: duplicate key "max_steps", first at .*:2': CLEAN + "  max_steps: 3\n",
    '"max_steps" or "maxSteps", not both': CLEAN + "  maxSteps: 3\n",
    "space after a colon": "trial_params: {max_steps:10}",
    ":1: this is not valid YAML": "trial_params: {max_steps: [1}",
    "second document": f"{CLEAN}---\n{CLEAN}",
    "YAML tag": "trial_params: !!python/object:os.system {}",
    "alias with no finished": "a: &a [*a]",
    "U\\+0000": CLEAN.replace("é", "\0"),
    "must be a mapping": "- 1",
    "aliases expanded": BOMB,
    "nested past the limit of 64": "a: " + "[" * 5000,
    "size limit": "#" * (2**20 + 1),
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_refusal_names_the_cause(tmp_path, message):
    with pytest.raises(ProjectError, match=message):
        read(tmp_path, REFUSED[message])


def test_an_empty_parameter_file_draws_a_warning(tmp_path, caplog):
    assert not read(tmp_path, "").actors
    assert 'params.yaml has no "trial_params"' in caplog.text


def test_a_name_that_only_looks_the_same_is_explained(folder):
    folder.edit("name: ana", "name: zoe\u0308")
    typed = Overrides((("actors.zo\u00eb.optional", Text("yes")),))
    [mistake] = folder.mistakes(lambda: folder.load().resolve(None, typed))
    assert "accents are stored differently" in mistake


FIELDS = ["rate", "moves", "styles", "style", "blob", "pause", "lives", "extra", "small", "content"]
PATHS = [
    *(f"environment.config.{field}" for field in FIELDS),
    *(f"actors.ana.{key}" for key in ("config", "name", "endpoint", "default_action")),
    *("environment", "actors", "actors.bo", "properties", "datalog", "trial_config", "max_ticks"),
]
DATA = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from([*FIELDS, "1", "name"]), inner),
    max_leaves=6,
)
TYPED = st.text("{}[]:,'\"&*!<-?#\\\t\n 01ae.", max_size=12).map(Text)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.sampled_from(PATHS), DATA | TYPED)
def test_any_value_resolves_or_is_a_project_error(loaded, path, value):
    with contextlib.suppress(ProjectError):
        assert loaded.project.resolve(None, Overrides(((path, value),))).actors
