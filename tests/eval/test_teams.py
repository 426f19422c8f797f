import json

import pytest

import trialyard
from processes import served
from processes import trialyard as command
from trialyard import records

PLAYERS = {"red": "high", "bo": "middle"}
RETURNS = {"red": 2, "blue": -4}


def test_results_records_forks_and_resumed_runs_have_team_returns(place):
    [result] = trialyard.run("doubles", actors=PLAYERS, **place)
    assert result.team_returns == RETURNS
    with records.open(place["store"]) as store:
        record = store.trial(result.id)
    assert record.team_returns == RETURNS
    assert record.parameters["teams"] == {"red": ["ana", "bo"], "blue": ["cy", "di"]}
    resumed = trialyard.run(trials=2, resume=True, **place)
    assert [each.team_returns for each in resumed] == [RETURNS] * 2
    [fork] = trialyard.run(parent=result.id, actors={"blue": "high"}, **place)
    assert fork.team_returns == {"red": 2, "blue": 6}


def test_a_setup_without_teams_is_stored_as_before(place):
    [result] = trialyard.run("four", **place)
    with records.open(place["store"]) as store:
        assert "teams" not in store.trial(result.id).parameters
    assert b'"teams"' not in place["store"].read_bytes()


def test_a_hosted_games_seats_form_teams(place):
    game = "pettingzoo:classic/rps-v2"
    [result] = trialyard.run(game, settings={"teams.all": ["player_0", "player_1"]}, **place)
    assert result.team_returns == {"all": 0}
    with pytest.raises(trialyard.UsageError, match='unknown actor "player_2"'):
        trialyard.run(game, settings={"teams.all": ["player_2"]}, **place)


@pytest.mark.parametrize("target", ["red", "red.*", "*"])
def test_a_secret_for_a_team_is_not_stored_and_can_be_given_again(place, target):
    settings = {f"actors.{target}.config.api_key": "hunter2-hunter2"}
    trialyard.run("doubles", settings=settings, **place)
    assert not any(b"hunter2" in each.read_bytes() for each in place["store"].parent.glob("*.db*"))
    with pytest.raises(trialyard.UsageError, match="holds a secret"):
        trialyard.run(trials=2, resume=True, **place)
    assert len(trialyard.run(trials=2, resume=True, settings=settings, **place)) == 2


def test_the_tables_show_teams(cli, place):
    rows = [line.split() for line in cli("run", "doubles", "--actor=red=high").stdout.splitlines()]
    assert ["red", "6.000"] in rows
    [trial] = json.loads(cli("run", "doubles", "--actor=red.*=high", "--json").stdout)["trials"]
    assert trial["team_returns"] == {"red": 6, "blue": -4}
    shown = command("trials", "show", trial["id"], "--store", place["store"]).stdout
    assert ["red", "ana,", "bo", "6"] in [line.split() for line in shown.splitlines()]


def test_rewards_and_observations_reach_a_team_by_name_here_and_behind_serve(
    other_processes, league, place
):
    [here] = trialyard.run("doubles", environment="prizes", **place)
    with served("serve", "prizes", "--port", 0, cwd=league) as service:
        [there] = trialyard.run("doubles", environment=f"prizes@{service.url}", **place)
    for result in here, there:
        assert result.returns == {"clerk": 0, "ana": 1, "bo": 1, "cy": 5, "di": 5}
