"""Runs the examples of the README and of each page under docs/, in order.

A page that has the sentence `NEEDS_SAMPLES` runs in a copy of the samples, and any other in an
empty folder.

- A `python` block is run as a script or, if it defines tests, by pytest.
- An `sh` block is run by bash. It stops at the first error; `cd` lasts for the rest of the page.
- A block with a file name, as in `python title=game.py`, is written to that file.
- One with `from=game.py` is an excerpt, and must stand in that file word for word.
- Any other language is only shown. `console` is for commands that wait for a person, or install.
"""

import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from processes import ROOT, environment

BLOCK = re.compile(r"^```(\w+)(?: title=(\S+)| from=(\S+))?\n(.*?)^```$", re.DOTALL | re.MULTILINE)
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
SAMPLES = ["cogment.yaml", "proto", "actors", "environments", "scripts"]
NEEDS_SAMPLES = "The examples need the sample project: run them in the root of a clone."


def runnable(page):
    blocks = BLOCK.findall(page.read_text())
    return [block for block in blocks if block[1] or block[2] or block[0] in ("python", "sh")]


def needs_samples(page):
    """Whether it says so before its first example."""
    return NEEDS_SAMPLES in " ".join(page.read_text().partition("```")[0].split())


def run(command, folder, log):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    options = {"cwd": folder, "env": environment(PATH=path), "stdin": subprocess.DEVNULL}
    with log.open("w") as sink:
        process = subprocess.Popen(command, stdout=sink, stderr=sink, process_group=0, **options)
    try:
        return process.wait(100)
    finally:
        with suppress(ProcessLookupError):  # servers that the block left in the background
            os.killpg(process.pid, signal.SIGKILL)


@pytest.mark.process
@pytest.mark.timeout(300)
@pytest.mark.parametrize("page", list(filter(runnable, PAGES)), ids=lambda page: page.name)
def test_examples_run(page, tmp_path):
    folder, log, here = tmp_path / "work", tmp_path / "log", tmp_path / "here"
    folder.mkdir()
    for name in SAMPLES if needs_samples(page) else []:
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, folder / name)
    for number, (language, title, source, text) in enumerate(runnable(page)):
        if source:
            assert text in (folder / source).read_text()
            continue
        if title:
            (folder / title).parent.mkdir(parents=True, exist_ok=True)
            (folder / title).write_text(text)
            continue
        if language == "sh":
            command = ["bash", "-eo", "pipefail", "-c", f'{text}\npwd > "$0"', here]
        else:
            script = folder / f"example_{number}.py"
            script.write_text(text)
            tests = ["-m", "pytest", "-q", "--asyncio-mode=auto"] if "def test_" in text else []
            command = [sys.executable, *tests, script]
        assert run(command, folder, log) == 0, f"{text}\n{log.read_text()}"
        if language == "sh":
            folder = Path(here.read_text().strip())
            assert " &\n" not in text or "\nkill " in text, f"A server is left running:\n{text}"
            assert not any(path.is_fifo() for path in folder.iterdir()), text


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.+)", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


def links(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        yield (page.parent / name).resolve() if name else page, anchor


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    broken = [
        (target.name, anchor)
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_readme_lists_every_page():
    assert set(PAGES[1:]) - {target for target, _ in links(PAGES[0])} == set()
