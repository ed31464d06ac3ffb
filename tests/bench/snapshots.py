#!/usr/bin/env python3
"""Measures a turn's snapshot in a repository of 50,000 files, beside `git status` in the same repository.

A snapshot's time is that of the whole `tommy hook Stop`, which is all that an agent waits for. Each turn edits five
files and adds one. The project's check takes a minute, so a hook that waited for it would show.
"""

import argparse
import statistics
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path

from common import User, percentile

TARGET = 1.5


def timed(user: User, command: Sequence[str | Path], folder: Path, session: str) -> float:
    env = {**user.env, "TOMMY_SESSION": session}
    began = time.perf_counter()
    subprocess.run(command, cwd=folder, env=env, input=b"{}", stdout=subprocess.DEVNULL, check=True)
    return (time.perf_counter() - began) * 1000


def source(number: int) -> str:
    return f"pkg{number // 1000}/part{number // 20 % 50}/module_{number}.py"


def measure(user: User, label: str, flags: Sequence[str], turns: int, files: int) -> None:
    session = user.json("--detach", *flags)["id"]
    folder = Path(next(row["workdir"] for row in user.json("ps") if row["id"] == session))
    # Git rereads the files that are as new as its index, which would flatter the snapshot.
    time.sleep(2)
    timed(user, ["git", "status"], folder, session)
    hook: list[str | Path] = [user.bin / "tommy", "hook"]
    times: dict[str, list[float]] = {"git status": [], "a turn's beginning": [], "a turn's end": []}
    for turn in range(turns):
        times["a turn's beginning"].append(timed(user, [*hook, "UserPromptSubmit"], folder, session))
        for number in range(turn * 997, turn * 997 + 505, 101):
            user.write(folder / source(number % files), f"VALUE = '{session} {turn}'\n")
        user.write(folder / f"pkg0/new_{session}_{turn}.py", "pass\n")
        times["a turn's end"].append(timed(user, [*hook, "Stop"], folder, session))
        if len(user.json("diff", session, "--turn", str(turn + 1))["files"]) != 6:
            raise RuntimeError(f"turn {turn + 1} was not recorded")
        # Meanwhile the check's worktree is brought up to date, which would slow either side.
        time.sleep(10 if turn == 0 else 2)
        times["git status"].append(timed(user, ["git", "status"], folder, session))
    user.json("stop", session)
    status = statistics.median(times["git status"])
    print(f"{label}, {turns} turns; the target is {TARGET} times git status")
    for name, values in times.items():
        median = statistics.median(values)
        print(f"  {name:20} median {median:6.0f} ms, p90 {percentile(values, 90):6.0f} ms, {median / status:.2f} times")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, required=True, help="the folder of the binaries")
    parser.add_argument("--turns", type=int, default=15)
    parser.add_argument("--files", type=int, default=50_000)
    args = parser.parse_args()
    with User(args.bin) as user:
        for number in range(args.files):
            user.write(source(number), f"VALUE = {number}\n")
        user.write("tommy.yaml", "tommy:\n  version: 1\n  verify: sleep 60\n")
        user.commit_all()
        user.harness("idle", "exec sleep 3600")
        user.conf("HARNESS=idle")
        user.json("trust")
        measure(user, "In the user's checkout", [], args.turns, args.files)
        measure(user, "In a worktree", ["--isolate"], args.turns, args.files)


if __name__ == "__main__":
    main()
