"""Feeds that are too large, too slow, or small until they are unpacked."""

import asyncio
import gzip
import json
import threading
import zlib
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import repeat

import pytest

import trialyard


def rss(*titles, prolog=""):
    items = "".join(f"<item><title>{title}</title></item>" for title in titles)
    return f'{prolog}<rss version="2.0"><channel>{items}</channel></rss>'.encode()


def packed_zeros(mebibytes):
    """After a full flush, each further mebibyte packs to the same bytes."""
    packer = zlib.compressobj(wbits=31)
    first, later = (packer.compress(bytes(2**20)) + packer.flush(zlib.Z_FULL_FLUSH) for _ in "12")
    return first + later * (mebibytes - 1)


ENTITY = f'<!DOCTYPE rss [\n<!ENTITY a "{"a" * 2**20}">\n]>'
FEEDS = {
    "endless": ("identity", repeat(b" " * 2**16)),
    "packed": ("gzip", [packed_zeros(2048)]),
    "twice": ("gzip, gzip", [gzip.compress(packed_zeros(2048))]),
    "entities": ("identity", [rss("&a;" * 4096, prolog=ENTITY)]),
    "blank": ("identity", [rss("late", prolog="\n" * 2**21)]),
    "long": ("gzip", [gzip.compress(rss(*range(50)))]),
}


@pytest.fixture
def site():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            encoding, parts = FEEDS.get(self.path[1:], ("identity", []))
            self.send_response(200)
            self.send_header("Content-Encoding", encoding)
            self.end_headers()
            with suppress(OSError):
                self.wfile.writelines(parts)
                if not parts:
                    self.rfile.read()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


async def test_no_feed_takes_the_memory_or_the_time(project, capped_server, site):
    sources = json.dumps([{"name": name, "rss": f"{site}/{name}"} for name in FEEDS])
    with (project / "cogment.yaml").open("a") as file:
        file.write(f"  news: {{extends: manual, sources: {sources}}}\n")
    with capped_server("orchestrator", "--port=0", FEED_ITEMS=5, SEEN_ITEMS=3) as server:
        async with trialyard.Orchestrator(url=server.url) as yard:
            trial = await yard.start("news")
            found = {each["name"]: each for each in await trial.refresh_sources()}
            again = {each["name"]: each for each in await trial.refresh_sources("long")}
    errors = {name: each["last_error"] for name, each in found.items()}
    for name in ("endless", "packed"):
        assert "4 MiB (TRIALYARD_MAX_FEED_BYTES)" in errors[name], errors
    assert "not an RSS or Atom feed" in errors["twice"]
    assert [found[name]["items"] for name in ("entities", "blank")] == [1, 1], errors
    assert again["long"]["items"] == found["long"]["items"] + 5 - 3  # those that were forgotten


async def test_a_feed_that_never_ends_is_given_up_while_ticks_go_on(project, capped_server, site):
    with (project / "cogment.yaml").open("a") as file:
        file.write(f'  news: {{extends: manual, sources: [{{rss: "{site}/silent"}}]}}\n')
    with capped_server("orchestrator", "--port=0", FEED_SECONDS=1) as server:
        async with trialyard.Orchestrator(url=server.url) as yard:
            trial = await yard.start("news")
            assert (await trial.tick())["tick"] == 0
            while not (error := (await trial.sources())[0]["last_error"]):
                await asyncio.sleep(0.05)
    assert "1 s (TRIALYARD_MAX_FEED_SECONDS)" in error
