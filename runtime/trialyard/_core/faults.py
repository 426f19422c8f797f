"""The faults and warnings that the rules find by themselves, with their wording."""

from dataclasses import replace

from trialyard._base.discovery_queries import is_discovery
from trialyard._base.endpoints import CLIENT
from trialyard._base.faults import Fault, FaultCode
from trialyard._core.frozen_texts import action_refused
from trialyard._core.outcomes import Failure
from trialyard._core.replay import Divergence
from trialyard._core.spec import ActorSpec, CoachSpec, ParticipantSpec, TrialSpec
from trialyard._core.warnings import TrialWarning, WarningCode

# Faults

RETURNED_EARLY = Fault(
    "code", "its code returned before the trial was over. Keep reading session.all_events()."
)
NEVER_ENDED = Fault("code", "its code returned without calling session.end().")
NEVER_STARTED = Fault("code", "its code returned without calling session.start().")
NEVER_DONE = Fault("timeout", "it never said that it was done sending.")
MISSING_OBSERVATION = Fault("code", "it sent no observation for an actor that must act.")


def absent(participant: ParticipantSpec, reached: bool) -> Fault:
    seconds = participant.connection_timeout
    advice = "or raise initial_connection_timeout."
    if reached:
        if participant.start_timeout is not None:
            seconds, advice = participant.start_timeout, "or raise response_timeout."
        message = f"it did not start within {seconds:g} s. Call session.start() first, {advice}"
        return Fault("timeout", message)
    if participant.endpoint == CLIENT:
        message = f"nobody joined its seat within {seconds:g} s. Use `trialyard join`, {advice}"
        return Fault("timeout", message)
    if is_discovery(participant.endpoint):
        message = (
            f"the directory listed no service for it that answered within {seconds:g} s. "
            f"Start `trialyard serve --directory URL`, {advice}"
        )
        return Fault("connection", message)
    message = (
        f"{participant.endpoint or 'it'} could not be reached within {seconds:g} s. "
        f"Start `trialyard serve` there, {advice}"
    )
    return Fault("connection", message)


def orchestrator_stalled(peer: str, seconds: float) -> Fault:
    message = (
        f'it was paused for {seconds:.0f} s, and its connection to "{peer}" did not last. '
        "Raise --liveness on both sides to ride out such a pause."
    )
    return Fault("connection", message, code=FaultCode.ORCHESTRATOR_STALLED)


def late_actor(actor: ActorSpec, in_vector: bool = False) -> Fault:
    advice = "" if actor.optional or in_vector else ", or make the actor optional"
    seconds = actor.response_timeout
    if isinstance(actor, CoachSpec):
        message = f"it neither accepted nor acted within {seconds:g} s. Raise its response_timeout."
        return Fault("timeout", message)
    message = f"it sent no action within {seconds:g} s. Raise response_timeout{advice}."
    return Fault("timeout", message)


def late_environment(environment: ParticipantSpec, last: bool) -> Fault:
    advice = "Answer the actions of an ENDING event too, or raise" if last else "Raise"
    seconds = environment.response_timeout
    message = f"it sent no observations within {seconds:g} s. {advice} response_timeout."
    return Fault("timeout", message)


def bad_action(seat: str, reason: object) -> Fault:
    return action_refused(f'"{seat}" sent a bad action: {reason}')


def with_sender(fault: Fault, seat: str, sender: str) -> Fault:
    """If this is `bad_action` for the seat, name who really sent it. Only its text says whose."""
    blamed = bad_action(seat, "").message
    if fault.code is not FaultCode.ACTION_REFUSED or not fault.message.startswith(blamed):
        return fault
    return replace(fault, message=bad_action(sender, fault.message.removeprefix(blamed)).message)


def missed_tick(tick: int, interval: float) -> Fault:
    return Fault("timeout", f"it missed tick {tick}, of {interval:g} s.")


def not_reading(participant: ParticipantSpec) -> Fault:
    message = (
        f"it left its events unread for {participant.response_timeout:g} s. "
        "Keep reading session.all_events(), or raise response_timeout."
    )
    return Fault("timeout", message)


def inactive(spec: TrialSpec) -> Fault:
    message = (
        f"the trial was waiting for it after {spec.max_inactivity:g} s of inactivity. "
        "Raise max_inactivity, or set it to 0."
    )
    return Fault("timeout", message)


# Warnings


def send_dropped(sender: str, tick: int, what: str) -> TrialWarning:
    text = f'At tick {tick}, "{sender}" sent {what}: dropped.'
    return TrialWarning(WarningCode.SEND_DROPPED, text, sender, tick)


def part_dropped(sender: str, tick: int, part: str, problem: str) -> TrialWarning:
    text = (
        f'At tick {tick}, "{sender}" sent a reward whose part, {part!r:.80}, {problem}. '
        "The reward counts without its name."
    )
    return TrialWarning(WarningCode.SEND_DROPPED, text, sender, tick)


def parts_not_delivered(actor: str) -> TrialWarning:
    text = (
        f'"{actor}" gets its rewards without the names of their parts, since '
        "Cogment's protocol cannot carry those. The record has them."
    )
    return TrialWarning(WarningCode.SEND_DROPPED, text, actor)


def optional_actor_failed(failure: Failure) -> TrialWarning:
    name, tick = failure.participant, failure.tick
    text = f'"{name}" failed at tick {tick}, but is optional: {failure.message}'
    text = f"{text}\n{failure.traceback}".rstrip()
    return TrialWarning(WarningCode.OPTIONAL_ACTOR_FAILED, text, name, tick)


LATE_TICKS_BEFORE_WARNING = 3


def behind_the_pace(actor: ActorSpec, tick: int, interval: float) -> TrialWarning:
    text = (
        f'By tick {tick}, "{actor.name}" had missed three ticks in a row, of {interval:g} s each. '
        "Raise tick_interval, or give it a default_action."
    )
    return TrialWarning(WarningCode.BEHIND_THE_PACE, text, actor.name, tick)


def model_fell_back(actor: ActorSpec, tick: int, reason: str) -> TrialWarning:
    played = "a neutral action" if actor.default_action is None else "its default action"
    text = (
        f'"{actor.name}" had no usable answer from its model, first at tick {tick}, '
        f"and fell back to {played}. {reason}"
    )
    return TrialWarning(WarningCode.MODEL_FELL_BACK, text.rstrip(), actor.name, tick)


def coach_fell_back(coach: str, tick: int, reason: str) -> TrialWarning:
    text = (
        f'"{coach}" had no usable answer from its model, first at tick {tick}, '
        f"and so accepted. {reason}"
    )
    return TrialWarning(WarningCode.MODEL_FELL_BACK, text.rstrip(), coach, tick)


def fork_diverged(divergence: Divergence) -> TrialWarning:
    text = f"The environment no longer plays as it did in the parent trial. {divergence}"
    return TrialWarning(WarningCode.FORK_DIVERGED, text, tick=divergence.tick)
