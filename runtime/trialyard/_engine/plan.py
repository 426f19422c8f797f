"""`Plan`, one trial fully resolved, and what it says about its environment."""

from collections.abc import Collection
from dataclasses import dataclass, field

from trialyard._core.pace import MANUAL
from trialyard._core.replay import Script
from trialyard._core.spec import TrialSpec
from trialyard._hosted.adapter import Adapter
from trialyard._sessions.catalog import Catalog
from trialyard._spaces.space import UNTYPED_CONFIG, named_space
from trialyard._store.setups import Origin, Provenance


@dataclass(frozen=True, slots=True)
class Plan:
    """One trial, fully resolved: its parameters, the code that plays it, and its origin."""

    spec: TrialSpec
    catalog: Catalog
    """Has at least the implementations that run in this process."""
    provenance: Provenance = field(default_factory=Provenance)
    origin: Origin = field(default_factory=Origin)
    keep_ticks: bool = False
    caps_pictures: bool = False
    """True if pictures are recorded only because people watch, and so up to a limit."""
    wants_state: bool = True
    """False if nobody will look at the world's state, so that a hosted class need not be asked."""
    own_seats: frozenset[str] = frozenset()
    """The external seats whose observations come as an `Own`, from a hosted environment here."""
    script: Script | None = None
    """A record that plays the first ticks, or all."""
    external_seats: frozenset[str] = frozenset()
    """The seats that a person or a caller plays from this process."""
    model_seats: frozenset[str] = frozenset()
    """The seats that the project knows to be language models, wherever they run."""
    external_specs: dict[tuple[str, ...], tuple[TrialSpec, str]] = field(
        default_factory=dict, init=False, compare=False, repr=False
    )
    """The cache of `with_external_seats`."""

    @property
    def needs_steering(self) -> bool:
        """Whether no tick would open unless the trial's owner asked for it."""
        return self.spec.tick_interval == MANUAL and not self.spec.sources


def adapter_of(plan: Plan) -> Adapter | None:
    """The adapter of the environment, if that is a hosted one in this process."""
    implementation = plan.catalog.environments.get(plan.spec.environment.implementation)
    run = implementation and implementation.run
    return run if isinstance(run, Adapter) else None


def config_type(plan: Plan) -> str:
    """The name of the message that the environment's config is. Empty if it has no such type."""
    seat = plan.spec.environment
    implementation = plan.catalog.environments.get(seat.implementation)
    space = implementation and implementation.config_space
    name = seat.config_type or (space.name if space else "")
    return "" if name == UNTYPED_CONFIG.name else name


def declared_fields(plan: Plan) -> Collection[str]:
    """The fields that the environment's config is known to have."""
    if name := config_type(plan):
        return named_space(name).model.spellings
    seat = plan.spec.environment
    written = UNTYPED_CONFIG.decode(seat.config) if seat.config and seat.config_type else None
    return written if isinstance(written, dict) else ()
