"""Whoever sends too much loses its own trial, and the stream that it shares goes on."""

import pytest

import trialyard

SIZE = "1 MiB (TRIALYARD_MAX_MESSAGE_BYTES)"
COUNT = "10,000 (TRIALYARD_MAX_SENDS_PER_TICK)"
RAISED_IN_THE_ENVIRONMENT = {
    **dict.fromkeys(["observation", "set", "info", "dismissal", "state", "message"], SIZE),
    "user_data": SIZE,
    "rewards": COUNT,
    "messages": COUNT,
    "nesting": "30 (TRIALYARD_MAX_VALUE_NESTING)",
}


async def test_too_much_fails_one_trial_of_a_shared_stream(capped_server):
    with (
        capped_server("serve", "--port", 0, MESSAGE_BYTES="1MiB") as service,
        capped_server("orchestrator", "--port", 0, MESSAGE_BYTES="1MiB") as server,
    ):
        async with trialyard.Orchestrator(url=server.url) as yard:

            async def start(scenario=None, excess="none", actor="calm", **settings):
                return await yard.start(
                    scenario,
                    settings={"environment.config.excess": excess} | settings,
                    environment=f"pit@{service.url}",
                    actors=dict.fromkeys(["ana", "bo", "cy"], f"{actor}@{service.url}"),
                )

            async def failure(**changes):
                error = (await (await start(**changes))).error
                assert error.kind == "code"
                return error

            bystander = await start("manual")
            for excess, limit in RAISED_IN_THE_ENVIRONMENT.items():
                error = await failure(excess=excess)
                assert (error.participant, limit in error.message) == ("env", True), excess
                assert "quarry_code.py" in error.traceback
            for changes, culprit, words in [
                ({"actor": "heavy"}, "ana", "This action takes"),
                ({"actor": "wordy"}, "ana", "with its info"),
                ({"actor": "full"}, "env", "set of actions"),
                ({"excess": "pile"}, "ana", "with its rewards"),
            ]:
                error = await failure(**changes)
                assert error.participant == culprit
                assert words in error.message and SIZE in error.message
            drawn = await (await start(excess="picture", record_pictures=True))
            assert "TRIALYARD_MAX_PICTURE_BYTES" in drawn.warnings[0]
            assert (await (await start(excess="shared"))).outcome == "finished"
            await bystander.tick()
            bystander.stop()
            assert (await bystander).outcome == "stopped"


@pytest.mark.parametrize(
    ("excess", "limit", "status"), [("set", "MESSAGE_BYTES", 1), ("pile", "SENT_BYTES", 0)]
)
def test_the_limits_hold_in_one_process_too(capped, excess, limit, status):
    done = capped("run", "--json", f"--set=environment.config.excess={excess}", **{limit: "2MiB"})
    assert done.returncode == status
    assert f"2 MiB (TRIALYARD_MAX_{limit})" in done.stdout


async def test_signals_are_refused_past_their_size_and_rate(capped_server):
    with capped_server("orchestrator", "--port", 0, SIGNALS_PER_SECOND=3) as server:
        async with trialyard.Orchestrator(url=server.url) as yard:
            trial = await yard.start("manual")
            with pytest.raises(trialyard.UsageError, match="TRIALYARD_MAX_SIGNAL_BYTES"):
                await trial.signal("x" * 10**7)
            with pytest.raises(trialyard.UsageError, match="TRIALYARD_MAX_SIGNALS_PER_TICK"):
                await trial.tick(["x"] * 10**6)
            await trial.tick(["x"] * 3)
            with pytest.raises(trialyard.UsageError, match=r"3 \(TRIALYARD_MAX_SIGNALS_PER_SECOND"):
                for _ in range(1_000):
                    await trial.tick(["x"] * 3)
            await trial.tick()
