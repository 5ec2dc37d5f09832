"""Checks scored a second by 64 callers, against one plain sentence-transformers call a check.

    PYTHONPATH=src python benchmarks/gpu.py [--model FOLDER | --random ARCHITECTURE] [--compile]

It needs only torch and sentence-transformers. `--random` times an architecture with random weights.
"""

from __future__ import annotations

import argparse
import itertools
import random
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
import transformers
from answers import answer, question
from sentence_transformers import CrossEncoder, SentenceTransformer
from tokenizers import BertWordPieceTokenizer

from uncertainty_guard.similarity.encoders.devices import pick_device
from uncertainty_guard.similarity.encoders.models import Embedder, PairScorer
from uncertainty_guard.similarity.whole_text import Cosine, CrossEncoded

CALLERS = 64
ANSWERS_A_CHECK = 9
_DEBERTA = {
    "relative_attention": True,
    "position_buckets": 256,
    "pos_att_type": ["p2c", "c2p"],
    "share_att_key": True,
    "position_biased_input": False,
}
# The type, layers, width, heads, whether it reads pairs, and the rest of the config.
ARCHITECTURES = {
    "minilm": ("bert", 6, 384, 12, False, {}),
    "mpnet": ("mpnet", 12, 768, 12, False, {"max_position_embeddings": 514}),
    "roberta-large": ("roberta", 24, 1024, 16, True, {"max_position_embeddings": 514}),
    "deberta-small": ("deberta-v2", 6, 768, 12, True, _DEBERTA),
    "deberta-large": ("deberta-v2", 24, 1024, 16, True, _DEBERTA),
}
_numbers, _dice = itertools.count(), random.Random(0)

Check = list[str]
Compare = Callable[[Check], list[float]]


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


def ours(name: str, reads_pairs: bool, device: str, compiled: bool) -> Compare:
    local = (PairScorer if reads_pairs else Embedder).shared(name, device)
    if compiled:
        local.runner.model.transformers_model.compile(mode="reduce-overhead", dynamic=True)
    similarity = (CrossEncoded if reads_pairs else Cosine)(name, lambda: local)
    return lambda check: list(similarity.compare(pairs_of(check), "").values)


def checks_a_second(compare: Compare, callers: int, count: int) -> float:
    with ThreadPoolExecutor(callers) as pool:
        list(pool.map(compare, fresh_checks(min(count, 2 * callers + 8))))
        checks, started = fresh_checks(count), time.perf_counter()
        list(pool.map(compare, checks))
        return count / (time.perf_counter() - started)


def report(name: str, device: str, count: int, compiled: bool) -> None:
    kinds = transformers.AutoConfig.from_pretrained(name).architectures or ()
    reads_pairs = any(kind.endswith("ForSequenceClassification") for kind in kinds)
    batched, on_cpu = ours(name, reads_pairs, device, compiled), plain(name, reads_pairs, "cpu")
    gap = max(np.abs(np.subtract(batched(one), on_cpu(one))).max() for one in fresh_checks(8))
    baseline = checks_a_second(plain(name, reads_pairs, device), 1, count)
    print(f"On {torch.cuda.get_device_name(device) if 'cuda' in device else device}:")
    print(f"one plain call a check: {baseline:.1f} checks a second")
    for callers in (1, CALLERS):
        print(f"{callers} at once: {checks_a_second(batched, callers, count) / baseline:.2f}x")
    print(f"largest difference from fp32 on the CPU: {gap:.2g}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="sentence-transformers/all-MiniLM-L6-v2")
    parser.add_argument("--random", choices=ARCHITECTURES)
    parser.add_argument("--compile", action="store_true", help="torch.compile, with CUDA graphs")
    parser.add_argument("--checks", type=int, default=2000)
    parser.add_argument("--device")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if options.random:
            save_random_model(options.random, folder)
        name = folder if options.random else options.model
        report(name, pick_device(options.device), options.checks, options.compile)


if __name__ == "__main__":
    main()
