"""What Tommy costs, beside tommy-orchestrator, tmux and the bare operation."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Callable
from pathlib import Path

from common import User
from daily import WORDS, everything_on
from probes import Timed, compare, editor, judge, pss_megabytes, read_until, terminal, time_to, whole_process

FLOOD_BYTES = 200_000_000
LINE = "a line of build output that is about as long as such lines usually are"
FLOODS = {
    "plain lines": LINE,
    "coloured lines": f"\x1b[1;32m   Compiling\x1b[0m {LINE}",
    "a redrawn status": f"\x1b[A\x1b[2K\x1b[36m*\x1b[0m {LINE}",
}


def launch(user: User, original: str) -> None:
    user.harness("agent", "echo STARTED")
    user.harness("claude", "echo STARTED")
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
    about = ("--about", " ".join(WORDS[:12]))
    variants = {"tommy --about": lambda: warm(*about), "tommy claude, a stand-in": lambda: warm("claude")}
    with everything_on(user):
        times = compare("launch, daemon up", 100, {**bare, "tommy": warm, **variants})
    judge("time over the harness alone", times["tommy"] / times["the harness alone"], at_most=4)
    peer = {"tommy-orchestrator": lambda: time_to(user, [original, "--no-memnos-check"], b"STARTED")}
    times = compare("launch, side by side", 10, {**bare, "tommy, cold daemon": cold, "tommy": warm, **peer})
    judge("times faster", times["tommy-orchestrator"] / times["tommy"], at_least=50)
    judge("times faster from cold", times["tommy-orchestrator"] / times["tommy, cold daemon"], at_least=10)


def mcp(user: User, original: str) -> None:
    servers = {"tommy-mcp": [str(user.bin / "tommy-mcp")], "tommy-orchestrator": [original, "--mcp"]}

    def timed(command: list[str]) -> Timed:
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

    times = compare("MCP server, from start to tools/list", 10, {name: timed(line) for name, line in servers.items()})
    judge("times faster", times["tommy-orchestrator"] / times["tommy-mcp"], at_least=200)
    user.json("recall", "anything")
    daemon = [user.json("daemon", "start")["pid"]]
    ours, theirs = memory(servers["tommy-mcp"], 5, daemon), memory(servers["tommy-orchestrator"], 5, [])
    print(f"memory (PSS) with 5 editors: {ours:.1f} MB with the daemon; tommy-orchestrator {theirs:.1f} MB")
    judge("times smaller", theirs / ours, at_least=15)


def hook(user: User, _: str) -> None:
    user.harness("agent", "exec sleep 600")
    env = {**user.env, "TOMMY_SESSION": user.json("--harness", "agent", "--detach")["id"]}
    event = {"tool_name": "Edit", "tool_input": {"file_path": "a.rs"}, "prompt": "why is the login test flaky?"}
    stdin = user.write(user.root / "event.json", json.dumps(event))

    def spaced(command: list[str]) -> Timed:
        once = whole_process(command, env, stdin)

        def after_a_pause() -> float:
            time.sleep(0.01)  # An agent's steps are further apart still, so none waits for the last one's effects.
            return once()

        return after_a_pause

    events = ("PreToolUse", "PostToolUse", "UserPromptSubmit", "Stop")
    hooks = {name: spaced([str(user.bin / "tommy"), "hook", name]) for name in events}
    times = compare("hook", 300, {**hooks, "/bin/true": spaced(["/bin/true"])})
    # The other two also take a snapshot.
    for name in events[:2]:
        judge(f"{name} over /bin/true", times[name] / times["/bin/true"], at_most=3)


def attached(user: User, _: str) -> None:
    # The `m` ends any escape code that the cut leaves open.
    user.harness("flood", f'yes "$(cat {user.root}/line)" | head -c {FLOOD_BYTES}; echo m; echo FINISHED; sleep 1')
    user.harness("echoer", "stty raw -echo; printf READY; exec dd bs=1 count=1000 status=none")
    ways: dict[str, Callable[[str], list[str]]] = {
        "bare": lambda name: [name],
        "tommy": lambda name: [str(user.bin / "tommy"), "--harness", name],
        # It only copies from one terminal to the other, which is the least that any program in between can do.
        "script": lambda name: ["script", "-qc", name, "/dev/null"],
        "tmux": lambda name: ["tmux", "-f", "/dev/null", "-S", str(user.root / f"tmux-{name}"), "new", name],
    }

    def keystroke(master: int) -> Timed:
        def once() -> float:
            time.sleep(0.002)  # Nobody types faster, and it lets every process fall asleep.
            began = time.perf_counter()
            os.write(master, b"~")
            read_until(master, b"~")
            return time.perf_counter() - began

        return once

    def with_terminals(names: list[str], opened: dict[str, Timed]) -> None:
        if not names:
            times = compare("keystroke echo", 1000, opened)
            return judge("time over tmux's", times["tommy"] / times["tmux"], at_most=1)
        with terminal(user, ways[names[0]]("echoer")) as master:
            read_until(master, b"READY")
            with_terminals(names[1:], {**opened, names[0]: keystroke(master)})

    def flood(way: Callable[[str], list[str]]) -> Timed:
        return lambda: time_to(user, way("flood"), b"FINISHED")

    with everything_on(user):
        with_terminals(list(ways), {})
        for kind, line in FLOODS.items():
            user.write(user.root / "line", line)
            times = compare(f"200 MB of {kind}", 3, {name: flood(way) for name, way in ways.items()})
            judge("time over tmux's", times["tommy"] / times["tmux"], at_most=0.5 if line == LINE else 1)


def crowd(user: User, _: str) -> None:
    user.harness("agent", f"echo $PPID >> {user.root}/keepers; exec sleep 600")
    user.json("--harness", "agent", "--detach")
    time.sleep(2)
    print("one session")
    judge("its keeper's PSS, MB", pss_megabytes(int((user.root / "keepers").read_text())), at_most=3)
    for _session in range(199):
        user.json("--harness", "agent", "--detach")
    time.sleep(2)
    daemon = user.json("daemon", "start")["pid"]
    keepers = [int(pid) for pid in (user.root / "keepers").read_text().split()]

    def wake_ups() -> int:
        threads = [status for pid in (daemon, *keepers) for status in Path(f"/proc/{pid}/task").glob("*/status")]
        lines = [line for status in threads for line in status.read_text().splitlines()]
        return sum(int(line.split()[1]) for line in lines if line.startswith("voluntary_ctxt_switches"))

    times = compare("200 sessions", 300, {"tommy ps": whole_process([str(user.bin / "tommy"), "ps"], user.env)}, 99)
    judge("ps p99, ms", times["tommy ps"], at_most=20)
    judge("daemon PSS, MB", pss_megabytes(daemon), at_most=60)
    judge("largest keeper's PSS, MB", max(map(pss_megabytes, keepers)), at_most=3)
    time.sleep(12)  # The runtime's spare threads end after ten seconds.
    before = wake_ups()
    time.sleep(5)
    judge("wake-ups of the daemon and all keepers in 5 idle seconds", wake_ups() - before, at_most=0)


def size(user: User, _: str) -> None:
    print(f"binaries (tommyd is {(user.bin / 'tommyd').stat().st_size / 1e6:.1f} MB)")
    for name in ("tommy", "tommy-mcp"):
        judge(f"{name}, MB", (user.bin / name).stat().st_size / 1e6, at_most=5)
