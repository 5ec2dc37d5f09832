"""Other ways to run the `default` similarity's models on a CPU, against fp32.

    python benchmarks/cpu_paths.py --data FOLDER

A way may replace fp32 if no score moves by more than 0.01, nor the AUROC by more than 0.005.
"""

from __future__ import annotations

import argparse
import time
from pathlib import Path

import numpy as np
import torch
from detection_runs import labelled_rows

from uncertainty_guard.evaluation.analysis.metrics import auroc
from uncertainty_guard.scoring.scorer import Scorer
from uncertainty_guard.similarity.answers.neural.meaning import Meaning
from uncertainty_guard.similarity.answers.similarity import AnswerSimilarity
from uncertainty_guard.similarity.encoders.exports import on_onnx
from uncertainty_guard.similarity.encoders.models import Embedder, LocalModel, PairScorer
from uncertainty_guard.similarity.encoders.on_torch import OnTorch
from uncertainty_guard.similarity.encoders.pinned import MINILM, MULTILINGUAL, NLI_SMALL

WAYS = ("fp32", "bf16", "int8", "ONNX Runtime")
FILES = ("nq_gpt4", "nq_gemma2", "squad_flant5", "triviaqa_llama3")


def load(kind: type[LocalModel], name: str, way: str) -> LocalModel:
    if way == "ONNX Runtime":
        return kind(on_onnx(name, kind is PairScorer))
    runner = OnTorch.opened(name, "cpu", kind is PairScorer)
    if way == "bf16":
        runner.model.to(torch.bfloat16)
    elif way == "int8":
        torch.ao.quantization.quantize_dynamic(runner.model, {torch.nn.Linear}, inplace=True)
    runner.run(runner.probes)
    return kind(runner)


def scorer_for(way: str) -> Scorer:
    english, inference = load(Embedder, MINILM, way), load(PairScorer, NLI_SMALL, way)
    meaning = Meaning(lambda: english, lambda: Embedder.shared(MULTILINGUAL), lambda: inference)
    similarity = AnswerSimilarity("default", meaning)
    similarity.load()
    return Scorer(similarity, by_claims=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--rows", type=int, default=100, help="from each of four files")
    options = parser.parse_args()
    checks = [
        row.evidence()
        for name in FILES
        for _, row in labelled_rows(options.data / f"{name}.jsonl")[: options.rows]
    ]
    scorers = {way: scorer_for(way) for way in WAYS}
    unmeasured = scorer_for("fp32")
    scores, seconds = {way: [] for way in WAYS}, dict.fromkeys(WAYS, 0.0)
    for evidence in checks:
        # Once untimed, so that whichever way goes first does not fill the caches of words alone.
        unmeasured.score(evidence)
        for way, scorer in scorers.items():
            started = time.process_time()
            score = scorer.score(evidence).score
            seconds[way] += time.process_time() - started
            scores[way].append(np.nan if score is None else score)
    correct = [evidence.draft.correct for evidence in checks]
    found = {way: auroc(np.nan_to_num(scores[way], nan=2).tolist(), correct) for way in WAYS}
    print("| | time / fp32's | largest change of a score | changed by over 0.01 | AUROC |")
    print("|---|---|---|---|---|")
    for way in WAYS:
        gaps = np.nan_to_num(np.abs(np.subtract(scores[way], scores["fp32"])))
        print(
            f"| {way} | {seconds[way] / seconds['fp32']:.2f}x | {gaps.max():.3f} | "
            f"{(gaps > 0.01).sum()} of {len(gaps)} | {found[way]:.3f} |"
        )


if __name__ == "__main__":
    main()
