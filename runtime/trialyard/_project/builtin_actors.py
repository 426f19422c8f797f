"""The built-in actors, which a project need not list: `llm:MODEL` and `human`."""

from collections.abc import Iterable

from trialyard._base.endpoints import LOCAL
from trialyard._base.errors import UsageError
from trialyard._base.faults import Fault, KnownFault
from trialyard._config.scalars import quoted
from trialyard._core.spec import TrialSpec
from trialyard._hosted.llm.implementation import model_actor
from trialyard._hosted.llm.settings import ModelSettings, is_model, model_in
from trialyard._sessions.actor import ActorSession
from trialyard._sessions.catalog import Implementation

HUMAN = "human"


async def _nobody_there(session: ActorSession) -> None:
    advice = f"Use `trialyard run` without --orchestrator, or leave {session.name}'s seat open."
    raise KnownFault(
        Fault("connection", f'"{HUMAN}" needs a terminal, and has none here. {advice}')
    )


ABSENT_HUMAN = Implementation(name=HUMAN, run=_nobody_there, costly=True)
"""The placeholder for `human`, which fails unless a command replaces it with a person."""


class NamedModels:
    """The language models that seats name as `llm:MODEL`, with default settings."""

    def __init__(self) -> None:
        self.in_scenarios: set[str] = set()
        self._made: dict[str, Implementation] = {}

    def note(self, scenario: TrialSpec) -> None:
        self.in_scenarios.update(filter(is_model, (a.implementation for a in scenario.players)))

    def refuse_others(self, spec: TrialSpec) -> None:
        """Refuse a remote caller any model that no scenario has: it spends our key."""
        for actor in spec.players:
            name = actor.implementation
            if actor.endpoint == LOCAL and is_model(name) and name not in self.in_scenarios:
                raise UsageError(
                    f"A remote caller cannot name the model {quoted(name)}. "
                    'List it under "implementations" in this orchestrator\'s cogment.yaml.'
                )

    def among(self, names: Iterable[str]) -> dict[str, Implementation]:
        """Return the models among these names. Each is made once, so trials share its limits."""
        wanted = list(filter(is_model, names))
        for name in wanted:
            if name not in self._made:
                self._made[name] = model_actor(name, ModelSettings(model=model_in(name)))
        return {name: self._made[name] for name in wanted}
