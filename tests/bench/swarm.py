#!/usr/bin/env python3
"""Measures planning in a large repository, packing, and how close a swarm comes to the best possible schedule.

Each plan has ten subtasks that sleep for 2 to 16 s, with random dependencies, and runs three at once.
The best schedule is found by exhaustive search, and allows nothing for starting, committing or merging.
Each plan runs twice: with its subtasks' lengths given as `minutes`, and with no hint of them.
All times are those of the whole command.
"""

import argparse
import json
import random
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from common import User

FILES = 50_000
SUBTASKS = 10
LIMIT = 3
TASKS = {
    "by path": "Fix the rounding in pkg7/part3/module_3517.py, then add tests",
    "by name": "Add a discount to the invoice",
    "by symbol": "Rename shared_helper to common_helper",
    "unsure": "Make everything faster",
    "report": "Steps give the wrong value\n\nAfter an upgrade, step_3517_7 returns too much:\n```\nstep_3517_7(2)\n```",
}


def measure_planning(binaries: Path) -> None:
    with User(binaries) as user:
        for number in range(FILES):
            body = "".join(f"def step_{number}_{n}(value):\n    return value * {n} + {number}\n\n\n" for n in range(40))
            call = "shared_helper()\n" if number % 400 == 0 else ""
            user.write(f"pkg{number // 500}/part{number // 50 % 10 + 3}/module_{number}.py", body + call)
        user.write("pkg0/invoice.py", "def shared_helper():\n    pass\n")
        user.commit_all()
        user.json("daemon", "start")
        began = time.perf_counter()
        user.json("plan", "Index the files")
        print(f"tommy plan in {FILES:,} files of 2 KB: {time.perf_counter() - began:.1f} s at first, then (9 runs)")
        for name, task in TASKS.items():
            plan, times = user.json("plan", task), []
            for run in range(9):
                user.write("pkg0/edited.py", f"edits = {run}\n")
                began = time.perf_counter()
                user.json("plan", task)
                times.append((time.perf_counter() - began) * 1000)
            files = sum(len(subtask["target_files"]) for subtask in plan["subtasks"])
            print(f"  {name:10} median {statistics.median(times):4.0f} ms, worst {max(times):4.0f} ms, {files} files")


def measure_packing(binaries: Path) -> None:
    print("tommy plan FILE with every subtask on one file (best of 9 runs)")
    with User(binaries) as user:
        for name, limit in (("ordered", "500"), ("packed into 4", "4")):
            for count in (5, 50, 500):
                subtasks = [{"id": at, "description": f"Step {at}", "target_files": ["a.py"]} for at in range(count)]
                plan = json.dumps({"goal": "Edit", "subtasks": subtasks})
                times = []
                for _ in range(9):
                    began = time.perf_counter()
                    user.json("plan", "-", "--max-agents", limit, stdin=plan)
                    times.append((time.perf_counter() - began) * 1000)
                print(f"  {count:3} subtasks {name:14} {min(times):6.1f} ms")


def random_plan(seed: int) -> tuple[list[int], list[list[int]]]:
    """Each subtask's seconds, and its dependencies."""
    chance = random.Random(seed)
    seconds = [chance.choice([2, 2, 4, 4, 6, 8, 16]) for _ in range(SUBTASKS)]
    return seconds, [[other for other in range(at) if chance.random() < 0.15] for at in range(SUBTASKS)]


def best_total(seconds: list[int], needs: list[list[int]]) -> int:
    """Tries every order of starting. Some order gives the best schedule, even one that leaves a place idle."""
    best = sum(seconds)

    def search(ends: dict[int, int], free: list[int], last: tuple[int, int]) -> None:
        nonlocal best
        left = [at for at in range(len(seconds)) if at not in ends]
        if max(free[-1], (sum(free) + sum(seconds[at] for at in left)) / LIMIT) >= best:
            return
        if not left:
            best = free[-1]
        for at in (at for at in left if all(other in ends for other in needs[at])):
            start = max([free[0], *(ends[other] for other in needs[at])])
            if (start, at) > last:
                end = start + seconds[at]
                search({**ends, at: end}, sorted([*free[1:], end]), (start, at))

    search({}, [0] * LIMIT, (0, -1))
    return best


def run_swarm(binaries: Path, seed: int, with_lengths: bool) -> float:
    seconds, needs = random_plan(seed)
    subtasks = [
        {"id": at, "description": f"sleep {seconds[at]}; touch file{at}", "depends_on": needs[at], "tier": "medium"}
        | ({"minutes": seconds[at] / 60} if with_lengths else {})
        for at in range(SUBTASKS)
    ]
    with User(binaries) as user:
        user.harness("sleeper", '. "$TOMMY_TASK_FILE"')
        user.env["TOMMY_CFG_WAVE_LIMIT"] = str(LIMIT)
        user.commit_all()
        user.json("daemon", "start")
        plan = json.dumps({"goal": "Sleep", "verify": "true", "subtasks": subtasks})
        began = time.perf_counter()
        swarm = user.json("swarm", "run", "-", "--harness", "sleeper", stdin=plan)
        assert swarm["counters"] == {"merged": SUBTASKS}, swarm
        return time.perf_counter() - began


def measure_schedules(binaries: Path, plans: int) -> None:
    seeds = range(1, plans + 1)
    best = [best_total(*random_plan(seed)) for seed in seeds]
    print(f"Time over the best schedule, for {plans} plans (best: {best} s)")
    for name, with_lengths in (("lengths given", True), ("lengths unknown", False)):
        # The agents only sleep, so the plans can run side by side.
        with ThreadPoolExecutor(4) as pool:
            totals = list(pool.map(run_swarm, [binaries] * plans, seeds, [with_lengths] * plans))
        over = [100 * (total / least - 1) for total, least in zip(totals, best, strict=True)]
        each = " ".join(f"{percent:.0f}%" for percent in over)
        print(f"  {name:16} mean {statistics.mean(over):.1f}%, worst {max(over):.1f}% ({each})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, required=True, help="the folder of the binaries")
    parser.add_argument("--only", choices=["plan", "pack", "schedule"])
    parser.add_argument("--plans", type=int, default=8)
    args = parser.parse_args()
    if args.only in (None, "plan"):
        measure_planning(args.bin)
    if args.only in (None, "pack"):
        measure_packing(args.bin)
    if args.only in (None, "schedule"):
        measure_schedules(args.bin, args.plans)


if __name__ == "__main__":
    main()
