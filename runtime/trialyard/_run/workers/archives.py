"""A project as one zip file, for machines that share no disk with the caller."""

import io
import os
import re
import zipfile
from collections import Counter
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path

from pathspec import GitIgnoreSpec

from trialyard._base.errors import UsageError
from trialyard._base.limits import Limits
from trialyard._base.locations import GENERATED
from trialyard._base.text import decode_text
from trialyard._store.schema import APPLICATION_ID

IGNORE_FILE = ".rayignore"
_NEVER = (".*", "__pycache__", "node_modules", "*-wal", "*-shm", f"*-writer-{'[0-9a-f]' * 12}")
_MARKS_OF_ENVIRONMENTS = ("pyvenv.cfg", "conda-meta")
_APPLICATION_ID_AT = 68  # in the header of a SQLite file


def pack(root: Path, limits: Limits) -> bytes:
    """Zip a project. Raises `UsageError` if it is too large, or cannot be read."""
    buffer = io.BytesIO()
    try:
        files = _within_limit(root, limits)
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
            for file in files:
                archive.write(file, file.relative_to(root), compresslevel=1)
    except OSError as error:
        raise UsageError(
            f"{error.filename} cannot be sent to Ray: {error.strerror}. List it in {IGNORE_FILE}."
        ) from None
    return buffer.getvalue()


def unpack(data: bytes, root: Path) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        for entry in archive.infolist():
            os.chmod(archive.extract(entry, root), entry.external_attr >> 16 & 0o777 | 0o600)


def _within_limit(root: Path, limits: Limits) -> list[Path]:
    files = []
    sizes: Counter[str] = Counter()
    # The generated modules go too, which saves each worker from compiling them.
    for file in (*_files(root, _ignored(root)), *_files(root / GENERATED, GitIgnoreSpec([]))):
        files.append(file)
        sizes[file.relative_to(root).parts[0]] += file.stat().st_size
    if sizes.total() > limits.project_bytes.value:
        largest, size = sizes.most_common(1)[0]
        raise UsageError(
            f"The project is too large to send to Ray: the limit is {limits.project_bytes}, and "
            f'"{largest}" alone has {size / 2**20:,.0f} MB. List what the trials do not need in '
            f"{root / IGNORE_FILE}, one pattern to a line."
        )
    return files


def _ignored(root: Path) -> GitIgnoreSpec:
    """The patterns of the project's `.rayignore`, which has the syntax of `.gitignore`."""
    file = root / IGNORE_FILE
    text = decode_text(file.read_bytes(), "replace") if file.is_file() else ""
    try:
        return GitIgnoreSpec.from_lines(map(str.strip, text.splitlines()))
    except (ValueError, re.error) as error:
        raise UsageError(
            f"{file} has a bad pattern ({error}). Write it as in .gitignore."
        ) from None


def _files(root: Path, ignored: GitIgnoreSpec) -> Iterator[Path]:
    negates = any(pattern.include is False for pattern in ignored.patterns)

    def wanted(path: Path) -> bool:
        if any(fnmatch(path.name, pattern) for pattern in _NEVER):
            return False
        if path.is_dir():  # a negation may bring back a file from inside an ignored folder
            return negates or not ignored.match_file(f"{path.relative_to(root)}/")
        return not ignored.match_file(path.relative_to(root))

    def is_walked(folder: Path) -> bool:
        loops = folder.is_symlink() and any(
            above.resolve().is_relative_to(folder.resolve()) for above in folder.parents
        )
        return not (loops or any((folder / mark).exists() for mark in _MARKS_OF_ENVIRONMENTS))

    for top, folders, names in os.walk(root, followlinks=True):
        folders[:] = [n for n in folders if wanted(Path(top, n)) and is_walked(Path(top, n))]
        for file in (Path(top, name) for name in names):
            if wanted(file) and file.is_file() and not _is_store(file):
                yield file


def _is_store(file: Path) -> bool:
    # Only a connection may open a database: closing any other handle drops this process's locks.
    if file.with_name(f"{file.name}-wal").exists():
        return True
    with file.open("rb") as opened:
        opened.seek(_APPLICATION_ID_AT)
        return int.from_bytes(opened.read(4)) == APPLICATION_ID
