"""`launch`, with real processes."""

import json
import os
import signal
import sys
from pathlib import Path

import pytest

from processes import started, trialyard

pytestmark = pytest.mark.process

SHOW = [sys.executable, "-c", "import json, sys; print(json.dumps(sys.argv[1:]))"]
WAIT = "sleep 600 & wait"


def sh(*lines, **keys):
    return {"commands": [["sh", "-c", line] for line in lines], **keys}


@pytest.fixture
def write(tmp_path):
    def write(scripts, **others):
        text = scripts if isinstance(scripts, str) else json.dumps({"scripts": scripts, **others})
        (tmp_path / "go.yaml").write_text(text)
        return tmp_path / "go.yaml"

    return write


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def test_scripts_wait_for_those_they_depend_on(write):
    server = [sys.executable, "-c", "import time; open('up', 'w'); print('on 80'); time.sleep(600)"]
    scripts = {
        "client": sh("cat up; echo one", "echo two >&2", depends_on=["server"]),
        "server": {"commands": [server], "ready_output": r"^on \d+$", "quiet": True},
    }
    done = trialyard("launch", "-qq", write(scripts))
    assert (done.returncode, done.stdout) == (0, "")
    assert [line.partition(" ")[2] for line in done.stderr.splitlines()] == [
        "[stdout] [client:(1/2)] one",
        "[stderr] [client:(2/2)] two",
    ]


def test_each_q_hides_more(write):
    file = write({"a": sh("echo hi")})
    said = [trialyard("launch", *flags, file).stderr for flags in ([], ["-q"], ["-qqq"])]
    assert ["Starting: sh -c 'echo hi'" in each for each in said] == [True, False, False]
    assert ["has ended" in each for each in said] == [True, True, False]
    assert said[2] == "hi\n"


def test_variables_are_added_in_order_and_folders_nest(write, tmp_path):
    (tmp_path / "a/b").mkdir(parents=True)
    file = write("""
global:
  folder: a
  environment: {A: "{{.OUTER}}-a", PORT: 0900, NONE: null}
scripts:
  show:
    dir: b
    environment: {B: "{{ .A }}-b", A: 1.10}
    commands: [[sh, -c, 'echo "$A $B $PORT [$NONE] $0 $1"; pwd', "{{.UNSET}}", null]]
""")
    done = trialyard("launch", "-qqq", file, env={"OUTER": "x"})
    assert done.stderr.splitlines() == ["1.10 x-a-b 0900 [] <no value> null", f"{tmp_path}/a/b"]
    assert "go.yaml:9: UNSET is not set" in trialyard("launch", "-q", file).stderr


def test_arguments_stay_text(write):
    given = ["-q", "two words", "{{.HOME}} $HOME; `id` *", "--help"]
    templates = ["{{.__ALL_ARGS}}", "<{{.__ALL_ARGS}}>", "{{.__NB_ARGS}}", "{{.__9}}", "{{.__3}}"]
    others = ['a {{- "{{" -}} b{{/* why */}}{{`\\`}}', "{{.__8}}", ""]
    file = write({"show": {"commands": [SHOW + templates + others]}})
    expected = [*given, f"<{' '.join(given)}>", "4", "", given[2], "a{{b\\"]
    for dashes in ([], ["--"]):
        assert json.loads(trialyard("launch", "-qqq", file, *dashes, *given).stderr) == expected


def test_output_stays_text_whatever_its_bytes(write):
    done = trialyard("launch", "-qqq", write({"a": sh(r"printf 'a\r\n\033[2J\377\n1%%\rlast'")}))
    assert done.stderr.splitlines() == ["a", r"\x1b[2J\xff", "1%", "last"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_windows_reads_like_any_other(tmp_path, encoding):
    text = (
        "scripts:\n  a:\n    commands:\n      - - sh\n        - -c\n        - |\n          echo é\n"
    )
    (tmp_path / "go.yaml").write_text(text, encoding, newline="\r\n")
    assert trialyard("launch", "-qqq", tmp_path / "go.yaml").stderr == "é\n"


def test_text_that_the_locale_lacks_is_explained(write):
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = trialyard("launch", write({"a": sh("echo é")}), env=ascii_only)
    assert done.returncode == 1
    assert "Set LC_ALL" in done.stderr


def test_all_mistakes_come_with_their_lines_and_nothing_runs(write, tmp_path):
    write("""scripts:
  fine: {commands: [[touch, ran]]}
  a:
    depends_on: [b, fien]
    ready_output: "(("
    commands:
      - python3 main.py
      - [echo, "{{if .A}}x{{end}}"]
      - [echo, "{{.A"]
      - ["{{.__1}}"]
  b:
    depends_on: a
    ready_output: "[[:digit:]]"
    folder: "{{.HOME}}"
    comands: [[ls]]
""")
    done = trialyard("launch", "go.yaml", cwd=tmp_path)
    assert done.returncode == 1
    for said in (
        ':4: unknown script "fien". Did you mean "fine"?',
        ":4: these scripts wait for each other: a -> b -> a.",
        ':5: "ready_output" is not a regular expression',
        ":7: a command is a list",
        ':8: "commands" has the template "{{if .A}}"',
        ':9: "commands" has the template "{{.A"',
        ":10: this command names no program",
        ':11: the script "b" has no "commands"',
        ':13: "ready_output" is not a regular expression that Python reads: write out [:digit:]',
        ':14: "folder" cannot hold a template',
        ':15: the key "comands" is ignored. Did you mean "commands"?',
    ):
        assert f"go.yaml{said}" in done.stderr
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("script", "said"),
    [
        (sh("exit 3", "touch ran"), "exited with status 3"),
        (sh("kill -9 $$"), "was ended by signal 9"),
        (sh("true"), 'ended with no match for its "ready_output", so after never ran'),
        (sh("true", folder="nowhere"), "cannot start: there is no folder"),
        ({"commands": [["no-such"]]}, 'cannot start: there is no program "no-such" on PATH'),
        ({"commands": [["./crlf"]]}, 'cannot start: the #! line of "./crlf"'),
    ],
)
def test_a_failed_script_gives_status_1(write, tmp_path, script, said):
    (tmp_path / "crlf").write_bytes(b"#!/bin/sh\r\n")
    (tmp_path / "crlf").chmod(0o700)
    scripts = {
        "other": sh(WAIT),
        "bad": script | {"ready_output": "never"},
        "after": sh("touch ran", depends_on=["bad"]),
    }
    done = trialyard("launch", "-qqq", write(scripts))
    assert done.returncode == 1
    assert f'go.yaml:1: the script "bad" {said}' in done.stderr
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGQUIT])
def test_a_stop_is_sigterm_and_dependents_go_first(write, read_until, number):
    def script(name, pause, **keys):
        leave = f"sleep {pause}; echo {name} left; exit 5"
        wait = "while :; do sleep 0.1 & wait; done"
        return sh(f"trap '{leave}' TERM; echo {name} up; {wait}", ready_output="up", **keys)

    file = write({"a": script("a", 0), "b": script("b", 0.2, depends_on=["a"])})
    with started("launch", "-qqq", file) as process:
        read_until(process.stderr, "b up")
        process.send_signal(number)
        assert process.stderr.read().splitlines() == ["b left", "a left"]
        assert process.wait() == 0


def test_no_descendant_lives_on(write):
    deaf = "sh -c 'trap \"\" TERM; echo $$; touch $0; exec sleep 600'"
    script = sh(
        "sleep 600 & echo $!",
        f"{deaf} one & setsid {deaf} two & (setsid sleep 600 & echo $!)",
        "until [ -e one -a -e two ]; do sleep 0.01; done",
    )
    done = trialyard("launch", "-qqq", "--grace=0.1", write({"a": script}))
    pids = done.stderr.split()
    assert (done.returncode, len(pids)) == (0, 4)
    assert not list(filter(is_running, pids))


def test_a_second_signal_kills_at_once(write, read_until):
    file = write({"a": sh("trap '' TERM; echo pid $$; exec sleep 600")})
    with started("launch", "--grace=600", file) as process:
        pid = read_until(process.stderr, "[stdout]").split()[-1]
        process.terminate()
        read_until(process.stderr, "Stopping")
        process.terminate()
        assert (process.wait(), is_running(pid)) == (0, False)


def test_a_killed_launcher_takes_its_commands_along(write, tmp_path):
    os.mkfifo(tmp_path / "held")
    file = write({"a": sh("exec sleep 600 > held")})
    env = {"TMPDIR": str(tmp_path)}
    with started("launch", file, env=env) as process, (tmp_path / "held").open() as held:
        process.kill()
        assert held.read() == ""


def test_cogment_is_trialyard_unless_it_is_installed(write, tmp_path):
    orchestrator = ["cogment", "services", "orchestrator", "--lifecycle_port=0", "--actor_port=0"]
    scripts = {
        "server": {"commands": [orchestrator], "ready_output": "Trial Lifecycle service active"},
        "nested": sh("cogment version", depends_on=["server"]),
    }
    path = {"PATH": f"{tmp_path}:{os.defpath}"}
    done = trialyard("launch", write(scripts), env=path)
    assert done.returncode == 0
    assert "[nested:(1/1)] trialyard " in done.stderr
    assert "[server:(1/1)] It exited with status 0" in done.stderr

    (tmp_path / "cogment").write_text("#!/bin/sh\necho the real one\n")
    (tmp_path / "cogment").chmod(0o700)
    file = write({"a": {"commands": [["cogment", "version"]]}})
    assert trialyard("launch", "-qqq", file, env=path).stderr == "the real one\n"


def test_it_says_who_waits_for_whom_and_who_never_started(write):
    scripts = {
        "server": sh(WAIT, ready_output="^up$"),
        "unneeded": sh(WAIT, ready_output="^up$"),
        "client": sh("true", depends_on=["server"]),
        "report": sh("true", depends_on=["client"]),
    }
    with started("launch", "-q", write(scripts)) as process:
        notice = process.stderr.readline()
        process.terminate()
        rest = [line.partition("] ")[2] for line in process.stderr.read().splitlines()]
    assert 'start "client": no line of "server" has matched its "ready_output", "^up$"' in notice
    assert rest == [
        'The script "client" never started: the launch ended while it waited for "server".',
        'The script "report" never started: the launch ended while it waited for "client".',
    ]


@pytest.mark.parametrize("status", [0, 3])
def test_a_quiet_script_shows_its_last_lines_only_if_it_fails(write, status):
    done = trialyard("launch", "-qqq", write({"a": sh(f"seq 100; exit {status}", quiet=True)}))
    assert done.stderr.splitlines()[:-1] == ([str(n) for n in range(81, 101)] if status else [])
