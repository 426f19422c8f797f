"""`trialyard services orchestrator`: an orchestrator with no project, and Cogment's flags."""

import os
import ssl
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import click
import grpc

from trialyard._base.certificates import Identity, authorities, own_identity
from trialyard._base.discovery_queries import ServiceKind, is_discovery
from trialyard._base.endpoints import normalise_endpoint, service_url
from trialyard._base.errors import UsageError
from trialyard._base.extras import require
from trialyard._base.settings import Settings, unless_off
from trialyard._cli.commands.services.flags import flag, log_flags, start_service_log, switch
from trialyard._cli.logs import log
from trialyard._cli.options import (
    DEFAULT_PORT,
    PORT,
    admission_options,
    binding_options,
    command_settings,
    fault_options,
)
from trialyard._cli.project_option import project_path
from trialyard._cli.registration import cogment_registration_flags, registrar
from trialyard._cli.servers import Listener, orchestrating, until_drained
from trialyard._cli.shutdown import Shutdown, run_and_exit
from trialyard._links.discovery import DirectoryClient
from trialyard._links.grpc.server import Server
from trialyard._links.metrics import MetricsServer
from trialyard._project import read_parameter_file
from trialyard._project.cogment_files import read_spec_types
from trialyard._rpc.services import register_orchestrator
from trialyard._rpc.web.origins import ORIGINS_FLAG, AllowedOrigins
from trialyard._run.runner import Runner

_PEM_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def _web_port(value: object) -> int:
    return int(PORT(unless_off(str(value)) or 0))


@click.command("orchestrator")
@flag(
    "lifecycle_port",
    "COGMENT_LIFECYCLE_PORT",
    "TRIAL_LIFECYCLE_PORT",
    type=PORT,
    default=DEFAULT_PORT,
    metavar="N",
    help="For controllers. 0 picks a free one.",
)
@flag(
    "actor_port",
    "COGMENT_ACTOR_PORT",
    "TRIAL_ACTOR_PORT",
    type=PORT,
    default=DEFAULT_PORT,
    metavar="N",
    help="For client actors.",
)
@flag(
    "actor_web_port",
    "COGMENT_WEB_PROXY_PORT",
    type=_web_port,
    default=0,
    metavar="N",
    help="Offer the actor port to browsers here, as gRPC-Web. 0 for none.",
)
@click.option("--actor_http_port", type=_web_port, default=0, hidden=True)  # its former name
@flag(
    "actor_web_origins",
    "TRIALYARD_ACTOR_WEB_ORIGINS",
    multiple=True,
    metavar="ORIGIN,...",
    help="The sites whose pages may call, besides those on loopback.",
)
@flag("params", "COGMENT_DEFAULT_PARAMS_FILE", metavar="FILE", help="The default parameters.")
@flag("pre_trial_hooks", multiple=True, metavar="URL,...", help="Called in this order.")
@flag("status_file", metavar="FILE", help="Gets I when starting, R when ready, T when stopped.")
@flag(
    "gc_frequency",
    type=click.IntRange(min=0),
    default=10,
    metavar="N",
    help="The ids of ended trials are freed every N starts.",
)
@flag("private_key", "COGMENT_PRIVATE_KEY_FILE", type=_PEM_FILE, help="For mutual TLS: our key.")
@flag("root_cert", "COGMENT_ROOT_CERT_FILE", type=_PEM_FILE, help="Who signs for our peers.")
@flag("trust_chain", "COGMENT_TRUST_CHAIN_FILE", type=_PEM_FILE, help="Our certificates.")
@flag(
    "prometheus_port",
    "COGMENT_ORCHESTRATOR_PROMETHEUS_PORT",
    "PROMETHEUS_PORT",
    type=PORT,
    default=0,
    metavar="N",
    help="Serve Prometheus metrics here. 0 for none.",
)
@cogment_registration_flags("COGMENT_ORCHESTRATOR_")
@switch(
    "directory_auto_register",
    "COGMENT_ORCHESTRATOR_DIRECTORY_AUTO_REGISTER",
    default=True,
    help="Register at the directory, besides asking it.",
)
@log_flags
@click.option(
    "--store", type=click.Path(path_type=Path), metavar="FILE", help="Record trials here."
)
@admission_options
@binding_options
@fault_options
def command(
    lifecycle_port: int,
    actor_port: int,
    actor_web_port: int,
    actor_http_port: int,
    actor_web_origins: tuple[str, ...],
    params: str | None,
    pre_trial_hooks: tuple[str, ...],
    status_file: str | None,
    gc_frequency: int,
    private_key: Path | None,
    root_cert: Path | None,
    trust_chain: Path | None,
    prometheus_port: int,
    directory_auto_register: bool,
    store: Path | None,
) -> None:
    """Run an orchestrator like Cogment's, which hosts no code.

    With --store, --project names the types of the trials' payloads, which are otherwise kept as
    bytes. A trialyard participant that has other types then fails its trial.
    """
    start_service_log()
    types = read_spec_types(project_path()) if store and project_path() else None
    if project_path() and not store:
        log.warning("--project has no effect without --store.")
    settings = command_settings()
    report = _status_reporter(status_file)
    report(b"I")
    defaults = read_parameter_file(Path(params), settings.limits) if params else None
    hooks = [_hook(hook, settings) for hook in _items(pre_trial_hooks)]
    as_server, as_client = _credentials(private_key, root_cert, trust_chain)
    web_port, origins = actor_http_port or actor_web_port, AllowedOrigins(_items(actor_web_origins))
    if web_port:
        require("web", "uvicorn", "starlette", "websockets")
    elif actor_web_origins:
        raise UsageError(f"{ORIGINS_FLAG} has no effect without --actor_web_port.")
    listed = registrar(directory_auto_register)

    async def serve(shutdown: Shutdown) -> int:
        runner = Runner(settings, store=store, record=store is not None)
        engine = runner.open(sweep_every=gc_frequency, credentials=as_client).engine
        ports = [
            (Server(settings, credentials=as_server), port)
            for port in dict.fromkeys([lifecycle_port, actor_port])
        ]
        readers = register_orchestrator(
            engine,
            None,
            ports[0][0],
            actor_server=ports[-1][0],
            defaults=defaults,
            hooks=hooks,
            types=types,
        )
        listeners: list[tuple[Listener, int]] = [*ports]
        if web_port:
            from trialyard._rpc.web.server import GrpcWebServer

            tls = _web_tls(settings, private_key, root_cert, trust_chain)
            listeners.append((GrpcWebServer(ports[-1][0], settings, origins, tls), web_port))
        if prometheus_port:
            metrics = MetricsServer(engine.metrics.collect, settings)
            listeners.append((metrics, prometheus_port))
        async with orchestrating(runner, listeners):
            async with (
                listed(ports[0][0], [(ServiceKind.LIFECYCLE, {})]),
                listed(ports[-1][0], [(ServiceKind.ACTSERVICE, {})]),
            ):
                log.info("Trial Lifecycle service active on %s", ports[0][0].url)
                report(b"R")
                await shutdown.requested.wait()
            await until_drained(shutdown, engine, [server for server, _ in ports], readers)
        report(b"T")
        return 0

    run_and_exit(serve)


def _items(values: tuple[str, ...]) -> list[str]:
    return ",".join(values).replace(",", " ").split()


def _hook(endpoint: str, settings: Settings) -> str:
    if not is_discovery(endpoint):
        return service_url(endpoint)
    DirectoryClient(settings)  # which refuses now, and not at each trial, if none is named
    return normalise_endpoint(endpoint)


def _status_reporter(path: str | None) -> Callable[[bytes], None]:
    """Return a writer for the status file. That may be a named pipe, so it is opened once."""
    if not path:
        return lambda letter: None
    try:
        file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666)
    except OSError as error:
        raise UsageError(f"The status file {path} cannot be written: {error.strerror}.") from None

    def report(letter: bytes) -> None:
        with suppress(BrokenPipeError):  # a launcher may stop reading once we are ready
            os.write(file, letter)

    return report


def _credentials(
    key: Path | None, root: Path | None, chain: Path | None
) -> tuple[grpc.ServerCredentials | None, grpc.ChannelCredentials | None]:
    if not (key or root or chain):
        return None, None
    if not (key and root and chain):
        raise UsageError("Mutual TLS needs all of --private_key, --root_cert and --trust_chain.")
    root_pem = authorities(root, "--root_cert")
    key_pem, chain_pem = Identity(chain, key).pems()
    return (
        grpc.ssl_server_credentials([(key_pem, chain_pem)], root_pem, require_client_auth=True),
        grpc.ssl_channel_credentials(root_pem, key_pem, chain_pem),
    )


def _web_tls(
    settings: Settings, key: Path | None, root: Path | None, chain: Path | None
) -> ssl.SSLContext | None:
    """Secure the web port as the gRPC ports are, so that it is no way round mutual TLS."""
    if not (key and root and chain):
        return identity.server_context() if (identity := own_identity(settings)) else None
    context = Identity(chain, key).server_context()
    context.load_verify_locations(cadata=authorities(root, "--root_cert").decode("ascii", "ignore"))
    context.verify_mode = ssl.CERT_REQUIRED
    return context
