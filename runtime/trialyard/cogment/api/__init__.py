"""Cogment's generated modules, such as `common_pb2` and `agent_pb2_grpc`, as views of ours.

Cogment divides the same messages among other files, so the modules are assembled on import.
"""

import sys
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any, cast

import grpc
from google.protobuf.descriptor import ServiceDescriptor

from trialyard._links.grpc.rpc import method, service_handler
from trialyard._wire import cogment_pb2, cogment_v1_pb2, datastore_pb2, directory_pb2, registry_pb2


def _declared(*modules: ModuleType) -> dict[str, Any]:
    """Return the descriptors of these modules' messages, enums and services, by name."""
    return {
        name: descriptor
        for file in (module.DESCRIPTOR for module in modules)
        for kind in (file.message_types_by_name, file.enum_types_by_name, file.services_by_name)
        for name, descriptor in kind.items()
    }


def _files() -> dict[str, list[Any]]:
    """Return what each of Cogment's files declares. `common` has all that no other does."""
    rest = _declared(cogment_pb2, cogment_v1_pb2)

    def take(*starts: str, end: str = "") -> list[Any]:
        names = [name for name in rest if name.startswith(starts or "") and name.endswith(end)]
        return [rest.pop(name) for name in names]

    return {
        "datalog": take("DatalogSP")
        + take(end="_v1")
        + take("DatalogSample", "RunTrial", "Sample"),
        "agent": take("ServiceActorSP"),
        "environment": take("EnvironmentSP", "EnvRun", "EnvInitial", "ObservationSet", "ActionSet"),
        "hooks": take("TrialHooksSP", "PreTrialParams"),
        "orchestrator": take(
            "ClientActorSP", "TrialLifecycleSP", "TrialStart", "Terminate", "TrialInfo", "TrialList"
        ),
        "common": list(rest.values()),
        "directory": list(_declared(directory_pb2).values()),
        "model_registry": list(_declared(registry_pb2).values()),
        "trial_datastore": list(_declared(datastore_pb2).values()),
    }


def _grpc_names(service: ServiceDescriptor) -> dict[str, Any]:
    """Return what gRPC's compiler would generate for a service."""
    names = [each.name for each in service.methods]

    def connect(self: Any, channel: Any) -> None:
        vars(self).update({name: method(channel, service.full_name, name) for name in names})

    def add_to_server(servicer: Any, server: Any) -> None:
        handlers = {name: getattr(servicer, name) for name in names}
        server.add_generic_rpc_handlers([service_handler(service.full_name, handlers)])

    def without_channel(name: str) -> Any:
        def call(request: object, target: str, **options: Any) -> Any:
            return method(cast(Any, _NoChannel()), service.full_name, name)(
                request, target, **options
            )

        return staticmethod(call)

    stub, servicer = f"{service.name}Stub", f"{service.name}Servicer"
    return {
        stub: type(stub, (), {"__init__": connect}),
        servicer: type(servicer, (), dict.fromkeys(names, _unimplemented)),
        f"add_{servicer}_to_server": add_to_server,
        service.name: type(service.name, (), {name: without_channel(name) for name in names}),
    }


class _NoChannel:
    """Stands for a channel, and makes the calls of `grpc.experimental`, which take a target."""

    def __getattr__(self, shape: str) -> Any:
        call = getattr(import_module("grpc.experimental"), shape)
        return lambda path, **codecs: partial(call, method=path, **codecs)


def _unimplemented(self: object, request: object, context: Any) -> None:
    context.set_code(grpc.StatusCode.UNIMPLEMENTED)
    raise NotImplementedError("This servicer does not implement the method.")


def _add_module(name: str, contents: dict[str, Any]) -> None:
    module = ModuleType(f"{__name__}.{name}")
    vars(module).update(contents)
    globals()[name] = sys.modules[module.__name__] = module


def _add_modules() -> None:
    ours: dict[str, Any] = {}
    for module in (cogment_pb2, cogment_v1_pb2, datastore_pb2, directory_pb2, registry_pb2):
        ours |= vars(module)
    for file, descriptors in _files().items():
        messages = {"DESCRIPTOR": descriptors[0].file}
        services: dict[str, Any] = {}
        for descriptor in descriptors:
            if hasattr(descriptor, "methods"):
                services |= _grpc_names(descriptor)
            else:
                names = [descriptor.name, *getattr(descriptor, "values_by_name", ())]
                messages |= {name: ours[name] for name in names}
        _add_module(f"{file}_pb2", messages)
        _add_module(f"{file}_pb2_grpc", services)


_add_modules()
