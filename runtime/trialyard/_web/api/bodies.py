"""The request bodies of the routes under /api, their validation and their OpenAPI entries."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any, Literal

from fastapi import Depends, Request
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from trialyard._base.errors import Problem, UsageError, suggest
from trialyard._base.limits import MAX_SEED
from trialyard._config.scalars import quoted
from trialyard._engine.steering import Backlogged, TrialOver
from trialyard._spaces.model import Schema
from trialyard._web.refusals import Refusal, invalid, invalid_field, json_body

INTERNAL_ROUTE: dict[str, Any] = {"include_in_schema": False}
"""Keywords for a route that is not public. It may change whenever the page does."""

_STATUS_DESCRIPTIONS = {
    202: "Accepted, and still under way.",
    404: "It names something unknown.",
    409: "The trial has ended, or is not at a point where this can be done.",
    422: "A field is malformed. Nothing was changed.",
    429: "Too much is waiting already.",
    503: "The server is full.",
}

_Seed = Annotated[int, Field(ge=0, le=MAX_SEED)]
_Interval = Annotated[Any, Field(description='Seconds, "manual", or 0 for as fast as possible.')]
_Signals = Annotated[list[Any], Field(description="Each is a text, or {text, source, data}.")]


class _Body(BaseModel):
    """A request body, which is validated strictly and takes no unknown field."""

    model_config = ConfigDict(strict=True, extra="forbid")


class StartTrial(_Body):
    """A scenario to start, and what to change in it."""

    scenario: str | None = None
    seed: _Seed | None = None
    max_ticks: Annotated[int, Field(ge=0, lt=2**32)] | None = None
    config: dict[str, Any] | None = Field(None, description="Fields of the environment's config.")
    tick_interval: _Interval = None
    open_seats: list[str] | None = None
    coaches: dict[str, str] | None = Field(
        None, description='By seat: "human", or an implementation that the project lists.'
    )
    wait_for_players: bool = Field(
        False, description="Hold a paced trial's first tick until each link's player presses Start."
    )
    record_pictures: bool | None = None
    public_picture: bool | None = Field(None, description="Show seats the whole picture.")


class ChangeTrial(_Body):
    """A new pace for a live trial."""

    tick_interval: _Interval = None


class OpenTick(_Body):
    """The signals and actions that go with one tick."""

    signals: _Signals | None = None
    to: list[str] | None = None
    actions: dict[str, Any] | None = Field(None, description="By the name of an open seat.")


class SendSignals(_Body):
    """Signals for all actors, or for those in `to`."""

    signals: _Signals
    to: list[str] | None = None


class RefreshSources(_Body):
    """Which source of signals to read now."""

    source: str | None = Field(None, description="By default, all of them.")


class AddNote(_Body):
    """A named value about a trial, or about one actor, team or tick of it."""

    name: str
    value: Any
    actor: str | None = None
    tick: Annotated[int, Field(ge=0)] | None = None
    author: str | None = None
    replace: bool = False


class Choose(_Body):
    """Which of two samples of a task an actor played better."""

    a: str
    b: str
    actor: str | None = None
    choice: Literal["a", "b", "tie"]


class StartBenchmark(_Body):
    """The tag whose scenarios to run, and how many trials of each."""

    tag: str = "benchmark"
    trials: Annotated[int, Field(ge=1, le=10_000)] | None = None
    seed: _Seed | None = None


class SeatAction(_Body):
    """A seat's action, and the tick that it answers."""

    tick: int
    action: Any


class SeatReward(_Body):
    """A coach's reward, and the tick that it is for."""

    tick: int
    value: Annotated[float, Field(allow_inf_nan=False)]


class SeatKeys(_Body):
    """The actions whose keys a seat's page has pressed, and the one that it holds, if any."""

    pressed: Annotated[list[Any], Field(max_length=100)]
    held: Annotated[list[Any], Field(max_length=1)]
    tick: int | None = None


def components() -> dict[str, Schema]:
    internal = (SeatAction, SeatReward, SeatKeys, Choose)
    public = (model for model in _Body.__subclasses__() if model not in internal)
    return {model.__name__: model.model_json_schema() for model in public}


def route_docs(*statuses: int, takes: type[_Body] | None = None) -> dict[str, Any]:
    """Return the keywords that document a route's statuses and body in OpenAPI."""
    keywords: dict[str, Any] = {
        "responses": {status: {"description": _STATUS_DESCRIPTIONS[status]} for status in statuses}
    }
    if takes:
        schema = {"$ref": f"#/components/schemas/{takes.__name__}"}
        content = {"application/json": {"schema": schema}}
        keywords["openapi_extra"] = {"requestBody": {"content": content}}
    return keywords


def body_of(model: type[_Body]) -> Any:
    """Return a FastAPI dependency that parses and validates the body. It raises `Refusal`."""

    async def read(request: Request) -> _Body:
        given = await json_body(request)
        try:
            return model.model_validate(given)
        except ValidationError as error:
            raise invalid([_problem(model, each) for each in error.errors()[:20]], given) from None

    return Depends(read)


def _problem(model: type[_Body], error: Any) -> Problem:
    path = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in error["loc"])[1:]
    if error["type"] == "extra_forbidden":
        hint = suggest(path[:80], model.model_fields)
        return Problem(path[:80], f"There is no field {quoted(path)}. {hint}")
    return Problem(path[:80], f"{quoted(path)} is malformed: {error['msg']}.")


@contextmanager
def field_errors(field: str) -> Iterator[None]:
    """Turn the engine's errors into `Refusal`s. A plain `UsageError` is a 422 about `field`."""
    try:
        yield
    except TrialOver as error:
        raise Refusal(409, "trial_ended", str(error)) from None
    except Backlogged as error:
        raise Refusal(429, "backlogged", str(error)) from None
    except UsageError as error:
        raise invalid_field(field, str(error)) from None
