#!/usr/bin/env python3
"""Measures how many "Decided" lines are right, and how many explicit decisions are found.

A file holds sessions. "=== name" starts one, and "user: " or "agent: " starts a turn. [[Words in
square brackets]] are an explicit decision: it still holds at the session's end, it matters next week,
and its own wording shows that. [~These words~] are a decision that only the context shows to be one.
{{Words in braces}} may be recorded, but need not be. Each session is written as a Claude Code
transcript, and imported into a project of its own. A line is right if it has marked words, or is
part of them.
"""

import argparse
import json
import re
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from common import User

EXPLICIT = re.compile(r"\[\[(.+?)\]\]", re.DOTALL)
IMPLIED = re.compile(r"\[~(.+?)~\]", re.DOTALL)
ALLOWED = re.compile(r"\{\{(.+?)\}\}", re.DOTALL)


@dataclass
class Session:
    name: str
    text: str

    def turns(self) -> list[tuple[str, str]]:
        unmarked = ALLOWED.sub(r"\1", IMPLIED.sub(r"\1", EXPLICIT.sub(r"\1", self.text)))
        parts = re.split(r"^(user|agent): ", unmarked, flags=re.MULTILINE)
        return list(zip(parts[1::2], parts[2::2], strict=True))

    def transcript(self, folder: Path) -> str:
        lines = []
        for number, (speaker, said) in enumerate(self.turns()):
            record = {
                "type": "user" if speaker == "user" else "assistant",
                "uuid": f"{self.name}-{number}",
                "cwd": str(folder),
                "timestamp": f"2026-01-01T{number // 60:02}:{number % 60:02}:00Z",
                "message": {"content": [{"type": "text", "text": said}]},
            }
            lines.append(json.dumps(record) + "\n")
        return "".join(lines)


def sessions(path: Path) -> list[Session]:
    parts = re.split(r"^=== (.+)\n", path.read_text(encoding="utf-8"), flags=re.MULTILINE)
    return [Session(name, text) for name, text in zip(parts[1::2], parts[2::2], strict=True)]


def enter_new_project(user: User) -> None:
    user.project = Path(tempfile.mkdtemp(dir=user.root))
    subprocess.run(["git", "init", "-q", user.project], env=user.env, check=True)


def decided(user: User, session: Session) -> list[str]:
    enter_new_project(user)
    path = user.write(user.home / f".claude/projects/app/{user.project.name}.jsonl", session.transcript(user.project))
    user.json("import", "--history")
    path.unlink()
    records = [memory["text"] for memory in user.json("export") if memory["kind"] == "summary"]
    return [line.removeprefix("Decided: ") for line in "\n".join(records).splitlines() if line.startswith("Decided: ")]


def overlaps(line: str, marked: str) -> bool:
    one, other = (re.sub(r"\W", "", text.lower()) for text in (line, marked))
    return one in other or other in one


def measure(path: Path, find: Callable[[Session], list[str]], show_errors: bool) -> None:
    turns = lines = right = explicit = found = implied = implied_found = 0
    everything = sessions(path)
    for session in everything:
        recorded = find(session)
        wanted = EXPLICIT.findall(session.text)
        hinted = IMPLIED.findall(session.text)
        allowed = wanted + hinted + ALLOWED.findall(session.text)
        wrong = [line for line in recorded if not any(overlaps(line, marked) for marked in allowed)]
        missed = [marked for marked in wanted if not any(overlaps(line, marked) for line in recorded)]
        turns += len(session.turns())
        lines += len(recorded)
        right += len(recorded) - len(wrong)
        explicit += len(wanted)
        found += len(wanted) - len(missed)
        implied += len(hinted)
        implied_found += sum(any(overlaps(line, marked) for line in recorded) for marked in hinted)
        if show_errors:
            for label, texts in (("wrong", wrong), ("missed", missed)):
                for text in texts:
                    print(f"  {session.name}: {label}: {text}")
    print(f"{path.name}: {len(everything)} sessions, {turns} turns")
    print(f"  {right} of {lines} lines are right")
    print(f"  {found} of {explicit} explicit decisions are found, and {implied_found} of {implied} implied ones")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", type=Path, nargs="*", help="labelled sessions; by default those in sessions/")
    parser.add_argument("--bin", type=Path, required=True, help="the folder of Tommy's binaries")
    parser.add_argument("--errors", action="store_true", help="print each wrong line and missed decision")
    args = parser.parse_args()
    for path in args.files or sorted((Path(__file__).parent / "sessions").glob("*.txt")):
        with User(args.bin) as user:
            measure(path, partial(decided, user), args.errors)


if __name__ == "__main__":
    main()
