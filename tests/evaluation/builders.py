"""Logs with chosen scores and labels, written as the guard writes them."""

import csv
import json
from dataclasses import replace

import numpy as np

from uncertainty_guard.cli import main
from uncertainty_guard.core.evidence import Answer, Evidence
from uncertainty_guard.core.record import SCORING_REVISION, Record, ScoringSetup, prompt_hash
from uncertainty_guard.core.verdict import Verdict

SETTINGS = ScoringSetup(
    "small",
    ("a", "b"),
    2,
    2,
    "auto",
    "jaccard",
    sample_temperature=1.0,
    model_ids={"model": "small", "a": "a", "b": "b"},
    ignore_fields=(),
    similarity_id="python:1",
    scoring_revision=SCORING_REVISION,
)
THRESHOLD = 0.5


def record(
    number,
    score=0.1,
    correct=None,
    *,
    question=None,
    draft="Oslo",
    peers=None,
    settings=SETTINGS,
    verdict=None,
    **rest,
):
    """A record as a dictionary. `verdict` holds keys to replace in its verdict."""
    evidence = Evidence(
        question=question or f"Question {number}?",
        draft=Answer(draft),
        samples=(Answer("Oslo"), Answer("Bergen")),
        peers=peers or {name: (Answer("Oslo"),) for name in settings.peers},
    )
    judged = Verdict(
        id=f"v{number}",
        status="unscored" if score is None else "scored",
        score=score,
        method="draft_tu",
        threshold=THRESHOLD,
        similarity=settings.similarity,
        action="accept" if score is not None and score <= THRESHOLD else "abstain",
    )
    whole = Record(
        settings=settings,
        prompt_hash=prompt_hash(evidence),
        evidence=evidence,
        verdict=judged,
        correct=correct,
    )
    data = json.loads(replace(whole, **rest).to_line())
    data["verdict"] |= verdict or {}
    return data


def write_log(path, records):
    path.write_text("".join(f"{json.dumps(one)}\n" for one in records), encoding="utf-8")
    return path


def traffic(size, seed=0, first=0, **options):
    """Scores are uniform, and the chance of a wrong draft is the cube of the score."""
    random = np.random.default_rng(seed)
    return [
        record(number, float(score), bool(random.random() > score**3), **options)
        for number, score in enumerate(random.random(size), start=first)
    ]


def write_labels(path, rows, header=("id", "correct")):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def read_csv(path):
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def scored(folder, rows, *options, name="log"):
    """Recorded rows, run through `score` with a similarity that loads no model."""
    source, log = write_log(folder / f"{name}-rows.jsonl", rows), folder / f"{name}.jsonl"
    assert main(["score", str(source), "-o", str(log), "--similarity", "jaccard", *options]) == 0
    return log
