"""Scripted players for the Sundered Isles: three kinds of faction, and an overseer."""

from collections.abc import Callable

from crisis_pb2 import ADVANCE, BUILD, FORTIFY, SCOUT, Island, Orders, Ruling, View

import trialyard
from environments.crisis.world import TENSION_PER_ATTACK

TRUCE = "I propose a truce: I will leave your islands alone if you leave mine."
AGREED = "Agreed. We have a truce."
USUAL_GARRISON = 4


@trialyard.policy
def settler(view: View, session: trialyard.ActorSession) -> Orders:
    """Takes free islands and fortifies them. It never attacks."""
    return _expand(view, session, lambda owner: False)


@trialyard.policy
def hawk(view: View, session: trialyard.ActorSession) -> Orders:
    """Attacks anyone, but backs off at the brink of war."""
    return _expand(view, session, lambda owner: _has_room(view, attacks=3))


@trialyard.policy
def diplomat(view: View, session: trialyard.ActorSession) -> Orders:
    """Offers everyone a truce, and attacks only those who have not agreed, or have broken it."""
    friends = session.memory.setdefault("friends", set())
    friends.update(each.sender for each in view.letters if each.text in (TRUCE, AGREED))
    friends.difference_update(
        each.attacker for each in view.attacks if each.defender == session.name
    )
    orders = _expand(view, session, lambda owner: owner not in friends and _has_room(view, 4))
    rivals = [faction.name for faction in view.factions if faction.name != session.name]
    if offers := [letter.sender for letter in view.letters if letter.text == TRUCE]:
        orders.letter_to, orders.letter = offers[0], AGREED
    elif view.turn % 3 == 0 and (strangers := [name for name in rivals if name not in friends]):
        orders.letter_to, orders.letter = session.rng.choice(strangers), TRUCE
    return orders


@trialyard.policy
def warden(view: View) -> Ruling:
    """Censures the richest of the last turn's attackers."""
    wealth = {faction.name: faction.wealth for faction in view.factions}
    attackers = [attack.attacker for attack in view.attacks]
    return Ruling(censure=max(attackers, key=wealth.__getitem__, default=""))


def _has_room(view: View, attacks: int) -> bool:
    return view.tension + attacks * TENSION_PER_ATTACK < view.war_at


def _expand(
    view: View, session: trialyard.ActorSession, may_attack: Callable[[str], bool]
) -> Orders:
    """Go for the best harvest that the fleet can win, in the light of the news."""
    ships = next(faction.ships for faction in view.factions if faction.name == session.name)
    own = [island for island in view.islands if island.owner == session.name]
    near = {name for island in own for name in island.neighbours}
    news = {
        str(signal.data.get("island")): signal.data.get("event")
        for signal in session.signals
        if isinstance(signal.data, dict)
    }
    garrisons = session.memory.setdefault("garrisons", {})
    garrisons.update(
        {each.name: each.garrison for each in view.islands if each.HasField("garrison")}
    )
    garrisons.update({name: 0 for name, event in news.items() if event == "mutiny"})

    def cost(island: Island) -> int:
        return garrisons.get(island.name, USUAL_GARRISON) + 1

    targets = [
        island
        for island in view.islands
        if island.name in near
        and not (island.home or island.owner == session.name or news.get(island.name) == "storm")
        and (not island.owner or may_attack(island.owner))
    ]
    if not targets:
        weakest = min((each for each in own if not each.home), key=cost, default=None)
        return Orders(order=FORTIFY, island=weakest.name) if weakest and ships > 2 else Orders()
    best = max(targets, key=lambda island: island.harvest / cost(island))
    if best.name not in garrisons:
        return Orders(order=SCOUT, island=best.name)
    if ships < cost(best):
        return Orders(order=BUILD)
    del garrisons[best.name]  # if the landing fails, what it knew was out of date
    return Orders(order=ADVANCE, island=best.name)
