"""What a run's summary and its report say of coaches, whose actions earn their actors' returns."""

from collections.abc import Sequence

from trialyard._base.figures import counted
from trialyard._store.reader import Store
from trialyard._store.scores.coach_shares import CoachShare, coach_shares


def coaching_note(actor: str) -> str:
    return f'"{actor}" was coached, so its returns are not its own alone.'


def stored_coaching_notes(store: Store, runs: Sequence[str]) -> list[str]:
    """Return a line for each actor that had a coach in any trial of these runs."""
    shares = coach_shares(store, runs).items()
    return [f"{coaching_note(actor)} {_in_words(share)}" for actor, share in shares]


def _in_words(share: CoachShare) -> str:
    trials = counted(share.trials, "trial")
    if not share.actions:
        return f"It had a coach in {trials}."
    return f"Its coach chose {share.chosen:,} of {counted(share.actions, 'action')} in {trials}."
