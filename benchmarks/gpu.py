"""Checks scored a second by 64 callers, against one plain call of the same model a check.

    PYTHONPATH=src python benchmarks/gpu.py [ARCHITECTURE ...] [--checks 2000] [--device cuda]

It downloads nothing: each model has its real architecture, with random weights. Those say nothing
of how far float16 moves the real models' scores, which is tested whenever one is loaded.
"""

from __future__ import annotations

import argparse
import itertools
import random
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import torch
import transformers
from answers import answer, question
from sentence_transformers import CrossEncoder, SentenceTransformer
from tokenizers import BertWordPieceTokenizer, Tokenizer

from uncertainty_guard.reading.features import Exhibit
from uncertainty_guard.reading.trained import WEIGHTS, ReadingModel, ReadingTask
from uncertainty_guard.similarity.encoders.devices import pick_device
from uncertainty_guard.similarity.encoders.models import Embedder, PairScorer
from uncertainty_guard.similarity.encoders.on_torch import TaskOnTorch
from uncertainty_guard.similarity.encoders.pinned import FACTS_BASE
from uncertainty_guard.similarity.whole_text import Cosine, CrossEncoded

CALLERS = 64
ANSWERS_A_CHECK = 9
PASSAGES_A_CLAIM = 3
_DEBERTA = {
    "relative_attention": True,
    "position_buckets": 256,
    "pos_att_type": ["p2c", "c2p"],
    "share_att_key": True,
    "position_biased_input": False,
    "norm_rel_ebd": "layer_norm",
}
# The type, layers, width, heads, whether it reads pairs, and the rest of the config.
ARCHITECTURES = {
    "reader": ("deberta-v2", 12, 768, 12, True, _DEBERTA),
    "minilm": ("bert", 6, 384, 12, False, {}),
    "mpnet": ("mpnet", 12, 768, 12, False, {"max_position_embeddings": 514}),
    "roberta-large": ("roberta", 24, 1024, 16, True, {"max_position_embeddings": 514}),
    "deberta-small": ("deberta-v2", 6, 768, 12, True, _DEBERTA),
    "deberta-large": ("deberta-v2", 24, 1024, 16, True, _DEBERTA),
}
_numbers, _dice = itertools.count(), random.Random(0)

Check = list[str]
Compare = Callable[[Check], Any]


def fresh_checks(count: int) -> list[Check]:
    asked = [question(next(_numbers)) for _ in range(count)]
    return [[answer(one, _dice) for _ in range(ANSWERS_A_CHECK)] for one in asked]


def save_random_model(name: str, folder: str) -> None:
    kind, layers, width, heads, reads_pairs, rest = ARCHITECTURES[name]
    words = BertWordPieceTokenizer()
    words.train_from_iterator(itertools.chain(*fresh_checks(200)), 400, show_progress=False)
    tokenizer = transformers.BertTokenizer(words.get_vocab(), model_max_length=512)
    tokenizer.save_pretrained(folder)
    sizes = {"num_hidden_layers": layers, "hidden_size": width, "intermediate_size": 4 * width}
    config = transformers.AutoConfig.for_model(
        kind, num_attention_heads=heads, num_labels=1, **sizes, **rest
    )
    auto = (
        transformers.AutoModelForSequenceClassification if reads_pairs else transformers.AutoModel
    )
    auto.from_config(config).save_pretrained(folder)


def pairs_of(check: Check) -> list[tuple[str, str]]:
    return [(check[0], other) for other in check[1:]]


def plain(name: str, reads_pairs: bool, device: str) -> Compare:
    model = (CrossEncoder if reads_pairs else SentenceTransformer)(name, device=device).float()

    def by_cosine(check: Check) -> list[float]:
        vectors = model.encode(check, normalize_embeddings=True)
        return list(vectors[1:] @ vectors[0])

    def by_pair(check: Check) -> list[float]:
        both = [*pairs_of(check), *((b, a) for a, b in pairs_of(check))]
        scores = model.predict(both, activation_fn=torch.nn.Sigmoid())
        return list(scores.reshape(2, -1).mean(axis=0))

    return by_pair if reads_pairs else by_cosine


def ours(name: str, reads_pairs: bool, device: str) -> Compare:
    local = (PairScorer if reads_pairs else Embedder).shared(name, device)
    similarity = (CrossEncoded if reads_pairs else Cosine)(name, lambda: local)
    return lambda check: list(similarity.compare(pairs_of(check), "").values)


def claims_of(check: Check) -> list[tuple[str, str]]:
    """Each of the other answers is a claim, and the first few are its passages."""
    return [(" ".join(check[:PASSAGES_A_CLAIM]), claim) for claim in check[1:]]


def plain_reader(name: str, device: str) -> Compare:
    model = CrossEncoder(name, device=device).float()
    return lambda check: model.predict(claims_of(check))


def our_reader(name: str, device: str) -> Compare:
    task = ReadingTask(Tokenizer.from_file(f"{name}/tokenizer.json"), WEIGHTS[FACTS_BASE])
    model = ReadingModel(TaskOnTorch(name, device, task))
    return lambda check: model.run([Exhibit(text, "", claim) for text, claim in claims_of(check)])


def checks_a_second(compare: Compare, callers: int, count: int) -> float:
    with ThreadPoolExecutor(callers) as pool:
        list(pool.map(compare, fresh_checks(min(count, 2 * callers + 8))))
        checks, started = fresh_checks(count), time.perf_counter()
        list(pool.map(compare, checks))
        return count / (time.perf_counter() - started)


def report(architecture: str, folder: str, device: str, count: int) -> None:
    save_random_model(architecture, folder)
    reads_pairs = ARCHITECTURES[architecture][4]
    if architecture == "reader":
        simple, batched, on_cpu = (
            plain_reader(folder, device),
            our_reader(folder, device),
            our_reader(folder, "cpu"),
        )
    else:
        simple, batched, on_cpu = (
            plain(folder, reads_pairs, device),
            ours(folder, reads_pairs, device),
            plain(folder, reads_pairs, "cpu"),
        )
    compared = fresh_checks(min(count, 8))
    gap = max(np.abs(np.subtract(batched(one), on_cpu(one))).max() for one in compared)
    baseline = checks_a_second(simple, 1, count)
    alone, together = (checks_a_second(batched, n, count) / baseline for n in (1, CALLERS))
    print(f"| {architecture} | {baseline:.1f} | {alone:.2f}x | {together:.2f}x | {gap:.2g} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("architectures", nargs="*", help=f"of {', '.join(ARCHITECTURES)}")
    parser.add_argument("--checks", type=int, default=2000)
    parser.add_argument("--device")
    options = parser.parse_args()
    if unknown := set(options.architectures) - set(ARCHITECTURES):
        parser.error(f"unknown architectures: {sorted(unknown)}")
    device = pick_device(options.device)
    transformers.logging.disable_progress_bar()
    print(f"On {torch.cuda.get_device_name(device) if 'cuda' in device else device}:\n")
    print(f"| model | plain checks a second | 1 caller | {CALLERS} | drift from float32 |")
    print("|---|---|---|---|---|")
    for architecture in options.architectures or ("reader", "minilm", "deberta-small"):
        with tempfile.TemporaryDirectory() as folder:
            report(architecture, folder, device, options.checks)


if __name__ == "__main__":
    main()
