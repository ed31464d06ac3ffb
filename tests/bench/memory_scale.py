#!/usr/bin/env python3
"""Measures import, recall, the prompt hook and the briefing with many memories in one project.

The memories are generated from a seed: sessions of 50 turns and one note, of 8 to 40 words each,
drawn by Zipf's law from 50,000 invented words. None of those is a stop word, so the commonest are
in most memories. Each time is that of the whole command, from its start to its exit.

The prompt hook is measured alone, beside a stand-in for a distant memnos, and with --memnos beside
a real one. That is a folder in which `tests/real/memnos-up start` has started an instance.
"""

import argparse
import itertools
import json
import random
import shlex
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from common import User, percentile
from slow_memnos import answering_after

VOCABULARY = 50_000
SESSION_LENGTH = 51
QUERIES = 200


class Language:
    def __init__(self) -> None:
        self.random = random.Random(1)
        syllables = [consonant + vowel for consonant in "bdfgkmnprtvz" for vowel in "aou"]
        self.words = ["".join(parts) + "k" for parts in itertools.product(syllables, repeat=3)]
        self.words += [word + "op" for word in self.words[: VOCABULARY - len(self.words)]]
        self.random.shuffle(self.words)
        self.weights = list(itertools.accumulate(1 / rank for rank in range(1, VOCABULARY + 1)))

    def say(self, length: int) -> str:
        return " ".join(self.random.choices(self.words, cum_weights=self.weights, k=length))


def write_memories(path: Path, count: int, language: Language) -> list[str]:
    """Returns a sample of the texts, from the oldest to the newest."""
    sample = []
    with path.open("w", encoding="utf-8") as file:
        for number in range(count):
            session, place = divmod(number, SESSION_LENGTH)
            text = language.say(language.random.randint(8, 40))
            kind = "turn" if place else "fact"
            file.write(json.dumps({"text": text, "session": f"s{session}", "kind": kind}) + "\n")
            if number % max(count // QUERIES, 1) == 0:
                sample.append(text)
    return sample


def report(name: str, run: Callable[[str], object], queries: list[str]) -> None:
    times = []
    for query in queries:
        began = time.perf_counter()
        run(query)
        times.append((time.perf_counter() - began) * 1000)
    print(f"{name}: median {percentile(times, 50):.1f} ms, p95 {percentile(times, 95):.1f} ms")


def report_hook(user: User, name: str, prompts: list[str]) -> None:
    """The hooks are sent as those of a session that waits meanwhile."""
    user.harness("waiting", "sleep 600")
    session = user.json("--harness", "waiting", "--detach")["id"]
    user.env["TOMMY_SESSION"] = session
    answers = []

    def submit(prompt: str) -> None:
        answers.append(user.run("hook", "UserPromptSubmit", stdin=json.dumps({"prompt": prompt})).stdout)

    report(name, submit, prompts)
    print(f"  it brought memories for {sum('mem:' in answer for answer in answers)} of {len(answers)}")
    del user.env["TOMMY_SESSION"]
    user.run("stop", session)


def report_hooks(user: User, prompts: list[str], reports: list[str], memnos: Path | None) -> None:
    report_hook(user, "prompt hook, twelve words of one memory", prompts)
    report_hook(user, "prompt hook, a report of 200 words", reports)
    with answering_after(0.2) as port:
        user.conf(f"MEMNOS_URL=http://127.0.0.1:{port}\nMEMNOS_TOKEN=unused")
        report_hook(user, "prompt hook, twelve words, with a memnos that answers in 200 ms", prompts)
    if memnos:
        settings = shlex.split((memnos / "env").read_text(encoding="utf-8"))
        user.conf("\n".join(line for line in settings if line.startswith(("MEMNOS_URL=", "MEMNOS_TOKEN="))))
        user.json("remember", "--kind", "constraint", "Builds use Node 22")
        report_hook(user, "prompt hook, twelve words, with a real memnos", prompts)


def resident_megabytes(pid: int) -> str:
    status = Path(f"/proc/{pid}/status")
    if status.exists():
        return f"{int(status.read_text().split('VmHWM:')[1].split()[0]) / 1000:.0f} MB at its peak"
    return f"{int(subprocess.check_output(['ps', '-o', 'rss=', '-p', str(pid)])) / 1000:.0f} MB at the end"


def measure(user: User, count: int, memnos: Path | None) -> None:
    language, path = Language(), user.home / "memories.jsonl"
    sample = write_memories(path, count, language)
    pid = user.json("daemon", "start")["pid"]
    began = time.perf_counter()
    imported = user.json("import", str(path))["imported"]
    print(f"import: {imported:,} memories at {imported / (time.perf_counter() - began):,.0f} a second")

    sought = {" ".join(language.random.sample(text.split(), 6)): text for text in sample}
    found = []

    def seek(query: str) -> None:
        found.append(sought[query] in [hit["text"] for hit in user.json("recall", query)])

    report("recall, six words of one memory", seek, list(sought))
    print(f"  that memory is among the ten hits for {sum(found)} of {len(found)}")
    common = [" ".join(language.random.sample(language.words[:50], 4)) for _ in range(QUERIES)]
    report("recall, four of the commonest words", lambda query: user.json("recall", query), common)
    tasks = [language.say(30) for _ in range(QUERIES // 4)]
    reports = [language.say(200) for _ in range(QUERIES // 2)]
    report("recall, a report of 200 words", lambda query: user.json("recall", query), reports)
    report("briefing, a task of 30 words", lambda task: user.json("briefing", task), tasks)
    report("briefing, no task", lambda task: user.json("briefing", task), [""] * len(tasks))
    report_hooks(user, [" ".join(text.split()[:12]) + "?" for text in sample], reports, memnos)
    size = sum(file.stat().st_size for file in user.home.rglob("tommy.db*"))
    print(f"daemon: {resident_megabytes(pid)}; database: {size / 1e6:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--bin", type=Path, required=True, help="the folder of Tommy's binaries")
    parser.add_argument("--memories", type=int, default=100_000, help="how many (default: 100000)")
    parser.add_argument("--memnos", type=Path, metavar="DIR", help="the folder of a running memnos")
    args = parser.parse_args()
    with User(args.bin) as user:
        measure(user, args.memories, args.memnos)


if __name__ == "__main__":
    main()
