"""Conversions between Cogment's `TrialParams` and `TrialSpec`, and calls to pre-trial hooks."""

from collections.abc import Sequence
from math import ceil, isfinite

import grpc

from trialyard._base.discovery_queries import ServiceKind
from trialyard._base.endpoints import normalise_endpoint
from trialyard._base.errors import PeerError, UsageError
from trialyard._base.limits import Limits
from trialyard._base.settings import Settings
from trialyard._core.spec import ActorSpec, DatalogSpec, ParticipantSpec, TrialSpec, cast_mistakes
from trialyard._links.cogment.liveness import LivenessProbe
from trialyard._links.cogment.messages import content_of, serialized
from trialyard._links.discovery import resolve
from trialyard._links.grpc.channels import open_channel, token_metadata
from trialyard._links.grpc.rpc import explain, method, trial_metadata
from trialyard._wire import cogment_pb2 as wire

HOOK_SECONDS = 60.0
_UINT32_MAX = 2**32 - 1


def spec_of(params: wire.TrialParams, limits: Limits) -> TrialSpec:
    """Convert parameters to a spec. Raises `UsageError` if no trial could have them."""
    environment = params.environment
    spec = TrialSpec(
        environment=ParticipantSpec(
            name=environment.name or "env",
            implementation=environment.implementation,
            endpoint=normalise_endpoint(environment.endpoint),
            config=content_of(environment, "config"),
        ),
        actors=tuple(
            ActorSpec(
                name=actor.name,
                actor_class=actor.actor_class,
                implementation=actor.implementation,
                endpoint=normalise_endpoint(actor.endpoint),
                config=content_of(actor, "config"),
                connection_timeout=_seconds(actor.initial_connection_timeout),
                response_timeout=_seconds(actor.response_timeout),
                optional=actor.optional,
                default_action=content_of(actor, "default_action"),
            )
            for actor in params.actors
        ),
        max_ticks=params.max_steps and params.max_steps + 1,
        max_inactivity=params.max_inactivity,
        trial_config=content_of(params, "trial_config"),
        properties=dict(params.properties),
        datalog=DatalogSpec(
            endpoint=normalise_endpoint(params.datalog.endpoint),
            exclude_fields=tuple(params.datalog.exclude_fields),
            buffered_ticks=params.nb_buffered_ticks,
        ),
    )
    for _, mistake in cast_mistakes(spec, limits):
        raise UsageError(f"Bad trial parameters: {mistake}")
    return spec


def params_of(spec: TrialSpec) -> wire.TrialParams:
    environment = spec.environment
    return wire.TrialParams(
        trial_config=serialized(spec.trial_config),
        datalog=wire.DatalogParams(
            endpoint=spec.datalog.endpoint, exclude_fields=spec.datalog.exclude_fields
        ),
        environment=wire.EnvironmentParams(
            name=environment.name,
            endpoint=environment.endpoint,
            implementation=environment.implementation,
            config=serialized(environment.config),
        ),
        actors=[
            wire.ActorParams(
                name=actor.name,
                actor_class=actor.actor_class,
                endpoint=actor.endpoint,
                implementation=actor.implementation,
                config=serialized(actor.config),
                initial_connection_timeout=actor.connection_timeout,
                response_timeout=actor.response_timeout,
                optional=actor.optional,
                default_action=serialized(actor.default_action),
            )
            for actor in spec.actors
        ],
        max_steps=min(max(spec.max_ticks - 1, 0), _UINT32_MAX),
        max_inactivity=min(ceil(spec.max_inactivity), _UINT32_MAX),
        nb_buffered_ticks=spec.datalog.buffered_ticks,
        properties=spec.properties,
    )


async def through_hooks(
    params: wire.TrialParams,
    hooks: Sequence[str],
    trial_id: str,
    user_id: str,
    settings: Settings,
    credentials: grpc.ChannelCredentials | None,
) -> wire.TrialParams:
    metadata = (*trial_metadata(trial_id, user_id=user_id), *token_metadata(settings))
    for written in hooks:
        hook = await resolve(written, ServiceKind.PREHOOK, settings)  # each time, as it may move
        async with (
            open_channel(hook, settings, credentials) as channel,
            LivenessProbe(channel, hook, settings, credentials) as probe,
        ):
            call = method(channel, "cogmentAPI.TrialHooksSP", "OnPreTrial")
            try:
                request = wire.PreTrialParams(params=params)
                reply = call(request, metadata=metadata, timeout=HOOK_SECONDS)
                params = (await probe.guard(reply)).params
            except grpc.aio.AioRpcError as error:
                reason = explain(error, hook)
                raise PeerError(f"The pre-trial hook at {hook} failed: {reason}") from None
    return params


def _seconds(timeout: float) -> float:
    return timeout if isfinite(timeout) and timeout > 0 else 0
