"""Rock-paper-scissors for two. A round won is worth 1 and a round lost -1."""

from rps_pb2 import MOVE_UNSPECIFIED, PAPER, ROCK, SCISSORS, Move, Observation

import trialyard

MOVES = (ROCK, PAPER, SCISSORS)
COUNTER = {ROCK: PAPER, PAPER: SCISSORS, SCISSORS: ROCK}


def beats(move: Move, other: Move) -> bool:
    """Any move beats a player who makes none."""
    return move in MOVES and (other not in MOVES or move == COUNTER[other])


async def rps(session: trialyard.EnvironmentSession) -> None:
    names = [actor.actor_name for actor in session.get_active_actors()]
    if len(names) != 2:
        raise ValueError(f"rock-paper-scissors takes two players, not {len(names)}")
    pairings = [(names[0], names[1]), (names[1], names[0])]
    scores = dict.fromkeys(names, 0)

    session.start([("*", Observation())])
    async for event in session.all_events():
        if not event.actions:
            continue
        moves = {
            name: played.action.move if played.action else MOVE_UNSPECIFIED
            for name, played in zip(names, event.actions, strict=True)
        }
        for player, rival in pairings:
            if beats(moves[player], moves[rival]):
                scores[player] += 1
                session.add_reward(1.0, 1.0, [player])
                session.add_reward(-1.0, 1.0, [rival])

        observations = []
        for player, rival in pairings:
            seen = Observation(
                my_move=moves[player],
                rival_move=moves[rival],
                my_score=scores[player],
                rival_score=scores[rival],
            )
            observations.append((player, seen))
        if 0 < session.config.target_score <= max(scores.values()):
            session.end(observations)
        else:
            session.produce_observations(observations)
