#!/usr/bin/env python3
"""Trains the networks that score decisions, and writes their words and weights beside the code that runs them.

They learn from decisions.txt, whose sentences a model wrote and labelled: "+" is a lasting decision, and "-" is
anything else. It needs PyTorch, and takes about five minutes on two cores. classifier/mod.rs has to split words as
`tokens` does.
"""

import random
import re
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import torch

EXAMPLES = Path(__file__).with_name("decisions.txt")
OUTPUT = Path(__file__).parents[1] / "src/knowledge/journal/summary/classifier"

# One network alone scores a sentence very differently from one training to the next, so the mean of several is used.
NETWORKS = 3
WIDTH = 32
# A weight is stored as one signed byte, in steps of this size.
STEP = 1 / 32
FEWEST_USES = 3
# What stands for a word that is not known. The first that matches is taken.
SHAPES = {"<number>": r"\d", "<code>": "_", "<ing>": "ing$", "<ed>": "ed$", "<s>": "s$", "<word>": ""}

PASSES = 16
BATCH = 64
FIRST_RATE = 0.008
# Real prompts are full of unknown words, so this share of known ones is hidden. The commonest carry the grammar, and
# are hidden a tenth as often.
HIDDEN_SHARE = 0.35
COMMONEST = 300
# Some labels are wrong, so none is taken as certain.
LABEL_DOUBT = 0.05

Example = tuple[list[str], bool]


def tokens(sentence: str) -> list[str]:
    return re.findall(r"\w+|[^\w\s]", re.sub("['’]", "", sentence.lower()).rstrip("."))


class Network(torch.nn.Module):
    """An LSTM in each direction, the highest value that each of their cells reaches, and a weighted sum of those."""

    def __init__(self, words: int) -> None:
        super().__init__()
        self.vectors = torch.nn.Embedding(words, WIDTH)
        self.lstm = torch.nn.LSTM(WIDTH, WIDTH, batch_first=True, bidirectional=True)
        self.sum = torch.nn.Linear(2 * WIDTH, 1)
        self.dropout = torch.nn.Dropout(0.25)
        torch.nn.init.normal_(self.vectors.weight, std=0.3)

    def forward(self, sentences: torch.Tensor) -> torch.Tensor:
        outputs, _ = self.lstm(self.dropout(self.vectors(sentences)))
        return self.sum(self.dropout(outputs.amax(dim=1)))[:, 0]

    def to_bytes(self) -> bytes:
        """The rows of both directions' gates and of the sum, each with its bias last, and then the words' vectors."""
        tables = [
            torch.column_stack([from_input, from_output, input_bias + output_bias])
            for from_input, from_output, input_bias, output_bias in self.lstm.all_weights
        ]
        tables += [torch.column_stack([self.sum.weight, self.sum.bias]), self.vectors.weight]
        steps = torch.cat([table.flatten() for table in tables]).div(STEP).round().clamp(-128, 127)
        return bytes(int(step) % 256 for step in steps.tolist())


def batches(examples: list[Example]) -> list[list[Example]]:
    """Each has sentences of one length, so that none needs padding."""
    by_length = defaultdict(list)
    for example in random.sample(examples, len(examples)):
        by_length[len(example[0])].append(example)
    cut = [alike[at : at + BATCH] for alike in by_length.values() for at in range(0, len(alike), BATCH)]
    return random.sample(cut, len(cut))


def shape(word: str) -> str:
    return next(name for name, pattern in SHAPES.items() if re.search(pattern, word))


def train(examples: list[Example], words: list[str], seed: int) -> bytes:
    random.seed(seed)
    torch.manual_seed(seed)
    torch.set_num_threads(1)
    numbers = {word: number for number, word in enumerate(words)}
    shapes = {word: numbers[shape(word)] for sentence, _ in examples for word in sentence}

    def encode(word: str) -> int:
        number = numbers.get(word, shapes[word])
        return shapes[word] if random.random() < HIDDEN_SHARE / (10 if number < COMMONEST else 1) else number

    network = Network(len(words))
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.02, fused=True)
    schedule = [batch for _ in range(PASSES) for batch in batches(examples)]
    for done, batch in enumerate(schedule):
        optimiser.param_groups[0]["lr"] = FIRST_RATE * (1 - done / len(schedule))
        scores = network(torch.tensor([[encode(word) for word in sentence] for sentence, _ in batch]))
        labels = torch.tensor([abs(is_decision - LABEL_DOUBT) for _, is_decision in batch])
        optimiser.zero_grad()
        (torch.nn.functional.binary_cross_entropy_with_logits(scores, labels, reduction="sum") / BATCH).backward()
        optimiser.step()
    return network.to_bytes()


def main() -> None:
    examples = [(tokens(line[2:]), line[0] == "+") for line in EXAMPLES.read_text(encoding="utf-8").splitlines()]
    uses = Counter(word for sentence, _ in examples for word in sentence)
    words = [*SHAPES, *(word for word, count in uses.most_common() if count >= FEWEST_USES)]
    with ProcessPoolExecutor(NETWORKS) as pool:
        weights = b"".join(pool.map(partial(train, examples, words), range(NETWORKS)))
    (OUTPUT / "weights.bin").write_bytes(weights)
    (OUTPUT / "words.txt").write_text("".join(f"{word}\n" for word in words), encoding="utf-8")


if __name__ == "__main__":
    main()
