import json
import signal
import socket

import pytest

from processes import served


@pytest.mark.parametrize("protocol", ["both", "cogment"])
def test_a_served_actor_fails_in_both_logs(arena, cli, protocol):
    with served("serve", "picky", "--port", 0, "--protocol", protocol, cwd=arena) as service:
        done = cli("run", "--trials", 2, "--json", "--actor", f"bo=picky@{service.url}")
        service.process.terminate()
        assert service.process.wait() == 0
        log = service.log()
    trials = json.loads(done.stdout)["trials"]
    assert done.returncode == 1
    assert sorted(trial["outcome"] for trial in trials) == ["failed", "finished"]
    assert ("Cogment's protocol" in done.stderr) == (protocol == "cogment")
    for text in (done.stderr, log):
        assert '"bo" failed at tick 1' in text
        assert "in picky" in text


def test_a_busy_port_is_named_and_nothing_else_is_printed(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = cli("serve", "steady", "--port", taken.getsockname()[1], fresh=True)
    (complaint,) = done.stderr.splitlines()
    assert (done.returncode, "the port is in use" in complaint) == (2, True)


def test_a_hard_stop_does_not_say_that_it_waits_for_the_actors(arena, cli):
    with served("orchestrator", "--port", 0, cwd=arena) as server:
        there = ["--orchestrator", server.url]
        trial_id = cli("trials", "start", "endless", *there).stdout.strip()
        said = cli("trials", "stop", trial_id, "--hard", *there).stdout
        assert said == f"{trial_id}  stopping at once\n"
        assert "stopped" in cli("trials", "watch", trial_id, *there).stdout


def test_trials_are_run_watched_listed_and_stopped_at_an_orchestrator(
    arena, cli, spawn, read_until
):
    with served("orchestrator", "--port", 0, cwd=arena) as server:
        there = ["--orchestrator", server.url]
        watcher = spawn("trials", "watch", "--json", *there)
        endless = spawn("run", "endless", "--json", *there)
        trial_id = json.loads(read_until(watcher.stdout, '"running"'))["id"]
        (listed,) = json.loads(cli("trials", "list", "--json", *there).stdout)["trials"]
        assert (listed["id"], listed["outcome"]) == (trial_id, None)

        assert trial_id in cli("trials", "stop", trial_id[:6], *there).stdout
        assert json.loads(read_until(watcher.stdout, '"ended"'))["outcome"] == "stopped"
        assert json.loads(endless.stdout.read())["trials"][0]["outcome"] == "stopped"
        watcher.send_signal(signal.SIGINT)
        assert (endless.wait(), watcher.wait()) == (0, 0)

        seated = spawn("run", "--actor", "bo=picky@cogment://client", *there)
        words = read_until(seated.stderr, "trialyard join").split()[1:]
        joined = cli(*words)
        assert (joined.returncode, seated.wait()) == (1, 1)
        assert joined.stdout.startswith('failed: "bo" failed at tick 1')
        assert "in picky" in joined.stderr
        assert "in picky" in server.log()

        show = ["trials", "show", words[2][:6]]
        document = json.loads(cli(*show, "--json", *there).stdout)
        assert len(document["history"]) == document["ticks"] + 1
        assert document == json.loads(cli(*show, "--json").stdout)
        assert words[2] in cli(*show, *there).stdout
        unknown = cli("trials", "show", "nobody", *there)
        assert (unknown.returncode, 'no trial "nobody"' in unknown.stderr) == (2, True)

        waiting = spawn("run", "--json", "--actor", "bo=cogment://client", *there)
        read_until(waiting.stderr, "trialyard join")
        table = cli("trials", "list", *there).stdout
        assert all(word in table for word in (trial_id, "stopped", "failed", "(pending)"))
        server.process.send_signal(signal.SIGINT)
        assert json.loads(waiting.stdout.read())["trials"][0]["outcome"] == "stopped"

        assert server.process.wait() == 0
    gone = cli("join", server.url, trial_id, "--as", "bo", "--implementation", "steady", fresh=True)
    assert gone.returncode == 1
    assert "cannot be reached" in gone.stderr
    assert len(gone.stderr.splitlines()) == 1


def test_an_orchestrator_without_a_store_has_nothing_to_show(cli, tmp_path):
    ports = ["--lifecycle_port", 0, "--actor_port", 0]
    with served("services", "orchestrator", *ports, cwd=tmp_path) as server:
        done = cli("trials", "show", "any", "--orchestrator", server.url)
    assert done.returncode == 2
    assert "keeps no records" in done.stderr


@pytest.mark.parametrize("command", ["serve", "orchestrator"])
@pytest.mark.parametrize("flag", ["--directory-host", "--directory-properties"])
def test_off_is_an_ordinary_value_of_our_own_directory_flags(cli, command, flag):
    done = cli(command, "--port", 0, flag, "off")
    assert done.returncode == 2
    assert f"{flag} needs a directory" in done.stderr
