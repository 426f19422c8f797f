"""Runs a launch's scripts until one ends or a signal comes, then stops all that they started.

It has no thread and no event loop, since it must reap every child itself, adopted ones included.
"""

import os
import selectors
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from trialyard._cli.launch.console import LaunchConsole, LineSplitter
from trialyard._cli.launch.file import LaunchScript, ScriptCommand
from trialyard._cli.launch.processes import Orphans, exited_children, signal_group, start_group

_POLL_SECONDS = 0.02  # while stopping: nothing tells of the exit of a grandchild
_SECONDS_TO_DIE = 5.0
_SECONDS_BEFORE_NOTICE = 5.0
_READ_BYTES = 2**20
_LAST_LINES = 20


@dataclass(eq=False)
class _ProcessGroups:
    """Process groups that are stopped together: SIGTERM, then after the grace SIGKILL."""

    name: str
    ids: set[int] = field(default_factory=set)
    kill_at: float | None = None
    killed: bool = False

    def remain(self) -> bool:
        """Forget the groups that have ended, whose ids may be used again."""
        self.ids = {group for group in self.ids if signal_group(group, 0)}
        return bool(self.ids)

    def send(self, number: int) -> None:
        for group in self.ids:
            signal_group(group, number)


@dataclass(eq=False)
class _ScriptRun:
    """How far a script has got."""

    script: LaunchScript
    groups: _ProcessGroups
    started: int = 0
    """How many of its commands."""
    ready: bool = False
    process: subprocess.Popen[bytes] | None = None
    notice_at: float | None = None
    """When to say that others wait for it, if that is still to be said."""
    hidden: deque[tuple[str, str, str]] = field(default_factory=lambda: deque(maxlen=_LAST_LINES))
    """The last lines of a quiet script, each after its stream and label."""

    @property
    def label(self) -> str:
        return f"{self.script.name}:({self.started}/{len(self.script.commands)})"

    @property
    def command(self) -> ScriptCommand:
        return self.script.commands[self.started - 1]


class Launcher:
    """One launch. It takes over the signals and the children of its process."""

    def __init__(
        self, scripts: Sequence[LaunchScript], console: LaunchConsole, grace: float
    ) -> None:
        self._runs = {each.name: _ScriptRun(each, _ProcessGroups(each.name)) for each in scripts}
        self._console = console
        self._grace = grace
        self._selector = selectors.DefaultSelector()
        self._orphans = Orphans()
        self._signals = 0
        self._ended = self._failed = False

    def run(self) -> int:
        """Return the exit status: 1 if a script failed before it was told to stop, or else 0."""
        with self._hearing_signals(), _stand_in_for_cogment() as self._stand_in:
            try:
                while not (self._ended or self._signals):
                    self._start_what_can()
                    self._attend(0 if self._ended else self._tell_who_waits())
                self._tell_who_never_started()
            finally:
                self._ended = True
                self._stop()
        return int(self._failed)

    @contextmanager
    def _hearing_signals(self) -> Iterator[None]:
        def count(number: int, _: object) -> None:
            if not (number == signal.SIGHUP and self._signals):  # a closing terminal sends several
                self._signals += 1

        reader, writer = socket.socketpair()
        with reader, writer:
            writer.setblocking(False)
            self._selector.register(reader, selectors.EVENT_READ, partial(reader.recv, 4096))
            signal.set_wakeup_fd(writer.fileno(), warn_on_full_buffer=False)
            signal.signal(signal.SIGCHLD, lambda *_: None)
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGQUIT):
                signal.signal(number, count)
            if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
                signal.signal(signal.SIGHUP, count)
            try:
                yield
            finally:
                signal.set_wakeup_fd(-1)

    def _start_what_can(self) -> None:
        while not self._ended and (run := next(filter(self._can_start, self._runs.values()), None)):
            run.ready = run.script.ready_output is None
            if self._dependents(run):
                run.notice_at = time.monotonic() + _SECONDS_BEFORE_NOTICE
            self._start_next_command(run)

    def _tell_who_waits(self) -> float | None:
        """Name the scripts that are slow to be ready. Return the seconds until the next is."""
        now, delays = time.monotonic(), []
        for run in self._runs.values():
            if run.ready or run.notice_at is None or run.script.ready_output is None:
                continue
            if run.notice_at > now:
                delays.append(run.notice_at - now)
                continue
            run.notice_at = None
            self._console.note(
                f"Still waiting to start {_names(self._dependents(run))}: no line of "
                f'"{run.script.name}" has matched its "ready_output", '
                f'"{run.script.ready_output.pattern}". It is a regular expression, so brackets '
                "need a backslash. A log level above info hides the services' lines."
            )
        return min(delays, default=None)

    def _tell_who_never_started(self) -> None:
        for run in self._runs.values():
            if not run.started:
                needs = [self._runs[name] for name in run.script.depends_on]
                unready = _names([each for each in needs if not each.ready])
                when = f"while it waited for {unready}" if unready else "first"
                self._console.note(
                    f'The script "{run.script.name}" never started: the launch ended {when}.'
                )

    def _can_start(self, run: _ScriptRun) -> bool:
        return not run.started and all(self._runs[name].ready for name in run.script.depends_on)

    def _start_next_command(self, run: _ScriptRun) -> None:
        run.started += 1
        script, words = run.script, run.command.words
        path = script.variables.get("PATH", os.defpath)
        # Python would hold back the very line that `ready_output` waits for.
        variables = {"PYTHONUNBUFFERED": "1", **script.variables}
        variables |= {"PATH": f"{path}{os.pathsep}{self._stand_in}", "PWD": str(script.folder)}
        self._console.progress(run.label, f"Starting: {shlex.join(words)}")
        try:
            run.process = process = start_group(words, script.folder, variables)
        except (OSError, UnicodeError) as error:
            self._fail(run, f"cannot start: {_why_not_started(error, words[0], script, path)}")
            return
        run.groups.ids.add(process.pid)
        for name, pipe in (("stdout", process.stdout), ("stderr", process.stderr)):
            assert pipe
            os.set_blocking(pipe.fileno(), False)
            read = partial(self._read, run, run.label, name, pipe, LineSplitter())
            self._selector.register(pipe, selectors.EVENT_READ, read)

    def _read(
        self, run: _ScriptRun, label: str, stream: str, pipe: IO[bytes], lines: LineSplitter
    ) -> None:
        data = os.read(pipe.fileno(), _READ_BYTES)
        if not data:
            self._selector.unregister(pipe)
            pipe.close()
        for line in lines.feed(data):
            if run.script.quiet:
                run.hidden.append((stream, label, line))
            else:
                self._console.line(stream, label, line)
            if not run.ready and run.script.ready_output and run.script.ready_output.search(line):
                run.ready = True
                self._console.progress(label, "Ready.")

    def _read_all(self, timeout: float | None) -> None:
        for key, _ in self._selector.select(timeout):
            key.data()

    def _read_last_lines(self) -> None:
        for _ in ("the data", "the end of the stream"):
            self._read_all(0)

    def _attend(self, timeout: float | None) -> None:
        """Wait for output, an exit or a signal, and deal with all that has come."""
        self._read_all(timeout)
        while exits := dict(exited_children()):  # again, since reading may swallow a wake-up
            self._read_last_lines()
            for run in self._runs.values():
                if run.process and run.process.pid in exits:
                    run.process.returncode = status = exits[run.process.pid]
                    run.process = None
                    self._command_ended(run, status)
                run.groups.remain()

    def _command_ended(self, run: _ScriptRun, status: int) -> None:
        how = f"exited with status {status}"
        if status < 0:
            how = f"was ended by signal {-status} ({signal.strsignal(-status)})"
        if status and run.groups.kill_at is None and not self._signals:
            self._fail(run, f"{how}.")
            return
        self._console.progress(run.label, f"It {how}.")
        if self._ended or self._signals:
            return
        if run.started < len(run.script.commands):
            self._start_next_command(run)
        elif not run.ready and (waiting := [each.script.name for each in self._dependents(run)]):
            names = ", ".join(waiting)
            self._fail(run, f'ended with no match for its "ready_output", so {names} never ran.')
        else:
            self._ended = True
            self._console.note(f'The script "{run.script.name}" has ended, and so does the launch.')

    def _fail(self, run: _ScriptRun, what: str) -> None:
        self._ended = self._failed = True
        if run.hidden:
            self._console.note(f'The last lines of "{run.script.name}", which is quiet:')
        for line in run.hidden:
            self._console.line(*line)
        self._console.failure(f'{run.command.where}: the script "{run.script.name}" {what}')

    def _dependents(self, run: _ScriptRun) -> list[_ScriptRun]:
        return [each for each in self._runs.values() if run.script.name in each.script.depends_on]

    def _stop(self) -> None:
        """Stop each script after those that depend on it, which may need it to leave in order."""
        while alive := [run for run in self._runs.values() if run.groups.remain()]:
            needed = {name for run in alive for name in self._all_needs(run)}
            for run in alive:
                if run.script.name not in needed or self._signals > 1:
                    self._press(run.groups)
            self._attend(_POLL_SECONDS)
        strays, seen = _ProcessGroups("what the scripts left behind"), set[int]()
        # The end of one stray may orphan others.
        while (found := self._orphans.groups() - seen) or strays.remain():
            seen |= found
            strays.ids |= found
            if strays.kill_at is not None:
                _ProcessGroups(strays.name, found).send(signal.SIGTERM)
            self._press(strays)
            self._attend(_POLL_SECONDS)
        self._read_last_lines()

    def _all_needs(self, run: _ScriptRun) -> set[str]:
        needs, unseen = set[str](), [run]
        while unseen:
            for name in set(unseen.pop().script.depends_on) - needs:
                needs.add(name)
                unseen.append(self._runs[name])
        return needs

    def _press(self, groups: _ProcessGroups) -> None:
        now = time.monotonic()
        if groups.kill_at is None:
            groups.kill_at = now + self._grace
            self._console.progress(groups.name, "Stopping.")
            groups.send(signal.SIGTERM)
            groups.send(signal.SIGCONT)  # a suspended process would not hear it
        elif now > groups.kill_at + _SECONDS_TO_DIE and groups.killed:
            self._console.failure(f"Gave up on {groups.name}, which SIGKILL does not end.")
            groups.ids.clear()
        elif now > groups.kill_at or self._signals > 1:
            if not groups.killed:
                self._console.note(f"Killing {groups.name}, which SIGTERM has not ended.")
                groups.killed, groups.kill_at = True, now
            groups.send(signal.SIGKILL)


def _names(runs: Sequence[_ScriptRun]) -> str:
    return ", ".join(f'"{run.script.name}"' for run in runs)


@contextmanager
def _stand_in_for_cogment() -> Iterator[str]:
    """Yield a folder whose `cogment` runs this trialyard. Last on PATH, it yields to a real one."""
    with TemporaryDirectory(prefix="trialyard-launch-") as folder:
        program = Path(folder, "cogment")
        program.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -P -m trialyard "$@"\n')
        program.chmod(0o700)
        yield folder


def _why_not_started(
    error: OSError | UnicodeError, program: str, script: LaunchScript, path: str
) -> str:
    if isinstance(error, UnicodeError):
        return "it has text that this locale cannot hold. Set LC_ALL=C.UTF-8."
    if not script.folder.is_dir():
        return f"there is no folder {script.folder}."
    if not isinstance(error, FileNotFoundError):
        return f'"{program}" cannot be run: {error.strerror}.'
    if shutil.which(script.folder / program if "/" in program else program, path=path):
        return f'the #! line of "{program}" names no program. Check it, and save with LF line ends.'
    if " " in program:
        return f'there is no program "{program}". Make each argument an item of the list.'
    place = f"in {script.folder}" if "/" in program else "on PATH"
    return f'there is no program "{program}" {place}.'
