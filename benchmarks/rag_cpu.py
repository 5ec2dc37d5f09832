"""The processor time of a RAG check against a plain NLI pass, and how it grows with the context.

    OMP_NUM_THREADS=1 python benchmarks/rag_cpu.py --data FOLDER [--file rag_qa] [--rows 72]

The plain pass runs nli-deberta-v3-small in fp32 on each sentence against each 400-token window. A
reply's score there is that of its least entailed sentence.
"""

from __future__ import annotations

import argparse
import time
import tracemalloc
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from detection import table
from rag_rows import empty_the_caches, one_a_prompt
from sentence_transformers import CrossEncoder

from uncertainty_guard.core.evidence import Evidence
from uncertainty_guard.evaluation.analysis.metrics import auroc
from uncertainty_guard.scoring.adaptive import replay
from uncertainty_guard.scoring.compare import Comparer
from uncertainty_guard.scoring.scorer import Scorer
from uncertainty_guard.similarity.catalog import resolve_similarity
from uncertainty_guard.similarity.encoders.pinned import NLI_SMALL, REVISIONS
from uncertainty_guard.text.sentences import split_sentences

WINDOW = 400
GROWN = 8


def plain(model: CrossEncoder, evidence: Evidence) -> float:
    ids = model.tokenizer("\n".join(evidence.context), add_special_tokens=False)["input_ids"]
    windows = [model.tokenizer.decode(ids[at : at + WINDOW]) for at in range(0, len(ids), WINDOW)]
    sentences = split_sentences(evidence.draft.text)
    rows = model.predict([(w, s) for s in sentences for w in windows], apply_softmax=True)
    entailed = rows[:, model.model.config.label2id["entailment"]].reshape(len(sentences), -1)
    return float(1 - entailed.max(axis=1).min())


def context_first(scorer: Scorer, evidence: Evidence) -> float | None:
    comparer = Comparer(scorer.similarity, evidence)
    return scorer.score(replay(scorer, evidence, comparer)[0], comparer=comparer).score


def timed(score: Callable[[Evidence], float | None], evidence: Evidence) -> tuple[float, float]:
    empty_the_caches()
    started, found = time.process_time(), score(evidence)
    return time.process_time() - started, np.nan if found is None else found


def growth(scorer: Scorer, rows: list[Evidence]) -> np.ndarray:
    """Time and Python's peak memory, when nine other rows' passages are added to each context."""
    totals = np.zeros((2, 2))
    for number, row in enumerate(rows[:GROWN]):
        for place, count in enumerate((1, 10)):
            passages = tuple(text for one in rows[number : number + count] for text in one.context)
            evidence = replace(row, context=passages, peers={}, samples=())
            totals[place, 0] += timed(lambda one: scorer.score(one).score, evidence)[0]
            empty_the_caches()
            tracemalloc.start()
            scorer.score(evidence)
            totals[place, 1] += tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
    return totals[1] / totals[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--file", default="rag_qa")
    parser.add_argument("--rows", type=int, default=72)
    options, scorer = parser.parse_args(), Scorer(resolve_similarity("default"))
    rows = one_a_prompt(options.data, options.file)[: options.rows]
    scorer.warm_up(english_only=True)
    model = CrossEncoder(NLI_SMALL, revision=REVISIONS[NLI_SMALL], device="cpu").float()
    ways = {
        "plain NLI": partial(plain, model),
        "context first": partial(context_first, scorer),
        "every witness": lambda evidence: scorer.score(evidence).score,
    }
    found = np.array([[timed(way, row.evidence) for way in ways.values()] for row in rows])
    seconds, right = found[:, :, 0], [not row.is_wrong for row in rows]
    lines = (
        [
            name,
            f"{np.median(seconds[:, n]):.2f}",
            f"{seconds[:, n].sum() / seconds[:, 0].sum():.2f}x",
            f"{auroc(found[:, n, 1], right):.3f}",
        ]
        for n, name in enumerate(ways)
    )
    table(f"{len(rows)} rows", ("way", "median seconds", "time / plain", "AUROC"), lines)
    more_time, more_memory = growth(scorer, [row.evidence for row in rows])
    print(
        f"\nTen times the context takes {more_time:.1f}x the time and {more_memory:.1f}x the "
        f"memory."
    )


if __name__ == "__main__":
    main()
