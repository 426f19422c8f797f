"""`trialyard services directory`: where services register, and `cogment://discover` asks."""

import os
from functools import partial
from pathlib import Path
from typing import Any

import click

from trialyard._cli.commands.services.flags import flag, service_flags, switch
from trialyard._cli.commands.services.serving import run_service
from trialyard._cli.options import command_settings
from trialyard._cli.project_option import refuse_project
from trialyard._rpc.directory.service import DirectoryOptions, serving_directory

_PORT = 9005
_PREFIX = "COGMENT_DIRECTORY_"
_FILE_VARIABLE = f"{_PREFIX}PERSISTENCE_FILE"


@click.command("directory")
@flag(
    "persistence_file",
    _FILE_VARIABLE,
    default=lambda: os.environ.get(_FILE_VARIABLE, ".cogment-directory-data"),  # it may be empty
    metavar="FILE",
    help="Keeps the entries over a restart. Empty for none.  [default: .cogment-directory-data]",
    show_default=False,
)
@flag(
    "registration_lag",
    f"{_PREFIX}REGISTRATION_LAG",
    type=click.IntRange(0, 86_400),
    default=0,
    metavar="SECONDS",
    help="How long an inquiry waits for a match.",
)
@switch("load_balancing", f"{_PREFIX}LOAD_BALANCING", help="List the least loaded, shuffled.")
@switch("check_on_inquire", f"{_PREFIX}CHECK_ON_INQUIRE", help="Check each match's health first.")
@switch("force_permanent", f"{_PREFIX}FORCE_PERMANENT", help="Never check or delete a new entry.")
@service_flags(_PREFIX, _PORT, registers=False)
@refuse_project
def command(persistence_file: str, **flags: Any) -> None:
    """Run a directory of services.

    Services register there, and the endpoint cogment://discover finds them.
    """
    path = Path(persistence_file) if persistence_file.strip() else None
    options = DirectoryOptions(persistence_file=path, **flags)
    run_service(partial(serving_directory, command_settings(), options), registers=False)
