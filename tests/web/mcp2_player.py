"""Plays at an address with version 2 of the official MCP client, and prints what it was told."""

import asyncio
import json
import sys

from mcp import Client


async def play(address, mode):
    async with Client(address, mode=mode) as client:
        names = [tool.name for tool in (await client.list_tools()).tools]
        results = [await client.call_tool("act", {"add": add}) for add in (7, 1, 2)]
        return {
            "version": client.protocol_version,
            "tools": names,
            "errors": [result.is_error for result in results],
            "outcome": results[-1].structured_content["outcome"],
        }


print(json.dumps([asyncio.run(play(*each)) for each in json.loads(sys.argv[1])]))
