"""A model endpoint on loopback that answers at once: so many shell commands, and then a last word."""

from __future__ import annotations

import json
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]
LAST_WORD = "FINISHED"
COMMAND = "git status --short"


def anthropic(is_last: bool) -> list[Json]:
    block: Json = {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex}", "name": "Bash", "input": {}}
    delta = {"type": "input_json_delta", "partial_json": json.dumps({"command": COMMAND})}
    if is_last:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": LAST_WORD}
    usage = {"input_tokens": 100, "output_tokens": 20}
    message = {"id": f"msg_{uuid.uuid4().hex}", "type": "message", "role": "assistant", "model": "scripted"}
    return [
        {"type": "message_start", "message": {**message, "content": [], "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn" if is_last else "tool_use"}, "usage": usage},
        {"type": "message_stop"},
    ]


def openai(is_last: bool) -> list[Json]:
    """Codex's models call every tool from JavaScript."""
    code = f"text(await tools.exec_command({json.dumps({'cmd': COMMAND})}))"
    item: Json = {"type": "custom_tool_call", "call_id": uuid.uuid4().hex, "name": "exec", "input": code}
    if is_last:
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": LAST_WORD}]}
    response = {"id": f"resp_{uuid.uuid4().hex}"}
    return [
        {"type": "response.created", "response": response},
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": response},
    ]


class Model(ThreadingHTTPServer):
    def __init__(self, calls: int) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.calls = calls
        self.url = f"http://127.0.0.1:{self.server_port}"
        # When each request of the conversation came. Side requests, as for a title, offer no tools.
        self.times: list[float] = []


class Handler(BaseHTTPRequestHandler):
    server: Model
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        request = self.rfile.read(int(self.headers["content-length"]))
        offers_tools = b'"name":"Bash"' in request or b"exec_command" in request
        if offers_tools:
            self.server.times.append(time.perf_counter())
        speak = anthropic if "/messages" in self.path else openai
        events = speak(not offers_tools or len(self.server.times) > self.server.calls)
        body = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events).encode()
        try:
            self.send_response(200)
            self.send_header("content-type", "text/event-stream")
            self.send_header("content-length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)
        except ConnectionError:  # The harness was ended during a side request.
            pass

    def log_message(self, format: str, *args: Any) -> None:
        pass
