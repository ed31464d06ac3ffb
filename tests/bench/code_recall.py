#!/usr/bin/env python3
"""Measures recall and the prompt hook on real projects' histories.

The data folder holds NAME.notes.jsonl, in the format of `tommy import`; NAME.questions.jsonl, with lines of
{"title", "report", "answer": the id of a note}; and off-topic.jsonl, with lines of {"prompt"}.

Recall@10 is the share of answers among the first ten hits. For the hook, each title and report is sent to
`tommy hook UserPromptSubmit` in a conversation that has just been cleared. Its precision is the answers' share of all
that it injects. A two-word prompt is a title's first two words of five letters or more that its answer has too.
"""

import argparse
import gzip
import json
import random
import re
from collections import defaultdict
from pathlib import Path
from statistics import mean
from typing import Any

from common import User

Rows = list[dict[str, Any]]
Scores = dict[str, list[bool]]

TYPIST = """for prompt in prompts/*.json; do
    echo '{"source": "clear"}' | "$TOMMY" hook SessionStart > /dev/null
    "$TOMMY" hook UserPromptSubmit < "$prompt" > "${prompt%.json}.out"
done"""
COLUMNS = ("title", "report", "body", "hook brings", "precision", "two words", "off-topic")
SMALL_QUESTIONS = 25
SMALL_NOTES = 50


def read(path: Path) -> Rows:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def gnupg(folder: Path) -> tuple[Rows, Rows]:
    """The last 1,500 commits, and the entries of NEWS in which GnuPG's authors name one of them."""
    log, news = (gzip.decompress((folder / name).read_bytes()).decode() for name in ("changelog.gz", "NEWS.gz"))
    commits = re.findall(r"^\t(.+)\n\t\+ commit (\w{40})\n((?:\t.+\n)*)", log, re.MULTILINE)[:1500]
    notes = [{"id": sha, "text": " ".join(f"{subject} {body}".split())[:400]} for subject, sha, body in commits[::-1]]
    questions = []
    for entry in re.findall(r"^  \* (.+\n(?:    .+\n)*)", news, re.MULTILINE):
        named = re.fullmatch(r"([^\[]+)\[(?:rG)?([0-9a-f]{7,})\]\s*", entry)
        answers = [note["id"] for note in notes if named and note["id"].startswith(named[2])]
        if named and answers:
            questions.append({"title": " ".join(named[1].split()), "answer": answers[0]})
    return notes, questions


def injected(user: User, prompts: list[str]) -> list[list[str]]:
    for number, prompt in enumerate(prompts):
        user.write(f"prompts/{number}.json", json.dumps({"prompt": prompt}))
    user.harness("typist", TYPIST.replace("$TOMMY", str(user.bin / "tommy")))
    user.json("wait", user.json("--harness", "typist", "--detach")["id"])
    answers = [(user.project / f"prompts/{number}.out").read_text(encoding="utf-8") for number in range(len(prompts))]
    return [re.findall(r"(?:\\n|\n)- \[[^\]]* mem:([^\]]+)\]", answer) for answer in answers]


def measure(binaries: Path, notes: Rows, questions: Rows, off_topic: list[str]) -> Scores:
    scores: Scores = defaultdict(list)
    texts = {note["id"]: note["text"].lower() for note in notes}
    prompts = [("off-topic", prompt, "") for prompt in off_topic]
    with User(binaries) as user:
        user.json("import", "-", stdin="".join(json.dumps(note) + "\n" for note in notes))
        for question in questions:
            answer = question["answer"]
            queries: dict[str, str] = {name: question[name] for name in ("title", "report") if name in question}
            prompts += [("hook brings", query, answer) for query in queries.values()]
            if "report" in question:
                queries["body"] = question["report"].partition("\n")[2]
            for name, query in queries.items():
                scores[name].append(any(hit["id"] == answer for hit in user.json("recall", "-", stdin=query)))
            shared = [word for word in re.findall(r"\b[a-z]{5,}\b", question["title"].lower()) if word in texts[answer]]
            if len(set(shared[:2])) == 2:
                prompts.append(("two words", " ".join(shared[:2]), answer))
        for (name, _, answer), ids in zip(prompts, injected(user, [prompt[1] for prompt in prompts]), strict=True):
            scores[name].append(answer in ids if answer else bool(ids))
            if name == "hook brings":
                scores["precision"] += [each == answer for each in ids]
    return scores


def reshaped(store: str, notes: Rows, questions: Rows) -> tuple[Rows, Rows]:
    if store == "turns":
        return [note | {"session": f"s{number // 10}"} for number, note in enumerate(notes)], questions
    if store == "small":
        chance = random.Random(1)
        questions = chance.sample(questions, min(SMALL_QUESTIONS, len(questions)))
        answers = {question["answer"] for question in questions}
        others = chance.sample([note for note in notes if note["id"] not in answers], SMALL_NOTES - len(answers))
        # The newest notes are in the briefing, where the hook does not repeat them, so the answers are stored first.
        chosen = [note for note in notes if note["id"] in answers] + others
        return [{"id": note["id"], "text": note["text"]} for note in chosen], questions
    return notes, questions


def report(name: str, scores: Scores) -> None:
    figures = (f"{mean(scores[column]):.3f}" if scores[column] else "" for column in COLUMNS)
    print(f"| {name} | {len(scores['title'])} | {' | '.join(figures)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder of projects")
    parser.add_argument("--bin", type=Path, required=True, help="the folder of Tommy's binaries")
    parser.add_argument(
        "--store",
        choices=("notes", "turns", "small"),
        default="notes",
        help=f"store the history as notes, as sessions of ten turns, or as only {SMALL_NOTES} notes",
    )
    parser.add_argument("--gnupg", type=Path, help="also measure on the changelog.gz and NEWS.gz in this folder")
    args = parser.parse_args()
    off_topic = [line["prompt"] for line in read(args.data / "off-topic.jsonl")]

    print(f"| project | questions | {' | '.join(COLUMNS)} |\n|{'---|' * (len(COLUMNS) + 2)}")
    together: Scores = defaultdict(list)
    for path in sorted(args.data.glob("*.notes.jsonl")):
        name = path.name.removesuffix(".notes.jsonl")
        notes, questions = reshaped(args.store, read(path), read(args.data / f"{name}.questions.jsonl"))
        scores = measure(args.bin, notes, questions, off_topic)
        report(name, scores)
        for column in COLUMNS:
            together[column] += scores[column]
    report("together", together)
    if args.gnupg:
        notes, questions = reshaped(args.store, *gnupg(args.gnupg))
        report("GnuPG", measure(args.bin, notes, questions, off_topic))


if __name__ == "__main__":
    main()
