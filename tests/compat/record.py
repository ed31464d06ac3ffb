#!/usr/bin/env python3
"""Records what a release stores and says, for the tests that every later release has to pass.

    record.py --bin target/release [--name NAME]

It writes tests/compat/NAME/, by default named for the version, which is never changed afterwards:

  home.tar.gz    a user's home and repository after a day of every kind of work
  calls.jsonl    commands and tool calls on that home, with their answers and the bytes on the socket
  surface.json   every command with its flags, every tool with its arguments, and where its memnos was
"""

from __future__ import annotations

import argparse
import json
import os
import re
import shutil
import socket
import subprocess
import tarfile
import threading
import time
from pathlib import Path
from typing import Any

# As long as the root of a test's sandbox, so that a test can put its own in its place byte for byte.
ROOT = Path("/tmp/tommyRECORD")
STATE = ROOT / "home/.memnos/agents/tommy/state"
AGENT = """#!/bin/sh
read -r verb object <"$TOMMY_TASK_FILE"
case $verb in
  Choose) echo "We decided to keep the $object in SQLite, because it needs no server." ;;
  Write) echo "$TOMMY_TIER" >"$object"; echo "I wrote $object." ;;
  Wait) read -r _ <"$SANDBOX/gate"; echo "We decided to retry the $object three times." ;;
  Spend) echo '{"type": "usage", "input_tokens": 1200, "output_tokens": 300, "cost_usd": 0.25}' | python3 ../send.py ;;
  Fail) echo "no such table: orders" >&2; exit 3 ;;
  *) echo finished ;;
esac
"""
SEND = """import os, socket, sys
control = socket.socket(socket.AF_UNIX)
control.connect(os.environ["TOMMY_CTRL_SOCKET"])
control.sendall(sys.stdin.buffer.read())
"""
PLAN = {
    "goal": "Build the export",
    "verify": "test -s README.md",
    "subtasks": [
        {"id": "api", "description": "Write api.txt", "target_files": ["api.txt"]},
        {"id": "page", "description": "Write page.txt", "target_files": ["page.txt"], "depends_on": ["api"]},
    ],
}
IN_PROJECT = {"scope": "project", "project_id": "."}
Call = list[str] | tuple[str, dict[str, Any]]


class Release:
    def __init__(self, binaries: Path) -> None:
        self.bin, self.folder = binaries.resolve(), ROOT / "app"
        self.env = {"HOME": f"{ROOT}/home", "PATH": f"{ROOT}/bin:/usr/bin:/bin", "SANDBOX": str(ROOT)}

    def output(self, *command: str | Path) -> str:
        return subprocess.run(command, cwd=self.folder, env=self.env, stdout=subprocess.PIPE, text=True).stdout

    def json(self, *args: str, may_fail: bool = False) -> Any:
        answer = json.loads(self.output(self.bin / "tommy", "--json", *args))
        if not may_fail and isinstance(answer, dict) and answer.get("error"):
            raise RuntimeError(f"{args}: {answer}")
        return answer

    def mcp(self, method: str, params: dict[str, Any]) -> Any:
        hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "editor", "version": "1"}}
        command, pipe = [str(self.bin / "tommy-mcp"), "--tools", "all"], subprocess.PIPE
        with subprocess.Popen(command, cwd=self.folder, env=self.env, stdin=pipe, stdout=pipe, text=True) as server:
            assert server.stdin and server.stdout
            for message in (
                {"id": 1, "method": "initialize", "params": hello},
                {"method": "notifications/initialized"},
                {"id": 2, "method": method, "params": params},
            ):
                print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)
            return next(reply for reply in map(json.loads, server.stdout) if reply.get("id") == 2)["result"]

    def tool(self, name: str, arguments: dict[str, Any]) -> Any:
        result = self.mcp("tools/call", {"name": name, "arguments": arguments})
        if result.get("isError"):
            raise RuntimeError(f"{name}: {result}")
        return result.get("structuredContent") or json.loads(result["content"][0]["text"])


def write(path: str, text: str) -> Path:
    (ROOT / path).parent.mkdir(parents=True, exist_ok=True)
    (ROOT / path).write_text(text)
    return ROOT / path


def make_home(release: Release) -> None:
    write("bin/example", AGENT).chmod(0o755)
    write("home/.gitconfig", "[user]\nname = Test\nemail = test@example.invalid\n")
    write("home/.memnos/harnesses/example.toml", '[example]\nmodels = { low = "s", medium = "m", high = "l" }\n')
    write("home/.memnos/agents/tommy/tommy.conf", "HARNESS=example\nTOMMY_USER=developer\nKEEP_OUTPUT_DAYS=0\n")
    providers = "providers:\n  delegation_utilities_enabled: true\n  delegation_utilities: [example]\n"
    write("home/.memnos/agents/tommy/config.yaml", providers)
    write("app/README.md", "A shop.\n")
    write("app/tommy.yaml", "tommy:\n  version: 1\n  verify: test -s README.md\n")
    write("send.py", SEND)
    write("plan.json", json.dumps(PLAN))
    for git in (["init", "-q", "--template=", "-b", "main"], ["add", "-A"], ["commit", "-q", "-m", "Start"]):
        release.output("git", *git)
    os.mkfifo(ROOT / "gate")


def work(release: Release, memnos_url: str) -> tuple[list[Call], list[Call]]:
    """Returns calls that read all of it back, and calls that add to it."""
    tommy = release.json
    tommy("trust")
    tommy("remember", "Money is stored in cents", "--kind", "constraint")
    tommy("remember", 'Les "factures" partent à 6 h\n\tet 請求書 aussi')
    tommy("forget", tommy("remember", "The office code is on the whiteboard")["id"])
    release.tool("memory_set", {**IN_PROJECT, "key": "release", "value": {"day": "Friday", "frozen": True}})
    tommy("corpus", "add", "Handlers must not panic", "--name", "panics", "--forbid", "unwrap", "--in", "*.txt")
    tommy("tune", "set", "pending_approval_limit", "5")
    decided = tommy("run", "Choose job queue", "--ticket", "APP-142")["id"]
    tommy("run", "Spend a little")
    failed = tommy("run", "Fail on purpose", may_fail=True)["id"]
    swarm = tommy("swarm", "run", "../plan.json")["swarm_id"]
    escalated = tommy("run", "Write fix.txt", "--verify", "grep -q high fix.txt")["id"]
    for number in range(5):
        tommy("run", f"Add unit tests for src/module{number}.rs", "--tier", "low")
    tommy("inspect", "approvals", "approve", "1", "--guidance", "Test the error paths first.")
    routed = tommy("route", "Rename a variable")["task_id"]
    tommy("outcome", routed, "accepted")
    handoff = tommy("handoff", "offer", "APP-7", "example", "The parser is done, and the printer is not")["handoff_id"]
    outside = {"prompt": "Say it", "provider_id": "example", "target_file": f"{ROOT}/outside.txt"}
    release.mcp("tools/call", {"name": "execute_subtask", "arguments": {**outside, "allow_out_of_workspace": True}})

    release.env |= {"MEMNOS_URL": memnos_url, "MEMNOS_TOKEN": "mnk" + "_invented0for0these0tests0only"}
    tommy("remember", "Written while memnos was away")
    del release.env["MEMNOS_URL"], release.env["MEMNOS_TOKEN"]

    # This one ends while no daemon runs, so its ending is only in its keeper's event log. Its journal gets the
    # time of whoever opens the home, so it has a project of its own.
    release.folder = write("billing/README.md", "Invoices.\n").parent
    unseen = tommy("run", "Wait payment", "--detach")["id"]
    release.folder = ROOT / "app"
    with (ROOT / "gate").open("w") as gate:
        tommy("daemon", "stop")
        gate.write("go\n")
    while (STATE / f"{unseen}.sock").exists():
        time.sleep(0.05)
    (ROOT / "gate").unlink()

    reads: list[Call] = [
        ["wait", unseen],
        ["ps", "--all"],
        ["export"],
        ["recall", "job queue"],
        ["recall", "factures"],
        *(["logs", session] for session in (decided, failed, unseen)),
        ["corpus", "list"],
        ["tune", "show"],
        ["inspect", "task", routed],
        ["inspect", "task", escalated],
        ["inspect", "approvals", "show", "1"],
        ["inspect", "writes"],
        ["inspect", "spend", "--since", "36500d"],
        ["handoff", "status", handoff],
        ["swarm", "status", swarm],
        ("memory_get", {**IN_PROJECT, "key": "release"}),
        ("learning_audit_log", {}),
        ("tommy_status", {"task_id": failed}),
    ]
    writes: list[Call] = [
        ["daemon", "status"],
        ["remember", "Refunds need a reason"],
        ["lease", "acquire", "APP-9"],
        ["lease", "release", "APP-9"],
        ["route", "Fix the typo in README.md"],
        ["handoff", "accept", handoff],
        ["plan", "Update README.md"],
        ["run", "Choose cache", "--detach"],
        ["logs", "00000000"],
        ("memory_set", {**IN_PROJECT, "key": "owner", "value": "billing"}),
    ]
    return reads, writes


def relay(listener: socket.socket, connections: list[dict[str, str]]) -> None:
    """Passes clients on to the daemon, and keeps their bytes, each as the character of that number."""

    def pump(source: socket.socket, sink: socket.socket, record: dict[str, str], way: str) -> None:
        while data := source.recv(1 << 16):
            record[way] += data.decode("latin-1")
            sink.sendall(data)

    while True:
        client, daemon = listener.accept()[0], socket.socket(socket.AF_UNIX)
        daemon.connect(str(STATE / "tommyd.sock"))
        connections.append(record := {"sent": "", "received": ""})
        for ends in ((client, daemon, record, "sent"), (daemon, client, record, "received")):
            threading.Thread(target=pump, args=ends, daemon=True).start()


def record_calls(release: Release, reads: list[Call], writes: list[Call]) -> list[dict[str, Any]]:
    release.json("daemon", "start")
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(str(write("relay/state/tommyd.lock", "").with_suffix(".sock")))
    listener.listen()
    connections: list[dict[str, str]] = []
    threading.Thread(target=relay, args=(listener, connections), daemon=True).start()
    release.env["TOMMY_HOME"] = f"{ROOT}/relay"
    records = []
    for call in reads + writes:
        answer = release.json(*call, may_fail=call in writes) if isinstance(call, list) else release.tool(*call)
        asked = {"args": call} if isinstance(call, list) else {"tool": call[0], "arguments": call[1]}
        records.append({**asked, "only_reads": call in reads, "answer": answer, "connections": connections.copy()})
        connections.clear()
    del release.env["TOMMY_HOME"]
    for session in release.json("ps"):
        release.json("wait", session["id"])
    return records


def flags(release: Release, command: list[str]) -> dict[str, list[str]]:
    usage = release.output(release.bin / "tommy", *command, "--help" if command else "help")
    found = {" ".join(command): re.findall(r"^ +(?:-\w, )?(--[\w-]+)", usage, re.MULTILINE)}
    listed = usage.partition("Commands:\n")[2].partition("\n\n")[0]
    for name in re.findall(r"^  (?!help )(\S+)", listed, re.MULTILINE):
        found |= flags(release, [*command, name])
    return found


def anonymous(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "", ""
    return entry


def record(release: Release, name: str | None, memnos_url: str) -> None:
    make_home(release)
    folder = Path(__file__).with_name(name or release.json("--version")["version"])
    folder.mkdir()
    reads, writes = work(release, memnos_url)
    with tarfile.open(folder / "home.tar.gz", "w:gz") as archive:
        for part in ("home", "app", "billing", "bin"):
            archive.add(ROOT / part, part, filter=anonymous)
    calls = record_calls(release, reads, writes)
    (folder / "calls.jsonl").write_text("".join(json.dumps(call) + "\n" for call in calls))
    schemas = {tool["name"]: tool["inputSchema"] for tool in release.mcp("tools/list", {})["tools"]}
    tools = {
        name: {"arguments": list(schema.get("properties", {})), "required": schema.get("required", [])}
        for name, schema in schemas.items()
    }
    surface = {"memnos_url": memnos_url, "commands": flags(release, []), "tools": tools}
    (folder / "surface.json").write_text(json.dumps(surface) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--bin", type=Path, required=True, help="the folder of the release's binaries")
    parser.add_argument("--name", help="for a release whose version number already has a folder")
    args = parser.parse_args()
    release = Release(args.bin)
    ROOT.mkdir(mode=0o700)
    try:
        # A port that is bound but not listening refuses at once, so the outbox keeps what it is given.
        with socket.socket() as absent_memnos:
            absent_memnos.bind(("127.0.0.1", 0))
            record(release, args.name, f"http://127.0.0.1:{absent_memnos.getsockname()[1]}")
    finally:
        release.env.pop("TOMMY_HOME", None)
        release.json("daemon", "stop", may_fail=True)
        shutil.rmtree(ROOT)


if __name__ == "__main__":
    main()
