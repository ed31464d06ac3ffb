#!/usr/bin/env python3
"""What Tommy costs, beside tommy-orchestrator, tmux and the bare operation. Linux only.

    speed.py --bin target/release [--original PATH/TO/tommy] [MEASURE...]

The contenders of a measure take turns, so that a busy moment falls on all of them.
"""

from __future__ import annotations

import argparse
import fcntl
import json
import os
import pty
import random
import shutil
import socket
import struct
import subprocess
import termios
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from common import User, percentile

Original = str | None
FLOOD_BYTES = 200_000_000


def compare(title: str, rounds: int, contenders: dict[str, Callable[[], float]]) -> None:
    """Each contender returns the seconds that one go took."""
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, once in contenders.items():
            times[name].append(once() * 1000)
    print(f"{title} ({rounds} rounds)")
    for name, taken in times.items():
        print(f"  {name:28} median {percentile(taken, 50):9.3f} ms   p99 {percentile(taken, 99):9.3f} ms", flush=True)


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
def without_memnos(user: User) -> Iterator[None]:
    """tommy-orchestrator probes a memnos at every start. A port that is bound but not listening refuses at once."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        user.conf(f"MEMNOS_URL=http://127.0.0.1:{reserved.getsockname()[1]}")
        user.env["FASTMCP_CHECK_FOR_UPDATES"] = "off"
        yield


def launch(user: User, original: Original) -> None:
    words, chance = [f"word{n}" for n in range(5000)], random.Random(1)
    notes = "".join(json.dumps({"text": " ".join(chance.choices(words, k=20))}) + "\n" for _ in range(10_000))
    user.json("import", str(user.write(user.root / "notes.jsonl", notes)))
    user.harness("agent", "echo STARTED")
    user.conf("HARNESS=agent")
    tommy = [str(user.bin / "tommy")]

    def warm(*args: str) -> float:
        user.run("daemon", "start")
        time.sleep(0.05)  # The last session's bookkeeping is no part of this launch.
        return time_to(user, [*tommy, *args], b"STARTED")

    def cold() -> float:
        user.run("daemon", "stop")
        return time_to(user, tommy, b"STARTED")

    bare = {"the harness alone": lambda: time_to(user, ["agent"], b"STARTED")}
    about = ("--about", " ".join(words[:12]))
    compare("launch, daemon up", 100, {**bare, "tommy": warm, "tommy --about": lambda: warm(*about)})
    contenders = {**bare, "tommy, cold daemon": cold}
    if original:
        contenders["tommy-orchestrator"] = lambda: time_to(user, [original, "--no-memnos-check"], b"STARTED")
    compare("launch, from nothing", 10, contenders)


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


def mcp(user: User, original: Original) -> None:
    servers = {"tommy-mcp": [str(user.bin / "tommy-mcp")]}
    if original:
        servers["tommy-orchestrator"] = [original, "--mcp"]

    def timed(command: list[str]) -> Callable[[], float]:
        def once() -> float:
            began = time.perf_counter()
            with editor(user, command):
                return time.perf_counter() - began

        return once

    def memory(command: list[str], editors: int, pids: list[int]) -> float:
        if editors == 0:
            return sum(map(pss_megabytes, pids))
        with editor(user, command) as pid:
            return memory(command, editors - 1, [*pids, pid])

    compare("MCP server, from its start to tools/list", 10, {name: timed(line) for name, line in servers.items()})
    user.json("recall", "anything")
    daemon = [user.json("daemon", "start")["pid"]]
    print("memory (PSS) with 5 editors, the daemon included")
    for name, command in servers.items():
        print(f"  {name:28} {memory(command, 5, daemon if name == 'tommy-mcp' else []):.1f} MB")


def whole_process(user: User, command: list[str], stdin: Path, env: dict[str, str]) -> Callable[[], float]:
    def once() -> float:
        with stdin.open() as source:
            began = time.perf_counter()
            subprocess.run(command, stdin=source, stdout=subprocess.DEVNULL, cwd=user.project, env=env, check=True)
            return time.perf_counter() - began

    return once


def hook(user: User, _: Original) -> None:
    user.harness("agent", "exec sleep 600")
    env = {**user.env, "TOMMY_SESSION": user.json("--harness", "agent", "--detach")["id"]}
    event = {"tool_name": "Edit", "tool_input": {"file_path": "a.rs"}, "prompt": "why is the login test flaky?"}
    stdin = user.write(user.root / "event.json", json.dumps(event))
    commands = {name: [str(user.bin / "tommy"), "hook", name] for name in ("PreToolUse", "UserPromptSubmit", "Stop")}
    commands["/bin/true"] = ["/bin/true"]
    compare("hook", 500, {name: whole_process(user, line, stdin, env) for name, line in commands.items()})


def attached(user: User, _: Original) -> None:
    line = "a line of build output that is about as long as such lines usually are"
    user.harness("flood", f"yes '{line}' | head -c {FLOOD_BYTES}; echo; echo FINISHED; sleep 0.2")
    user.harness("echoer", "stty raw -echo; printf READY; exec dd bs=1 count=1000 status=none")
    ways: dict[str, Callable[[str], list[str]]] = {
        "bare": lambda name: [name],
        "tommy": lambda name: [str(user.bin / "tommy"), "--harness", name],
    }
    if shutil.which("tmux", path=user.env["PATH"]):
        ways["tmux"] = lambda name: ["tmux", "-f", "/dev/null", "-S", str(user.root / f"tmux-{name}"), "new", name]

    def keystroke(master: int) -> Callable[[], float]:
        def once() -> float:
            time.sleep(0.002)  # Nobody types faster, and it lets every process fall asleep.
            began = time.perf_counter()
            os.write(master, b"~")
            read_until(master, b"~")
            return time.perf_counter() - began

        return once

    def with_terminals(names: list[str], opened: dict[str, Callable[[], float]]) -> None:
        if not names:
            return compare("keystroke echo", 1000, opened)
        with terminal(user, ways[names[0]]("echoer")) as master:
            read_until(master, b"READY")
            with_terminals(names[1:], {**opened, names[0]: keystroke(master)})

    def flood(way: Callable[[str], list[str]]) -> Callable[[], float]:
        return lambda: time_to(user, way("flood"), b"FINISHED")

    with_terminals(list(ways), {})
    compare("200 MB of output", 2, {name: flood(way) for name, way in ways.items()})


def crowd(user: User, _: Original) -> None:
    user.harness("agent", f"echo $PPID >> {user.root}/keepers; exec sleep 600")
    for _session in range(200):
        user.json("--harness", "agent", "--detach")
    time.sleep(2)
    daemon = user.json("daemon", "start")["pid"]
    keepers = [int(pid) for pid in (user.root / "keepers").read_text().split()]

    def wake_ups() -> int:
        threads = [status for pid in (daemon, *keepers) for status in Path(f"/proc/{pid}/task").glob("*/status")]
        lines = [line for status in threads for line in status.read_text().splitlines()]
        return sum(int(line.split()[1]) for line in lines if line.startswith("voluntary_ctxt_switches"))

    ps = whole_process(user, [str(user.bin / "tommy"), "ps"], Path(os.devnull), user.env)
    compare("200 sessions", 300, {"tommy ps": ps})
    print(f"  daemon {pss_megabytes(daemon):.1f} MB, largest keeper {max(map(pss_megabytes, keepers)):.2f} MB (PSS)")
    time.sleep(12)  # The runtime's spare threads end after ten seconds.
    before = wake_ups()
    time.sleep(5)
    print(f"  wake-ups of the daemon and all keepers in 5 idle seconds: {wake_ups() - before}")


def size(user: User, _: Original) -> None:
    for name in ("tommy", "tommy-mcp", "tommyd"):
        print(f"{name}: {(user.bin / name).stat().st_size / 1e6:.1f} MB")


def main() -> None:
    measures = {measure.__name__: measure for measure in (launch, hook, mcp, attached, crowd, size)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--bin", required=True, help="the folder of the release binaries")
    parser.add_argument("--original", help="tommy-orchestrator's `tommy` command")
    parser.add_argument("measures", nargs="*", metavar="MEASURE", help=f"any of {', '.join(measures)}")
    args = parser.parse_args()
    for name in args.measures or measures:
        with User(args.bin) as user, without_memnos(user):
            measures[name](user, args.original)


if __name__ == "__main__":
    main()
