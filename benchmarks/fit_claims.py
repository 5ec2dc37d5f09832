"""Fits the weights in claims/weights.json, and prints how they do on rows that they never saw.

    python benchmarks/fit_claims.py --data FOLDER [--keep SIGNALS] [--write]

It reads two thirds of the groups. No weight may be negative, so more doubt in a signal never lowers
a score. A reply counts by its worst claim, and a claim counts too where wrong spans are marked.
"""

from __future__ import annotations

import argparse
import json
import sys
import zlib
from dataclasses import dataclass, replace
from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from claim_rows import WITH_CONTEXT, Labelled, read_labelled
from detection import table
from sklearn.metrics import roc_auc_score
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from uncertainty_guard.claims.checker import ClaimChecker
from uncertainty_guard.scoring.compare import Comparer
from uncertainty_guard.similarity.base import ClaimModels
from uncertainty_guard.similarity.catalog import resolve_similarity

Weights = dict[str, dict[str, float]]
FROM_A_MODEL = {"not_entailed", "contradiction", "suspicion"}
FOLDS = 3


@dataclass(frozen=True)
class Task:
    heads: dict[str, list[str]]
    """For each way of being wrong, the signals that it reads."""
    files: dict[str, float]
    """How much each file weighs. After a colon stands the witness that is taken away."""
    kept: tuple[str, float]
    """The scale is set so that one half accepts this share of this file's right replies that
    no rule marks."""
    penalty: float = 0.003
    steepness: float = 1.0
    """A strong penalty flattens the scale. This stretches it again, and changes no order."""


AGAINST_CONTEXT = Task(
    {
        "added": [
            *("lone_words", "missing_share", "far_from_passage", "not_entailed"),
            *("missing_value", "missing_name", "missing_item", "unread_value", "blank_field"),
        ],
        "changed": [
            *(
                "contradiction",
                "suspicion",
                "not_entailed",
                "differs",
                "rival_value",
                "rival_name",
                "flipped",
            ),
            *("reversal", "unread_value", "missing_name", "blank_field"),
        ],
    },
    {**dict.fromkeys(WITH_CONTEXT, 1.0), "rag_recent": 0.3, "rag_qa:peers": 0.5},
    ("rag_qa", 0.97),
)
AGAINST_ANSWERS = Task(
    {
        "unbacked": [
            *("lone_share", "rare_share", "lone_value", "lone_name", "rare_fact"),
            *("far_from_best", "far_from_all", "contradicted"),
        ]
    },
    {"wikibio": 1.0, "rag_qa:context": 1.0},
    ("rag_qa:context", 0.86),
    # wikibio has few rows.
    penalty=0.1,
    steepness=3.0,
)


def signals_of(row: Labelled, without: str, models: ClaimModels | None) -> list[dict[str, object]]:
    evidence = row.evidence
    if without == "peers":
        evidence = replace(evidence, peers={})
    if without == "context":
        evidence = replace(evidence, context=False, question=evidence.question.split("\n\n")[-1])
    checker = ClaimChecker(models, Comparer(resolve_similarity("jaccard"), evidence).texts)
    voices = [evidence.samples, *evidence.peers.values()]
    heard = checker.examine(
        checker.read(evidence), evidence, voices, [np.zeros(len(v)) for v in voices]
    )
    return [
        {**signals, "claim_is_wrong": row.is_wrong_at(segment.start, segment.end)}
        for one in heard
        for segment in [one.claim.segment]
        if (signals := one.inputs.context if evidence.context else one.inputs.others)
    ]


def claims_in(file: str, models: ClaimModels | None, options: argparse.Namespace) -> pd.DataFrame:
    label = f"{file.replace(':', '-without-')}-{'models' if models else 'words'}.json"
    if options.keep and (options.keep / label).exists():
        return pd.read_json(options.keep / label, dtype={"group": str})
    print(f"Reading {label}", file=sys.stderr, flush=True)
    name, _, without = file.partition(":")
    frame = pd.DataFrame(
        {**claim, "file": file, "row": f"{file} {n}", "group": row.group, "is_wrong": row.is_wrong}
        for n, row in enumerate(read_labelled(options.data, name))
        if not row.is_held_out
        for claim in signals_of(row, without, models)
    ).astype({"claim_is_wrong": float})
    if options.keep:
        options.keep.mkdir(parents=True, exist_ok=True)
        frame.to_json(options.keep / label)
    return frame


def balanced(labels: pd.Series, of_files: pd.Series, task: Task) -> torch.Tensor:
    """Right and wrong weigh the same within each file. What has no label weighs nothing."""
    counts = labels.groupby([of_files, labels]).transform("size")
    return torch.tensor((of_files.map(task.files) / counts).fillna(0).to_numpy())


def fit(claims: pd.DataFrame, task: Task, heads: dict[str, list[str]]) -> Weights:
    rows = claims.groupby("row", sort=False)
    row_of, replies = torch.tensor(rows.ngroup().to_numpy()), rows.first()
    by_reply = balanced(replies["is_wrong"], replies["file"], task)
    by_claim = balanced(claims["claim_is_wrong"], claims["file"], task)
    # Wrong claims are rare, and a reply has several chances to seem wrong.
    wrong_claims = torch.tensor(claims["claim_is_wrong"].fillna(0).to_numpy(float))
    by_claim *= 1 - 0.7 * wrong_claims
    wrong_replies = torch.tensor(replies["is_wrong"].to_numpy(float))
    inputs = [torch.tensor(claims[names].to_numpy(float)) for names in heads.values()]
    weights = [torch.full((one.shape[1],), 0.5, dtype=float, requires_grad=True) for one in inputs]
    biases = torch.full((len(heads),), -2.0, dtype=float, requires_grad=True)
    optimiser = torch.optim.LBFGS([*weights, biases], max_iter=150, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        optimiser.zero_grad()
        each = [x @ w.abs() + bias for x, w, bias in zip(inputs, weights, biases, strict=True)]
        logits = torch.logsumexp(torch.stack(each), 0)
        worst = torch.full_like(wrong_replies, -99).scatter_reduce(0, row_of, logits, "amax")
        total = cross_entropy(worst, wrong_replies, by_reply, reduction="sum")
        total += cross_entropy(logits, wrong_claims, by_claim, reduction="sum")
        total += task.penalty * sum((w**2).sum() for w in weights)
        total.backward()
        return total

    optimiser.step(loss)
    return {
        head: {"bias": bias.item(), **dict(zip(names, w.abs().tolist(), strict=True))}
        for (head, names), w, bias in zip(heads.items(), weights, biases, strict=True)
    }


def logits_of(claims: pd.DataFrame, weights: Weights) -> pd.Series:
    each = [claims.assign(bias=1.0)[list(w)] @ pd.Series(w) for w in weights.values()]
    return pd.Series(np.logaddexp.reduce(each), claims.index)


def by_reply(claims: pd.DataFrame, logits: pd.Series) -> pd.DataFrame:
    return claims.assign(logit=logits).groupby("row")[["logit", "is_wrong"]].max()


def auroc(claims: pd.DataFrame, logits: pd.Series) -> str:
    replies = by_reply(claims, logits)
    return f"{roc_auc_score(replies['is_wrong'], replies['logit']):.3f}"


def on_scale(weights: Weights, claims: pd.DataFrame, task: Task) -> Weights:
    name, share = task.kept
    right = claims[(claims["file"] == name) & ~claims["is_wrong"]]
    # What a rule marks is routed at any shift.
    is_marked = right.reindex(columns=["conflict", "absence"]).any(axis="columns")
    worst = by_reply(right, logits_of(right, weights).mask(is_marked, np.inf))["logit"]
    shift = worst[np.isfinite(worst)].quantile(share)
    print(f"\nRules route {np.isinf(worst).mean():.0%} of the right replies of {name}.")
    shifted = {head: {**w, "bias": w["bias"] - shift} for head, w in weights.items()}
    return {
        head: {name: rounded for name, v in w.items() if (rounded := round(task.steepness * v, 2))}
        for head, w in shifted.items()
    }


def fit_and_report(task: Task, models: ClaimModels | None, options: argparse.Namespace) -> Weights:
    claims = pd.concat([claims_in(file, models, options) for file in task.files], ignore_index=True)
    heads = {
        h: [n for n in names if models or n not in FROM_A_MODEL] for h, names in task.heads.items()
    }
    weights = fit(claims, task, heads)
    folds = claims["group"].map(lambda group: zlib.crc32(f"fold {group}".encode()) % FOLDS)
    unseen = pd.concat(
        logits_of(claims[folds == k], fit(claims[folds != k], task, heads)) for k in range(FOLDS)
    )
    results = []
    for file, own in claims.groupby("file", sort=False):
        # Files that share prompts are left out together.
        others = claims[~claims["group"].isin(own["group"])]
        logits = logits_of(own, weights), unseen, logits_of(own, fit(others, task, heads))
        results.append([file, own["row"].nunique(), *(auroc(own, one) for one in logits)])
    title = f"{' and '.join(heads)}, {'with models' if models else 'by words alone'}: AUROC"
    table(title, ("file", "rows", "fitted", "groups left out", "file left out"), results)
    return on_scale(weights, claims, task)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument(
        "--keep", type=Path, help="a folder where signals are saved and found again"
    )
    parser.add_argument("--device")
    parser.add_argument("--write", action="store_true", help="replace the built-in weights")
    options = parser.parse_args()
    kinds = {
        "with_models": resolve_similarity("default", options.device).claim_models,
        "words_alone": None,
    }
    fitted = {
        kind: fit_and_report(AGAINST_CONTEXT, models, options)
        | fit_and_report(AGAINST_ANSWERS, models, options)
        for kind, models in kinds.items()
    }
    print(text := json.dumps(fitted, indent=2))
    if options.write:
        Path(str(files("uncertainty_guard.claims") / "weights.json")).write_text(f"{text}\n")


if __name__ == "__main__":
    main()
