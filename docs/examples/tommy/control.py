"""A stand-in for tommy-orchestrator's `tommy.control`.

Copy this file's folder, `tommy/`, next to your harness, and `from tommy.control import ControlClient` works as before.
"""

from __future__ import annotations

import contextlib
import json
import os
import socket
import threading
from collections.abc import Callable
from typing import Any

Message = dict[str, Any]


class ControlClient:
    """Reports to the Tommy that launched this process. `on_control` gets Tommy's messages, on another thread."""

    def __init__(
        self, on_control: Callable[[Message], None] | None = None, port: int | None = None, connect_timeout: float = 5.0
    ) -> None:
        path = os.environ.get("TOMMY_CTRL_SOCKET")
        if path and not port:
            self._socket = socket.socket(socket.AF_UNIX)
            self._socket.settimeout(connect_timeout)
            self._socket.connect(path)
        elif port := port or int(os.environ.get("TOMMY_CTRL_PORT") or 0):
            self._socket = socket.create_connection(("127.0.0.1", port), connect_timeout)
        else:
            raise RuntimeError("neither TOMMY_CTRL_SOCKET nor TOMMY_CTRL_PORT is set: start this harness through tommy")
        self._socket.settimeout(None)
        self._sending = threading.Lock()
        self._listener = threading.Thread(target=self._listen, args=[on_control], daemon=True)
        self._listener.start()

    def progress(self, pct: int, detail: str = "") -> None:
        self._send(type="progress", pct=pct, detail=detail)

    def checkpoint(self, phase: str, summary: str) -> None:
        self._send(type="checkpoint", phase=phase, summary=summary)

    def done(self, summary: str = "") -> None:
        self._send(type="done", summary=summary)

    def error(self, message: str) -> None:
        self._send(type="error", message=message)

    def question(self, text: str, options: list[str] | None = None) -> None:
        """The answer comes to `on_control`."""
        self._send(type="question", text=text, **({"options": options} if options else {}))

    def usage(self, input_tokens: int, output_tokens: int, cost_usd: float | None = None) -> None:
        """What was used since the last call."""
        self._send(type="usage", input_tokens=input_tokens, output_tokens=output_tokens, cost_usd=cost_usd)

    def close(self) -> None:
        """Waits until Tommy has read everything."""
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_WR)
        if threading.current_thread() is not self._listener:
            self._listener.join(timeout=5)
        self._socket.close()

    def _send(self, **message: object) -> None:
        # The harness's work matters more than a report of it.
        with self._sending, contextlib.suppress(OSError):
            self._socket.sendall(json.dumps(message).encode() + b"\n")

    def _listen(self, on_control: Callable[[Message], None] | None) -> None:
        with contextlib.suppress(OSError), self._socket.makefile(encoding="utf-8") as lines:
            for line in lines:
                if on_control:
                    on_control(json.loads(line))
