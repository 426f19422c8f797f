"""TextArena's games, of which only those that need no network are played."""

import json
import random
from contextlib import closing

import numpy as np
import pytest
import textarena

import trialyard
from processes import served
from processes import trialyard as command
from trialyard import records
from trialyard.adapters import as_gymnasium, as_pettingzoo, as_vector_env

NOUGHTS = "textarena:TicTacToe-v0"
DICE = "textarena:arena_games:Dice-v0"
LIARS = "textarena:LiarsDice-v0"


def run(game, **changes):
    return trialyard.run(game, **{"seed": 3, "record": False, "transitions": True} | changes)


def saying(*moves):
    @trialyard.policy
    def play(observation, session):
        random.random(), np.random.rand()  # which must not disturb the game
        return moves[session.get_tick_id() % len(moves)]

    return {"*": play}


def seen(result):
    return [tick.observations for tick in result.history()]


def turns(result):
    return [each for tick in seen(result)[:-1] for each in tick.items()]


def played_directly(game, players, moves):
    env = textarena.make(game)
    env.reset(num_players=players, seed=3)
    shown, done = [], False
    while not done:
        player, text = env.get_observation()
        done, _ = env.step(moves[len(shown) % len(moves)])
        shown.append((f"player_{player}", text))
    return shown, {f"player_{player}": reward for player, reward in env.close()[0].items()}


GAMES = [
    ("TicTacToe-v0", 2, ["4", "[0]", "I take [8]", "8", "1", "2", "6", "5"]),
    ("LiarsDice-v0", 3, ["[Bid: 2, 3]", "[Call]"]),
    ("SecretMafia-v0", 7, ["[1]", "[2]", "[3]", "[4]", "[5]"]),
    ("GuessTheNumber-v0", 1, [f"[{number}]" for number in range(1, 21)]),
]


@pytest.mark.parametrize(("game", "players", "moves"), GAMES)
def test_a_seats_observations_add_up_to_what_textarena_shows_it(game, players, moves):
    shown, rewards = played_directly(game, players, moves)
    options = {"actors": saying(*moves), "args": {"players": players}}
    (result,) = run(f"textarena:{game}", **options)
    assert (result.outcome, result.returns) == ("finished", rewards)
    so_far = dict.fromkeys(rewards, "")
    for (seat, new), direct in zip(turns(result), shown, strict=True):
        so_far[seat] += new
        assert (seat, so_far[seat]) == direct
    options["args"]["full_history"] = True
    assert turns(run(f"textarena:{game}", **options)[0]) == shown


def test_a_view_that_is_no_transcript_comes_whole_and_a_raw_game_gives_text():
    moves = GAMES[0][2]
    (board,) = run(f"{NOUGHTS}-train", actors=saying(*moves))
    assert turns(board) == played_directly("TicTacToe-v0-train", 2, moves)[0]
    raw, usual = (run(NOUGHTS + form, actors=saying("[4]", "[0]"))[0] for form in ("-raw", ""))
    assert seen(raw) == seen(usual)


def test_every_seat_is_told_the_ending():
    (result,) = run(NOUGHTS, actors=saying("0", "0", "3", "1", "4", "2"))
    last = list(result.history())[-1]
    assert result.returns == {"player_0": 1, "player_1": -1}
    for seat, text in last.observations.items():
        assert text.endswith(f"The game is over. {last.info[seat]['reason']}")
        assert "[Player 0] [2]" in text and "You are Player" not in text
    assert [last.info[seat]["invalid_moves"] for seat in result.returns] == [0, 1]


def test_the_last_allowed_tick_truncates():
    (result,) = run(NOUGHTS, actors=saying("0", "1"), max_ticks=2)
    assert (result.outcome, len(seen(result)[-1])) == ("truncated", 2)


@pytest.mark.parametrize(
    ("game", "players"),
    [("TowerOfHanoi-v0", 1), ("PublicGoodsGame-v0", 2), ("Taboo-v0", 4), ("SecretMafia-v0", 6)],
)
def test_a_game_has_the_fewest_players_that_it_takes(game, players):
    (result,) = run(f"textarena:{game}")
    assert list(result.returns) == [f"player_{number}" for number in range(players)]
    assert result.error is None


@pytest.mark.parametrize(
    ("game", "args", "message"),
    [
        (NOUGHTS, {"players": 3}, "takes 2 players, not 3"),
        ("textarena:SecretMafia-v0", {"players": 5}, "takes 6 to 15 players, not 5"),
        (NOUGHTS, {"players": 0}, "whole number"),
        (NOUGHTS, {"players": "two"}, "whole number"),
        (NOUGHTS, {"num_players": 2}, 'as "players"'),
        (NOUGHTS, {"full_history": "no"}, "true or false"),
        (NOUGHTS, {"size": 4}, "size"),
        ("textarena:tictactoe", {}, 'Did you mean "TicTacToe-v0"'),
        ("textarena:arena_games:Words-v0", {}, "python -m nltk.downloader no_such_words"),
    ],
)
def test_what_cannot_be_hosted_is_explained(game, args, message):
    with pytest.raises(trialyard.UsageError, match=message):
        run(game, args=args)


def test_a_game_that_needs_a_key_says_so(monkeypatch):
    monkeypatch.delenv("OPENROUTER_API_KEY", raising=False)
    with pytest.raises(trialyard.UsageError, match=r"OpenRouter.*there is no key"):
        run("textarena:TwentyQuestions-v0")


@pytest.mark.parametrize(
    ("game", "changes", "message"),
    [
        ("textarena:arena_games:Judged-v0", {}, "OpenRouter, and that failed: OSError('no route')"),
        (NOUGHTS, {"actors": saying(4)}, '"player_0" sent a bad action: 4, which is not text'),
        (NOUGHTS, {"tasks": [{"size": 4}]}, "takes only a seed, but got size"),
    ],
)
def test_what_fails_a_trial_is_explained(game, changes, message):
    assert message in run(game, **changes)[0].error.message


def test_other_args_go_to_the_game():
    (result,) = run("textarena:GuessTheNumber-v0", args={"max_number": 77})
    assert "between 1 and 77" in turns(result)[0][1]


@pytest.mark.parametrize(
    ("game", "moves", "reason"),
    [
        ("Poker-v0", ["Hm."], "100 invalid moves in a row"),
        ("PublicGoodsGame-v0", ["Hm."] * 5 + ["[5]"], "every player was eliminated"),
    ],
)
def test_a_game_that_would_never_end_is_cut_off(game, moves, reason):
    (result,) = run(f"textarena:{game}", actors=saying(*moves))
    assert (result.outcome, set(result.returns.values())) == ("truncated", {0})
    assert all(reason in text for text in seen(result)[-1].values())


def test_a_puzzle_that_gives_its_reason_as_its_reward_is_scored():
    (result,) = run("textarena:ThreeCardMonte-v0")
    assert (result.outcome, result.returns) == ("finished", {"player_0": 0})
    assert "Invalid Move: Bad action" in seen(result)[-1]["player_0"]


@pytest.mark.parametrize("game", [DICE, LIARS])
def test_a_seed_repeats_beside_other_trials_and_after_them(game):
    actors = saying("[Bid: 2, 3]", "[Call]")
    alone = [seen(run(game, seed=seed, actors=actors)[0]) for seed in range(3, 9)]
    assert len(set(map(repr, alone))) == 6
    for parallel in (1, 6):
        assert list(map(seen, run(game, trials=6, parallel=parallel, actors=actors))) == alone


def test_the_global_generators_and_stdout_are_left_alone(capsys):
    random.seed(1), np.random.seed(1)
    expected = random.random(), np.random.rand()
    random.seed(1), np.random.seed(1)
    run(DICE, trials=3)
    assert (random.random(), np.random.rand()) == expected
    assert "Rolling" not in capsys.readouterr().out


def test_a_record_verifies_and_forks():
    options = {"actors": saying("[Bid: 2, 3]", "[Call]"), "store": "trials.db"}
    (result,) = trialyard.run(LIARS, args={"players": 3}, **options)
    assert records.verify(result, store="trials.db") is None
    (fork,) = trialyard.run(parent=result.id, at=4, **options)
    assert seen(fork) == seen(result)


@pytest.mark.process
def test_other_processes_play_the_same():
    here = list(map(seen, run(LIARS, trials=2)))
    assert list(map(seen, run(LIARS, trials=2, workers=1))) == here
    isolated = run(LIARS, trials=2, parallel=1, settings={"environment.isolation": "process"})
    assert list(map(seen, isolated)) == here
    with served("serve", LIARS, "--port", 0) as service:
        assert list(map(seen, run(LIARS, trials=2, environment=f"{LIARS}@{service.url}"))) == here


@pytest.mark.process
def test_a_person_types_moves_as_text(empty_folder):
    flags = ["--actor", "player_0=human", "--json"]
    done = command("run", NOUGHTS, *flags, input="4\n[0]\n", cwd=empty_folder)
    assert json.loads(done.stdout)["trials"][0]["returns"] == {"player_0": 1, "player_1": -1}


def test_a_tournament_ranks_entrants():
    first_free = trialyard.policy(lambda text: text.rpartition("Available Moves: ")[2][1:4])
    entrants = [trialyard.Entrant("first_free", first_free), "random"]
    result = trialyard.tournament(NOUGHTS, entrants=entrants, games=2, record=False)
    assert result.wins["first_free"]["random"] == 4


def test_the_step_api_and_the_wrappers_play():
    from fastapi.testclient import TestClient

    from trialyard.web import create_app

    with TestClient(create_app(NOUGHTS, record=False)) as http:
        episode = http.post("/reset", json={"seed": 1}).json()["episode_id"]
        reply = http.post("/step", json={"episode_id": episode, "action": "[4]"}).json()
        assert (reply["done"], reply["reward"]) == (True, 1)
    with as_gymnasium(NOUGHTS, record=False) as env:
        assert env.reset(seed=1)[0] in env.observation_space
        assert env.step("[4]")[1:3] == (1, True)
    with closing(as_pettingzoo(NOUGHTS, record=False)) as env:
        env.reset(seed=1)
        env.step("[4]")
        assert env.agent_selection == "player_1" and "[Player 0] [4]" in env.last()[0]
    with closing(as_vector_env(NOUGHTS, 2, record=False)) as env:
        env.reset(seed=1)
        assert list(env.step(("[4]", "[0]"))[1]) == [1, 1]


@pytest.mark.process
def test_a_seat_beyond_the_last_points_to_the_number_of_players(tmp_path):
    words = "run", LIARS, "--actor=player_2=random", "--no-record"
    done = command(*words, cwd=tmp_path)
    assert done.returncode == 2 and "add --arg players=3." in done.stderr
    assert command(*words, "--arg", "players=3", cwd=tmp_path).returncode == 0
