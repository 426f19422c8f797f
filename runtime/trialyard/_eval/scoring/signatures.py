"""The author of a scorer's notes, which tells one version of the scorer from another."""

import inspect
import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from trialyard._project.scorers import JudgeSettings
from trialyard._run.resuming.fingerprints import code_digest
from trialyard._store.reader import Store
from trialyard._store.scores.notes import authors_of
from trialyard._store.setups import digest


def signature_start(name: str) -> str:
    """Return what the signatures of all versions of a scorer start with."""
    return f"scorer {name} (version "


def signature(name: str, code: Callable[..., Any] | JudgeSettings, is_listed: bool) -> str:
    """A listed function's version covers its file, where its helpers and constants are."""
    if isinstance(code, JudgeSettings):
        model = code.model
        text = json.dumps([code.rubric, code.actors, model.model, model.body], sort_keys=True)
        judge = f", llm:{model.model[:80]}"
    else:
        text, judge = code_digest(code), ""
        if is_listed and (module := inspect.getmodule(code)):
            with suppress(OSError, TypeError):  # as for a compiled module
                text += inspect.getsource(module)
    return f"{signature_start(name)}{digest(text.encode(errors='replace'))[:8]}{judge})"


def signatures_on(store: Store, runs: Sequence[str], name: str) -> set[str]:
    """Return those of the versions of a scorer whose scores these runs have."""
    return {it for it in authors_of(store, runs, name) if it.startswith(signature_start(name))}
