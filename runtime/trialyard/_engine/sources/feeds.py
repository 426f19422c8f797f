"""RSS and Atom feeds, polled for new items."""

import asyncio
import hashlib
import io
import re
import ssl
import zlib
from collections import OrderedDict
from functools import cache
from html.parser import HTMLParser
from typing import Any

from trialyard._base.errors import PeerError
from trialyard._base.limits import Limits
from trialyard._base.rates import retry_after
from trialyard._base.version import __version__

_REDIRECTS = 5
_GZIP = 16 + zlib.MAX_WBITS
_LONGEST_TEXT = 2_000
_LONGEST_RETRY_AFTER = 24 * 3600.0
_VALIDATORS = {"etag": "If-None-Match", "last-modified": "If-Modified-Since"}
_HEADERS = {
    "User-Agent": f"trialyard/{__version__}",
    "Accept": "application/rss+xml, application/atom+xml, application/xml;q=0.9, */*;q=0.5",
    "Accept-Encoding": "gzip",
}
_INLINE_TAGS = {"a", "abbr", "b", "code", "em", "i", "span", "strong", "sub", "sup", "u"}
# What `str.isprintable` refuses but text needs: the two joiners, emoji that are newer than this
# Python, and the tags that spell a region's flag. Other tags could hide a message.
_NEEDED_IN_TEXT = re.compile(
    "(\U0001f3f4[\U000e0030-\U000e007a]{3,7}\U000e007f|[\u200c\u200d\U0001f000-\U0001faff])"
)

Item = dict[str, Any]


class FeedRefused(PeerError):
    """An HTTP error from a feed, with the seconds that its `Retry-After` asks for, or 0."""

    def __init__(self, status: int, wait: float) -> None:
        asked = f" It asks for a wait of {wait:,.0f} s." if wait else ""
        super().__init__(f"The feed answered HTTP {status}.{asked}")
        self.wait = wait


class Feed:
    """A poller of one feed. Its errors never quote the URL, which may hold a key."""

    def __init__(self, url: str, limits: Limits) -> None:
        self._limits = limits
        self._url = url
        self._first_base = ""
        self._conditions: dict[bytes, bytes] = {}
        self._seen: OrderedDict[bytes, None] = OrderedDict()

    async def poll(self) -> list[Item]:
        """Return the new items as signals, the oldest first. Raises `PeerError`."""
        body, response = await self._fetch()
        if body is None:
            return []
        headers = response.headers
        base = str(response.url.copy_with(userinfo=b"", query=None, fragment=None))
        self._first_base = self._first_base or base
        content_type = headers.get("content-type", "text/xml")
        items = await asyncio.to_thread(
            _read_items, body, content_type, base, self._first_base, self._limits
        )
        self._conditions = {
            asked.encode(): headers[given].encode(headers.encoding)
            for given, asked in _VALIDATORS.items()
            if given in headers
        }
        fresh = [item for key, item in items.items() if key not in self._seen]
        for key in items:  # what is still in the feed is the last to be forgotten
            self._seen[key] = None
            self._seen.move_to_end(key)
        while len(self._seen) > self._limits.seen_items.value:
            self._seen.popitem(last=False)
        return fresh

    async def _fetch(self) -> tuple[bytes | None, Any]:
        """Return the body and the final response. The body is None if the feed has not changed."""
        trust = await asyncio.to_thread(_trust)
        import httpx

        try:
            url = httpx.URL(self._url)
            auth = (url.username, url.password) if url.userinfo else None
            async with (
                asyncio.timeout(self._limits.feed_seconds.value),
                httpx.AsyncClient(verify=trust, timeout=None, headers=_HEADERS) as client,
            ):
                bare = url.copy_with(userinfo=b"")
                request = client.build_request("GET", bare, headers=self._conditions)
                for _ in range(_REDIRECTS + 1):  # httpx would read each redirect's body to its end
                    response = await client.send(request, stream=True, auth=auth)
                    try:
                        if response.next_request is None:
                            return await _body(response, self._limits), response
                    finally:
                        await response.aclose()
                    request, auth = response.next_request, None
        except TimeoutError:
            raise PeerError(f"The feed took more than {self._limits.feed_seconds}.") from None
        except httpx.ConnectError as error:
            raise PeerError(f"The feed cannot be reached: {error}") from None
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise PeerError(f"The feed cannot be fetched: {type(error).__name__}.") from None
        raise PeerError(f"The feed redirects more than {_REDIRECTS} times.")


@cache
def _trust() -> ssl.SSLContext:
    """Build the TLS context once, off the loop: it takes long enough to make ticks late."""
    import httpx

    return httpx.create_ssl_context()


async def _body(response: Any, limits: Limits) -> bytes | None:
    if response.status_code == 304:
        return None
    if not response.is_success:
        wait = min(retry_after(response.headers) or 0, _LONGEST_RETRY_AFTER)
        raise FeedRefused(response.status_code, wait)
    body, most = bytearray(), limits.feed_bytes.value
    async for part in response.aiter_raw():  # httpx would unpack a part whole, whatever its size
        body += part
        if len(body) > most:
            break
    if len(body) <= most and "gzip" in response.headers.get("content-encoding", "").lower():
        try:
            body[:] = zlib.decompressobj(_GZIP).decompress(body, most + 1)
        except zlib.error:
            raise PeerError("The feed says that it is gzip, but cannot be unpacked.") from None
    if len(body) > most:
        raise PeerError(f"The feed is over the limit of {limits.feed_bytes}.")
    return bytes(body)


def _read_items(
    body: bytes, content_type: str, base: str, first_base: str, limits: Limits
) -> dict[bytes, Item]:
    """Return the items by a digest of their identity, with links resolved against `base`.

    feedparser resolves ids too. They are taken against `first_base`, so that a redirect to
    another mirror makes no item new.
    """
    items = _parse(body, content_type, base, limits)
    if base == first_base:
        return dict(items)
    known = _parse(body, content_type, first_base, limits)
    return {key: item for (key, _), (_, item) in zip(known, items, strict=True)}


def _parse(body: bytes, content_type: str, base: str, limits: Limits) -> list[tuple[bytes, Item]]:
    import feedparser
    from feedparser.encodings import convert_to_utf8

    # What precedes the first element goes, since feedparser expands its entities without bound.
    body = convert_to_utf8({"content-type": content_type}, body, {})
    root = re.search(rb"<\w", body)
    # Given anything but a stream, feedparser would take it for a file's name.
    parsed = feedparser.parse(
        io.BytesIO(body[root.start() :] if root else b""),
        response_headers={
            "content-type": "application/xml; charset=utf-8",
            "content-location": base,
        },
        resolve_relative_uris=False,
    )
    if not (parsed.entries or parsed.get("version")):
        raise PeerError("The answer is not an RSS or Atom feed. Check the URL.")
    entries = [dict(entry) for entry in reversed(parsed.entries)]
    if all(map(_date, entries)):
        entries.sort(key=_date)
    items = []
    for entry in entries[-limits.feed_items.value :]:
        title = _text(entry.get("title_detail"))
        summary = _text(entry.get("summary_detail") or next(iter(entry.get("content", ())), None))
        link, date = entry.get("link", "")[:_LONGEST_TEXT], _date(entry)
        identity = entry.get("id") or ((link, title) if link else (title, summary, date))
        if title or summary:
            published = "{:04}-{:02}-{:02}T{:02}:{:02}:{:02}Z".format(*date) if date else None
            key = hashlib.blake2b(ascii(identity).encode(), digest_size=16).digest()
            text = "\n".join(dict.fromkeys(filter(None, [title, summary])))
            data = {"title": title, "summary": summary, "link": link, "published": published}
            items.append((key, {"text": text, "data": data}))
    return items


def _date(entry: Item) -> tuple[int, ...]:
    return tuple(entry.get("published_parsed") or entry.get("updated_parsed") or ())


def _text(detail: Any) -> str:
    text = detail["value"] if detail else ""
    if text and "html" in detail["type"]:
        reader = _TextReader()
        reader.feed(text)
        reader.close()
        text = "".join(reader.parts)
    words = " ".join(text.split())
    parts = _NEEDED_IN_TEXT.split(words[:_LONGEST_TEXT])
    parts[::2] = ["".join(filter(str.isprintable, part)) for part in parts[::2]]
    shown = "".join(parts)
    return shown + "..." * (len(words) > _LONGEST_TEXT)


class _TextReader(HTMLParser):
    """An extractor of the text in HTML. feedparser has removed scripts and styles already."""

    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []

    def handle_data(self, data: str) -> None:
        self.parts.append(data)

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self.handle_endtag(tag)

    def handle_endtag(self, tag: str) -> None:
        if tag not in _INLINE_TAGS:
            self.parts.append(" ")
