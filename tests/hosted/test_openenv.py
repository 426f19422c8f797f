"""OpenEnv's classes, their look-alikes and a stock server (pitfalls 1, 2, 10 and 11)."""

import asyncio
import importlib
import socket
import threading
from contextlib import ExitStack, contextmanager

import pytest
import uvicorn

import trialyard
from trialyard._base.settings import Settings
from trialyard._run.options import TrialOptions
from trialyard._run.planner import Planner
from trialyard.adapters import as_gymnasium
from trialyard.web import create_app

LOOK_ALIKE = "openenv:guests:LookAlike"
COUNTER = "openenv:stock_guests:Counter"


def run(adapter, action=None, **options):
    actors = {"agent": trialyard.policy(lambda observation: action)} if action else None
    return trialyard.run(adapter, seed=0, record=False, transitions=True, actors=actors, **options)


def described(adapter):
    plan = Planner(None, Settings()).plan(TrialOptions(scenario=adapter))
    return plan.catalog.environment(adapter).run.describe()


def stock_server():
    from openenv.core.env_server.http_server import create_fastapi_app

    guests = importlib.import_module("stock_guests")
    return served(create_fastapi_app(guests.Counter, guests.Add, guests.Total))


@contextmanager
def served(app):
    server = uvicorn.Server(uvicorn.Config(app, log_config=None))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield f"openenv:http://127.0.0.1:{listener.getsockname()[1]}", server
        finally:
            server.should_exit = True
            thread.join()


def drop_connections(server):
    for connection in list(server.server_state.connections):
        connection.loop.call_soon_threadsafe(connection.transport.abort)


def assert_counts(result):
    ticks = list(result.history())
    assert (result.outcome, result.returns) == ("finished", {"agent": 6})
    assert ticks[0].observations["agent"] == {"total": 10, "metadata": {"seed": result.seed}}
    assert ticks[-1].observations["agent"] == {"total": 16, "metadata": {"a": [1, None]}}
    assert [tick.state for tick in ticks] == [
        {"episode_id": result.id, "step_count": n} for n in range(4)
    ]


def test_a_class():
    [result] = run(COUNTER, {"amount": 2}, settings={"environment.config.start": 10})
    assert_counts(result)
    name, description, state, tools = described(COUNTER)
    assert (name, description, tools) == ("Counter", "Adds three numbers.", [])
    assert "step_count" in state["properties"]


def test_a_stock_server_with_one_place_serves_parallel_trials_in_turn():
    with stock_server() as (adapter, _):
        results = run(adapter, {"amount": 2}, trials=5, settings={"environment.config.start": 10})
        [chance] = run(adapter)
        [bad] = run(adapter, {"amount": 9})
    for result in results:
        assert_counts(result)
    assert chance.outcome == "finished"
    assert bad.error.message.startswith('Action refused: "agent" sent a bad action: amount: ')


async def test_a_dropped_connection_fails_one_trial_and_the_next_connects_afresh():
    with stock_server() as (adapter, server):

        @trialyard.policy
        def unlucky(observation):
            drop_connections(server)
            return {"amount": 1}

        async with trialyard.Orchestrator(record=False) as yard:
            lost = await (await yard.start(adapter, actors={"agent": unlucky}))
            assert (lost.outcome, lost.error.kind) == ("failed", "connection")
            assert (await (await yard.start(adapter))).outcome == "finished"
            drop_connections(server)  # while it is idle
            assert (await (await yard.start(adapter))).outcome == "finished"


def test_a_server_that_is_not_there(closed_port):
    with pytest.raises(trialyard.UsageError, match="Is the server running"):
        run(f"openenv:http://127.0.0.1:{closed_port}")


async def test_overridden_async_methods_run_on_the_loop():
    async with trialyard.Orchestrator(record=False) as yard:
        [result] = [
            r async for r in yard.run("openenv:stock_guests:AsyncCounter", transitions=True)
        ]
    *_, last = result.transitions("agent")
    assert last.next_observation["metadata"] == {"loop": id(asyncio.get_running_loop())}


def test_tools():
    adapter = "openenv:stock_guests:Tools"
    [tool] = described(adapter).tools
    assert (tool["name"], list(tool["inputSchema"]["properties"])) == ("add", ["a", "b"])
    call = {"type": "call_tool", "tool_name": "add", "arguments": {"a": 1, "b": 2}}
    [result] = run(adapter, call, max_ticks=1)
    [step] = result.transitions("agent")
    assert step.next_observation["result"]["data"] == 3


def test_a_look_alike():
    config = {"environment.config": {"task": "hard", "colour": "red"}}
    for result in run(LOOK_ALIKE, trials=3, args={"goal": 4}, settings=config):
        first, *_, last = result.history()
        assert first.observations["agent"] == {"task": "hard", "seed": result.seed}
        assert first.info["agent"] == {"ignored_reset_keys": ["colour"]}
        assert last.info["agent"] == {"feedback": "fine", "episode_id": result.id}
        assert (last.state["episode_id"], last.state["step_count"]) == (result.id, 4)
        assert result.returns["agent"] == sum(s.action["by"] for s in result.transitions("agent"))


@pytest.mark.process
@pytest.mark.parametrize("place", ["thread", "process", "server"])
def test_a_caller_goes_on_after_an_action_that_only_a_validator_refuses(place):
    with ExitStack() as stack:
        adapter, settings = LOOK_ALIKE, {"environment.isolation": place}
        if place == "server":
            adapter, _ = stack.enter_context(served(create_app(LOOK_ALIKE, record=False)))
            settings = None
        env = stack.enter_context(as_gymnasium(adapter, settings=settings, record=False))
        env.reset(seed=0)
        with pytest.raises(trialyard.UsageError, match=r"word.*be polite"):
            env.step({"by": 1, "word": "rude"})
        assert [env.step({"by": by})[1:3] for by in (2, 3)] == [(2, False), (3, True)]


def test_refusals_can_be_told_from_crashes():
    [task] = run(LOOK_ALIKE, settings={"environment.config.task_id": "nope"})
    assert task.error.message == "Reset refused: no task is called nope"
    [action] = run(LOOK_ALIKE, {"by": 1, "word": "rude"})
    assert action.error.message.startswith('Action refused: "agent" sent a bad action: word: ')
