"""The rules of the Dark Lighthouse, and what each islander knows."""

from collections import Counter
from random import Random

from lighthouse_pb2 import KEEPER, LOOKOUT, WRECKER, Islander, Remark, Talk, View

EVERYONE = "everyone"
LONGEST_REMARK = 280

_CREW_WINS = "The crew wins if the wrecker gets the most votes, and does not vote for the lookout."
_BRIEFINGS = {
    KEEPER: "Someone put out the lamp. You saw {0} asleep, so {0} is innocent. " + _CREW_WINS,
    LOOKOUT: "You saw who put out the lamp: either {0} or {1}. Do not let them find out that you "
    "are the lookout. " + _CREW_WINS,
    WRECKER: "You put out the lamp. The lookout suspects you and one other. You win if you vote "
    "for the lookout, or if someone else gets at least as many of the crew's votes as you.",
}


class Inquest:
    """One game, from the deal to the verdict."""

    def __init__(self, names: list[str], rounds: int, rng: Random) -> None:
        if not 4 <= len(names) <= 6:
            raise ValueError(f"The game is for four to six islanders, not {len(names)}.")
        if EVERYONE in names:
            raise ValueError(f'No islander can be called "{EVERYONE}".')
        self.names, self.rounds, self.round = names, rounds, 1
        self.wrecker, self.lookout, *keepers = rng.sample(names, len(names))
        self.roles = dict.fromkeys(names, KEEPER) | {self.wrecker: WRECKER, self.lookout: LOOKOUT}
        # The suspects are sorted, or their order would tell which of them is the wrecker.
        self.clues = {self.wrecker: [], self.lookout: sorted([self.wrecker, rng.choice(keepers)])}
        for keeper in keepers:
            self.clues[keeper] = [rng.choice([n for n in names if n not in (keeper, self.wrecker)])]
        self.remarks: list[Remark] = []
        self.votes: dict[str, str] = {}

    @property
    def is_voting(self) -> bool:
        return self.round > self.rounds

    def talk(self, talks: dict[str, Talk]) -> None:
        for speaker, talk in talks.items():
            whispered_to = self._other(talk.whisper_to, speaker)
            for to, text in ((EVERYONE, talk.say), (whispered_to, talk.whisper)):
                if to and (text := " ".join(text.split())[:LONGEST_REMARK]):
                    self.remarks.append(Remark(round=self.round, speaker=speaker, to=to, text=text))
        self.round += 1

    def vote(self, votes: dict[str, str]) -> None:
        self.votes = {voter: self._other(name, voter) for voter, name in votes.items()}

    def voted_right(self, name: str) -> bool:
        return self.votes[name] == (self.lookout if name == self.wrecker else self.wrecker)

    def has_won(self, name: str) -> bool:
        crew_wins = self._is_wrecker_accused() and not self.voted_right(self.wrecker)
        return crew_wins != (name == self.wrecker)

    def seen_by(self, seat: str | None) -> View:
        """What a seat knows. With None, it is everything, for the trial's owner."""
        view = View(now=self._now(), round=self.round, rounds=self.rounds)
        for name in self.names:
            role = self.roles[name] if seat is None or self.votes else None
            view.islanders.append(Islander(name=name, role=role, voted_for=self.votes.get(name)))
        view.heard.extend(
            each
            for each in self.remarks
            if each.to == EVERYONE or seat in (None, each.speaker, each.to)
        )
        if seat is not None:
            view.you, view.role = seat, self.roles[seat]
            view.clue.extend(self.clues[seat])
            view.briefing = _BRIEFINGS[view.role].format(*view.clue)
        return view

    def _other(self, written: str, writer: str) -> str:
        """The islander with this name, in any letter case. Empty for the writer, or a stranger."""
        others = {name.casefold(): name for name in self.names if name != writer}
        return others.get(written.strip().casefold(), "")

    def _is_wrecker_accused(self) -> bool:
        tally = Counter(
            name for voter, name in self.votes.items() if name and voter != self.wrecker
        )
        return tally.pop(self.wrecker, 0) > max(tally.values(), default=0)

    def _now(self) -> str:
        if not self.is_voting:
            return f"Talk: round {self.round} of {self.rounds}."
        if not self.votes:
            return "Vote."
        if not self._is_wrecker_accused():
            return f"The wrecker wins: the crew did not single out {self.wrecker}."
        if self.voted_right(self.wrecker):
            return f"The wrecker wins: {self.wrecker} found the lookout, {self.lookout}."
        return f"The crew wins: {self.wrecker} was the wrecker."
