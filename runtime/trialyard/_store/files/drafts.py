"""Atomic writes: a file is written under a temporary name, and gets its own once it is whole."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from trialyard._base.errors import StoreError, UsageError


@contextmanager
def drafted(
    target: Path, *, overwrite: bool, as_folder: bool = False, private: bool = False
) -> Iterator[Path]:
    """Yield an empty file beside the target, which becomes the target if the block succeeds.

    A folder takes the place of an empty folder at most. Only its owner can read what is `private`.
    """
    draft = target.with_name(f".trialyard-{secrets.token_hex(4)}.tmp")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        mode = (0o777 if as_folder else 0o666) & (0o700 if private else 0o777)
        (draft.mkdir if as_folder else draft.touch)(mode, exist_ok=False)
    except OSError as error:
        raise UsageError(f"Cannot write {target}: {error.strerror}. Name another file.") from None
    try:
        yield draft
        if overwrite or as_folder:
            draft.replace(target)
        else:
            _add_name(draft, target)
    except FileExistsError:
        raise already_exists(target) from None
    except OSError as error:
        raise cannot_write(target, error.strerror or error) from None
    finally:
        with suppress(OSError):
            (shutil.rmtree if as_folder else os.unlink)(draft)


def checked_target(out: Path, store: Path, example: str = "rows.jsonl") -> Path:
    """Return the file that `out` leads to, unless it is the store or no ordinary file."""
    target, store = Path(os.path.realpath(out)), store.resolve()
    own = [Path(f"{store}{ending}") for ending in ("", "-wal", "-shm")]
    if target in own or (os.path.exists(target) and target.samefile(store)):
        raise UsageError(f"{out} is the store itself. Name another file.")
    if os.path.exists(out) and not out.is_file():
        raise UsageError(f"{out} is not an ordinary file. Name one, such as {example}.")
    return target


def already_exists(path: Path) -> UsageError:
    return UsageError(f"{path} exists already, and was left as it is. Name another file.")


def cannot_write(target: Path, problem: object) -> StoreError:
    return StoreError(f"Cannot write {target}: {problem}. Is the disk full?")


def _add_name(draft: Path, target: Path) -> None:
    try:
        os.link(draft, target)
    except OSError:  # some disks, such as exFAT, have no hard links
        target.touch(exist_ok=False)
        draft.replace(target)
