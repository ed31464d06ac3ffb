#!/usr/bin/env python3
"""Measures how often `tommy plan` finds a file that a real fix changed, beside plain BM25.

DATA has a line {id, task, files, release} for each fix. TREES has each release, such as `pytest==5.0.1`, as a folder
`pytest-5.0.1` or an archive `pytest-5.0.1.tar.gz`. Each tree is committed whole, so it has no history.
BM25 (k1 1.2, b 0.75) searches the text of every file with the same ending as a changed one, less the tests.
That is help which Tommy does not get.
"""

import argparse
import json
import math
import re
import shutil
import subprocess
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from common import User

FIRST = 5
COLUMNS = ["tasks", "first", "in five", "BM25", "BM25 title", "only wrong", "3+ writers"]


def words(text: str) -> list[str]:
    """With `parseDate` and `parse_date` as two each."""
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]{2,}|[A-Z]{2,}(?![a-z])", text)]


class Bm25:
    def __init__(self, root: Path, endings: set[str]) -> None:
        self.counts: dict[str, Counter[str]] = {}
        for path in sorted(root.rglob("*")):
            name = str(path.relative_to(root))
            if path.suffix in endings and path.is_file() and not re.search(r"(^|/)test(s|ing)?/|_test\.", name):
                self.counts[name] = Counter(words(path.read_text(encoding="utf-8", errors="replace")))
        self.having = Counter(word for counts in self.counts.values() for word in counts)
        self.lengths = {name: counts.total() for name, counts in self.counts.items()}
        self.usual_length = sum(self.lengths.values()) / len(self.lengths)

    def best(self, query: str) -> list[str]:
        having = {word: self.having[word] for word in words(query)}
        rarity = {word: math.log(1 + (len(self.counts) - n + 0.5) / (n + 0.5)) for word, n in having.items()}

        def score(name: str) -> float:
            counts = self.counts[name]
            damping = 1.2 * (0.25 + 0.75 * self.lengths[name] / self.usual_length)
            return sum(rarity[word] * counts[word] / (counts[word] + damping) for word in rarity)

        return sorted(self.counts, key=score, reverse=True)[:FIRST]


def check_out(user: User, tree: Path) -> None:
    if tree.is_dir():
        shutil.copytree(tree, user.project, symlinks=True, dirs_exist_ok=True)
    else:
        # PyPI writes the version 2022.03.0 as 2022.3.0.
        archive = tree.with_name(re.sub(r"\.0(\d)", r".\1", tree.name) + ".tar.gz")
        subprocess.run(["tar", "xf", archive, "--strip-components=1", "-C", user.project], check=True)
    user.commit_all()


def judge(user: User, bm25: Bm25, fix: dict[str, Any], show_misses: bool) -> list[bool]:
    """One for each of COLUMNS."""
    changed = set(fix["files"])
    title = fix["task"].strip().splitlines()[0]
    done = user.run("--json", "plan", "--", fix["task"])
    if done.returncode != 0:
        print(f"  {fix['id']} counts as a miss: {done.stderr.strip()}")
    plan = json.loads(done.stdout) if done.returncode == 0 else {"likely_files": [], "subtasks": []}
    likely = [file["path"] for file in plan["likely_files"]]
    writers = [subtask for subtask in plan["subtasks"] if subtask.get("purpose", "implement") == "implement"]
    targets = {path for subtask in writers for path in subtask["target_files"]}
    rankings = [likely[:1], likely[:FIRST], bm25.best(fix["task"]), bm25.best(title)]
    hits = [not changed.isdisjoint(ranking) for ranking in rankings]
    is_only_wrong = bool(targets) and changed.isdisjoint(targets)
    if show_misses and (not hits[1] or is_only_wrong or len(writers) != 1):
        print(f"  {fix['id']}: {title}\n    changed {sorted(changed)}\n    likely {likely}")
        print(f"    {len(writers)} writers of {sorted(targets)[:FIRST]}")
    return [True, *hits, is_only_wrong, len(writers) >= 3]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("trees", type=Path)
    parser.add_argument("--bin", type=Path, required=True, help="the folder of the binaries")
    parser.add_argument("--misses", action="store_true", help="show each miss")
    args = parser.parse_args()
    by_release = defaultdict(list)
    for line in args.data.read_text(encoding="utf-8").splitlines():
        fix = json.loads(line)
        by_release[fix["release"]].append(fix)
    by_project: dict[str, list[list[bool]]] = defaultdict(list)
    for release, fixes in sorted(by_release.items()):
        with User(args.bin) as user:
            check_out(user, args.trees / release.replace("==", "-"))
            bm25 = Bm25(user.project, {Path(path).suffix for fix in fixes for path in fix["files"]})
            by_project[release.split("==")[0]] += [judge(user, bm25, fix, args.misses) for fix in fixes]
    by_project["all"] = [row for rows in by_project.values() for row in rows]
    print(f"{'':12}" + "".join(f"{column:>12}" for column in COLUMNS))
    for project, rows in by_project.items():
        tasks, *counts = (sum(column) for column in zip(*rows, strict=True))
        print(f"{project:12}{tasks:12}" + "".join(f"{count:7}{count / tasks:5.0%}" for count in counts))


if __name__ == "__main__":
    main()
