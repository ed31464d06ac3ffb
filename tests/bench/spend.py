#!/usr/bin/env python3
"""Times `tommy spend` beside the real ccusage on a made-up home, and compares their totals.

    spend.py --bin target/dist [--megabytes 1000]

Four fifths of the bytes are Claude Code's and the rest Codex's, in the records that those programs write. A reply with
its tool's output takes about 7 KB. The files are in the page cache for both programs, which take turns.
`tests/real/install` installs ccusage.
"""

from __future__ import annotations

import argparse
import json
import os
import random
import shutil
import subprocess
import sys
import time
import uuid
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from statistics import median
from typing import Any

from common import User

Record = dict[str, Any]
ROUNDS = 5
START = datetime(2026, 9, 1, tzinfo=UTC).timestamp()
# ccusage is run offline, so these have to be in the prices that it carries.
CLAUDE_MODELS = ("claude-sonnet-4-5-20250929", "claude-opus-4-5-20251101", "claude-haiku-4-5-20251001")
CODEX_MODELS = ("gpt-5.2-codex", "gpt-5.5")
TOTALS = {
    "input_tokens": "inputTokens",
    "output_tokens": "outputTokens",
    "cache_read_tokens": "cacheReadTokens",
    "cache_write_tokens": "cacheCreationTokens",
}


class Writer:
    """Makes up conversations. Their text is cut from Python's own library."""

    def __init__(self) -> None:
        self.random = random.Random(1)
        self.source = Path(argparse.__file__).read_text(encoding="utf-8")
        self.clock = START

    def id(self) -> str:
        return str(uuid.UUID(int=self.random.getrandbits(128), version=4))

    def text(self, mean: int) -> str:
        start = self.random.randrange(len(self.source) // 2)
        return self.source[start : start + int(self.random.expovariate(1 / mean))]

    def time(self) -> str:
        self.clock += self.random.uniform(1, 8)
        return datetime.fromtimestamp(self.clock, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")

    def claude(self, session: str, folder: str, replies: int, is_subagent: bool = False) -> Iterator[Record]:
        model = self.random.choice(CLAUDE_MODELS)
        common = {"isSidechain": is_subagent, "cwd": folder, "sessionId": session, "version": "2.1.358"}
        for number in range(replies):
            written = self.random.randrange(3000)
            hour = written if number % 3 == 0 else 0
            usage = {
                "input_tokens": self.random.randrange(1, 50),
                "cache_creation_input_tokens": written,
                "cache_read_input_tokens": 15_000 + number * 900 % 150_000,
                "cache_creation": {"ephemeral_5m_input_tokens": written - hour, "ephemeral_1h_input_tokens": hour},
                "output_tokens": self.random.randrange(20, 900),
            }
            message = {"model": model, "id": f"msg_{self.id()}", "type": "message", "role": "assistant"}
            reply = {**common, "type": "assistant", "requestId": f"req_{self.id()}", "timestamp": self.time()}
            call = {
                "type": "tool_use",
                "id": f"toolu_{self.id()}",
                "name": "Bash",
                "input": {"command": self.text(200)},
            }
            # Each block of a reply is a record of its own, which repeats the usage.
            for block in ({"type": "text", "text": self.text(300)}, call):
                yield {"message": {**message, "content": [block], "usage": usage}, **reply, "uuid": self.id()}
            output = self.text(2000)
            content = [{"tool_use_id": call["id"], "type": "tool_result", "content": output}]
            result = {"type": "user", "message": {"role": "user", "content": content}, "timestamp": self.time()}
            yield {**common, **result, "uuid": self.id(), "toolUseResult": {"stdout": output}}

    def codex(self, session: str, folder: str, replies: int) -> Iterator[Record]:
        def record(kind: str, payload: Record) -> Record:
            return {"timestamp": self.time(), "type": kind, "payload": payload}

        yield record("session_meta", {"id": session, "cwd": folder, "cli_version": "0.177.3"})
        yield record("turn_context", {"cwd": folder, "model": self.random.choice(CODEX_MODELS)})
        total: dict[str, int] = {}
        for number in range(replies):
            cached, output = 9000 + number * 900 % 150_000, self.random.randrange(20, 900)
            last = {"input_tokens": cached + self.random.randrange(3000), "cached_input_tokens": cached}
            last |= {"output_tokens": output, "total_tokens": last["input_tokens"] + output}
            total = {name: total.get(name, 0) + count for name, count in last.items()}
            yield record("response_item", {"type": "function_call", "name": "shell", "arguments": self.text(500)})
            yield record("response_item", {"type": "function_call_output", "output": self.text(5000)})
            info = {"total_token_usage": total, "last_token_usage": last}
            yield record("event_msg", {"type": "token_count", "info": info})


def append(path: Path, records: Iterator[Record]) -> int:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a", encoding="utf-8") as file:
        return file.write("".join(json.dumps(record, separators=(",", ":")) + "\n" for record in records))


def fill(home: Path, writer: Writer, size: int) -> Path:
    """Gives the last of Claude Code's transcripts."""
    claude = codex = 0
    path = home
    while claude + codex < size:
        session, project = writer.id(), f"app{writer.random.randrange(12)}"
        folder, replies = f"/home/dev/{project}", 5 + int(writer.random.expovariate(1 / 150))
        if codex < claude / 4:
            day = datetime.fromtimestamp(writer.clock, UTC)
            rollout = home / f".codex/sessions/{day:%Y/%m/%d}/rollout-{day:%Y-%m-%dT%H-%M-%S}-{session}.jsonl"
            codex += append(rollout, writer.codex(session, folder, replies))
            continue
        path = home / f".claude/projects/-home-dev-{project}/{session}.jsonl"
        claude += append(path, writer.claude(session, folder, replies))
        for agent in range(replies // 150):
            subagent = path.with_suffix("") / f"subagents/agent-{agent}.jsonl"
            claude += append(subagent, writer.claude(session, folder, 25, is_subagent=True))
    return path


def timed(run: Callable[[], Any], times: list[float]) -> Any:
    began = time.perf_counter()
    result = run()
    times.append(time.perf_counter() - began)
    return result


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--bin", required=True, help="the folder of the binaries")
    parser.add_argument("--megabytes", type=int, default=1000)
    args = parser.parse_args()
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    command = [shutil.which("node") or "node", str(cache / "tommy-test/bin/ccusage"), "daily", "--json", "--offline"]
    theirs_took: list[float] = []
    first: list[float] = []
    later: list[float] = []
    with User(args.bin) as user:
        writer = Writer()
        growing = fill(user.home, writer, args.megabytes * 1_000_000)
        print(f"{args.megabytes} MB in {len(list(user.home.rglob('*.jsonl')))} files")

        def ccusage() -> Any:
            return json.loads(subprocess.run(command, env=user.env, capture_output=True, check=True).stdout)["totals"]

        for _ in range(ROUNDS):
            # Tommy starts from nothing: no daemon, and no database.
            user.run("daemon", "stop")
            shutil.rmtree(user.home / ".memnos", ignore_errors=True)
            timed(lambda: user.json("spend"), first)
            for _ in range(ROUNDS):
                append(growing, writer.claude(growing.stem, "/home/dev/app0", 10))
                ours = timed(lambda: user.json("spend"), later)["total"]
            theirs = timed(ccusage, theirs_took)

    base = median(theirs_took)
    print(f"ccusage: {base * 1000:.0f} ms")
    print(f"tommy spend, the first time: {median(first) * 1000:.0f} ms ({base / median(first):.1f} times as fast)")
    print(f"after ten more replies: {median(later) * 1000:.0f} ms ({base / median(later):.1f} times as fast)")
    are_equal = all(ours[name] == theirs[other] for name, other in TOTALS.items())
    print("token totals are equal" if are_equal else f"token totals differ: {ours} against {theirs}")
    print(f"cost: ${ours['cost_usd']:.2f} against ${theirs['totalCost']:.2f}")
    is_right = are_equal and abs(ours["cost_usd"] / theirs["totalCost"] - 1) <= 0.01
    return 0 if is_right and median(first) <= base and median(later) * 20 <= base else 1


if __name__ == "__main__":
    sys.exit(main())
