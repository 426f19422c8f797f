"""What a run's summary and its report say of coaches, whose actions earn their actors' returns."""

from collections import Counter
from collections.abc import Sequence

from trialyard._base.figures import counted
from trialyard._store.reader import Store
from trialyard._store.scores.runs import coached_trials

_MOST_TICKS_READ = 100_000
"""No total counts a coach's actions, and reading more ticks would hold the report up."""


def coaching_note(actor: str, share: str = "") -> str:
    return f'"{actor}" was coached, so its returns are not its own alone.{share and " "}{share}'


def stored_coaching_notes(store: Store, runs: Sequence[str]) -> list[str]:
    """Return a sentence for each actor that had a coach in any trial of these runs."""
    trials = [each for run in runs for each in coached_trials(store, run)]
    is_counted = sum(ticks for _, _, ticks in trials) <= _MOST_TICKS_READ
    coached, played, chosen = Counter[str](), Counter[str](), Counter[str]()
    for key, setup, _ in trials:
        stored = store._setup(setup)
        names = {who: stored.spec.actors[who].name for who in stored.spec.coach_of}
        coached.update(names.values())
        for tick in store._history(key, stored.spec, stored.types).ticks() if is_counted else ():
            for who, name in names.items() if tick.stepped else ():
                played[name] += tick.actions[who] is not None
                chosen[name] += who in (tick.corrections or ())

    def share(actor: str) -> str:
        among, actions = counted(coached[actor], "trial"), counted(played[actor], "action")
        if not is_counted:
            return f"It had a coach in {among}."
        return f"Its coach chose {chosen[actor]:,} of {actions} in {among}."

    return [coaching_note(actor, share(actor)) for actor in coached]
