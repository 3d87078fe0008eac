"""`sdk_client.py MODE COMMAND...`: use a server through the official SDK, and print what came."""

import asyncio
import json
import sys

from mcp import Client, StdioServerParameters
from mcp.shared.exceptions import MCPError


async def explore(mode, program, *args):
    server = StdioServerParameters(command=program, args=list(args))
    async with Client(server, mode=mode) as client:
        tools = (await client.list_tools()).tools
        seen = {"version": client.protocol_version}
        seen["read_only"] = {tool.name: tool.annotations.read_only_hint for tool in tools}
        for label, name, arguments in [
            ("found", "check_stock", {"product": "背包"}),
            ("failed", "check_stock", {"product": "kite"}),
            ("wrong", "check_stock", {}),
            ("guarded", "send_email", {"to": "li@example.com", "subject": "a", "body": "b"}),
        ]:
            try:
                result = await client.call_tool(name, arguments)
                seen[label] = [result.is_error, result.content[0].text, result.structured_content]
            except MCPError as error:
                seen[label] = error.code
    return seen


print(json.dumps(asyncio.run(explore(*sys.argv[1:]))))
