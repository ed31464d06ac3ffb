#!/usr/bin/env python3
"""Times the first answer after the daemon is killed, with a large store.

The store has 100,000 memories, and a table of filler brings it to its size. Its pages are dropped from the system's
cache before each start, as after a power cut.
"""

from __future__ import annotations

import argparse
import os
import signal
import sqlite3
import time
from contextlib import closing
from pathlib import Path

from common import User, percentile
from memory_scale import Language, write_memories
from probes import judge


def fill(database: Path, gigabytes: float) -> None:
    with closing(sqlite3.connect(database, isolation_level=None)) as store:
        store.execute("CREATE TABLE filler (bytes BLOB)")
        rows = "WITH RECURSIVE n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n WHERE i < 25000)"
        while database.stat().st_size < gigabytes * 1e9:
            store.execute(f"{rows} INSERT INTO filler SELECT zeroblob(4000) FROM n")


def first_answer(user: User, database: Path, query: str) -> float:
    user.json("remember", f"Written just before crash {time.time()}")
    daemon = user.json("daemon", "start")["pid"]
    os.kill(daemon, signal.SIGKILL)
    while user.run("daemon", "status").returncode == 0:
        pass
    with database.open("rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    began = time.perf_counter()
    if not user.json("recall", query):
        raise RuntimeError(f"nothing was recalled for {query!r}")
    return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--bin", type=Path, required=True, help="the folder of Tommy's binaries")
    parser.add_argument("--gigabytes", type=float, default=5)
    args = parser.parse_args()
    with User(args.bin) as user:
        path = user.root / "memories.jsonl"
        sample = write_memories(path, 100_000, Language())
        user.json("import", str(path))
        user.json("daemon", "stop")
        database = next(user.home.rglob("tommy.db"))
        fill(database, args.gigabytes)
        # A file that was changed behind the daemon's back is inspected before it is opened, which a crash is not.
        Path(f"{database}-seal").unlink()
        times = [first_answer(user, database, " ".join(text.split()[:6])) for text in sample[:9]]
        print(f"first recall after a crash, {database.stat().st_size / 1e9:.1f} GB")
        print(f"  median {percentile(times, 50) * 1000:.0f} ms")
        judge("the slowest, in seconds", max(times), at_most=1)


if __name__ == "__main__":
    main()
