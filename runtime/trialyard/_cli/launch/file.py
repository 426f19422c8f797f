"""Reads a launch file into scripts that are ready to run."""

import re
import shlex
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from trialyard._base.errors import suggest
from trialyard._base.limits import Limits
from trialyard._cli.launch import templates
from trialyard._config import scalars
from trialyard._config.nodes import Node
from trialyard._config.problems import ProblemList, shown
from trialyard._project.yaml_reader import read_yaml_file

_FILE_KEYS = ("global", "scripts")
_GLOBAL_KEYS = ("environment", "folder")
_SCRIPT_KEYS = ("commands", "environment", "folder", "dir", "depends_on", "ready_output", "quiet")
# Python would read these parts of Go's expressions as something else.
_GO_ONLY = re.compile(r"\[:\^?[a-z]+:\]")


@dataclass(frozen=True, slots=True)
class ScriptCommand:
    """A program and its arguments, and the `FILE:LINE` where they were written."""

    words: list[str]
    where: str


@dataclass(frozen=True, slots=True)
class LaunchScript:
    """Commands that run in turn, once the scripts that they depend on are ready."""

    name: str
    commands: list[ScriptCommand]
    variables: dict[str, str]
    folder: Path
    depends_on: list[str]
    ready_output: re.Pattern[str] | None
    quiet: bool


def read_launch_file(
    path: Path,
    arguments: Sequence[str],
    variables: Mapping[str, str],
    limits: Limits,
    warn: Callable[[str], None],
) -> list[LaunchScript]:
    """Warn of what Cogment would pass over, and raise `ProjectError` with all mistakes."""
    reader = _LaunchFileReader(arguments)
    root = read_yaml_file(path, reader.mistakes, limits)
    scripts = reader.scripts(root, path.absolute().parent, variables)
    for doubt in reader.doubts:
        warn(str(doubt))
    reader.mistakes.raise_any()
    if arguments and not reader.reads_arguments:
        warn(f"{shown(path)} reads no arguments, so {shlex.join(arguments)} has no effect.")
    return scripts


class _LaunchFileReader:
    """Turns nodes into scripts, and collects the mistakes and the doubtful parts."""

    def __init__(self, arguments: Sequence[str]) -> None:
        self.mistakes, self.doubts = ProblemList(), ProblemList()
        self.reads_arguments = False
        self._arguments = arguments
        self._argument_variables = templates.argument_variables(arguments)

    def scripts(self, root: Node, folder: Path, inherited: Mapping[str, str]) -> list[LaunchScript]:
        root = self._section(root, "a launch file", _FILE_KEYS)
        shared = self._section(root["global"], "global", _GLOBAL_KEYS)
        folder /= self.mistakes.get(shared, "folder", _folder, "")
        variables = self._variables(shared, inherited)
        nodes = self.mistakes.entries(root["scripts"], "scripts")
        if not (nodes or self.mistakes):
            self.mistakes.add(root["scripts"].where, 'there is nothing to run under "scripts".')
        nodes = {name: self._section(node, name, _SCRIPT_KEYS) for name, node in nodes.items()}
        needs = self._dependencies(nodes)
        return [
            self._script(name, node, folder, variables, needs[name]) for name, node in nodes.items()
        ]

    def _section(self, node: Node, label: str, keys: Sequence[str]) -> Node:
        entries = self.mistakes.entries(node, label)
        for key, entry in entries.items():
            if key not in keys:
                doubt = f"the key {scalars.quoted(key)} is ignored. {suggest(key, keys)}"
                self.doubts.add(entry.where, doubt)
        return Node(entries, node.where)

    def _dependencies(self, scripts: Mapping[str, Node]) -> dict[str, list[str]]:
        needs = {}
        for name, script in scripts.items():
            named = self.mistakes.names(script["depends_on"], "depends_on")
            needs[name] = list(named)
            for other, node in named.items():
                if other not in scripts:
                    self.mistakes.unknown(node.where, "script", other, scripts)
        try:
            TopologicalSorter(needs).prepare()
        except CycleError as error:
            cycle = error.args[1][::-1]
            self.mistakes.add(
                scripts[cycle[0]]["depends_on"].where,
                f"these scripts wait for each other: {' -> '.join(cycle)}.",
            )
        return needs

    def _script(
        self, name: str, node: Node, folder: Path, inherited: Mapping[str, str], needs: list[str]
    ) -> LaunchScript:
        variables = self._variables(node, inherited)
        if node["folder"].given and node["dir"].given:
            self.mistakes.add(node["dir"].where, '"dir" is the old name of "folder". Keep one.')
        folder /= self.mistakes.get(node, "dir" if node["dir"].given else "folder", _folder, "")
        if not node["commands"].given or node["commands"].value == []:
            self.mistakes.add(node.where, f'the script {scalars.quoted(name)} has no "commands".')
        listed = self.mistakes.items(node["commands"], "commands")
        return LaunchScript(
            name,
            [self._command(each, variables) for each in listed],
            variables,
            folder,
            needs,
            self._pattern(node["ready_output"], variables),
            self.mistakes.get(node, "quiet", scalars.boolean, False),
        )

    def _variables(self, parent: Node, inherited: Mapping[str, str]) -> dict[str, str]:
        variables = dict(inherited)
        for name, node in self.mistakes.entries(parent["environment"], "environment").items():
            if not name or "=" in name or "\0" in name:
                self.mistakes.add(node.where, f"{scalars.quoted(name)} cannot name a variable.")
            variables[name] = self._filled(node, name, variables)
        return variables

    def _command(self, node: Node, variables: Mapping[str, str]) -> ScriptCommand:
        words: list[str] = []
        if not isinstance(node.value, list):
            advice = 'Write each as - ["python3", "main.py"]: no shell splits it.'
            self.mistakes.add(node.where, f"a command is a list of arguments. {advice}")
            return ScriptCommand(words, node.where)
        before = len(self.mistakes)
        for item in node.value:
            if isinstance(item.value, str) and templates.is_all_arguments(item.value):
                words += self._arguments
                self.reads_arguments = True
            else:
                # Without quotes, `null` and `~` are words here like any other.
                word = Node(item.unquoted, item.where) if item.unquoted else item
                words.append(self._filled(word, "commands", variables))
        while words and not words[-1]:
            words.pop()
        if not (words and words[0]) and len(self.mistakes) == before:
            self.mistakes.add(node.where, "this command names no program.")
        return ScriptCommand(words, node.where)

    def _pattern(self, node: Node, variables: Mapping[str, str]) -> re.Pattern[str] | None:
        text = self._filled(node, "ready_output", variables)
        try:
            if found := _GO_ONLY.search(text):
                raise re.error(f"write out {found[0]} as a range, such as [0-9]")
            with warnings.catch_warnings(action="ignore"):  # of what `[[` may mean some day
                return re.compile(text) if text else None
        except (re.error, OverflowError, RecursionError) as error:
            complaint = f"is not a regular expression that Python reads: {error}."
            self.mistakes.add_about(node, "ready_output", complaint)
            return None

    def _filled(self, node: Node, label: str, variables: Mapping[str, str]) -> str:
        known = {**variables, **self._argument_variables}

        def read(node: Node) -> str:
            template = _plain_text(node)
            for name in templates.names_in(template):
                self.reads_arguments |= name in self._argument_variables
                if name not in known:
                    doubt = f'{name} is not set, so it becomes "{templates.NO_VALUE}".'
                    self.doubts.add(node.where, doubt)
            return templates.fill(template, known)

        return self.mistakes.read(node, label, read, "")


def _plain_text(node: Node) -> str:
    if "\0" in (text := scalars.text(node)):
        raise scalars.expected("text without a NUL character", node)
    return text


def _folder(node: Node) -> str:
    if "{{" in (text := _plain_text(node)):
        raise scalars.Misfit("cannot hold a template. Write the path itself.")
    return text
