"""`trialyard services`: a stand-in for Cogment's own command, with its flags and variables."""

import click

from trialyard._base.errors import UsageError, suggest
from trialyard._cli.commands.services import datastore, directory, orchestrator, registry

_ALIASES = {"registry": "model_registry", "datastore": "trial_datastore", "proxy": "web_proxy"}


class _ServicesGroup(click.Group):
    """A group that knows Cogment's aliases, and refuses its web proxy by name."""

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        name = _ALIASES.get(cmd_name, cmd_name)
        if name in self.commands or name.startswith("-") or ctx.resilient_parsing:
            return self.commands.get(name)
        if name == "web_proxy":
            raise UsageError(
                "trialyard has no `services web_proxy`. `trialyard web` opens trials to HTTP."
            )
        raise UsageError(f'There is no service "{cmd_name}". {suggest(name, self.commands)}')


@click.group("services", cls=_ServicesGroup)
def command() -> None:
    """Run one of Cogment's services, with the flags and variables of `cogment services`."""


command.add_command(directory.command)
command.add_command(orchestrator.command)
command.add_command(registry.command)
command.add_command(datastore.command)
