#!/usr/bin/env python3
"""What routing solves and costs on recorded tasks, and how long a route takes.

    routing.py --bin target/dist DATA.jsonl [MEASURE...]

Each line of DATA is {id, task, low, medium, high}, and each tier is {resolved, cost_usd}. Every task goes through the
real `tommy run`, in one project with learning on. The harness plays back the record of the tier that it is given. So
attempts are independent: a second one gains nothing from the first one's work, or from the check's output.
"""

from __future__ import annotations

import argparse
import json
import math
import random
import socket
import struct
import sys
import time
from collections import Counter
from pathlib import Path
from typing import Any, BinaryIO

from common import User, percentile

Task = dict[str, Any]
TIERS = ("low", "medium", "high")
# The share of failures that each check catches. None of them fails good work.
CHECKS = {"perfect": 1.0, "partial": 0.7, "none": None}
MOST_COST_WITH_A_PERFECT_CHECK = 0.7
TIMED_ROUTES = 2000

HARNESS = 'read -r task; echo "$TOMMY_TIER" >> ../attempts; cat "../result-$TOMMY_TIER"'
PROFILE = "models = { low = 'low', medium = 'medium', high = 'high' }\nheadless = { driver = 'claude', args = [] }"
CHECK = 'test "$(cat "../verdict-$(tail -n 1 ../attempts)")" = pass'


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--bin", required=True, help="the folder of the binaries")
    parser.add_argument("--seed", default="1", help="decides which failures the partial check misses")
    parser.add_argument("data", type=Path)
    parser.add_argument("measures", nargs="*", metavar="MEASURE", help=f"{', '.join(CHECKS)} or time; all by default")
    args = parser.parse_args()
    measures = args.measures or [*CHECKS, "time"]
    if unknown := set(measures) - {*CHECKS, "time"}:
        parser.error(f"no such measure: {', '.join(sorted(unknown))}")
    tasks = [json.loads(line) for line in args.data.read_text(encoding="utf-8").split("\n") if line.strip()]

    solved_by_high = sum(task["high"]["resolved"] for task in tasks)
    cost_of_high = sum(task["high"]["cost_usd"] for task in tasks)
    print(f"always high: solves {solved_by_high} of {len(tasks)} for ${cost_of_high:.2f}")
    is_met = True
    for name in (name for name in CHECKS if name in measures):
        solved, cost, reported, paths = replay(args.bin, tasks, CHECKS[name], args.seed)
        print(f"check {name}: solves {solved} for ${cost:.4f} ({cost / cost_of_high:.1%}); gain shows ${reported:.4f}")
        print("  " + ", ".join(f"{path}: {count}" for path, count in paths.most_common()), flush=True)
        is_met &= math.isclose(cost, reported, abs_tol=1e-4)
        if name == "perfect":
            is_met &= solved >= solved_by_high and cost <= MOST_COST_WITH_A_PERFECT_CHECK * cost_of_high
    if "time" in measures:
        times = route_times(args.bin, tasks)
        print(f"a route, with the socket's round trip: median {percentile(times, 50):.2f} ms, ", end="")
        print(f"95th percentile {percentile(times, 95):.2f} ms")
    return 0 if is_met else 1


def replay(
    binaries: str, tasks: list[Task], catches: float | None, seed: str
) -> tuple[int, float, float, Counter[str]]:
    """The tasks solved, their cost, the cost that `tommy gain` shows, and how often each sequence of tiers ran."""
    solved, cost, paths = 0, 0.0, Counter[str]()
    with User(binaries) as user:
        user.harness("replay", HARNESS, PROFILE)
        user.conf("HARNESS=replay")
        for task in tasks:
            stage(user, task, catches or 0.0, seed)
            done = user.run("run", "-", *([] if catches is None else ["--verify", CHECK]), stdin=task["task"])
            attempts = (user.root / "attempts").read_text(encoding="utf-8").split()
            if not attempts:
                raise RuntimeError(f"{task['id']} did not run: {done.stderr}")
            solved += done.returncode == 0 and task[attempts[-1]]["resolved"]
            cost += sum(task[tier]["cost_usd"] for tier in attempts)
            paths[" > ".join(attempts)] += 1
        return solved, cost, user.json("gain", "--since", "all")["totals"]["est_cost_usd"], paths


def stage(user: User, task: Task, catches: float, seed: str) -> None:
    """Writes what the harness is to report on each tier, and what the check is to make of it."""
    user.write(user.root / "attempts", "")
    for tier in TIERS:
        # The records have no token counts.
        usage = {tier: {"inputTokens": 1, "outputTokens": 1, "costUSD": task[tier]["cost_usd"]}}
        result = {"type": "result", "subtype": "success", "result": "Done.", "modelUsage": usage}
        user.write(user.root / f"result-{tier}", json.dumps(result) + "\n")
        is_caught = not task[tier]["resolved"] and random.Random(f"{seed} {task['id']} {tier}").random() < catches
        user.write(user.root / f"verdict-{tier}", "fail" if is_caught else "pass")


def route_times(binaries: str, tasks: list[Task]) -> list[float]:
    """In milliseconds, over one open connection, so that no program's start is counted."""
    with User(binaries) as user, socket.socket(socket.AF_UNIX) as daemon:
        user.harness("replay", HARNESS, PROFILE)
        user.conf("HARNESS=replay")
        user.json("daemon", "start")
        daemon.connect(str(user.home / ".memnos/agents/tommy/state/tommyd.sock"))
        replies = daemon.makefile("rb")
        daemon.sendall(framed(read_frame(replies)))
        caller = {"cwd": str(user.project), "process": {"env": list(user.env.items())}}
        times = []
        for number in range(TIMED_ROUTES):
            call = {"op": "routing.route", "caller": caller, "args": {"task": tasks[number % len(tasks)]["task"]}}
            body = json.dumps(call).encode()
            # bincode: the kind (a call), the id, and the length as a marked 32-bit number.
            request = framed(struct.pack("<BBBI", 0, 1 + number % 250, 252, len(body)) + body)
            began = time.perf_counter()
            daemon.sendall(request)
            reply = read_frame(replies)
            times.append((time.perf_counter() - began) * 1000)
            if b'"task_id"' not in reply:
                raise RuntimeError(f"the daemon did not route: {reply!r}")
        return times


def framed(body: bytes) -> bytes:
    return struct.pack(">I", len(body)) + body


def read_frame(stream: BinaryIO) -> bytes:
    return stream.read(struct.unpack(">I", stream.read(4))[0])


if __name__ == "__main__":
    sys.exit(main())
