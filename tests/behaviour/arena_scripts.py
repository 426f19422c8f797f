"""The participants' side of the suite. It runs in the test's process or in a server.

Both sides share a folder. A participant leaves what it saw there, and flags in it set the order.
"""

import asyncio
import importlib
import pickle
from dataclasses import dataclass, field
from pathlib import Path

from arena_pb2 import Move, Note, Sight

import trialyard

PATIENCE = 60
_records = {}


@dataclass
class Record:
    events: list = field(default_factory=list)
    types: list = field(default_factory=list)
    notes: list = field(default_factory=list)
    outcome: str | None = None
    flags: tuple = ()
    over: bool = False

    def only(self, kind):
        return [event[1:] for event in self.events if event[0] == kind]


async def scripted(session):
    module, name = session.config.script.split(":")
    record = _records[session] = Record()
    try:
        await getattr(importlib.import_module(module), name)(session)
    finally:
        del _records[session]
        record.outcome, record.over = session.outcome, session.is_trial_over()
        if isinstance(session, trialyard.ActorSession):
            record.flags = session.terminated, session.truncated
        save(session, record)


def save(session, record):
    draft = Path(session.config.folder, f"{session.name}.draft")
    draft.write_bytes(pickle.dumps(record))
    draft.rename(draft.with_suffix(".record"))


def note(session, value):
    _records[session].notes.append(value)


def raise_flag(session, name):
    Path(session.config.folder, name).touch()


async def flag(session, name):
    await appeared(Path(session.config.folder, name))


async def appeared(path):
    await until(path.exists)
    return path


async def until(condition):
    async with asyncio.timeout(PATIENCE):
        while not condition():
            await asyncio.sleep(0.003)


async def events(session):
    """`all_events`, with each event put on record."""
    record = _records[session]
    async for event in session.all_events():
        record.events.append(_summary(event))
        record.types.append(event.type.name)
        yield event


async def action_sets(session):
    async for event in events(session):
        if event.actions:
            yield event.actions[0].tick_id


async def turns(session):
    """Start an actor, and yield each observation that asks for an action."""
    session.start()
    async for event in events(session):
        if event.observation and event.type is trialyard.EventType.ACTIVE:
            yield event.observation


def _summary(event):
    if seen := event.observation or event.view:
        return "view" if event.view else "observation", seen.tick_id, _content(seen.observation)
    if event.actions:
        moves = [
            _content(each.action) if each.status.name == "ACTIVE" else each.status.name
            for each in event.actions
        ]
        assert all(each.action is None for each in event.actions if each.status.name != "ACTIVE")
        return "actions", event.actions[0].tick_id, moves
    if event.rewards:
        [reward] = event.rewards
        return "reward", reward.tick_id, reward.total
    if event.messages:
        [message], payload = event.messages, Note()
        assert message.payload.Unpack(payload)
        return "message", message.tick_id, message.sender_name, message.receiver_name, payload.text
    return ("final",)


def _content(value):
    return value.number if isinstance(value, Sight | Move) else value


def everyone(number):
    return [("*", Sight(number=number))]


async def counter(session):
    """The usual environment: observation t is the number t, and it never ends by itself."""
    session.start(everyone(0))
    async for tick in action_sets(session):
        session.produce_observations(everyone(tick + 1))


async def ends_at_once(session):
    session.start(everyone(0))
    async for _ in action_sets(session):
        session.end(everyone(1))


async def echo(session):
    """The usual actor: it answers with the number that it saw."""
    async for seen in turns(session):
        session.do_action(Move(number=seen.observation.number))


async def mute(session):
    async for _ in turns(session):
        raise_flag(session, f"{session.name} was asked")
