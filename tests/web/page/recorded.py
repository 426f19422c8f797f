"""Runs of the quiz, recorded by another process in the store that the page's server reads."""

import json
from pathlib import Path

from processes import trialyard

PROJECT = Path(__file__).parent / "quiz"
PUPILS = ["--vary", "actors.pupil.implementation=careful,hasty"]


def printed(store, *arguments):
    return json.loads(trialyard(*arguments, "--store", store, "--json").stdout)


def play(store, command, *arguments):
    """Return what the command prints, with the id of its run under "run"."""
    result = printed(store, command, *arguments, "--project", PROJECT, "--seed", 0)
    return result | {"run": printed(store, "report")["runs"][0]}
