"""What a seat that is played in text, by a language model or a person, reads from its session."""

from collections.abc import Iterator

from trialyard._sessions.actor import ActorSession
from trialyard._sessions.events import RecvEvent, RecvObservation
from trialyard._sessions.internals import action_space_of
from trialyard._spaces import text_form
from trialyard._spaces.legal_actions import LegalActions


def legal_actions(session: ActorSession, seen: RecvObservation | None = None) -> LegalActions:
    """The actions that answer an observation or, with none, all of the seat's space."""
    space = action_space_of(session)
    return LegalActions(space, seen.choices if seen else {}, session._limits)


def observation_legend(session: ActorSession) -> str:
    """What the comments of a proto say about the seat's observations."""
    return text_form.legend(session._classes[session.actor_class].observation.model)


def news_in(event: RecvEvent) -> Iterator[str]:
    """Yield an event's signals, messages and view as text."""
    for signal in event.signals:
        yield text_form.signal_text(signal.source, signal.text, signal.data)
    for message in event.messages:
        yield text_form.message_text(message.sender_name, message.payload)
    if event.view:
        yield text_form.view_text(event.view.observation, event.view.info)
