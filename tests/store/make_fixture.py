"""Records `version-N.db` in today's format. Run it once for each new format, and keep the old."""

import asyncio
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import trialyard
from trialyard._store import recorder
from trialyard._store.schema import TRIAL_TABLES

HERE = Path(__file__).parent
recorder.CHUNK_TICKS = 2  # so that a short trial has several chunks and an index


async def publish_and_play(project):
    async with trialyard.Orchestrator(project) as yard:
        await yard.publish("legs", {"length": 3})
        await (await yard.start(seed=1))
        await (await yard.start(seed=3, trial_id="forebear"))


with tempfile.TemporaryDirectory() as folder:
    project = shutil.copytree(HERE / "relay", Path(folder, "relay"))
    git = ["git", "-C", project, "-c", "user.name=A", "-c", "user.email=a@example.org"]
    for words in (["init"], ["add", "."], ["commit", "-m", "Start"]):
        subprocess.run([*git, *words], check=True, capture_output=True)
    asyncio.run(publish_and_play(project))
    crashing_fork = ["--from=forebear", "--at=1", "--set=environment.config.crash_at=3"]
    for seed, words in enumerate([["--tag=clumsy"], crashing_fork], 2):
        command = [sys.executable, "-m", "trialyard", "run", *words, f"--seed={seed}"]
        subprocess.run(command, cwd=project, check=False)
    with closing(sqlite3.connect(project / ".trialyard" / "trials.db")) as store:
        store.execute("UPDATE trials SET error = replace(error, ?, '')", [f"{folder}/"])
        # By hand, since `prune` would also write down the outcome that readers are to work out.
        (key,) = store.execute("DELETE FROM trials WHERE id = 'forebear' RETURNING key").fetchone()
        for table in TRIAL_TABLES:
            store.execute(f"DELETE FROM {table} WHERE trial = ?", [key])
        store.commit()
        (version,) = store.execute("PRAGMA user_version").fetchone()
        fixture = HERE / f"version-{version}.db"
        fixture.unlink(missing_ok=True)
        store.execute("VACUUM INTO ?", [str(fixture)])
