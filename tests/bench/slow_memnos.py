"""How much a slow or dead memnos delays an interactive launch, with an inferred ticket."""

from __future__ import annotations

import argparse
import json
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from common import User, percentile

EMPTY = json.dumps({"ok": True, "turn_id": 1, "memories": [], "granted": True, "renewed": True}).encode()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", required=True, help="the folder of the binaries")
    parser.add_argument("--launches", type=int, default=20)
    args = parser.parse_args()
    servers: dict[str, AbstractContextManager[int | None]] = {
        "none": nullcontext(),
        "refuses connections": refusing(),
        "answers in 200 ms": answering_after(0.2),
        "never answers": answering_after(60),
    }
    print("| memnos | median ms | slowest ms |\n|---|---|---|")
    for name, server in servers.items():
        with server as port:
            times = launch_times(args.bin, port, args.launches)
        print(f"| {name} | {percentile(times, 50):.0f} | {max(times):.0f} |")


def launch_times(binaries: str, port: int | None, launches: int) -> list[float]:
    with User(binaries) as user:
        user.harness("quick", "true")
        user.write("tommy.yaml", "tommy:\n  version: 1\nproject:\n  key: APP\n")
        if port is not None:
            user.conf(f"MEMNOS_URL=http://127.0.0.1:{port}\nMEMNOS_TOKEN=unused")
        user.json("remember", "The daemon is running by now")
        times = []
        for number in range(launches):
            began = time.perf_counter()
            session = user.json("--harness", "quick", "--about", f"APP-{number}", "--detach")
            times.append((time.perf_counter() - began) * 1000)
            user.run("wait", session["id"])
        return times


@contextmanager
def refusing() -> Iterator[int]:
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield bound.getsockname()[1]


@contextmanager
def answering_after(seconds: float) -> Iterator[int]:
    class Handler(BaseHTTPRequestHandler):
        def answer(self) -> None:
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            time.sleep(seconds)
            with suppress(ConnectionError):
                self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + EMPTY)

        do_GET = do_POST = answer

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.server_port
        server.shutdown()


if __name__ == "__main__":
    main()
