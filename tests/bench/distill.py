#!/usr/bin/env python3
"""Measures the decisions that hold with DISTILL=on, on the labelled sessions that decisions.py describes.

MODEL is a shell command that reads a prompt and prints a model's answer. It runs with an empty home and environment.
A distilled note is judged by the passage that it quotes.
"""

import argparse
import shlex
import time
from pathlib import Path

from common import User
from decisions import Session, enter_new_project, measure

HARNESS = """if grep -q '^Distill session' "$TOMMY_TASK_FILE"; then exec sh "$HOME/model" <"$1"; fi
path=$HOME/$TOMMY_SESSION.jsonl
printf '{"session_id": "%s", "transcript_path": "%s"}' "$TOMMY_SESSION" "$path" | "$TOMMY" hook SessionStart >/dev/null
cp "$HOME/transcript" "$path"
"""


def quoted(user: User, session: Session) -> list[str]:
    enter_new_project(user)
    user.write(user.home / "transcript", session.transcript(user.project))
    await_notes(user, user.json("run", session.turns()[0][1], "--harness", "agent")["id"])
    held = [note for note in user.json("export") if note["kind"] == "decision" and not note.get("replaced_by")]
    return [note.get("quotation", note["text"]) for note in held if not note["text"].startswith("Reversed:")]


def await_notes(user: User, session_id: str) -> None:
    """Only the log tells a session that gave no notes from one that is still being distilled."""
    while True:
        logs = (user.home / ".memnos/agents/tommy/state/logs").glob("tommyd.*")
        log = "".join(path.read_text(encoding="utf-8") for path in logs)
        if "distilling a session failed" in log:
            raise RuntimeError(log[-2000:])
        if f"session {session_id} was distilled" in log:
            return
        time.sleep(0.05)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", type=Path, help="labelled sessions")
    parser.add_argument("--model", required=True)
    parser.add_argument("--bin", type=Path, required=True, help="the folder of Tommy's binaries")
    parser.add_argument("--errors", action="store_true", help="print each wrong note and missed decision")
    args = parser.parse_args()
    with User(args.bin) as user:
        user.harness("agent", f"TOMMY={shlex.quote(str(user.bin / 'tommy'))}\n{HARNESS}")
        user.write(user.home / "model", args.model)
        user.conf("DISTILL=on")
        measure(args.file, lambda session: quoted(user, session), args.errors)


if __name__ == "__main__":
    main()
