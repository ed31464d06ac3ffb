#!/usr/bin/env python3
"""Times the real Claude Code and Codex in a terminal, bare and as `tommy claude` and `tommy codex`.

    tests/real/install claude codex
    tests/real/offline tests/bench/alias.py --bin target/dist

The scripted model answers at once, so these are the worst ratios: a real model adds seconds to both sides. The project
has 10,000 memories and a check, and the board is open. A third way runs each without Tommy but with what Tommy needs
of it: Claude Code with hooks that do nothing, and Codex with no server left over from an earlier run.
"""

from __future__ import annotations

import argparse
import json
import os
import select
import shutil
import subprocess
import threading
import time
from collections.abc import Callable
from pathlib import Path

from common import User, percentile
from daily import everything_on
from probes import judge, terminal
from scripted_model import Model

CALLS = 20
KEY = "dummy-key-for-the-scripted-model"
# A harness waits for a terminal to answer these.
ANSWERS = {
    b"\x1b[6n": b"\x1b[1;1R",
    b"\x1b]10;?": b"\x1b]10;rgb:ffff/ffff/ffff\x1b\\",
    b"\x1b]11;?": b"\x1b]11;rgb:0000/0000/0000\x1b\\",
    b"\x1b[c": b"\x1b[?62;22c",
}
# Neither then asks before a command.
ARGUMENTS = {"claude": ["--allowedTools=Bash"], "codex": ["--sandbox", "danger-full-access"]}
HOOKED = ("SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse")
IDLE_HOOKS = {"hooks": {event: [{"hooks": [{"type": "command", "command": "/bin/true"}]}] for event in HOOKED}}


def install(user: User, model: Model) -> None:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    (user.root / "bin").mkdir(exist_ok=True)
    (user.root / "tmp").mkdir()
    for name in ARGUMENTS:
        (user.root / "bin" / name).symlink_to(cache / "tommy-test/bin" / name)
    (user.root / "bin/node").symlink_to(str(shutil.which("node")))
    state = {
        "hasCompletedOnboarding": True,
        "hasSeenAutoDefaultNudge": True,
        "projects": {str(user.project): {"hasTrustDialogAccepted": True}},
        "customApiKeyResponses": {"approved": [KEY[-20:]]},
    }
    user.write(user.home / ".claude.json", json.dumps(state))
    provider = f'name = "scripted", base_url = "{model.url}/v1", env_key = "SCRIPTED_KEY", wire_api = "responses"'
    user.write(
        user.home / ".codex/config.toml",
        f"""model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features.plugins = false
projects."{user.project}".trust_level = "trusted"
model_providers.scripted = {{ {provider} }}
""",
    )
    quiet = ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_AUTOUPDATER", "DISABLE_TELEMETRY", "DO_NOT_TRACK")
    user.env |= dict.fromkeys(quiet, "1")
    user.env |= {"ANTHROPIC_BASE_URL": model.url, "ANTHROPIC_API_KEY": KEY, "SCRIPTED_KEY": KEY}
    user.env["TMPDIR"] = str(user.root / "tmp")


def one_turn(user: User, model: Model, command: list[str]) -> tuple[float, float]:
    """The seconds to the first request, and from there to the last."""
    model.times.clear()
    began, shown = time.perf_counter(), b""
    with terminal(user, command) as master:
        while len(model.times) <= CALLS and time.perf_counter() < began + 120:
            if select.select([master], [], [], 0.1)[0]:
                output = os.read(master, 65536)
                shown = (shown + output)[-2000:]
                os.write(master, b"".join(answer for query, answer in ANSWERS.items() if query in output))
        times = list(model.times)
        # Ctrl-C ends both, at the second or third press.
        while True:
            os.write(master, b"\x03")
            time.sleep(0.3)
            while select.select([master], [], [], 0)[0]:
                os.read(master, 65536)
    if len(times) <= CALLS:
        raise RuntimeError(f"{command} made {len(times)} requests, and showed {shown!r}")
    return times[0] - began, times[CALLS] - times[0]


def stop_codex_server(user: User) -> None:
    """Bare Codex leaves one behind."""
    subprocess.run([user.root / "bin/codex", "app-server", "daemon", "stop"], env=user.env, capture_output=True)


def control(user: User, model: Model, bare: list[str]) -> tuple[float, float]:
    if bare[0] == "claude":
        return one_turn(user, model, [*bare, "--settings", json.dumps(IDLE_HOOKS)])
    stop_codex_server(user)
    return one_turn(user, model, bare)


def measure(user: User, model: Model, name: str, rounds: int) -> None:
    bare = [name, *ARGUMENTS[name], "Look at the state of the repository."]
    ways: dict[str, Callable[[], tuple[float, float]]] = {
        "control": lambda: control(user, model, bare),
        "bare": lambda: one_turn(user, model, bare),
        "tommy": lambda: one_turn(user, model, [str(user.bin / "tommy"), *bare]),
    }
    # The first round fills the harness's own caches.
    results = [{way: once() for way, once in ways.items()} for _ in range(rounds + 1)][1:]
    for part, title in enumerate(("start to the first request", f"a turn of {CALLS} tool calls")):
        median = {way: percentile([result[way][part] for result in results], 50) * 1000 for way in ways}
        print(f"{name}, {title}: " + ", ".join(f"{way} {median[way]:.0f} ms" for way in ways))
        judge("time over the bare harness's", median["tommy"] / median["bare"], at_most=1.05)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--bin", type=Path, required=True, help="the folder of Tommy's binaries")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--only", choices=ARGUMENTS)
    args = parser.parse_args()
    with Model(CALLS) as model, User(args.bin) as user:
        threading.Thread(target=model.serve_forever, daemon=True).start()
        install(user, model)
        with everything_on(user):
            for name in [args.only] if args.only else ARGUMENTS:
                measure(user, model, name, args.rounds)
        stop_codex_server(user)


if __name__ == "__main__":
    main()
