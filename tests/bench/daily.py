"""A project as it is on an ordinary day, for the benchmarks of the daily path."""

from __future__ import annotations

import json
import os
import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from common import User
from probes import terminal

WORDS = [f"word{number}" for number in range(5000)]


@contextmanager
def everything_on(user: User) -> Iterator[None]:
    """The project has 10,000 memories, its turns are checked, and the board is open in another terminal."""
    chance = random.Random(1)
    notes = "".join(json.dumps({"text": " ".join(chance.choices(WORDS, k=20))}) + "\n" for _ in range(10_000))
    for number in range(200):
        user.write(f"src/module{number}.py", f"VALUE = {number}\n")
    user.write("tommy.yaml", "tommy:\n  version: 1\n  verify: test -d src\n")
    user.commit_all()
    user.json("trust")
    user.json("import", str(user.write(user.root / "notes.jsonl", notes)))

    def drain(board: int) -> None:
        with suppress(OSError):
            while os.read(board, 65536):
                pass

    with terminal(user, [str(user.bin / "tommy"), "watch"]) as board:
        reader = threading.Thread(target=drain, args=[board])
        reader.start()
        try:
            yield
        finally:
            os.write(board, b"q")
            reader.join()
