"""Which of a project's files are sent to Ray."""

import io
import zipfile

import pytest

from trialyard import UsageError
from trialyard._base.limits import DEFAULT_LIMITS
from trialyard._run.workers.archives import pack

FILES = {".env", "a.ckpt", "best.ckpt", "data/a.bin", "data/old/b.bin", "src/a.py", "src/data/c"}
DATA = {"data/a.bin", "data/old/b.bin"}


@pytest.mark.parametrize(
    ("lines", "left_out"),
    [
        ("*.ckpt\n!best.ckpt", {"a.ckpt"}),
        ("**/a.ckpt", {"a.ckpt"}),
        ("data/*\n!data/old", {"data/a.bin"}),
        ("data/**\n!data/a.bin", {"data/old/b.bin"}),
        ("*\n!*/\n!*.py", FILES - {"src/a.py"}),
        ("data/\n!src/data/", DATA),
        ("  /data  ", DATA),
        ("data/", DATA | {"src/data/c"}),
        ("data/*.bin", {"data/a.bin"}),
        ("data/**/*.bin", DATA),
        ("!.env\n # src\n\n", set()),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_rayignore(tmp_path, lines, left_out, encoding):
    for name in FILES:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("x")
    (tmp_path / ".rayignore").write_text(lines, encoding, newline="\r\n")
    sent = zipfile.ZipFile(io.BytesIO(pack(tmp_path, DEFAULT_LIMITS))).namelist()
    assert set(sent) == FILES - left_out - {".env"}


@pytest.mark.parametrize("line", ["src\\", "[z-a]"])
def test_a_malformed_pattern_is_refused(tmp_path, line):
    (tmp_path / ".rayignore").write_text(line)
    with pytest.raises(UsageError, match="rayignore has a bad pattern"):
        pack(tmp_path, DEFAULT_LIMITS)
