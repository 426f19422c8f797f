"""Records `blocks-N.db` in today's format. Run it once for each new format, and keep the old."""

import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import trialyard

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent))

from vector_records import FIXTURE_GAMES  # noqa: E402

with tempfile.TemporaryDirectory() as folder:
    for game in FIXTURE_GAMES:
        trialyard.run(vector=2, store=Path(folder, "trials.db"), **game)
    with closing(sqlite3.connect(Path(folder, "trials.db"))) as store:
        (version,) = store.execute("PRAGMA user_version").fetchone()
        fixture = HERE / f"blocks-{version}.db"
        fixture.unlink(missing_ok=True)
        store.execute("VACUUM INTO ?", [str(fixture)])
