#!/usr/bin/env python3
"""Measures evidence recall@10 through `tommy import` and `tommy recall`.

The data folder holds pairs of files: N.turns.jsonl, in the format of `tommy import`, and
N.questions.jsonl, with lines of {"query": ..., "evidence": [texts of turns]}. Each conversation
goes into an empty project. A question scores the share of its evidence that is among its first
ten hits, and the figure is the mean over all questions.
"""

import argparse
import json
from pathlib import Path
from statistics import mean

from common import User


def scores(user: User, turns: Path) -> list[float]:
    user.json("import", str(turns))
    questions = turns.with_name(turns.name.replace(".turns.", ".questions."))
    shares = []
    for line in questions.read_text(encoding="utf-8").splitlines():
        question = json.loads(line)
        found = {hit["text"] for hit in user.json("recall", "--limit", "10", question["query"])}
        shares.append(mean(float(text in found) for text in question["evidence"]))
    return shares


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder of conversations")
    parser.add_argument("--bin", type=Path, required=True, help="the folder of Tommy's binaries")
    args = parser.parse_args()
    conversations = sorted(args.data.resolve().glob("*.turns.jsonl"))
    if not conversations:
        parser.error(f"{args.data} has no *.turns.jsonl")

    everything = []
    for turns in conversations:
        with User(args.bin) as user:
            shares = scores(user, turns)
        print(f"{turns.name}: {mean(shares):.3f} over {len(shares)} questions")
        everything += shares
    print(f"evidence recall@10: {mean(everything):.3f} over {len(everything)} questions")


if __name__ == "__main__":
    main()
