"""What `tournament` prints at the end."""

from typing import Any

from trialyard._base.figures import counted
from trialyard._cli import output
from trialyard._cli.runs.summaries import Summary
from trialyard._eval.tournaments import TournamentResult, tournament_result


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
        counts = [">Wins", ">Draws", ">Losses", ">Failures"]
        output.say_table(
            [">#", "Entrant", ">Rating", ">Uncertainty", *counts],
            [
                [numbers[each.entrant], each.entrant, f"{each.rating:z.2f}"]
                + [f"{each.uncertainty:.2f}"]
                + [f"{n:,}" for n in (each.wins, each.draws, each.losses, each.failures)]
                for each in result.ranking
            ],
        )
        if (sides := len(result.seats)) > 2:
            output.say(f"A game of {sides} sides counts as a win, a draw or a loss to each rival.")
        if self.tally.failed:
            output.say(f"Ratings leave out {counted(self.tally.failed, 'failed trial')}.")
        for each in result.ranking:
            if not each.wins + each.draws + each.losses:
                output.say(f'"{each.entrant}" completed no game, so its rating says nothing.')
        for warning in result.warnings:
            output.say(warning, "yellow")


def _contested(result: TournamentResult) -> str:
    return " vs ".join(
        f"team {side} ({', '.join(result.teams[side])})" if side in result.teams else f"seat {side}"
        for side in result.seats
    )
