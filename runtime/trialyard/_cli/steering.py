"""Helpers for the commands that query an orchestrator or steer a live trial."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import click

from trialyard._base.errors import UsageError
from trialyard._cli import output
from trialyard._cli.options import combined, command_settings

if TYPE_CHECKING:
    from trialyard._run.control_client import ControlClient, RemoteTrial

T = TypeVar("T")


signal_options = combined(
    click.option(
        "--to", multiple=True, metavar="NAME", help="An addressee. Repeatable.  [default: all]"
    ),
    click.option("--source", default="", metavar="TEXT", help="Where the news is from."),
    click.option("--data", metavar="JSON", help="Side data, given to each signal."),
)


def signals_of(texts: Sequence[str], source: str, data: str | None) -> list[dict[str, Any]]:
    try:
        value = None if data is None else json.loads(data)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"--data is not JSON ({error}). Write it as '{{\"level\": 3}}'.") from None
    return [{"text": text, "source": source, "data": value} for text in texts]


def control_client(url: str) -> "ControlClient":
    from trialyard._run.control_client import ControlClient

    return ControlClient(url, command_settings())


def ask(url: str, question: Callable[["ControlClient"], Awaitable[T]]) -> T:
    """Connect to an orchestrator, run one coroutine with its client, and return the result."""

    async def connected() -> T:
        async with control_client(url) as client:
            return await question(client)

    return asyncio.run(connected())


def steer(url: str, trial: str, work: Callable[["RemoteTrial"], Awaitable[T]]) -> T:
    """As `ask`, with a handle on one of the orchestrator's trials."""
    from trialyard._run.control_client import RemoteTrial

    return ask(url, lambda client: work(RemoteTrial(client, trial)))


def say_tick(item: Mapping[str, Any]) -> None:
    """Print a reaction or a history item."""
    last = ", the last observations" if item.get("endings") and not item["stepped"] else ""
    output.say(f"Tick {item['tick']}{last}")
    for signal in item["signals"]:
        source = f" from {signal['source']}" if signal["source"] else ""
        data = "" if signal["data"] is None else one_line(signal["data"])
        line = f"signal{source} to {', '.join(signal['to'])}: {signal['text']} {data}"
        output.say(f"  {' '.join(line.split())}")
    for name, observation in item.get("observations", {}).items():
        output.say(f"  {name} saw {one_line(observation)}")
    for name, action in item["actions"].items():
        output.say(f"  {name} did {one_line(action)}")
    if item["rewards"]:
        rewards = ", ".join(f"{name} {value}" for name, value in item["rewards"].items())
        output.say(f"  rewards: {rewards}")


def one_line(value: object, longest: int = 300) -> str:
    """A value as JSON, cut short."""
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= longest else f"{text[: longest - 3]}..."
