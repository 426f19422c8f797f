"""Coaches, in every way that a trial is played."""

import json
from pathlib import Path

import pytest
from google.protobuf.wrappers_pb2 import StringValue

import trialyard
from chat_servers import scripted_server
from hosted.llm.replies import assert_well_formed, whole
from plain_parts import one_tick
from processes import served
from processes import trialyard as command
from trialyard import records
from trialyard._links import services
from trialyard._run import control_client
from trialyard._run.control_messages import start_message
from trialyard._store.results import totals_of
from trialyard.testing import MockActorSession, SentReward

DOJO = Path(__file__).parent / "dojo"
TAUGHT = [(1, "actor", None), (0, "coach", 2), (3, "coach", 3), (4, "actor", None)]


@pytest.fixture
def run(store):
    def one(scenario=None, **changes):
        [result] = trialyard.run(scenario, **{"project": DOJO, "store": store} | changes)
        return result

    return one


@pytest.fixture(scope="module")
def urls(other_processes):
    with (
        served("serve", "--port", 0, cwd=DOJO) as batched,
        served("serve", "--port", 0, "--protocol", "cogment", cwd=DOJO) as cogment,
    ):
        yield {"batched": batched.url, "cogment": cogment.url}


@pytest.fixture
def server(monkeypatch):
    with scripted_server(monkeypatch) as scripted:
        yield scripted


def lessons(result, seat="ana"):
    """What was played on each tick, who chose it, and what it replaced."""
    return [
        (
            tick.actions[seat].number,
            tick.chosen_by[seat],
            getattr(tick.proposed_actions.get(seat), "number", None),
        )
        for tick in result.history()
        if seat in tick.chosen_by
    ]


def assert_taught(result, praise=0.5):
    assert (result.outcome, lessons(result)) == ("finished", TAUGHT), result.reason
    assert result.returns == {"ana": 8, "bo": 10}
    ticks = list(result.history())
    assert ticks[3].coach_info == {"ana": {"fine": True}}
    if ticks[1].action_info:  # Cogment's protocol carries none
        assert ticks[1].action_info["ana"] == {"earned": 1 + praise}


@pytest.mark.parametrize("coach", ["teacher", "batched", "patient"])
def test_a_coach_accepts_replaces_and_rewards(run, coach):
    result = run(coaches={"ana": coach})
    assert_taught(result)
    assert not result.warnings and {chooser for _, chooser, _ in lessons(result, "bo")} == {"actor"}


@pytest.mark.parametrize(
    ("scenario", "changes", "praise"),
    [
        ("taught", {}, 0.5),
        ("strict", {}, 3),
        ("taught", {"settings": {"actors.ana.coach.config.praise": 2}}, 2),
        (None, {"settings": {"actors.ana.coach": "teacher"}}, 0.5),
        ("strict", {"coaches": {"ana": "batched"}}, 3),
    ],
)
def test_a_coach_is_written_in_a_scenario_or_set(run, scenario, changes, praise):
    assert_taught(run(scenario, **changes), praise)


def test_the_narrowest_target_chooses_the_coach(run):
    result = run(coaches={"ana": "teacher", "pupil.*": trialyard.policy(lambda lesson: None)})
    assert_taught(result)
    assert lessons(run(coaches={"*": "teacher"}), "bo") == TAUGHT


def test_a_coach_can_be_varied(store):
    vary = {"actors.ana.coach": [None, "teacher"]}
    results = trialyard.run(project=DOJO, store=store, vary=vary)
    assert [each.returns["ana"] for each in results] == [10, 8]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"coaches": {"anna": "teacher"}}, '--coach anna: unknown actor "anna"'),
        ({"coaches": {"ana": "teachr"}}, 'Did you mean "teacher"'),
        ({"coaches": {"ana": "cogment://client"}}, "a coach cannot be a client"),
        ({"coaches": "teacher"}, "coaches is a dict"),
        ({"settings": {"actors.ana.coach.config.x": 1}}, 'coach of "ana" has no "implementation"'),
        ({"settings": {"actors.ana.coach.optional": True}}, 'unknown key "optional"'),
        ({"coaches": {"ana": "teacher"}, "vector": 2}, '"ana" has a coach'),
    ],
)
def test_what_cannot_be_is_refused(run, changes, message):
    with pytest.raises(trialyard.UsageError, match=message):
        run(**changes)


def test_rollouts_refuse_a_coach():
    with pytest.raises(trialyard.UsageError, match='"agent" has a coach'):
        coaches = {"agent": "random"}
        next(trialyard.rollouts("gymnasium:CartPole-v1", vector=2, ticks=2, coaches=coaches))


def test_a_coach_that_raises_fails_the_trial_under_its_own_name(run):
    error = run(coaches={"ana": "broken"}).error
    assert (error.participant, error.tick, error.kind) == ("ana.coach", 0, "code")


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda session: session.add_reward(1, to=["bo"]), 'only its own actor, "ana"'),
        (lambda session: session.add_reward(1, part="style"), "Leave out part="),
        (lambda session: session.send_message(StringValue(), ["ana"]), "cannot send messages"),
    ],
)
def test_a_coach_reaches_only_its_seat(run, misuse, message):
    coach = trialyard.policy(lambda lesson, session: misuse(session))
    assert message in run(coaches={"ana": coach}).error.message


def test_the_part_is_reserved(run):
    actor = trialyard.policy(lambda _, session: session.add_reward(1, 1, ["bo"], part="coach"))
    assert "reserved for coaches" in run(actors={"ana": actor}).error.message


@pytest.mark.parametrize(
    "coach",
    [
        trialyard.policy(lambda observation: 1),
        trialyard.policy(lambda observations: [1] * len(observations), vector=True),
        "random",
    ],
)
def test_a_hosted_game_takes_a_coach(run, coach):
    result = run("gymnasium:CartPole-v1", coaches={"agent": coach}, max_ticks=3, project=None)
    assert [tick.chosen_by for tick in result.history()][:3] == [{"agent": "coach"}] * 3


def test_a_function_as_the_environment_takes_a_coach(run):
    async def once(session):
        session.start([("*", 0)])
        async for event in session.all_events():
            if event.actions:
                session.add_reward(event.actions[0].action, 1, ["ana"])
                session.end([("*", 1)])

    doubler = trialyard.policy(lambda _, session: 2 * session.proposal)
    actors = {"ana": trialyard.policy(lambda _: 4)}
    result = run(environment=once, actors=actors, coaches={"ana": doubler}, project=None)
    assert result.returns == {"ana": 8}


def test_a_fork_keeps_corrections_rewards_and_its_coach(run):
    parent = run("strict")
    for at in (0, 2, 4):
        fork = run(parent=parent.id, at=at)
        assert_taught(fork, 3)
        assert not fork.warnings
    alone = run(parent=parent.id, at=2, settings={"actors.ana.coach": None})
    assert lessons(alone) == [*TAUGHT[:2], (3, "actor", None), TAUGHT[3]]
    assert [each.reward for each in alone.transitions("ana")] == [4, 0, 3, 4]


def test_a_fork_asks_a_coach_again_so_that_it_builds_up_its_state(run):
    parent = run(coaches={"ana": "random"})
    assert lessons(run(parent=parent.id, at=2)) == lessons(parent)


def test_a_resumed_run_keeps_its_coach(store):
    place = {"project": DOJO, "store": store}
    [first] = trialyard.run(coaches={"ana": "teacher"}, **place)
    assert_taught(trialyard.run(resume=first.run, trials=2, **place)[-1])
    with pytest.raises(trialyard.UsageError, match="coaches"):
        trialyard.run(resume=first.run, coaches={"ana": "batched"}, **place)


def test_a_coach_is_behind_serve(run, urls):
    assert_taught(run(coaches={"ana": f"teacher@{urls['batched']}"}))


@pytest.mark.parametrize("link", ["batched", "cogment"])
def test_the_actor_and_the_environment_are_elsewhere(run, urls, link):
    place = f"@{urls[link]}"
    assert_taught(run("taught", environment=place, actors={"*": place}))


def test_a_service_that_knows_no_coaches_is_refused(run, urls, monkeypatch):
    error = run("taught", coaches={"ana": f"@{urls['cogment']}"}).error
    assert error.participant == "ana.coach" and "only Cogment's protocol" in error.message
    monkeypatch.setattr(services, "COACHES", "what a later release would greet with")
    assert "an earlier release" in run("taught", coaches={"ana": f"@{urls['batched']}"}).reason


def as_release_1_reads_it(*arguments):
    message = start_message(*arguments)
    message.ClearField("coaches")
    return message


@pytest.mark.process
def test_workers_and_another_orchestrator_take_a_coach(run, store, monkeypatch):
    assert_taught(run(coaches={"ana": "teacher"}, workers=1))
    with pytest.raises(trialyard.UsageError, match=r'"ana\.coach" is played by a human'):
        run(coaches={"ana": "human"}, workers=1)
    with served("orchestrator", "--port", 0, "--store", store, cwd=DOJO) as other:
        [result] = trialyard.run(coaches={"ana": "teacher"}, orchestrator=other.url)
        monkeypatch.setattr(control_client, "start_message", as_release_1_reads_it)
        with pytest.raises(trialyard.TrialyardError, match="has no coaches"):
            trialyard.run(coaches={"ana": "teacher"}, orchestrator=other.url)
    assert result.returns == {"ana": 8, "bo": 10}


@pytest.mark.process
def test_a_person_coaches_at_the_terminal_and_the_trial_verifies(store):
    place = ["--project", DOJO, "--store", store]
    typed = "\nr 2\nr nan\nc\n7\n\n\n"
    done = command("run", "--coach", "ana=human", *place, input=typed)
    assert '"ana" proposes: {"number": 2}' in done.stdout, done.stderr
    with records.open(store) as opened:
        [record] = opened.trials()
        assert lessons(record)[:3] == [(1, "actor", None), (7, "coach", 2), (3, "actor", None)]
        assert [each.reward for each in record.transitions("ana")] == [1, 9, 3, 4]
    assert command("replay", record.id, "--verify", *place).returncode == 0
    assert command("check", "--project", DOJO).returncode == 0


@pytest.mark.parametrize(
    ("way", "accept", "correct"),
    [
        ("json", '{"correction": null}', '{"correction": {"number": 9}}'),
        ("tools", whole(None, ("accept", "{}")), whole(None, ("act", '{"number": 9}'))),
    ],
)
def test_a_model_coaches(run, server, way, accept, correct):
    server.script = [accept, "What?", correct, accept]
    result = run(coaches={"ana": "llm:tiny"}, settings={"actors.ana.coach.config.answer": way})
    assert lessons(result)[:3] == [(1, "actor", None), (9, "coach", 2), (3, "actor", None)]
    (_, system), (_, question) = server.messages(0)
    assert 'You coach "ana"' in system and question.endswith('"ana" proposes: {"number": 1}')
    assert_well_formed(server.requests[-1].body["messages"])
    reports = [tick.coach_info["ana"]["llm"] for tick in result.history() if tick.coach_info]
    assert [len(each["calls"]) for each in reports] == [1, 2, 1, 1]
    spent = sum(each["tokens"]["prompt"] for each in reports)
    assert ("ana", "tokens", "prompt", spent) in totals_of(result)


def test_a_model_with_no_usable_answer_accepts(run, server):
    server.script = ["What?"]
    result = run(coaches={"ana": "llm:tiny"})
    assert {chooser for _, chooser, _ in lessons(result)} == {"actor"}
    assert ["and so accepted" in each for each in result.warnings] == [True]


async def chat(session):
    session.start([("*", "Hello.")])
    async for event in session.all_events():
        if event.actions:
            session.produce_observations([("*", "Go on.")])


def test_models_coach_and_are_coached_in_text(run, server):
    server.script = ["Hi.", "Accept.", "Rude.", "Kind.", "Bye.", "ACCEPT"]
    result = run(
        environment=chat,
        actors={"ana": "llm:tiny"},
        coaches={"ana": "llm:wise"},
        settings={"actors.ana.config.answer": "text", "actors.ana.coach.config.answer": "text"},
        max_ticks=3,
        project=None,
    )
    assert [tick.actions.get("ana") for tick in result.history()] == ["Hi.", "Kind.", "Bye.", None]
    assert [text for role, text in server.messages(4) if role == "assistant"] == ["Hi.", "Kind."]


def test_a_model_is_told_what_was_played_for_it(run, server):
    server.script = [json.dumps({"number": 5})]
    parent = run("taught", actors={"ana": "llm:tiny"})
    told = ["This was played" in server.messages(turn)[-1][1] for turn in range(4)]
    assert told == [False, False, True, True]
    assert 'This was played for you: {"number": 0}' in server.messages(2)[-1][1]
    run(parent=parent.id, at=2)
    lines = [line for line in server.messages(4)[-1][1].splitlines() if "was played" in line]
    assert [line[-2] for line in lines] == ["5", "0"]


def test_a_model_behind_serve_is_told_too(run, server, other_processes):
    server.script = [json.dumps({"number": 5})]
    variables = {"OPENAI_BASE_URL": server.url}
    with served("serve", "llm:tiny", "--port", 0, cwd=DOJO, env=variables) as service:
        run("taught", actors={"ana": f"llm:tiny@{service.url}"})
    assert "This was played" in server.messages(2)[-1][1]


async def test_a_mock_session_gives_a_coach_its_proposal():
    @trialyard.policy
    def caps(observation, session):
        session.add_reward(-1)
        return None if session.proposal <= observation else observation

    async with MockActorSession(caps, name="ana", coach=True) as session:
        assert await session.observe(3, proposal=2) is None
        assert await session.observe(3, proposal=4) == 3
        assert session.rewards == [SentReward(-1, 1.0, ["ana"])] * 2
    async with MockActorSession(caps) as session:
        with pytest.raises(trialyard.UsageError, match="coach=True"):
            await session.observe(3, proposal=2)


def test_a_coach_takes_over_a_paced_seat_and_is_otherwise_silent(run):
    async def idle(session):
        session.start()
        async for _ in session.all_events():
            pass

    async def until_corrected(session):
        session.start([("*", 0)])
        async for event in session.all_events():
            if event.actions:
                is_over = event.actions[0].action == 1 or event.actions[0].tick_id == 500
                (session.end if is_over else session.produce_observations)([("*", 0)])

    always = trialyard.policy(lambda _, session: (1, {"asked with": session.proposal}))
    paced = {"environment": until_corrected, "tick_interval": 0.05, "project": None}
    *_, tick, _ = run(actors={"ana": idle}, coaches={"ana": always}, **paced).history()
    assert (tick.chosen_by, tick.coach_info) == ({"ana": "coach"}, {"ana": {"asked with": None}})
    result = run(actors={"ana": always}, coaches={"ana": idle}, **paced)
    *_, tick, _ = result.history()
    assert tick.chosen_by == {"ana": "actor"}
    assert not any("ana.coach" in each for each in result.warnings)


def test_a_tournament_takes_a_coach(store):
    place = {"project": DOJO, "store": store}
    trialyard.tournament(entrants=["pupil", "random"], coaches={"ana": "teacher"}, **place)
    with records.open(store) as opened:
        assert {lessons(each)[1][:2] for each in opened.trials()} == {(0, "coach")}


async def test_the_record_has_the_weights_that_a_coach_fetched(store):
    @trialyard.policy
    async def learned(lesson, session):
        await session.fetch("advice")

    async with trialyard.Orchestrator(DOJO, store=store) as yard:
        await yard.publish("advice", {"level": 1})
        result = await (await yard.start(coaches={"ana": learned}))
    with records.open(store) as opened:
        weights = opened.trial(result.id).weights
    assert weights == [{"participant": "ana.coach", "name": "advice", "version": 1, "tick": 0}]


def test_a_seat_may_have_a_name_like_a_coachs(store):
    zero, one = trialyard.policy(lambda seen: 0), trialyard.policy(lambda seen: 1)
    game = {"environment": one_tick, "actors": {"blue": zero, "blue.coach": zero}, "store": store}
    [result] = trialyard.run(**game)
    assert list(result.returns) == ["blue", "blue.coach"]
    [result] = trialyard.run(**game, coaches={"blue.coach": one})
    assert next(iter(result.history())).actions == {"blue": 0, "blue.coach": 1}
    with pytest.raises(trialyard.UsageError, match=r'"blue" cannot have a coach.*"blue\.coach"'):
        trialyard.run(**game, coaches={"blue": one})


def test_a_key_of_actors_is_never_a_coach(run):
    with pytest.raises(trialyard.UsageError, match="unknown actor"):
        run(actors={"ana.coach": "teacher"})


def test_a_function_is_varied_as_a_coach_unless_a_seat_has_that_name(store):
    accepts = trialyard.policy(lambda lesson: None)
    vary = {"actors.ana.coach.implementation": [accepts, "teacher"]}
    results = trialyard.run("taught", project=DOJO, store=store, vary=vary)
    assert [each.returns["ana"] for each in results] == [10, 8]
    first = next(iter(results[0].history())).actions["ana"]
    echo = trialyard.policy(lambda lesson: first)
    vary = {"actors.ana.coach.implementation": [echo, "pupil"]}
    seated = trialyard.run("namesake", project=DOJO, store=store, vary=vary)
    assert [each.returns["ana.coach"] for each in seated] == [4, 10]


def test_a_vector_policy_that_coaches_is_given_the_proposal(store):
    @trialyard.policy(vector=True)
    def contrary(observations, batch):
        return 1 - batch.proposals

    [result] = trialyard.run(
        "gymnasium:CartPole-v1", coaches={"agent": contrary}, max_ticks=6, seed=1, store=store
    )
    ticks = [each for each in result.history() if each.actions]
    assert [e.actions["agent"] + e.proposed_actions["agent"] for e in ticks] == [1] * 6
