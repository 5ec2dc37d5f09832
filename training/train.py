"""Trains the default reader's head, and reports on the held-out groups.

    python training/train.py --data FOLDER --written FOLDER --cache FOLDER [--multilingual]

`--data` has the recorded answers, and `--written` the model-written rows. The frozen model reads
each claim once, which takes over an hour on one core. A network then takes a minute. The shipped
English head was made with `--keep 3`, so it also holds three networks from other written rows.
"""

from __future__ import annotations

import argparse
import zlib
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from network import Lesson, Recipe, fit
from safetensors.numpy import load_file, save_file
from sklearn.metrics import roc_auc_score
from states import lessons_of, linear_inference, own_logits

from examples import TESTED, Example, recorded, written
from uncertainty_guard.estimators.claims import DOUBTFUL, of_draft
from uncertainty_guard.reading.head import Head
from uncertainty_guard.reading.trained import WEIGHTS
from uncertainty_guard.similarity.encoders.pinned import FACTS_BASE, FACTS_MULTILINGUAL

Weights = dict[str, np.ndarray]
RECIPES = {FACTS_BASE: (Recipe(epochs=3), 6), FACTS_MULTILINGUAL: (Recipe(epochs=6), 4)}
"""Each model's recipe, and the number of networks that are averaged."""
LENIENCE = {FACTS_BASE: 0.7, FACTS_MULTILINGUAL: 0.7}
"""Taken from the log odds of a wrong claim. Training has far more of them than replies do."""


def for_other_languages(examples: Sequence[Example]) -> list[Example]:
    """What it learns in English carries over, so it gets some of that too."""

    def is_taken(one: Example) -> bool:
        if not one.is_english or one.label == "D" or one.set == "assistant":
            return True
        share = 50 if one.set == "needed" else 6 if one.reply or one.set == "short" else 18
        return zlib.crc32(one.claim.text.encode()[::-1]) % 100 < share

    return list(filter(is_taken, examples))


def train(name: str, lessons: Sequence[Lesson], networks: int) -> Weights:
    inference = linear_inference(name, lessons)
    each = [fit(lessons, RECIPES[name][0], inference, seed).weights() for seed in range(networks)]
    return {layer: np.stack([one[layer] for one in each]) for layer in each[0]}


def calibrated(name: str, weights: Weights) -> Weights:
    shifted = weights | {"out": weights["out"].copy()}
    shifted["out"][:, -1, 1:3] -= LENIENCE[name]
    return {layer: np.ascontiguousarray(values, np.float16) for layer, values in shifted.items()}


def doubts_of(weights: Weights, lessons: Sequence[Lesson]) -> np.ndarray:
    head = Head(weights)
    chances = np.exp([head.logits(one.features)[:5] for one in lessons])
    return chances[:, 1:3].sum(1) / chances.sum(1)


def report(name: str, weights: Weights, lessons: Sequence[Lesson]) -> None:
    own = np.exp(own_logits(name, lessons))
    sizes = [len(one.example.claim.text) for one in lessons]
    values = np.column_stack([doubts_of(weights, lessons), 1 - own[:, 0] / own.sum(1), sizes])
    print("| set | replies | AUROC | frozen model | length | right delivered | wrong withheld |")
    print("|---|---|---|---|---|---|---|")
    for tested in TESTED:
        replies = defaultdict(list)
        for one, row in zip(lessons, values, strict=True):
            if one.example.set == tested:
                replies[one.example.reply, one.example.is_reply_wrong].append(row)
        is_wrong = np.array([wrong for _, wrong in replies])
        claims = [np.transpose(rows) for rows in replies.values()]
        scores = np.array([[of_draft(list(a)), b.max(), c.sum()] for a, b, c in claims])
        withheld = scores[:, 0] > DOUBTFUL
        cells = [f"{roc_auc_score(is_wrong, column):.3f}" for column in scores.T]
        cells += [f"{1 - withheld[~is_wrong].mean():.0%}", f"{withheld[is_wrong].mean():.0%}"]
        print(f"| {tested} | {len(replies)} | {' | '.join(cells)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for folder in ("--data", "--written", "--cache"):
        parser.add_argument(folder, type=Path, required=True)
    parser.add_argument("--multilingual", action="store_true")
    parser.add_argument("--leave-out", nargs="+", default=(), help="sets; then nothing is saved")
    parser.add_argument("--keep", type=int, default=0, help="shipped networks to keep in the head")
    options = parser.parse_args()
    name = FACTS_MULTILINGUAL if options.multilingual else FACTS_BASE
    taught, tested = recorded(options.data, options.leave_out)
    # The written rows have the cleaner labels, so they count twice.
    taught += 2 * list(written(options.written))
    taught = [one for one in taught if one.set not in options.leave_out]
    if options.multilingual:
        taught = for_other_languages(taught)
    else:
        taught = [one for one in taught if one.is_english]
    lessons = lessons_of(name, taught, options.cache)
    weights = calibrated(name, train(name, lessons, RECIPES[name][1]))
    if not options.leave_out:
        kept = load_file(WEIGHTS[name])
        weights = {k: np.concatenate([kept[k][: options.keep], new]) for k, new in weights.items()}
        save_file(weights, WEIGHTS[name])
    if not options.multilingual:
        report(name, weights, lessons_of(name, tested, options.cache))


if __name__ == "__main__":
    main()
