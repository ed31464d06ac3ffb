"""How the benchmarks drive and watch a program: in a terminal, as an editor would, or as a whole process."""

from __future__ import annotations

import fcntl
import json
import os
import pty
import struct
import subprocess
import termios
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from common import User, percentile

Timed = Callable[[], float]


def compare(title: str, rounds: int, contenders: dict[str, Timed], percent: int = 50) -> dict[str, float]:
    """Each contender returns the seconds that one go took. Gives that percentile of each, in milliseconds."""
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, once in contenders.items():
            times[name].append(once() * 1000)
    print(f"{title} ({rounds} rounds)")
    for name, taken in times.items():
        print(f"  {name:28} median {percentile(taken, 50):9.3f} ms   p99 {percentile(taken, 99):9.3f} ms", flush=True)
    return {name: percentile(taken, percent) for name, taken in times.items()}


def judge(what: str, figure: float, *, at_least: float = 0, at_most: float = float("inf")) -> None:
    target = f"at least {at_least:g}" if at_least else f"at most {at_most:g}"
    print(f"  {'met' if at_least <= figure <= at_most else 'MISSED'}: {what} {figure:.2f}, for {target}", flush=True)


@contextmanager
def terminal(user: User, command: list[str]) -> Iterator[int]:
    """Runs a command in a 24 by 80 terminal until it ends, and gives the terminal's descriptor."""
    master, slave = pty.openpty()
    fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    env = {**user.env, "TERM": "xterm-256color"}
    process = subprocess.Popen(
        ["setsid", "--ctty", *command], stdin=slave, stdout=slave, stderr=slave, cwd=user.project, env=env
    )
    os.close(slave)
    try:
        yield master
        while os.read(master, 65536):
            pass
    except OSError:  # How Linux reports that the command has closed its terminal.
        pass
    finally:
        os.close(master)
        process.wait()


def read_until(master: int, mark: bytes) -> None:
    seen = b""
    while mark not in seen:
        seen = seen[-len(mark) :] + os.read(master, 1 << 20)


def time_to(user: User, command: list[str], mark: bytes) -> float:
    began, taken = time.perf_counter(), None
    with terminal(user, command) as master:
        read_until(master, mark)
        taken = time.perf_counter() - began
    if taken is None:
        raise RuntimeError(f"{command} ended before it printed {mark!r}")
    return taken


@contextmanager
def editor(user: User, command: list[str]) -> Iterator[int]:
    """Starts an MCP server, has it list its tools, and gives its pid."""
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}}
    pipe = subprocess.PIPE
    with subprocess.Popen(
        command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, cwd=user.project, env=user.env, text=True
    ) as server:
        assert server.stdin and server.stdout
        messages: list[dict[str, object]] = [
            {"id": 1, "method": "initialize", "params": hello},
            {"method": "notifications/initialized"},
            {"id": 2, "method": "tools/list"},
        ]
        for message in messages:
            print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)
            if "id" in message and "result" not in json.loads(server.stdout.readline()):
                raise RuntimeError(f"{command} refused {message['method']}")
        yield server.pid


def pss_megabytes(pid: int) -> float:
    lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("Pss:")) / 1024


def whole_process(command: list[str], env: dict[str, str], stdin: str | Path = os.devnull) -> Timed:
    """Runs in this process's folder. `subprocess` would add its own time to every contender, and flatter a ratio."""
    streams = [(os.POSIX_SPAWN_OPEN, 0, stdin, os.O_RDONLY, 0), (os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]

    def once() -> float:
        began = time.perf_counter()
        if os.waitpid(os.posix_spawn(command[0], command, env, file_actions=streams), 0)[1] != 0:
            raise RuntimeError(f"{command} failed")
        return time.perf_counter() - began

    return once
