#!/usr/bin/env python3
"""Measures Tommy beside tommy-orchestrator, tmux and the bare operation, and says which targets it meets.

    speed.py --bin target/dist [MEASURE...]

The contenders of a measure take turns, so that a busy moment falls on all of them. It needs Linux, tmux and
Python 3.11, and installs tommy-orchestrator from PyPI into the tests' cache.
"""

from __future__ import annotations

import argparse
import os
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import growth
import overhead
from common import User

ORIGINAL = "tommy-orchestrator==0.1.9"
BESIDE_PEERS = (overhead.launch, overhead.hook, overhead.mcp, overhead.attached, overhead.crowd, overhead.size)


def install_original() -> str:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folder = cache / "tommy-test" / ORIGINAL.replace("==", "-")
    if not (folder / "bin/tommy").exists():
        subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
        subprocess.run([folder / "bin/pip", "install", "-q", ORIGINAL], check=True)
    return str(folder / "bin/tommy")


@contextmanager
def without_memnos(user: User) -> Iterator[None]:
    """tommy-orchestrator probes a memnos at every start. A port that is bound but not listening refuses at once."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        user.conf(f"MEMNOS_URL=http://127.0.0.1:{reserved.getsockname()[1]}")
        user.env["FASTMCP_CHECK_FOR_UPDATES"] = "off"
        yield


def main() -> None:
    beside_peers = {measure.__name__: measure for measure in BESIDE_PEERS}
    growing = {load.__name__: load for load in growth.LOADS}
    names = [*beside_peers, *growing]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--bin", type=Path, required=True, help="the folder of the release binaries")
    parser.add_argument("measures", nargs="*", metavar="MEASURE", help=f"any of {', '.join(names)}")
    args = parser.parse_args()
    if unknown := set(args.measures) - set(names):
        parser.error(f"no such measure: {', '.join(unknown)}")
    binaries, original = args.bin.resolve(), install_original()
    for name in args.measures or names:
        if name in growing:
            growth.compare_sizes(binaries, growing[name])
            continue
        with User(binaries) as user, without_memnos(user):
            os.chdir(user.project)
            beside_peers[name](user, original)
            os.chdir("/")


if __name__ == "__main__":
    main()
