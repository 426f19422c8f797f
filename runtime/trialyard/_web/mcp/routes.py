"""MCP's Streamable HTTP transport, at `/mcp` and at each seat's link. Every reply is plain JSON."""

from collections.abc import Callable
from functools import partial

from fastapi import APIRouter, Request, Response

from trialyard._web.api.context import PRIVATE_HEADERS, ApiContext, while_connected
from trialyard._web.mcp.episodes import EpisodeTools
from trialyard._web.mcp.protocol import (
    SESSION_HEADER,
    RpcReply,
    ToolServer,
    answer_delete,
    answer_post,
    check_headers,
    refused_address,
)
from trialyard._web.mcp.seats import SeatTools
from trialyard._web.openapi import step_route_docs
from trialyard._web.refusals import Refusal, json_response

_NO_STREAM = {
    "detail": "This address is for an MCP client, with the transport Streamable HTTP.",
    "reason": "no_stream",
}


def mcp_routes(api: ApiContext) -> APIRouter:
    router = APIRouter(tags=["MCP"])
    episode_tools = partial(EpisodeTools, api.registry)

    def seat_tools(token: str) -> ToolServer:
        seat = api.seats.find(token)
        seat.tools = seat.tools or SeatTools(seat)
        return seat.tools

    async def serve(request: Request, find: Callable[[], ToolServer]) -> Response:
        body = await request.body()
        return await api.backend.call(_respond, find, request, body)

    @router.get("/mcp", include_in_schema=False)
    @router.delete("/mcp", description="End the session that `Mcp-Session-Id` names.")
    @router.post("/mcp", **step_route_docs("JsonRpc", None))
    async def mcp(request: Request) -> Response:
        """The environment as tools, with an episode for each session."""
        return await serve(request, episode_tools)

    @router.get("/seat/{token}/mcp", include_in_schema=False)
    @router.delete("/seat/{token}/mcp", description="End a session. The seat stays open.")
    @router.post("/seat/{token}/mcp", **step_route_docs("JsonRpc", None))
    async def seat_mcp(token: str, request: Request) -> Response:
        """One open seat as tools: `look`, and its actions."""
        await request.body()  # before anything else listens for a disconnect
        response: Response = await while_connected(
            request, serve(request, partial(seat_tools, token))
        )
        return response

    return router


async def _respond(find: Callable[[], ToolServer], request: Request, body: bytes) -> Response:
    try:
        reply = await _reply(find(), request, body)
    except Refusal as refusal:
        reply = refused_address(refusal)
    response = json_response(reply.body, reply.status) if reply.body else Response(None, 202)
    response.headers.update(PRIVATE_HEADERS)
    if reply.session:
        response.headers[SESSION_HEADER] = reply.session
    if reply.status == 405:
        response.headers["allow"] = "POST, DELETE"
    return response


async def _reply(server: ToolServer, request: Request, body: bytes) -> RpcReply:
    if request.method == "POST":
        return await answer_post(server, body, request.headers, request.query_params)
    if request.method == "DELETE":
        return await answer_delete(server, request.headers)
    # The server never speaks first, so it has no stream to offer.
    return check_headers(server, request.headers) or RpcReply(405, _NO_STREAM)
