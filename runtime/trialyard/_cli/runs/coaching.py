"""The lines with which a run's summary says that seats were coached."""

from contextlib import suppress

from trialyard._base.errors import StoreError
from trialyard._eval.reports.coaching import coaching_note, stored_coaching_notes
from trialyard._run.runner import Runner
from trialyard._run.schedules import Schedule
from trialyard._store.reader import Store


def coaching_notes(runner: Runner, schedule: Schedule) -> list[str]:
    """Only a record tells how many actions a coach chose."""
    seats = _coached_seats(runner, schedule)
    if seats and runner.store:
        with suppress(StoreError), Store(runner.store) as store:
            return stored_coaching_notes(store, [schedule.id])
    return [coaching_note(seat) for seat in dict.fromkeys(seats)]


def _coached_seats(runner: Runner, schedule: Schedule) -> list[str]:
    if runner.url:  # its scenarios are not known here
        return [seat for arm in schedule.arms for seat in arm.coaches]
    plans = map(runner.planner.plan, schedule.arms)
    return [coach.seat for plan in plans for coach in plan.spec.coaches]
