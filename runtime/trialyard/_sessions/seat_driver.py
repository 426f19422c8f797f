"""For seats that are not coroutines: a policy, a caller, a language model or a person."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any

from trialyard._sessions.actor import ActorSession
from trialyard._sessions.events import EventType, RecvEvent, RecvObservation


def gather(session: ActorSession, event: RecvEvent) -> None:
    """Add to what the session holds of the time since its last action."""
    if event.signals:
        session.signals += event.signals
    if event.rewards:
        session.reward += event.rewards[0].total
    elif (seen := event.observation) is not None:
        session._latest, session.info, session.choices = seen, seen.info, seen.choices
    elif (seen := event.view) is not None:
        session._latest = seen
        session.views.append(seen)
    elif event.messages:
        session.messages += event.messages


async def attend(
    session: ActorSession,
    hear: Callable[[RecvEvent], None],
    answer: Callable[[RecvObservation], Coroutine[Any, Any, None]],
) -> None:
    """`hear` gets every event at once. `answer` is cancelled when the trial moves on, or ends."""
    answering: asyncio.Task[None] | None = None
    session.start()
    try:
        async with asyncio.TaskGroup() as tasks:
            async for event in session.all_events():
                if answering and (event.observation or event.view):
                    answering.cancel()
                hear(event)
                if event.observation and event.type is EventType.ACTIVE:
                    answering = tasks.create_task(answer(event.observation))
            if answering:
                answering.cancel()
    except ExceptionGroup as group:
        raise group.exceptions[0] from None
