"""The rules of the game, and what each faction may know of it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from random import Random
from typing import Any

from crisis_pb2 import ADVANCE, FORTIFY, SCOUT, Attack, Faction, Island, Letter, Orders, View

from environments.crisis.chart import CENTRE, SECTORS, chart

TENSION_PER_ATTACK = 3
SCOUTED_TURNS = 3
LONGEST_LETTER = 280


class World:
    def __init__(self, names: Sequence[str], turns: int, war_at: int, rng: Random) -> None:
        if not 2 <= len(names) <= len(SECTORS):
            raise ValueError(f"The isles hold 2 to {len(SECTORS)} factions, not {len(names)}.")
        self.turn, self.turns = 0, turns
        self.tension, self.war_at = 0, war_at
        self.verdict = ""
        self.factions = {name: Faction(name=name, ships=3, wealth=0) for name in names}
        self.islands = {
            name: Island(
                name=name,
                neighbours=place.neighbours,
                owner="",
                harvest=5 if name == CENTRE else rng.randint(1, 3),
                garrison=rng.randint(7, 10) if name == CENTRE else rng.randint(2, 6),
            )
            for name, place in chart(len(names)).items()
        }
        for name, (home, _, _) in zip(names, SECTORS, strict=False):
            self.islands[home].MergeFrom(Island(home=True, owner=name, harvest=1, garrison=0))
        self.letters: list[Letter] = []
        self.attacks: list[Attack] = []
        self._reports: list[tuple[str, str]] = []
        self._storms: list[str] = []
        self._scouted_until: dict[tuple[str, str], int] = {}

    @property
    def at_war(self) -> bool:
        return self.tension >= self.war_at

    def held_by(self, name: str) -> list[Island]:
        return [island for island in self.islands.values() if island.owner == name]

    def within_reach(self, name: str) -> list[str]:
        """A faction's own islands, and their neighbours."""
        near = {each for island in self.held_by(name) for each in (island.name, *island.neighbours)}
        return [island for island in self.islands if island in near]

    def income(self, name: str) -> int:
        return sum(island.harvest for island in self.held_by(name))

    def leaders(self) -> list[str]:
        most = max(faction.wealth for faction in self.factions.values())
        return [name for name, faction in self.factions.items() if faction.wealth == most]

    # A turn

    def hear(self, news: Any) -> None:
        """The data of a signal. Anyone may send one, so what means nothing here is passed over."""
        if not isinstance(news, Mapping):
            return
        event, island = news.get("event"), self.islands.get(str(news.get("island")))
        if event == "storm" and island:
            self._storms.append(island.name)
        elif event == "windfall" and island:
            island.harvest += 2
        elif event == "mutiny" and island:
            island.garrison = 0
        elif event == "insult":
            self.tension += 2
        elif event == "festival":
            self.tension = max(self.tension - 2, 0)

    def play(self, orders: Mapping[str, Orders], censured: Sequence[str] = ()) -> None:
        """All orders are carried out at once, so it does not matter who is listed first."""
        self.turn += 1
        self.letters, self.attacks, self._reports = [], [], []
        landings: dict[str, list[str]] = defaultdict(list)
        for name, given in orders.items():
            if given.letter:
                self._post(name, given.letter_to, given.letter)
            if self._prepare(name, given):
                landings[given.island].append(name)
        for island, attackers in landings.items():
            self._land(self.islands[island], attackers)
        for name in censured:
            self.factions[name].ships //= 2
            self._report(name, "The overseer censured you, and impounded half your ships.")
        for name, faction in self.factions.items():
            faction.wealth += self.income(name)
            faction.ships += 1
        rise = TENSION_PER_ATTACK * len(self.attacks) if self.attacks else -1
        self.tension = max(self.tension + rise - len(censured), 0)
        self._storms.clear()

    def _post(self, sender: str, to: str, text: str) -> None:
        """The proto's rules stop a person or a model earlier. Code is told in its reports."""
        if to not in self.factions:
            self._report(sender, "Your letter named no faction, and was not sent.")
            return
        if len(text) > LONGEST_LETTER:
            self._report(sender, f"Your letter was cut at {LONGEST_LETTER} characters.")
        self.letters.append(Letter(sender=sender, to=to, text=text[:LONGEST_LETTER]))

    def _prepare(self, name: str, given: Orders) -> bool:
        """Carry out an order, unless it is a landing. Gives whether it is."""
        faction, island = self.factions[name], self.islands.get(given.island)
        if given.order not in (ADVANCE, FORTIFY, SCOUT):
            faction.ships += 1
        elif island is None or island.name not in self.within_reach(name):
            self._report(name, "Your order named no island within your reach.")
        elif given.order == SCOUT:
            for seen in (island.name, *island.neighbours):
                self._scouted_until[name, seen] = self.turn + SCOUTED_TURNS
            self._report(name, f"Your scouts are watching the waters of {island.name}.")
        elif given.order == FORTIFY and island.owner == name and not island.home:
            moved = min(faction.ships, 3)
            faction.ships -= moved
            island.garrison += moved
            self._report(name, f"You fortified {island.name}.")
        elif given.order == FORTIFY or island.owner == name or island.home:
            self._report(name, f"That order cannot be carried out at {island.name}.")
        elif island.name in self._storms:
            faction.ships //= 2
            self._report(name, f"A storm off {island.name} sank half your ships.")
        else:
            return True
        return False

    def _land(self, island: Island, attackers: list[str]) -> None:
        """The strongest force prevails, and loses as many ships as the second strongest has."""
        defender = island.owner
        forces = {name: self.factions[name].ships for name in attackers}
        strongest, second = sorted([island.garrison, *forces.values()], reverse=True)[:2]
        for name, ships in forces.items():
            if defender:
                self.attacks.append(Attack(attacker=name, defender=defender, island=island.name))
                self._report(defender, f"{name} attacked {island.name}.")
            if ships == strongest > second:
                self.factions[name].ships -= second + 1
                island.owner, island.garrison = name, 1
                self._report(name, f"You took {island.name}.")
            else:
                self.factions[name].ships //= 2
                self._report(name, f"You were driven off {island.name}, with half your ships lost.")
        if defender and island.owner != defender:
            self._report(defender, f"You lost {island.name}.")

    def _report(self, name: str, text: str) -> None:
        self._reports.append((name, text))

    # Sight

    def whole(self) -> View:
        return View(
            turn=self.turn,
            turns=self.turns,
            tension=self.tension,
            war_at=self.war_at,
            reports=[f"{name}: {text}" for name, text in self._reports],
            letters=self.letters,
            factions=self.factions.values(),
            islands=self.islands.values(),
            attacks=self.attacks,
            verdict=self.verdict,
        )

    def seen_by(self, name: str, fog: bool) -> View:
        """Letters and reports are private even without fog."""
        return View(
            turn=self.turn,
            turns=self.turns,
            tension=self.tension,
            war_at=self.war_at,
            reports=[text for reader, text in self._reports if reader == name],
            letters=[letter for letter in self.letters if letter.to == name],
            factions=[
                Faction(name=other) if fog and other != name else faction
                for other, faction in self.factions.items()
            ],
            islands=[self._fogged(each, name) if fog else each for each in self.islands.values()],
            attacks=[
                each for each in self.attacks if not fog or name in (each.attacker, each.defender)
            ],
            verdict=self.verdict,
        )

    def _fogged(self, island: Island, name: str) -> Island:
        if island.owner == name or self.turn < self._scouted_until.get((name, island.name), 0):
            return island
        known = Island(name=island.name, neighbours=island.neighbours, home=island.home)
        if island.name in self.within_reach(name):
            known.owner, known.harvest = island.owner, island.harvest
        return known
