"""Drives Tommy's core tools with the official MCP client, and prints what each returned as one JSON object.

Usage: mcp_client.py SERVER MODE, where MODE is `auto` (opens with server/discover) or `legacy` (initialize).
"""

import asyncio
import json
import os
import re
import sys
from typing import Any

from mcp import Client, StdioServerParameters


async def call(client: Client, tool: str, **arguments: object) -> Any:
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result
    return result.structured_content


async def main(command: str, mode: str) -> None:
    server = StdioServerParameters(command=command, env=dict(os.environ))
    seen: dict[str, Any] = {}
    async with Client(server, mode=mode) as client:
        seen["tools"] = [tool.name for tool in (await client.list_tools()).tools]
        seen["harnesses"] = await call(client, "tommy_list_harnesses")
        seen["remembered"] = await call(client, "tommy_remember", content="Refunds need two approvers")
        seen["recalled"] = await call(client, "tommy_recall", query="refunds")
        note = re.search(r"\b[0-9A-Z]{26}\b", json.dumps(seen["recalled"]))
        assert note, seen
        await call(client, "tommy_forget", id=note.group())
        seen["recalled_after_forgetting"] = await call(client, "tommy_recall", query="refunds")
        seen["waited_for"] = await call(client, "tommy_dispatch", task="Count", harness="quick", async_run=False)
        seen["switched"] = await call(client, "tommy_switch_project", project="other")
        seen["dispatched"] = await call(client, "tommy_dispatch", task="Wait", harness="slow")
    async with Client(server, mode=mode) as second:
        seen["status"] = await call(second, "tommy_status", task_id=seen["dispatched"]["task_id"])
    print(json.dumps(seen))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
