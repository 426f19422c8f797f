import asyncio
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from processes import COMMAND, served
from trialyard import PeerError, UsageError
from trialyard.web import AsyncClient, Client, Refused

STAND_IN = """#!{python}
# Stands in for Docker: it notes its arguments, and `run` becomes the image's real server.
import os, sys

words = sys.argv[1:]
with open({notes!r}, "a") as notes:
    print(*words, file=notes)
if words[0] == "run":
    if "parlour" not in words:
        sys.exit("Unable to find image")
    port = words[words.index("-p") + 1].split(":")[1]
    os.chdir({project!r})
    server = [sys.executable, "-m", "trialyard", "web", "--port", port]
    os.execv(sys.executable, server + words[words.index("parlour") + 1 :])
"""


@pytest.fixture(params=[pytest.param("socket", marks=pytest.mark.process), "in process"])
def server(request, make_app):
    return request.getfixturevalue("url") if request.param == "socket" else make_app()


def test_the_blocking_client_holds_one_episode_or_many(server):
    def play(number):
        with client.episode() as episode:
            episode.reset(number, ticks=2)
            return [episode.step({"add": number}).reward for _ in range(2)]

    with Client(server) as client:
        first = client.reset(0, episode_id="mine")
        assert (first.observation["seed"], first.reward, first.episode_id) == (0, None, "mine")
        with ThreadPoolExecutor(4) as pool:
            assert list(pool.map(play, range(8))) == [[n, n] for n in range(8)]
        with pytest.raises(Refused, match=r"action\.add") as refused:
            client.step({"add": "x"})
        assert refused.value.status == 422
        assert client.step({"add": 1}).info == first.info != {}
        assert client.state() == {"episode_id": "mine", "step_count": 1}
        assert "play" in client.schema("cards")["action"]["properties"]


async def test_the_async_client_holds_many_and_closes_them(server):
    async with AsyncClient(server) as watcher:
        before = (await watcher.info())["episodes"]
        async with AsyncClient(server) as client:
            episodes = [client.episode() for _ in range(16)]
            await asyncio.gather(*(each.reset(n) for n, each in enumerate(episodes)))
            steps = await asyncio.gather(*(each.step({"add": 1}) for each in episodes))
            assert [step.observation["seed"] for step in steps] == list(range(16))
        assert (await watcher.info())["episodes"] <= before


async def test_a_late_reply_is_never_taken_for_the_next(server):
    async with AsyncClient(server) as client:
        await client.reset()
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(client.step({"add": 9, "say": "hang"}), 0.05)
        with pytest.raises(UsageError, match="no answer"):
            await client.step({"add": 1})
        await client.reset()
        assert (await client.step({"add": 1})).observation["total"] == 2


def test_a_client_s_own_episodes_are_not_ended_to_make_room(make_app):
    with Client(make_app(max_episodes=1)) as client:
        client.reset()
        with pytest.raises(Refused, match="limit of 1"):
            client.episode().reset()
        assert not client.step({}).done


@pytest.mark.process
def test_a_lost_server_is_an_error_and_the_next_reset_connects_afresh(parlour, closed_port):
    with served("web", "--no-record", "--port", closed_port, cwd=parlour) as first:
        client = Client(first.url)
        client.reset()
    with client:
        with pytest.raises(PeerError, match="cannot be reached"):
            client.step({"add": 1})
        with served("web", "--no-record", "--port", closed_port, cwd=parlour):
            client.reset()
            assert client.step({"add": 1}).reward == 1


@pytest.mark.process
def test_from_command_starts_a_server_and_stops_it(parlour, tmp_path, recorded):
    command = [*COMMAND, "web", "--port", "0", "--store", tmp_path / "trials.db"]
    with Client.from_command(command, cwd=parlour) as client:
        client.reset()
    client.close()
    assert [trial.outcome for trial in recorded()] == ["stopped"]
    with pytest.raises(httpx.ConnectError):
        httpx.get(f"{client.url}/health")


@pytest.mark.process
def test_a_server_that_does_not_start_shows_its_log():
    with pytest.raises(PeerError, match=r"(?s)status 1.*no weights"):
        Client.from_command([sys.executable, "-c", "exit('no ' + 'weights')", "{port}"])
    with pytest.raises(PeerError, match="not healthy"):
        Client.from_command(
            [sys.executable, "-c", "import time; time.sleep(99)"], start_timeout=0.1
        )
    with pytest.raises(UsageError, match="Cannot run no-such-program"):
        Client.from_command("no-such-program --port 0")


@pytest.mark.process
def test_from_docker_image(parlour, tmp_path, monkeypatch):
    notes, docker = tmp_path / "notes", tmp_path / "docker"
    docker.write_text(
        STAND_IN.format(python=sys.executable, notes=str(notes), project=str(parlour))
    )
    docker.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    with Client.from_docker_image("parlour", args=["turns", "--no-record"]) as client:
        assert client.reset().choices == {"add": [1, 2]}
        assert httpx.post(f"{client.url}/reset").status_code == 401
    run, stop = map(str.split, notes.read_text().splitlines())
    assert stop == ["stop", run[run.index("--name") + 1]]
    assert run[run.index("-e") + 1] == "TRIALYARD_TOKEN"
    with pytest.raises(PeerError, match="Unable to find image"):
        Client.from_docker_image("missing")
