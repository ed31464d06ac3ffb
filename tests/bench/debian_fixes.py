#!/usr/bin/env python3
"""Makes data for plans.py from the fixes that Debian carries as patches, which come in any language.

Give it the .dsc files of `apt-get source --download-only`. It unpacks each without its patches into TREES, and prints a
line for each patch that changes one to three of the tree's source files, and has a message of ten words or more.
The task is that message, without its list of files and its trailers.
"""

import argparse
import email
import json
import re
import shutil
import subprocess
from pathlib import Path

ENDINGS = {".c", ".cc", ".cpp", ".h", ".go", ".java", ".js", ".ts", ".php", ".rb", ".rs"}
TRAILER = re.compile(
    r"^\[?[A-Z][\w-]*[- ](by|to|Update|Debian|Upstream):|^(Origin|Bug|Forwarded|Author|Closes|Fixes)\b"
)


def message(patch: str) -> str:
    head = re.split(r"^(?:---|diff |Index: )", patch, maxsplit=1, flags=re.MULTILINE)[0]
    mail = email.message_from_string(head)
    subject = " ".join(mail["Subject"].split()) if mail["Subject"] else mail.get("Description", "")
    lines = [re.sub(r"^\[PATCH[^]]*\] *", "", subject), "", *str(mail.get_payload()).splitlines()]
    return "\n".join(line for line in lines if not TRAILER.match(line)).strip()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trees", type=Path)
    parser.add_argument("packages", type=Path, nargs="+")
    args = parser.parse_args()
    args.trees.mkdir(parents=True, exist_ok=True)
    for package in args.packages:
        name, version = package.stem.split("_")
        tree = args.trees / f"{name}-{version}"
        subprocess.run(["dpkg-source", "--skip-patches", "-x", package, tree], check=True, capture_output=True)
        for path in sorted(path for path in (tree / "debian/patches").rglob("*") if path.is_file()):
            patch = path.read_text(encoding="utf-8", errors="replace")
            changed = sorted(set(re.findall(r"^\+\+\+ [^/\s]+/(\S+)", patch, re.MULTILINE)))
            sources = [file for file in changed if Path(file).suffix in ENDINGS and "test" not in file.lower()]
            files = [file for file in sources if (tree / file).exists()]
            task = message(patch)
            if 1 <= len(files) <= 3 and len(task.split()) >= 10:
                fix = {"id": f"{name}/{path.name}", "task": task, "files": files, "release": f"{name}=={version}"}
                print(json.dumps(fix))
        # The patches would give the answers away.
        shutil.rmtree(tree / "debian")


if __name__ == "__main__":
    main()
