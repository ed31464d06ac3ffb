"""How soon `tommy watch` shows an event among many live sessions, and what it costs while nothing happens.

python3 tests/bench/board.py --bin target/dist [--sessions 50] [--rounds 200] [--idle 60]
"""

from __future__ import annotations

import argparse
import itertools
import os
import select
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from common import User
from probes import compare, judge, read_until, terminal

# Each line that the agent is given is a hook's name and its input. It says when that hook has returned.
AGENT = """
mkfifo "$HOME/$TOMMY_SESSION.done" "$HOME/$TOMMY_SESSION"
while read -r event input; do
  printf %s "$input" | {tommy} hook "$event" > /dev/null
  echo > "$HOME/$TOMMY_SESSION.done"
done <> "$HOME/$TOMMY_SESSION"
"""
# The board writes only the cells that change, so a mark is one character that it has never shown.
MARKS = (chr(code) for code in itertools.count(0x4E00))


def start_hook(user: User, session: str, event: str, fields: str) -> None:
    (user.home / session).write_text(f"{event} {{{fields}}}\n", encoding="utf-8")


def await_hook(user: User, session: str) -> None:
    (user.home / f"{session}.done").read_bytes()


def report(user: User, session: str, event: str, fields: str) -> None:
    start_hook(user, session, event, fields)
    await_hook(user, session)


def start_sessions(user: User, count: int) -> list[str]:
    user.harness("agent", AGENT.format(tommy=user.bin / "tommy"))
    sessions = [user.json("--harness", "agent", "--detach")["id"] for _ in range(count)]
    for number, session in enumerate(sessions):
        while not (user.home / session).exists():
            time.sleep(0.01)
        report(user, session, "UserPromptSubmit", f'"prompt": "Task {number}"')
    while any(row["activity"] != "working" for row in user.json("ps")):
        time.sleep(0.1)
    return sessions


def drain(board: int, seconds: float) -> None:
    end = time.monotonic() + seconds
    while select.select([board], [], [], max(0, end - time.monotonic()))[0]:
        os.read(board, 1 << 20)


def end_a_turn(user: User, board: int, session: str) -> float:
    """Seconds from just before the agent starts its Stop hook until the board has written the answer."""
    mark = next(MARKS)
    began = time.perf_counter()
    start_hook(user, session, "Stop", f'"last_assistant_message": "{mark}"')
    read_until(board, mark.encode())
    taken = time.perf_counter() - began
    await_hook(user, session)
    report(user, session, "UserPromptSubmit", '"prompt": "Go on"')
    drain(board, 0.1)
    return taken


@contextmanager
def busy(user: User, sessions: list[str]) -> Iterator[None]:
    """One after another, these sessions end a turn and begin the next, with half a second between them."""
    done = threading.Event()

    def work() -> None:
        for session in itertools.cycle(sessions):
            report(user, session, "Stop", '"last_assistant_message": "Done"')
            report(user, session, "UserPromptSubmit", '"prompt": "Go on"')
            if done.wait(0.5):
                return

    worker = threading.Thread(target=work)
    worker.start()
    try:
        yield
    finally:
        done.set()
        worker.join()


def cpu_milliseconds(user: User) -> float:
    """Of the board, the daemon and the keepers together."""
    total = 0
    for process in Path("/proc").glob("[0-9]*"):
        try:
            is_ours = (process / "exe").resolve().parent == user.bin
            if is_ours and str(user.home).encode() in (process / "environ").read_bytes():
                total += sum(int(stat.read_text().split()[0]) for stat in process.glob("task/*/schedstat"))
        except OSError:  # It has ended, or is another user's.
            continue
    return total / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", required=True)
    parser.add_argument("--sessions", type=int, default=50)
    parser.add_argument("--rounds", type=int, default=200)
    parser.add_argument("--idle", type=int, default=60, help="seconds")
    args = parser.parse_args()
    with User(args.bin) as user:
        user.conf("NOTIFY=off")
        # The oldest session is the selected one, so it stays in view, and its screen is previewed.
        first, *others = start_sessions(user, args.sessions)
        with terminal(user, [str(user.bin / "tommy"), "watch"]) as board:
            read_until(board, b"quit")
            title = f"A turn's end reaches the board, with {args.sessions} live sessions"
            timed = {"tommy watch": lambda: end_a_turn(user, board, first)}
            quiet = compare(f"{title} that are quiet", args.rounds, timed, percent=99)
            judge("p99 in ms", quiet["tommy watch"], at_most=100)
            with busy(user, others):
                loaded = compare(f"{title} that take turns", args.rounds, timed, percent=99)
            judge("p99 in ms", loaded["tommy watch"], at_most=100)

            # The daemon closes its spare threads and connections soon after its last work.
            drain(board, 15)
            before = cpu_milliseconds(user)
            drain(board, args.idle)
            used = max(0, cpu_milliseconds(user) - before)
            print(f"An idle board, the daemon and the keepers used {used:.2f} ms of CPU time in {args.idle} s")
            judge("percent of one core", used / args.idle / 10, at_most=0.01)
            os.write(board, b"q")


if __name__ == "__main__":
    main()
