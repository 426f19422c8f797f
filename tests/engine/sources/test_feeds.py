"""RSS and Atom feeds, from a local server."""

import asyncio
import base64
import json
import time
from email.utils import formatdate

import pytest

from trialyard._base.limits import DEFAULT_LIMITS, Limits
from trialyard._engine.sources import feeds, polling

ATOM = """<feed xmlns="http://www.w3.org/2005/Atom"><title>Wire</title>
<entry><id>b</id><title>1 &lt; 2</title><updated>2031-01-01T00:00:00Z</updated></entry>
<entry><id>a</id><title>Café</title><updated>2031-01-02T00:00:00Z</updated><link href="http://a.test/"/>
<content type="html">&lt;p&gt;Tea &amp;amp; &lt;b&gt;cake&lt;/b&gt;s&lt;/p&gt;&lt;p&gt;now&lt;/p&gt;
&lt;script&gt;alert(1)&lt;/script&gt;</content></entry></feed>"""


def rss(*titles):
    """The newest first."""
    items = "".join(f"<item><title>{title}</title></item>" for title in titles)
    return f'<rss version="2.0"><channel><title>Wire</title>{items}</channel></rss>'


async def test_each_item_comes_once_and_an_unchanged_feed_is_not_sent_again(desk, site):
    site.body, site.headers = rss("two", "one"), {"Last-Modified": "Wed, 01 Jan 2031 00:00:00 GMT"}
    async with desk.live({"name": "wire", "rss": site.url, "every": "1 hour"}) as trial:
        await trial.refresh_sources()
        await trial.refresh_sources()
        assert site.answers[-1] == 304
        assert site.requests[-1][1]["If-Modified-Since"] == site.headers["Last-Modified"]
        site.body = rss("three", "two", "two")
        await trial.refresh_sources()
        site.body = rss("three", "one")
        [health] = await trial.refresh_sources("wire")
        assert (health["status"], health["items"], health["stale"]) == ("ok", 3, False)
        assert await desk.texts(trial) == ["one", "two", "three"]


async def test_atom_items_come_by_date_as_plain_text_to_those_named(desk, site):
    site.body = ATOM
    async with desk.live({"url": site.url.replace("feed", "moved"), "actors": "bo"}) as trial:
        await trial.refresh_sources()
        assert await desk.texts(trial, "bo") == ["1 < 2", "Café\nTea & cakes now"]
        assert desk.heard(await trial, "ana") == []
        signal = (await trial.reactions())[0]["signals"][1]
    assert (signal["source"], signal["data"]["link"]) == ("127.0.0.1", "http://a.test/")
    assert signal["data"]["published"] == "2031-01-02T00:00:00Z"


@pytest.mark.parametrize(
    ("status", "body", "cause"),
    [
        (503, "", "HTTP 503"),
        (200, "<html><p>Sign in</p></html>", "not an RSS or Atom feed"),
        (200, "", "not an RSS or Atom feed"),
    ],
    ids=["status", "page", "empty"],
)
async def test_a_failing_feed_is_reported_and_recovers(desk, site, status, body, cause):
    site.status, site.body = status, body
    async with desk.live({"name": "wire", "rss": site.url}) as trial:
        [health] = await trial.refresh_sources()
        assert (health["status"], health["stale"], health["last_success"]) == (
            "failing",
            True,
            None,
        )
        assert cause in health["last_error"]
        site.status, site.body = 200, rss("back")
        [health] = await trial.refresh_sources()
        assert (health["status"], health["failures"]) == ("ok", 0)
        assert await desk.texts(trial) == ["back"]
        [warning] = (await trial).warnings
    assert warning.startswith('The source "wire" failed') and cause in warning


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "windows-1252"])
async def test_a_feed_is_read_in_its_own_encoding_and_with_html_entities(site, encoding):
    declared = encoding.removesuffix("-sig")
    prolog = f"""<?xml version="1.0" encoding="{declared}"?>
<!DOCTYPE rss [<!ENTITY nbsp "&#160;">]><!-- see <a href="/help">this</a> -->"""
    site.body = (prolog + rss("Café&nbsp;à 2 €")).encode(encoding)
    assert [item["text"] for item in await feeds.Feed(site.url, DEFAULT_LIMITS).poll()] == [
        "Café à 2 €"
    ]


async def test_credentials_are_sent_but_never_shown_or_recorded(desk, site):
    site.status = 401
    url = site.url.replace("//", "//me:hunter2@") + "?key=hunter3"
    async with desk.live({"rss": url}) as trial:
        health = await trial.refresh_sources()
    path, headers = site.requests[0]
    assert path == "/feed?key=hunter3"
    assert base64.b64decode(headers["Authorization"].split()[1]) == b"me:hunter2"
    assert health[0]["origin"] == f"{site.url}?..."
    assert "hunter" not in json.dumps([health, (await trial).to_json()])
    assert not any(b"hunter" in file.read_bytes() for file in desk.root.glob("trials.db*"))


async def test_the_memory_of_items_is_bounded_and_keeps_what_the_feed_still_has(site):
    feed, fresh = feeds.Feed(site.url, Limits.read({"TRIALYARD_MAX_SEEN_ITEMS": "2"})), []
    for title in ("a", "b", "c", "a"):
        site.body = rss(title, "pinned")
        fresh += [item["text"] for item in await feed.poll()]
    assert fresh == ["pinned", "a", "b", "c", "a"]


async def test_links_are_resolved_without_the_login_or_the_query(site):
    site.body = """<feed xmlns="http://www.w3.org/2005/Atom">
    <entry><title>4</title><link href="http://a.test/x?y=1"/></entry>
    <entry><title>3</title><link href="#top"/></entry>
    <entry xml:base="/deep/"><title>2</title><link xml:base="er/" href="two"/></entry>
    <entry><title>1</title><link href="one?page=2"/></entry></feed>"""
    origin, site.moved_to = site.url.removesuffix("/feed"), "/news/feed?key=hunter3"
    feed = feeds.Feed(origin.replace("//", "//me:hunter2@") + "/moved", DEFAULT_LIMITS)
    assert [item["data"]["link"] for item in await feed.poll()] == [
        f"{origin}/news/one?page=2",
        f"{origin}/deep/er/two",
        f"{origin}/news/feed#top",
        "http://a.test/x?y=1",
    ]


async def test_a_redirect_to_another_mirror_makes_no_item_new(site):
    feed, links = feeds.Feed(site.url.replace("feed", "moved"), DEFAULT_LIMITS), []
    items = "<item><title>a</title><guid>1</guid><link>one</link></item>"
    for mirror in ("east", "west"):
        site.moved_to, site.body = f"/{mirror}/feed", f"<rss><channel>{items}</channel></rss>"
        links += [item["data"]["link"] for item in await feed.poll()]
        items += "<item><title>b</title><link>two</link></item>"
    assert links == [site.url.replace("feed", path) for path in ("east/one", "west/two")]


@pytest.mark.parametrize(
    ("header", "seconds"),
    [("5000", 5000), ("date", 7000), ("3", 200), ("soon", 200), ("-1", 200), ("1e99", 86_400)],
)
async def test_the_next_poll_waits_for_retry_after(desk, site, monkeypatch, header, seconds):
    waits = asyncio.Queue()

    async def noting(source, wait):
        waits.put_nowait(wait)
        await asyncio.Event().wait()

    monkeypatch.setattr(polling._Source, "_sleep", noting)
    date = formatdate(time.time() + 7000, usegmt=True)
    site.status, site.headers = 429, {"Retry-After": header.replace("date", date)}
    async with desk.live({"rss": site.url, "every": 100}):
        assert await waits.get() == pytest.approx(seconds, abs=30)


async def test_text_keeps_its_joiners_and_flags_but_nothing_else_that_is_invisible(site):
    scotland = "\U0001f3f4\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f"
    kept = ["می\u200cروم", "👩\u200d💻 ❤\ufe0f \U0001fae8", scotland]
    site.body = rss("a\u202e\U000e0067b", "&lt;b&gt;a&amp;zwnj;b&lt;/b&gt;", *reversed(kept))
    items = await feeds.Feed(site.url, DEFAULT_LIMITS).poll()
    assert [item["text"] for item in items] == [*kept, "a\u200cb", "ab"]
