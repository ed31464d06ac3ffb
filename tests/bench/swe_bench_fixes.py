#!/usr/bin/env python3
"""Makes data for plans.py from SWE-bench's reports, with released versions in place of its commits.

DATA has a line {instance_id, repo, problem_statement, patch} for each report. TREES has unpacked source releases, such
as `django-3.1`. A report goes with the release that has the most of its patch's hunks as they were before the fix, and
the newest of those. It is left out if no release has any.
"""

import argparse
import json
import re
from pathlib import Path


def hunks(patch: str) -> dict[str, list[str]]:
    """For each file that existed, the text that each hunk replaces."""
    found = {}
    for part in re.split(r"^--- a/", patch, flags=re.MULTILINE)[1:]:
        head, *bodies = re.split(r"^@@.*\n", part.split("\ndiff --git ")[0], flags=re.MULTILINE)
        old_lines = [[line[1:] for line in body.splitlines() if line.startswith((" ", "-"))] for body in bodies]
        found[head.splitlines()[0]] = ["\n".join(lines) for lines in old_lines]
    return found


def fit(tree: Path, changes: dict[str, list[str]]) -> int:
    present = [name for name in changes if (tree / name).is_file()]
    texts = {name: (tree / name).read_text(encoding="utf-8", errors="replace") for name in present}
    return sum(hunk in text for name, text in texts.items() for hunk in changes[name])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("trees", type=Path)
    args = parser.parse_args()
    for line in args.data.read_text(encoding="utf-8").splitlines():
        report = json.loads(line)
        project, changes = report["repo"].split("/")[1], hunks(report["patch"])
        releases = [tree for tree in args.trees.glob(f"{project}-[0-9]*") if tree.is_dir() and fit(tree, changes)]
        if releases:
            best = max(releases, key=lambda tree: (fit(tree, changes), [*map(int, re.findall(r"\d+", tree.name))]))
            release = f"{project}=={best.name.removeprefix(project + '-')}"
            fix = {"id": report["instance_id"], "task": report["problem_statement"], "files": list(changes)}
            print(json.dumps({**fix, "release": release}))


if __name__ == "__main__":
    main()
