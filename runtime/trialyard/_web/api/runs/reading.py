"""How a route finds the run that it reads, and refuses a mistake in its address."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from trialyard._base.errors import ProjectError, UsageError
from trialyard._config.scalars import quoted
from trialyard._spaces.json_form import to_json
from trialyard._store.reader import Store
from trialyard._store.scores.run_table import RunRow, runs_like
from trialyard._web.api.context import ApiContext
from trialyard._web.refusals import Refusal


@contextmanager
def refusing_bad_input() -> Iterator[None]:
    """Answer a mistake in an address with a 422."""
    try:
        yield
    except (UsageError, ProjectError) as error:
        raise Refusal(422, "invalid", str(error)) from None


async def with_run(
    api: ApiContext, prefix: str, work: Callable[[Store, RunRow], dict[str, Any]]
) -> Any:
    """Return the JSON that `work` makes, on another thread, of the run that `prefix` names."""

    def read(store: Store) -> Any:
        runs = runs_like(store, prefix)
        if runs[1:]:
            message = f"Several runs start with {quoted(prefix)}. Give more of the id."
            raise Refusal(404, "ambiguous_run", message)
        return to_json(work(store, runs[0])) if runs else None

    with refusing_bad_input():
        if found := await api.repository.in_fresh_store(read):
            return found
    raise Refusal(404, "unknown_run", f"There is no run {quoted(prefix)} in this server's store.")
