"""Run by test_ray.py, in its project: a real cluster that loses a node in the middle of a run."""

import asyncio
import logging
import os
import signal
from contextlib import aclosing
from importlib.metadata import version
from pathlib import Path
from unittest import mock

import trialyard
from run.workers.workers_project import gist, place_of
from sql import rows
from trialyard._run.workers.ray_internals import loopback_only
from trialyard._store.weights import WeightStore

STUDENT = {"ana": "student"}
ROWS = {"ana": "rows_student"}
IS_OLD_RAY = tuple(map(int, version("ray").split(".")[:2])) < (2, 53)


async def gathered(results):
    return [each async for each in results]


async def check(cluster, doomed):
    async with trialyard.Orchestrator(record=False) as yard:
        await yard.publish("model", {"move": 4})
        expected = await gathered(yard.run(trials=8, seed=0, actors=STUDENT, transitions=True))

    terminated = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, terminated.set)
    async with trialyard.Orchestrator(ray=cluster.address, store="own.db") as yard:
        if not IS_OLD_RAY:  # which would abort
            signal.raise_signal(signal.SIGTERM)  # which is the caller's to handle, not Ray's
            await terminated.wait()

        await yard.publish("model", {"move": 1})
        with mock.patch.object(
            WeightStore, "data", autospec=True, side_effect=WeightStore.data
        ) as sent:
            places = list(map(place_of, await gathered(yard.run(trials=6, actors=STUDENT))))
        assert sent.call_count == 2
        assert len({each["node"] for each in places}) == 2
        for place in places:
            assert not Path(place["file"]).is_relative_to(Path.cwd())
            shipped = [name for name in place["files"] if "__pycache__" not in name]
            assert shipped == [
                "cogment.yaml",
                "notes/kept.txt",
                "scale_game.py",
                "scale_rows.py",
            ], shipped

        async with aclosing(yard.rollouts("rows", vector=3, ticks=2, actors=ROWS)) as rollouts:
            pids = (await anext(rollouts))["ana"].action_info["pid"]
        assert pids.shape == (2, 3)
        assert set(pids.flat) == {each["pid"] for each in places}
        spread = await gathered(yard.run("rows", trials=7, seed=0, vector=4, actors=ROWS))
        assert sorted((each.seed, each.returns["ana"]) for each in spread) == [
            (n, 5) for n in range(7)
        ]
        assert {place_of(each)["pid"] for each in spread} == set(pids.flat)

        move = 50
        closure = await (await yard.start(actors={"ana": trialyard.policy(lambda _: move)}))
        assert {row.action for row in closure.transitions("ana")} == {move}

        (pid,) = {each["pid"] for each in places if each["node"] == cluster.head_node.node_id}
        os.kill(pid, signal.SIGSTOP)
        results = await gathered(yard.run(trials=2, actors=STUDENT))
        assert pid not in {place_of(each)["pid"] for each in results}

        await yard.publish("model", {"move": -1})  # which holds every trial in its first tick
        run = asyncio.create_task(gathered(yard.run(trials=8, seed=0, actors=STUDENT)))
        while rows("own.db", "SELECT count(DISTINCT trial) FROM chunks") != [(27,)]:
            await asyncio.sleep(0.05)
        lost = asyncio.Event()
        logging.getLogger("trialyard").addFilter(lambda _: lost.set() or True)
        await asyncio.to_thread(cluster.remove_node, doomed, allow_graceful=False)
        await lost.wait()
        await yard.publish("model", {"move": 4})
        results = await run

    assert sorted(map(gist, results)) == sorted(map(gist, expected))
    assert {place_of(each)["node"] for each in results} == {cluster.head_node.node_id}
    outcomes = rows("own.db", "SELECT outcome, count(*) FROM trials GROUP BY 1")
    assert outcomes == [("stopped", 3), ("truncated", 24)]


with loopback_only():
    import ray
    from ray.cluster_utils import Cluster

    node = {"num_cpus": 1, "object_store_memory": 80 * 2**20, "include_dashboard": False}
    haste = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 300}
    cluster = Cluster(initialize_head=True, head_node_args=node | {"_system_config": haste})
    try:
        if IS_OLD_RAY:  # later, it might attach this process to the node that is to be removed
            cluster.connect()
        asyncio.run(check(cluster, cluster.add_node(**node)))
    finally:
        ray.shutdown()
        cluster.shutdown()
