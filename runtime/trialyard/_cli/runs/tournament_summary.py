"""What `tournament` prints at the end."""

from typing import Any

from trialyard._base.figures import counted
from trialyard._cli import output
from trialyard._cli.runs.summaries import Summary
from trialyard._eval.tournaments import (
    RESULTS,
    Standing,
    TournamentResult,
    tournament_result,
    why_unrated,
)


class TournamentSummary(Summary):
    """The summary of `tournament`: who beat whom, and the ranking."""

    _keeps_results = True

    def _document(self, seconds: float) -> dict[str, Any]:
        return tournament_result(self.schedule, self._results).to_json()

    def _show_tables(self) -> None:
        result = tournament_result(self.schedule, self._results)
        output.say(f"Contested: {_contested(result)}")
        output.say()
        # Numbered columns keep the matrix narrow, however long the labels are.
        numbers = {label: str(number) for number, label in enumerate(result.wins, 1)}
        output.say_table(
            [">#", "Wins against", *(f">#{number}" for number in numbers.values())],
            [
                [numbers[label], label, *(f"{wins[r]:,}" if r in wins else "-" for r in numbers)]
                for label, wins in result.wins.items()
            ],
        )
        output.say()
        counts = [each for each in RESULTS if each != "unscored"]
        counts += ["unscored"] * any(each.unscored for each in result.ranking)
        output.say_table(
            [">#", "Entrant", ">Rating", ">Uncertainty", *(f">{it.title()}" for it in counts)],
            [
                [numbers[each.entrant], each.entrant, *_rating(each)]
                + [f"{getattr(each, name):,}" for name in counts]
                for each in result.ranking
            ],
        )
        if (sides := len(result.seats)) > 2:
            output.say(f"A game of {sides} sides counts as a win, a draw or a loss to each rival.")
        if self.tally.failed:
            output.say(f"Ratings leave out {counted(self.tally.failed, 'failed trial')}.")
        for each in result.ranking:
            if why := why_unrated(each):
                output.say(f'"{each.entrant}" {why}, so it has no rating.')
        for warning in result.warnings:
            output.say(warning, "yellow")


def _rating(each: Standing) -> list[str]:
    return ["-", "-"] if why_unrated(each) else [f"{each.rating:z.2f}", f"{each.uncertainty:.2f}"]


def _contested(result: TournamentResult) -> str:
    return " vs ".join(
        f"team {side} ({', '.join(result.teams[side])})" if side in result.teams else f"seat {side}"
        for side in result.seats
    )
