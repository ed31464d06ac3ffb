"""How time and memory grow with ten times the sessions, memories, transcript or subtasks."""

from __future__ import annotations

import json
import time
from collections.abc import Callable
from pathlib import Path

from common import User, percentile
from memory_scale import Language, write_memories
from probes import judge

# Builds `scale` units of something, and gives what it built and the seconds that each kind of work took.
Load = Callable[[User, int], tuple[str, dict[str, float]]]


def compare_sizes(binaries: Path, load: Load) -> None:
    results = []
    for scale in (1, 10):
        with User(binaries) as user:
            daemon = user.json("daemon", "start")["pid"]
            title, seconds = load(user, scale)
            peak = int(Path(f"/proc/{daemon}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024
            times = {f"{name}, ms": taken * 1000 for name, taken in seconds.items()}
            results.append((title, {**times, "daemon's peak, MB": peak}))
    (small, before), (large, after) = results
    print(f"from {small} to {large}")
    for name in before:
        judge(f"{name}: {before[name]:.1f} to {after[name]:.1f}, times", after[name] / before[name], at_most=10)


def timed(user: User, *args: str, stdin: str = "") -> float:
    began = time.perf_counter()
    user.json(*args, stdin=stdin)
    return time.perf_counter() - began


def usual(user: User, *args: str) -> float:
    return percentile([timed(user, *args) for _ in range(21)], 50)


def sessions(user: User, scale: int) -> tuple[str, dict[str, float]]:
    user.harness("agent", 'echo "We decided to $(cat "$TOMMY_TASK_FILE")."')
    user.conf("HARNESS=agent")
    language = Language()
    for _ in range(200 * scale):
        user.json("run", f"fix {language.say(8)}")
    commands = {"run": ("run", "fix it"), "ps": ("ps",), "ps --all": ("ps", "--all"), "gain": ("gain",)}
    return f"{200 * scale:,} sessions", {name: usual(user, *args) for name, args in commands.items()}


def memories(user: User, scale: int) -> tuple[str, dict[str, float]]:
    language, path = Language(), user.root / "memories.jsonl"
    sample = write_memories(path, 10_000 * scale, language)
    seconds = {"import": timed(user, "import", str(path))}
    for command in ("recall", "briefing"):
        seconds[command] = percentile([timed(user, command, " ".join(text.split()[:6])) for text in sample], 50)
    return f"{10_000 * scale:,} memories", seconds


def transcript(user: User, scale: int) -> tuple[str, dict[str, float]]:
    """As in real ones, most of it is what tools returned."""
    language, path = Language(), user.root / "transcript.jsonl"
    with path.open("w") as file:
        while file.tell() < 20_000_000 * scale:
            for speaker, content in (
                ("user", {"type": "text", "text": language.say(20)}),
                ("user", {"type": "tool_result", "tool_use_id": "1", "content": language.say(100) * 10}),
                ("assistant", {"type": "text", "text": language.say(60)}),
            ):
                print(json.dumps({"type": speaker, "message": {"role": speaker, "content": [content]}}), file=file)
    report = json.dumps({"session_id": "1", "transcript_path": str(path)})
    user.harness("agent", f"echo '{report}' | {user.bin}/tommy hook SessionStart")
    seconds = timed(user, "run", "work", "--harness", "agent")
    if len(user.json("recall", language.words[0])) < 10:
        raise RuntimeError("the transcript was not journalled")
    return f"a transcript of {20 * scale} MB", {"run and journal": seconds}


def subtasks(user: User, scale: int) -> tuple[str, dict[str, float]]:
    user.harness("worker", '. "$TOMMY_TASK_FILE"')
    # The files exist beforehand, or the larger swarm would also have a larger tree to check out for each subtask.
    for at in range(200):
        user.write(f"file{at}", "empty\n")
    user.commit_all()
    tasks = [
        {"id": at, "description": f"echo {at} > file{at}", "depends_on": [at - 4] if at >= 4 else [], "tier": "medium"}
        for at in range(20 * scale)
    ]
    plan = json.dumps({"goal": "Write files", "verify": "true", "subtasks": tasks})
    return f"{20 * scale} subtasks", {"swarm": timed(user, "swarm", "run", "-", "--harness", "worker", stdin=plan)}


LOADS: tuple[Load, ...] = (sessions, memories, transcript, subtasks)
