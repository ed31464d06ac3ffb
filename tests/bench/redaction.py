#!/usr/bin/env python3
"""Measures how many secrets a run's log keeps, and how many ordinary lines it alters.

Misses: values are invented from the patterns of a scanner, as `kingfisher rules list --format json`
prints them. Each is put after its rule's name in several syntaxes, and into a sentence with no label
if the pattern matches it there. It is missed if eight of its random characters in a row remain.
Vendors are split in two by a hash of their name. Do not read the held-out half while changing the code.

False alarms: the lines of the text files under the given folders that come back changed.
"""

import argparse
import json
import random
import re
import string
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from re import _parser as syntax  # type: ignore[attr-defined]  # The only parser of patterns that Python has.
from typing import Any, NamedTuple

from common import User

SAMPLES_PER_RULE = 5
CATEGORIES = {"CATEGORY_DIGIT": string.digits, "CATEGORY_WORD": string.ascii_letters + string.digits + "_"}
SUFFIXES = {".py", ".rs", ".js", ".ts", ".md", ".rst", ".txt", ".toml", ".yaml", ".yml", ".sh"}
LARGEST_FILE = 200_000

Redact = Callable[[list[str]], list[str]]
# A character, and whether it was drawn at random.
Drawn = list[tuple[str, bool]]


class Sample(NamedTuple):
    half: str
    kind: str
    rule: str
    line: str
    value: Drawn


def alphabet(members: list[tuple[Any, Any]]) -> str:
    characters = ""
    for kind, argument in members:
        if kind.name == "NEGATE":
            return string.ascii_letters + string.digits
        if kind.name == "LITERAL":
            characters += chr(argument)
        elif kind.name == "RANGE":
            characters += "".join(map(chr, range(argument[0], min(argument[1], 126) + 1)))
        else:
            characters += CATEGORIES.get(argument.name, " ")
    return characters


def draw(nodes: Any, rng: random.Random, groups: dict[int, Drawn]) -> Drawn:
    """Text that the parsed pattern matches. `groups` gets the text of each capture."""
    drawn: Drawn = []
    for kind, argument in nodes:
        if kind.name == "LITERAL":
            drawn.append((chr(argument), False))
        elif kind.name == "IN":
            drawn.append((rng.choice(alphabet(argument)), True))
        elif kind.name in ("ANY", "NOT_LITERAL"):
            drawn.append((rng.choice(string.ascii_lowercase), True))
        elif kind.name == "BRANCH":
            drawn += draw(rng.choice(argument[1]), rng, groups)
        elif kind.name == "SUBPATTERN":
            inner = draw(argument[3], rng, groups)
            groups[argument[0] or -1] = inner
            drawn += inner
        elif kind.name.endswith("_REPEAT"):
            least, most, body = argument
            for _ in range(rng.randint(least, min(most, least + 40))):
                drawn += draw(body, rng, groups)
    return drawn


def in_python(pattern: str) -> str:
    """Python takes flags only at the start, so a flag in the middle is dropped or moved there."""
    flags = "(?i)" if pattern.startswith("(?i)") else ""
    pattern = pattern.replace("(?i)", "").replace(r"\z", r"\Z").replace("[[:alnum:]]", "[A-Za-z0-9]")
    return flags + pattern


def labelled(name: str, value: str) -> list[str]:
    words = name.split("-")
    camel = words[0] + "".join(word.title() for word in words[1:])
    return [
        f"export {'_'.join(words).upper()}={value}",
        f'  "{camel}": "{value}",',
        f"  {'_'.join(words)}: {value}",
        f"{'_'.join(words)} = '{value}'",
        f"- **{' '.join(words).capitalize()}:** {value}",
    ]


def samples(rules: list[dict[str, Any]], skipped: list[str]) -> Iterator[Sample]:
    for rule in rules:
        name = re.sub(r"\.\d+$", "", rule["id"].split(".", 1)[1]).split("/")[-1]
        if not rule["visible"] or re.search(r"-id$|-pub(lic)?-", name):
            continue
        half = "held out" if zlib.crc32(name.split("-")[0].encode()) % 2 else "tuning"
        try:
            pattern = re.compile(in_python(rule["pattern"]))
        except re.error:
            skipped.append(name)
            continue
        rng = random.Random(rule["id"])
        made = []
        for _ in range(SAMPLES_PER_RULE):
            groups: dict[int, Drawn] = {}
            whole = draw(syntax.parse(pattern.pattern), rng, groups)
            value = groups.get(1, whole)
            text = "".join(character for character, _ in value)
            if not text.isprintable() or re.search(r"[\s\"']", text) or not windows(value):
                continue
            lines = [("labelled", line) for line in labelled(name, text)] + [("bare", f"I used {text} and it works")]
            made += [Sample(half, kind, name, line, value) for kind, line in lines if pattern.search(line)]
        if not made:
            skipped.append(name)
        yield from made


def windows(value: Drawn) -> list[str]:
    runs = (value[at : at + 8] for at in range(len(value) - 7))
    return ["".join(character for character, _ in run) for run in runs if all(is_random for _, is_random in run)]


def report_misses(redact: Redact, rules: Path) -> None:
    skipped: list[str] = []
    made = list(samples(json.loads(rules.read_text(encoding="utf-8")), skipped))
    totals = Counter((sample.half, sample.kind) for sample in made)
    misses: Counter[tuple[str, str]] = Counter()
    for sample, clean in zip(made, redact([sample.line for sample in made]), strict=True):
        misses[sample.half, sample.kind] += any(window in clean for window in windows(sample.value))
    for group, total in sorted(totals.items()):
        count = len({sample.rule for sample in made if (sample.half, sample.kind) == group})
        print(f"{', '.join(group)}: missed {misses[group]} of {total} ({misses[group] / total:.1%}), {count} rules")
    print(f"{len(skipped)} rules gave no sample")


def ordinary_lines(folder: Path) -> list[str]:
    files = sorted(path for path in folder.rglob("*") if path.suffix in SUFFIXES and path.is_file())
    texts = (path.read_text("utf-8", "replace") for path in files if path.stat().st_size <= LARGEST_FILE)
    return [line for text in texts for line in text.splitlines() if line.strip() and line.isprintable()]


def through_a_run(user: User, lines: list[str]) -> list[str]:
    clean: list[str] = []
    # A session's stored output has a cap.
    for at in range(0, len(lines), 20_000):
        user.write("lines.txt", "".join(line + "\n" for line in lines[at : at + 20_000]))
        session = user.json("run", "print the lines", "--harness", "printer")
        clean += user.run("logs", session["id"]).stdout.splitlines()
    return clean


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rules", type=Path, help="the scanner's rules")
    parser.add_argument("folders", type=Path, nargs="*", help="source code and prose that holds no secrets")
    parser.add_argument("--bin", type=Path, required=True, help="the folder of Tommy's binaries")
    args = parser.parse_args()
    with User(args.bin) as user:
        user.harness("printer", "cat lines.txt")
        report_misses(lambda lines: through_a_run(user, lines), args.rules)
        for folder in args.folders:
            lines = ordinary_lines(folder)
            changed = sum(line != clean for line, clean in zip(lines, through_a_run(user, lines), strict=True))
            print(f"{folder}: changed {changed} of {len(lines)} lines")


if __name__ == "__main__":
    main()
