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
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from common import User, percentile

Task = dict[str, Any]
TIERS = ("low", "medium", "high")
TIMED_ROUTES = 2000

HARNESS = """read -r task
if grep -q '^PURPOSE: review' "$TOMMY_TASK_FILE"; then
    reviewed=$(tail -n 1 ../attempts); echo review >> ../attempts; cat "../review-$reviewed"
else
    echo "$TOMMY_TIER" >> ../attempts; cat "../result-$TOMMY_TIER"
fi"""
PROFILE = "models = { low = 'low', medium = 'medium', high = 'high' }\nheadless = { driver = 'claude', args = [] }"
CHECK = 'test "$(cat "../verdict-$(tail -n 1 ../attempts)")" = pass'


@dataclass
class Reviewer:
    """The records have no patches to review, so these are assumptions and not measurements."""

    catches: float
    rejects_good_work: float
    cost_usd: float


@dataclass
class Policy:
    """`catches` is the share of failures that the check catches, or None with no check. No check fails good work."""

    catches: float | None
    conf: str = ""
    most_cost: float | None = None
    reviewer: Reviewer | None = None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--bin", required=True, help="the folder of the binaries")
    parser.add_argument("--seed", type=int, default=1, help="decides which failures a partial check misses")
    parser.add_argument("--replays", type=int, default=1, help="how many seeds to replay, which may be 0")
    parser.add_argument("--reviewer", default="0.5,0.05,0.05", help="shares of bad and good work rejected, and USD")
    parser.add_argument("data", type=Path)
    parser.add_argument("measures", nargs="*", metavar="MEASURE", help="perfect, partial, ladder, review, none or time")
    args = parser.parse_args()
    policies = {
        "perfect": Policy(1.0, most_cost=0.7),
        "partial": Policy(0.7),
        "ladder": Policy(0.7, "ESCALATION_LADDER=medium,high", most_cost=0.6),
        "review": Policy(0.7, "REVIEW=medium", reviewer=Reviewer(*map(float, args.reviewer.split(",")))),
        "none": Policy(None),
    }
    measures = args.measures or [*policies, "time"]
    if unknown := set(measures) - {*policies, "time"}:
        parser.error(f"no such measure: {', '.join(sorted(unknown))}")
    tasks = [json.loads(line) for line in args.data.read_text(encoding="utf-8").split("\n") if line.strip()]

    solved_by_high = sum(task["high"]["resolved"] for task in tasks)
    cost_of_high = sum(task["high"]["cost_usd"] for task in tasks)
    print(f"always high: solves {solved_by_high} of {len(tasks)} for ${cost_of_high:.2f}")
    is_met = True
    for name, policy in ((name, policy) for name, policy in policies.items() if name in measures):
        expected_solved, expected_cost = expected(args.bin, tasks, policy)
        print(f"{name}, expected: solves {expected_solved:.1f} for {expected_cost / cost_of_high:.1%}", flush=True)
        if policy.most_cost is not None:
            is_met &= expected_solved >= solved_by_high and expected_cost <= policy.most_cost * cost_of_high
        for seed in range(args.seed, args.seed + args.replays):
            solved, cost, reported, paths = replay(args.bin, tasks, policy, seed)
            print(f"{name}: solves {solved} for ${cost:.4f} ({cost / cost_of_high:.1%}); gain shows ${reported:.4f}")
            print("  " + ", ".join(f"{path}: {count}" for path, count in paths.most_common()), flush=True)
            is_met &= math.isclose(cost, reported, abs_tol=1e-4)
    if "time" in measures:
        times = route_times(args.bin, tasks)
        print(f"a route, with the socket's round trip: median {percentile(times, 50):.2f} ms, ", end="")
        print(f"95th percentile {percentile(times, 95):.2f} ms")
    return 0 if is_met else 1


def expected(binaries: str, tasks: list[Task], policy: Policy) -> tuple[float, float]:
    """The tasks solved and their cost, as the mean over all that a check and a reviewer may do. Nothing is learned."""
    solved, cost = 0.0, 0.0
    with User(binaries) as user:
        user.harness("replay", HARNESS, PROFILE)
        user.conf(f"HARNESS=replay\n{policy.conf}")
        for task in tasks:
            route = user.json("route", "-", *([] if policy.catches is None else ["--checked"]), stdin=task["task"])
            more_solved, more_cost = outlook(task, [route["tier"], *route["ladder"]], policy, policy.reviewer)
            solved += more_solved
            cost += more_cost
    return solved, cost


def outlook(task: Task, tiers: list[str], policy: Policy, reviewer: Reviewer | None) -> tuple[float, float]:
    """The chance that these tiers solve the task, and their mean cost. `reviewer` is None once it has been used."""
    is_good, cost = task[tiers[0]]["resolved"], task[tiers[0]]["cost_usd"]
    if len(tiers) == 1:
        return is_good, cost
    caught = 0.0 if is_good else policy.catches or 0.0
    rejected = 0.0
    if reviewer:
        cost += (1 - caught) * reviewer.cost_usd
        rejected = (1 - caught) * (reviewer.rejects_good_work if is_good else reviewer.catches)
    solved = (1 - caught - rejected) * is_good
    for chance, later_reviewer in ((caught, reviewer), (rejected, None)):
        later_solved, later_cost = outlook(task, tiers[1:], policy, later_reviewer)
        solved += chance * later_solved
        cost += chance * later_cost
    return solved, cost


def replay(binaries: str, tasks: list[Task], policy: Policy, seed: int) -> tuple[int, float, float, Counter[str]]:
    """The tasks solved, their cost, the cost that `tommy gain` shows, and how often each sequence of tiers ran."""
    solved, cost, paths = 0, 0.0, Counter[str]()
    with User(binaries) as user:
        user.harness("replay", HARNESS, PROFILE)
        user.conf(f"HARNESS=replay\n{policy.conf}")
        for task in tasks:
            stage(user, task, policy, seed)
            done = user.run("run", "-", *([] if policy.catches is None else ["--verify", CHECK]), stdin=task["task"])
            steps = (user.root / "attempts").read_text(encoding="utf-8").split()
            attempts = [step for step in steps if step != "review"]
            if not attempts:
                raise RuntimeError(f"{task['id']} did not run: {done.stderr}")
            solved += done.returncode == 0 and task[attempts[-1]]["resolved"]
            cost += sum(task[tier]["cost_usd"] for tier in attempts)
            cost += steps.count("review") * policy.reviewer.cost_usd if policy.reviewer else 0
            paths[" > ".join(steps)] += 1
        return solved, cost, user.json("gain", "--since", "all")["totals"]["est_cost_usd"], paths


def stage(user: User, task: Task, policy: Policy, seed: int) -> None:
    """Writes what the harness is to report on each tier, and what the check and a reviewer are to make of it."""
    user.write(user.root / "attempts", "")
    for tier in TIERS:
        user.write(user.root / f"result-{tier}", answer("Done.", tier, task[tier]["cost_usd"]))
        chance = random.Random(f"{seed} {task['id']} {tier}")
        is_good = task[tier]["resolved"]
        is_caught = chance.random() < (policy.catches or 0.0) and not is_good
        user.write(user.root / f"verdict-{tier}", "fail" if is_caught else "pass")
        if reviewer := policy.reviewer:
            is_rejected = chance.random() < (reviewer.rejects_good_work if is_good else reviewer.catches)
            verdict = f"VERDICT: {'REJECT' if is_rejected else 'ACCEPT'}"
            user.write(user.root / f"review-{tier}", answer(verdict, "medium", reviewer.cost_usd))


def answer(text: str, model: str, cost_usd: float) -> str:
    """In Claude Code's protocol. The records have no token counts."""
    message = {"type": "assistant", "message": {"content": [{"type": "text", "text": text}]}}
    usage = {model: {"inputTokens": 1, "outputTokens": 1, "costUSD": cost_usd}}
    result = {"type": "result", "subtype": "success", "result": text, "modelUsage": usage}
    return f"{json.dumps(message)}\n{json.dumps(result)}\n"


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
