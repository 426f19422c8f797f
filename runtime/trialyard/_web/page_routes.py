"""Serves the web page. Its files hold no data, so they need no token."""

from functools import cache
from importlib.resources import files
from pathlib import PurePath

from fastapi import APIRouter, Response

from trialyard._web.refusals import Refusal

_MEDIA_TYPES = {
    ".css": "text/css",
    ".html": "text/html",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "connect-src 'self'",
    "img-src 'self' data:",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
)
_HEADERS = {
    "content-security-policy": "; ".join(_POLICY),
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",  # a seat's address is its key
    "cache-control": "no-cache",
}


def page_routes() -> APIRouter:
    router = APIRouter(include_in_schema=False)

    @router.get("/")
    async def owner_page() -> Response:
        return _file_response("owner/index.html")

    @router.get("/seat/{token}")
    async def seat_page(token: str) -> Response:
        return _file_response("seat/seat.html")

    @router.get("/page/{folder}/{name}")
    async def page_file(folder: str, name: str) -> Response:
        return _file_response(f"{folder}/{name}")

    return router


def _file_response(name: str) -> Response:
    if name not in _files():
        raise Refusal(404, "not_found", "The page has no such file.")
    return Response(
        _files()[name], media_type=_MEDIA_TYPES[PurePath(name).suffix], headers=_HEADERS
    )


@cache
def _files() -> dict[str, bytes]:
    return {
        f"{folder}/{each.name}": each.read_bytes()
        for folder in ("owner", "seat", "shared")
        for each in (files("trialyard._web") / "page" / folder).iterdir()
        if each.name.endswith(tuple(_MEDIA_TYPES))
    }
