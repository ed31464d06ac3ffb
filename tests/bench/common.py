"""What the benchmarks share: a throwaway user, and percentiles."""

from __future__ import annotations

import json
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any


class User:
    """An empty home and environment, and a git repository to work in. Leaving the `with` stops what it started."""

    def __init__(self, binaries: str | Path) -> None:
        self.bin = Path(binaries).resolve()
        self.root = Path(tempfile.mkdtemp(prefix="tommy-bench", dir="/tmp"))
        self.home, self.project = self.root / "home", self.root / "app"
        self.env = {"HOME": str(self.home), "PATH": f"{self.root}/bin:/usr/bin:/bin", "LANG": "C.UTF-8"}
        self.write(self.home / ".gitconfig", "[user]\nname = Bench\nemail = bench@example.invalid\n")
        subprocess.run(["git", "init", "-q", "-b", "main", self.project], env=self.env, check=True)

    def __enter__(self) -> User:
        return self

    def __exit__(self, *_: object) -> None:
        if self.run("daemon", "status").returncode == 0:
            for session in self.json("ps"):
                self.run("stop", session["id"])
            self.run("daemon", "stop")
        shutil.rmtree(self.root, ignore_errors=True)

    def write(self, path: str | Path, text: str) -> Path:
        """A relative path is in the project."""
        path = self.project / path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
        return path

    def commit_all(self) -> None:
        for args in (["add", "-A"], ["-c", "gc.auto=0", "commit", "-q", "--allow-empty", "-m", "files"]):
            subprocess.run(["git", *args], cwd=self.project, env=self.env, check=True)

    def conf(self, lines: str) -> None:
        path = self.home / ".memnos/agents/tommy/tommy.conf"
        self.write(path, (path.read_text(encoding="utf-8") if path.exists() else "") + lines + "\n")

    def harness(self, name: str, script: str, profile: str = "") -> None:
        """Adds a drop-in that is this shell script. `profile` holds further lines of its TOML table."""
        self.write(self.root / "bin" / name, f"#!/bin/sh\n{script}\n").chmod(0o755)
        self.write(self.home / f".memnos/harnesses/{name}.toml", f"[{name}]\n{profile}\n")

    def run(self, *args: str, stdin: str = "") -> subprocess.CompletedProcess[str]:
        command = [str(self.bin / "tommy"), *args]
        return subprocess.run(command, cwd=self.project, env=self.env, input=stdin, capture_output=True, text=True)

    def json(self, *args: str, stdin: str = "") -> Any:
        done = self.run("--json", *args, stdin=stdin)
        if done.returncode != 0:
            raise RuntimeError(f"tommy {' '.join(args)[:200]} exited {done.returncode}: {done.stderr}")
        return json.loads(done.stdout)


def percentile(values: Sequence[float], percent: float) -> float:
    """By nearest rank."""
    return sorted(values)[max(0, -int(-len(values) * percent // 100) - 1)]
