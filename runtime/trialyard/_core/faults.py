"""The words for each fault that the rules find by themselves."""

from trialyard._base.endpoints import CLIENT
from trialyard._base.faults import Fault
from trialyard._core.spec import ActorSpec, ParticipantSpec, TrialSpec

RETURNED = Fault(
    "code", "its code returned before the trial was over. Keep reading session.all_events()."
)
NEVER_ENDED = Fault("code", "its code returned without calling session.end().")
NEVER_STARTED = Fault("code", "its code returned without calling session.start().")
NEVER_DONE = Fault("timeout", "it never said that it was done sending.")
SPEAKS_COGMENT = "speaks Cogment's protocol, which cannot carry the seed, info, choices or signals."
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
    return Fault(
        "connection",
        f"{participant.endpoint or 'it'} could not be reached within {seconds:g} s. "
        f"Start `trialyard serve` there, {advice}",
    )


def given_up_on(name: str, seconds: float) -> Fault:
    message = (
        f'it was paused for {seconds:.0f} s, and its connection to "{name}" did not last. '
        "Raise --liveness on both sides to ride out such a pause."
    )
    return Fault("connection", message, ours=True)


def late_actor(actor: ActorSpec) -> Fault:
    advice = "" if actor.optional else ", or make the actor optional"
    return Fault(
        "timeout",
        f"it sent no action within {actor.response_timeout:g} s. Raise response_timeout{advice}.",
    )


def missed_tick(tick: int, interval: float) -> str:
    return f"it missed tick {tick}, of {interval:g} s."


def behind_the_pace(actor: ActorSpec, tick: int, interval: float) -> str:
    return (
        f'By tick {tick}, "{actor.name}" had missed three ticks in a row, of {interval:g} s each. '
        "Raise tick_interval, or give it a default_action."
    )


def late_environment(environment: ParticipantSpec, last: bool) -> Fault:
    advice = "Answer the actions of an ENDING event too, or raise" if last else "Raise"
    seconds = environment.response_timeout
    return Fault(
        "timeout", f"it sent no observations within {seconds:g} s. {advice} response_timeout."
    )


def not_reading(participant: ParticipantSpec) -> Fault:
    return Fault(
        "timeout",
        f"it left its events unread for {participant.response_timeout:g} s. "
        "Keep reading session.all_events(), or raise response_timeout.",
    )


def inactive(spec: TrialSpec) -> Fault:
    return Fault(
        "timeout",
        f"the trial was waiting for it after {spec.max_inactivity:g} s of inactivity. "
        "Raise max_inactivity, or set it to 0.",
    )


def fell_back(actor: ActorSpec, tick: int, reason: str) -> str:
    played = "a neutral action" if actor.default_action is None else "its default action"
    return (
        f'"{actor.name}" had no usable answer from its model, first at tick {tick}, '
        f"and fell back to {played}. {reason}"
    ).rstrip()
