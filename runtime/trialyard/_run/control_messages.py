"""Options and results as the messages of `trialyard.v1.Control`, and back."""

import json
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any, cast

from google.protobuf import json_format
from google.protobuf.message import Message

from trialyard._base.errors import UsageError
from trialyard._base.faults import FailureKind
from trialyard._base.limits import Limits
from trialyard._core.outcomes import Failure, Outcome
from trialyard._project import Placement, Text
from trialyard._project.task_rows import TaskRow
from trialyard._run.options import TrialOptions
from trialyard._sessions.signals import SignalsLike, read_signals
from trialyard._spaces.values import decode_value, encode_value
from trialyard._store.results import Total, TrialResult, totals_of
from trialyard._store.samples import NO_VARIANT, SampleKey
from trialyard._wire import control_pb2 as wire
from trialyard._wire.value_pb2 import Value


def start_message(options: TrialOptions, seed: int | None, trial_id: str = "") -> wire.StartRequest:
    if options.functions:
        raise UsageError(
            "Another orchestrator cannot run a function of this process. "
            "Name one of its implementations."
        )
    if options.parent or options.debug:
        raise UsageError("Forks and --pdb run in this process, not at another orchestrator.")
    if options.keep_ticks:
        raise UsageError("Another orchestrator keeps the ticks itself: read them from its store.")
    key = options.key
    return wire.StartRequest(
        scenario=options.scenario,
        seed=seed,
        max_ticks=options.max_ticks,
        settings=[
            wire.Setting(path=path, text=value)
            if isinstance(value, Text)
            else wire.Setting(path=path, value=_value(value))
            for path, value in options.settings
        ],
        environment=_placement_message(options.environment) if options.environment else None,
        actors={name: _placement_message(each) for name, each in options.actors.items()},
        coaches={name: _placement_message(each) for name, each in options.coaches.items()},
        trial_id=trial_id,
        run=options.run,
        label=options.label,
        task=None if seed is None else key.task_of(seed),
        task_digest=key.task_digest,
        sample=key.sample,
        variant=key.variant,
        row=_row_message(options.row) if options.row else None,
    )


def options_of(message: wire.StartRequest) -> TrialOptions:
    return TrialOptions(
        remote=True,
        scenario=message.scenario or None,
        run=message.run or None,
        label=message.label or None,
        key=_sample_key(message) if message.task else SampleKey(),
        row=_row(message.row) if message.HasField("row") else None,
        max_ticks=message.max_ticks if message.HasField("max_ticks") else None,
        settings=tuple(
            (each.path, Text(each.text) if each.HasField("text") else _plain(each.value))
            for each in message.settings
        ),
        environment=_placement(message.environment) if message.HasField("environment") else None,
        actors={name: _placement(each) for name, each in message.actors.items()},
        coaches={name: _placement(each) for name, each in message.coaches.items()},
    )


def signal_messages(
    signals: SignalsLike, to: Iterable[str] | None, limits: Limits
) -> list[wire.OutsideSignal]:
    return [
        wire.OutsideSignal(
            text=each.text, source=each.source, data=Value.FromString(each.data or b""), to=each.to
        )
        for each in read_signals(signals, limits, to)
    ]


def signals_of(messages: Iterable[wire.OutsideSignal]) -> SignalsLike:
    return (
        {"text": each.text, "source": each.source, "data": _plain(each.data), "to": each.to or None}
        for each in messages
    )


def entry_message(result: TrialResult) -> wire.TrialEntry:
    return wire.TrialEntry(
        id=result.id,
        scenario=result.scenario,
        seed=result.seed,
        state=result.state,
        outcome=result.outcome,
        reason=result.reason,
        ticks=result.ticks,
        actors=result.returns,
        returns=result.returns.values(),
        teams=result.team_returns,
        team_returns=result.team_returns.values(),
        error=asdict(result.error) if result.error else None,
        warnings=result.warnings,
        totals=[each._asdict() for each in totals_of(result)],
        run=result.run,
        task=result.task,
        sample=result.sample,
        variant=json.dumps(result.variant),
    )


def result_of(entry: wire.TrialEntry) -> TrialResult:
    error = entry.error
    kind = cast(FailureKind, error.kind)
    failure = Failure(error.participant, error.tick, kind, error.message, error.traceback)
    return TrialResult(
        id=entry.id,
        scenario=entry.scenario or None,
        seed=entry.seed,
        state=entry.state,
        outcome=Outcome(entry.outcome) if entry.outcome else None,
        reason=entry.reason,
        ticks=entry.ticks,
        returns=dict(zip(entry.actors, entry.returns, strict=True)),
        team_returns=dict(zip(entry.teams, entry.team_returns, strict=True)),
        error=failure if entry.HasField("error") else None,
        warnings=list(entry.warnings),
        _totals=tuple(Total(t.actor, cast(Any, t.kind), t.name, t.value) for t in entry.totals),
        run=entry.run or None,
        task=entry.task or None,
        sample=entry.sample,
        variant=json.loads(entry.variant or NO_VARIANT),
    )


def _sample_key(message: wire.StartRequest) -> SampleKey:
    try:
        variant = json.dumps({**json.loads(message.variant or NO_VARIANT)}, allow_nan=False)
    except (ValueError, TypeError, RecursionError):
        raise UsageError("The request's variant is not a JSON object.") from None
    digest = message.task_digest or None
    return SampleKey(task=message.task, task_digest=digest, sample=message.sample, variant=variant)


def _row_message(row: TaskRow) -> wire.TaskRow:
    return wire.TaskRow(where=row.where, values=_value(row.values), separator=row.separator)


def _row(message: wire.TaskRow) -> TaskRow:
    values = _plain(message.values)
    if not isinstance(values, dict):
        raise UsageError("The request's task is not a mapping.")
    return TaskRow(message.where, values, message.separator)


def _placement_message(placement: Placement) -> wire.Placement:
    return wire.Placement(
        implementation=placement.implementation,
        endpoint=placement.endpoint,
        config=None if placement.config is None else _value(placement.config),
    )


def _placement(message: wire.Placement) -> Placement:
    return Placement(message.implementation, message.endpoint, _plain(message.config))


def _value(value: object) -> Value:
    if isinstance(value, Message):
        value = json_format.MessageToDict(value, preserving_proto_field_name=True)
    return Value.FromString(encode_value(value))


def _plain(value: Value) -> Any:
    try:
        return decode_value(value.SerializeToString())
    except ValueError as error:
        raise UsageError(f"The request holds a malformed value: {error}.") from None
