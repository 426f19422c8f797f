"""gRPC calls and handlers, built from service descriptors, and explanations of their errors.

Generated `_pb2_grpc` modules would tie the package to one version of gRPC.
"""

import asyncio
from collections.abc import Callable, Iterable, Mapping
from operator import methodcaller
from typing import Any, NoReturn
from urllib.parse import quote

import grpc
from google.protobuf import descriptor_pb2, message_factory

from trialyard._base.certificates import tls_problem
from trialyard._base.endpoints import is_secure
from trialyard._base.limits import DEFAULT_LIMITS
from trialyard._links.grpc.channels import refuse_after_fork
from trialyard._links.grpc.tls import hung_up, tls_mismatch
from trialyard._wire import (
    cogment_pb2,
    control_pb2,
    datastore_pb2,
    directory_pb2,
    link_pb2,
    registry_pb2,
)

Metadata = Iterable[tuple[str, str | bytes]]
CallContext = Any
"""A `grpc.aio.ServicerContext`, which cannot be subscripted at run time on older versions."""

_serialize = methodcaller("SerializeToString")
_PRINTABLE = "".join(map(chr, range(32, 127)))


def _methods() -> dict[tuple[str, str], tuple[str, Any, Any]]:
    table = {}
    for module in (cogment_pb2, control_pb2, datastore_pb2, directory_pb2, link_pb2, registry_pb2):
        file = module.DESCRIPTOR
        for service in descriptor_pb2.FileDescriptorProto.FromString(file.serialized_pb).service:
            for call in service.method:
                streams = (call.client_streaming, call.server_streaming)
                described = file.services_by_name[service.name].methods_by_name[call.name]
                table[f"{file.package}.{service.name}", call.name] = (
                    "_".join("stream" if streaming else "unary" for streaming in streams),
                    message_factory.GetMessageClass(described.input_type),
                    message_factory.GetMessageClass(described.output_type),
                )
    return table


_METHODS = _methods()


def method(channel: grpc.aio.Channel, service: str, name: str) -> Any:
    """Return the callable of a method, such as `"cogmentAPI.TrialLifecycleSP", "StartTrial"`."""
    refuse_after_fork()
    shape, _, response = _METHODS[service, name]
    return getattr(channel, shape)(
        f"/{service}/{name}",
        request_serializer=_serialize,
        response_deserializer=response.FromString,
    )


def service_handler(
    service: str, handlers: Mapping[str, Callable[..., Any]]
) -> grpc.GenericRpcHandler:
    methods = {}
    for name, handler in handlers.items():
        shape, request, _ = _METHODS[service, name]
        methods[name] = getattr(grpc, f"{shape}_rpc_method_handler")(
            handler,
            request_deserializer=request.FromString,
            response_serializer=_serialize,
        )
    return grpc.method_handlers_generic_handler(service, methods)


def metadata_values(context: CallContext, key: str) -> list[str]:
    return [
        value.decode(errors="replace") if isinstance(value, bytes) else value
        for name, value in context.invocation_metadata() or ()
        if name == key
    ]


def metadata_value(context: CallContext, key: str) -> str:
    return next(iter(metadata_values(context, key)), "")


def trial_metadata(*trial_ids: str, user_id: str | None = None) -> list[tuple[str, str]]:
    """Build a call's metadata. It holds printable ASCII, so the rest is percent-encoded."""
    pairs = [("trial-id", trial_id) for trial_id in trial_ids]
    if user_id is not None:
        pairs.append(("user-id", user_id))
    return [(key, quote(value, safe=_PRINTABLE)) for key, value in pairs]


async def write_reply(context: CallContext, message: object) -> None:
    """Write one reply of a stream, without logging an error if the caller has just left."""
    try:
        await context.write(message)
    except grpc.aio.InternalError:
        # The write can fail just before gRPC cancels the handler, which ends this wait quietly.
        await asyncio.sleep(1)
        raise


async def refuse(context: CallContext, code: grpc.StatusCode, reason: object) -> NoReturn:
    """End a call with a reason, cut so that once percent-encoded it fits gRPC's 8 KB."""
    await context.abort(code, str(reason).encode()[:2_000].decode(errors="ignore"))
    raise AssertionError("abort() always raises")


def cause_of(error: grpc.aio.AioRpcError) -> str:
    """Return the innermost of gRPC's reasons for a failed connection, for use in a message."""
    details = error.details() or "no answer"
    if "ping timeout" in details or "keepalive watchdog timeout" in details:
        return "it stopped answering"
    cause = details.rpartition(": ")[2].removeprefix("Stream removed (")
    while cause.endswith(")") and cause.count(")") > cause.count("("):
        cause = cause[:-1]
    return cause


def connection_lost(error: grpc.aio.AioRpcError, endpoint: str) -> str:
    """Say why a participant's stream has failed."""
    return (
        f"the connection to {endpoint} was lost ({cause_of(error)}). Check that service and its "
        "log. `trialyard run --retries` plays such a trial again."
    )


async def why_unreached(
    error: grpc.aio.AioRpcError, endpoint: str, tried_tls: bool
) -> tuple[str, bool]:
    """Say why a service could not be called, and whether a later attempt may work."""
    if mismatch := await tls_mismatch(error, endpoint, tried_tls):
        return mismatch, False
    may_come_up = error.code() in (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED)
    return explain(error, endpoint), may_come_up


def explain(error: grpc.aio.AioRpcError, endpoint: str) -> str:
    """Say what went wrong with a call. gRPC's text only chooses the wording."""
    if error.code() is grpc.StatusCode.UNAVAILABLE:
        if problem := tls_problem(endpoint, error.details() or ""):
            return problem
        if hung_up(error) and is_secure(endpoint):
            advice = "If it wants mutual TLS, set TRIALYARD_TLS_CERT and TRIALYARD_TLS_KEY."
            return f"{endpoint} hung up at once. {advice}"
        if hung_up(error):
            return f"{endpoint} hung up at once. If it speaks TLS, write grpcs://, not grpc://."
        return f"{endpoint} cannot be reached ({cause_of(error)}). Check that it is running."
    if error.code() is grpc.StatusCode.UNIMPLEMENTED:
        return f"{endpoint} does not offer this service. Check the port, and what it serves."
    if error.code() is grpc.StatusCode.DEADLINE_EXCEEDED:
        return f"{endpoint} did not answer in time."
    if "larger than max" in (error.details() or ""):
        advice = f"Give both sides the same {DEFAULT_LIMITS.message_bytes.variable}."
        return f"A message to or from {endpoint} is over the limit: {error.details()}. {advice}"
    return error.details() or f"{endpoint} answered {error.code().name}."
