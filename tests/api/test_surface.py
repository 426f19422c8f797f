"""The public names are a promise. After a deliberate change: python tests/api/test_surface.py"""

import dataclasses
import enum
import importlib
import inspect
import subprocess
import sys
from pathlib import Path

import pytest

import trialyard
from trialyard._eval.benchmarks import Score
from trialyard._eval.tournaments import Standing

MODULES = [
    "trialyard",
    "trialyard.adapters",
    "trialyard.records",
    "trialyard.testing",
    "trialyard.cogment",
    "trialyard.cogment.datastore",
    "trialyard.cogment.directory",
    "trialyard.cogment.model_registry",
    "trialyard.cogment.model_registry_v2",
    "trialyard.web",
]
MADE_FOR_THE_USER = (
    trialyard.ActorSession,
    trialyard.Batch,
    trialyard.EnvironmentSession,
    trialyard.Rollout,
    trialyard.Trial,
    trialyard.TrialResult,
)
LISTING = Path(__file__).with_name("surface.txt")


def signature(function):
    """Without annotations, whose text differs between versions of Python."""
    found = inspect.signature(function)
    parameters = [
        each.replace(annotation=each.empty, default=shown_default(each.default))
        for each in found.parameters.values()
        if each.name != "self"
    ]
    is_async = inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function)
    text = str(found.replace(parameters=parameters, return_annotation=found.empty))
    return f"{text} async" if is_async else text


def shown_default(value):
    plain = isinstance(value, type | bool | int | float | str | tuple | list | dict | enum.Enum)
    return value if plain or value is None else ...


def describe(path, thing):
    if inspect.isfunction(thing):
        yield path + signature(thing)
    elif not inspect.isclass(thing):
        yield path
    elif issubclass(thing, enum.Enum):
        yield from (f"{path}.{member.name} = {member.value!r}" for member in thing)
    else:
        ours = [base for base in thing.__mro__ if base.__module__.startswith("trialyard")]
        members = {name: member for base in ours[::-1] for name, member in vars(base).items()}
        if dataclasses.is_dataclass(thing):
            members |= {field.name: None for field in dataclasses.fields(thing)}
        if issubclass(thing, Exception):
            yield f"{path} is a {thing.__base__.__name__}"
        elif "__init__" in members and thing not in MADE_FOR_THE_USER:
            yield path + signature(members["__init__"])
        else:
            yield path
        for name in sorted(name for name in members if not name.startswith("_")):
            yield from describe(f"{path}.{name}", members[name])


def surface():
    """In brackets are the types that users get from results, but never have to name."""
    rows = [line for row in (Score, Standing) for line in describe(f"({row.__name__})", row)]
    return [
        line
        for module in map(importlib.import_module, MODULES)
        for name in sorted(module.__all__)
        for line in describe(f"{module.__name__}.{name}", getattr(module, name))
    ] + rows


def test_the_public_surface_is_as_listed():
    assert surface() == LISTING.read_text().splitlines()


@pytest.mark.parametrize("name", ["run", "benchmark", "tournament"])
def test_a_blocking_call_takes_what_its_coroutine_and_the_orchestrator_take(name):
    def defaults(function):
        found = inspect.signature(function).parameters
        return {key: each.default for key, each in found.items() if key != "self"}

    place = defaults(trialyard.Orchestrator)
    place["orchestrator"] = place.pop("url")
    own = defaults(getattr(trialyard.Orchestrator, name))
    assert defaults(getattr(trialyard, name)) == own | place
    assert own.keys() > {"seed", "max_ticks", "tick_interval", "settings", "actors", "args"}


def test_a_misspelt_name_is_an_attribute_error():
    with pytest.raises(AttributeError, match="Orchestra"):
        _ = trialyard.Orchestra


def loaded_by(code):
    command = [sys.executable, "-c", f"import sys; {code}; print(*sys.modules)"]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return set(output.split())


@pytest.mark.process
def test_importing_loads_nothing_heavy():
    heavy = {"grpc", "grpc_tools", "numpy", "click", "rich", "ruamel.yaml"}
    assert not loaded_by("import trialyard") & {*heavy, "google.protobuf", "asyncio"}
    assert not loaded_by("import trialyard; trialyard.policy, trialyard.EnvironmentSession") & heavy


if __name__ == "__main__":
    LISTING.write_text("".join(f"{line}\n" for line in surface()))
