"""Records `version-N.db` in today's format. Run it once for each new format, and keep the old."""

import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

HERE = Path(__file__).parent

with tempfile.TemporaryDirectory() as folder:
    project = shutil.copytree(HERE / "relay", Path(folder, "relay"))
    for seed, scenario in enumerate(["default", "fall", "crash"], 1):
        command = [sys.executable, "-m", "trialyard", "run", scenario, f"--seed={seed}"]
        subprocess.run(command, cwd=project, check=False)
    with closing(sqlite3.connect(project / ".trialyard" / "trials.db")) as store:
        store.execute("UPDATE trials SET error = replace(error, ?, '')", [f"{folder}/"])
        store.commit()
        (version,) = store.execute("PRAGMA user_version").fetchone()
        fixture = HERE / f"version-{version}.db"
        fixture.unlink(missing_ok=True)
        store.execute("VACUUM INTO ?", [str(fixture)])
