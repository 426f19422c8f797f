"""Flags, routes, wire messages and what a session holds are promised, like the public names.

After a deliberate addition: python tests/promises/test_offered.py
"""

import asyncio
import importlib
from pathlib import Path

import click
import pytest
from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorProto
from google.protobuf.empty_pb2 import Empty

import trialyard
from trialyard._base.limits import DEFAULT_LIMITS
from trialyard._cli import _trialyard
from trialyard.web import create_app

HERE = Path(__file__).parent


def commands(command=_trialyard, path="trialyard"):
    yield path
    for each in command.params:
        if isinstance(each, click.Argument):
            yield f"{path} {each.name.upper()}{'...' * (each.nargs == -1)}"
        elif each.name != "project":  # every command has it
            value = "" if each.is_flag else " VALUE" + "..." * each.multiple
            yield f"{path} {'|'.join(each.opts + each.secondary_opts)}{value}"
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from commands(command.get_command(context, name), f"{path} {name}")


def limits():
    return [limit.variable for limit in DEFAULT_LIMITS]


def routes():
    paths = create_app("gymnasium:CartPole-v1", record=False).openapi()["paths"]
    return [f"{method.upper()} {path}" for path in sorted(paths) for method in sorted(paths[path])]


def wire():
    for name in (
        "cogment",
        "cogment_v1",
        "control",
        "datastore",
        "directory",
        "link",
        "record",
        "registry",
        "value",
    ):
        module = importlib.import_module(f"trialyard._wire.{name}_pb2")
        file = FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb)
        for service in file.service:
            for call in service.method:
                asks = f"{'stream ' * call.client_streaming}{call.input_type[1:]}"
                gets = f"{'stream ' * call.server_streaming}{call.output_type[1:]}"
                yield f"{file.package}.{service.name}/{call.name}: {asks} -> {gets}"
        yield from declarations(file.package, file.message_type, file.enum_type)


def declarations(scope, messages, enums):
    for enum in enums:
        yield f"{scope}.{enum.name}: {', '.join(f'{v.name} {v.number}' for v in enum.value)}"
    for message in messages:
        yield f"{scope}.{message.name}: {', '.join(map(declared, message.field))}".rstrip()
        yield from declarations(f"{scope}.{message.name}", message.nested_type, message.enum_type)


def declared(field):
    kind = field.type_name.rpartition(".")[2] or field.Type.Name(field.type)[5:].lower()
    repeated = field.label == FieldDescriptorProto.LABEL_REPEATED
    return f"{kind}{'[]' * repeated} {field.name} {field.number}"


def attributes():
    """Of the objects that a trial hands to user code, as they are in one."""
    met = {}

    def meet(*things):
        for thing in things:
            met[type(thing).__name__] = [name for name in dir(thing) if name[0] != "_"]

    async def environment(session):
        session.start([("*", 0)])
        async for event in session.all_events():
            meet(session, *event.actions, *session.get_active_actors())
            session.add_reward(1, 1, ["ana"])
            session.send_message(Empty(), ["ana"])
            session.end([("*", 1)])

    async def actor(session):
        session.start()
        async for event in session.all_events():
            meet(session, event, *event.rewards, *event.messages)
            meet(*(source for reward in event.rewards for source in reward.all_sources()))
            if event.observation:
                meet(event.observation)
                session.do_action(0)

    async def play():
        async with trialyard.Orchestrator(record=False) as yard:
            trial = await yard.start(environment=environment, actors={"ana": actor})
            assert isinstance(trial, trialyard.Trial)
            met["Trial"] = [name for name in dir(trialyard.Trial) if name[0] != "_"]
            assert (await trial).outcome == "finished"

    asyncio.run(play())
    return [f"{kind}: {' '.join(names)}" for kind, names in sorted(met.items())]


LISTS = [commands, limits, routes, wire, attributes]


@pytest.mark.parametrize("offered", LISTS)
def test_what_is_offered_is_as_listed(offered):
    assert list(offered()) == (HERE / f"{offered.__name__}.txt").read_text().splitlines()


if __name__ == "__main__":
    for offered in LISTS:
        (HERE / f"{offered.__name__}.txt").write_text("".join(f"{line}\n" for line in offered()))
