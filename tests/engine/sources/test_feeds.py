"""RSS and Atom feeds, from a local server."""

import base64
import json

import pytest

from trialyard._base.limits import DEFAULT_LIMITS, Limits
from trialyard._engine.sources import feeds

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
