"""How well `auto` finds wrong replies, claims and calls, and what each witness adds.

    python benchmarks/claims.py --data FOLDER [--keep SCORES] [--similarity accurate] [--held-out]

Intervals resample whole groups. An unscored reply counts as the least certain, since it is routed.
"""

from __future__ import annotations

import argparse
import json
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from claim_rows import SHORT, WITH_CONTEXT, Labelled, read_labelled
from detection import table

from uncertainty_guard.core.evidence import Evidence
from uncertainty_guard.core.verdict import Verdict
from uncertainty_guard.estimators.methods import WHOLE_ANSWER_OF
from uncertainty_guard.evaluation.analysis.metrics import auroc
from uncertainty_guard.evaluation.logs.recorded import Row
from uncertainty_guard.scoring.scorer import Scorer
from uncertainty_guard.similarity.catalog import resolve_similarity

RESAMPLES = 500
CALLS = ("calls_single", "calls_parallel", "calls_live", "calls_irrelevant")
FILES = (*WITH_CONTEXT, "wikibio", "simpleqa_cs", *SHORT, *CALLS, "sql_spider", "code_humaneval")
WITNESSES: dict[str, Callable[[Evidence], Evidence]] = {
    "all": lambda evidence: evidence,
    "context alone": lambda evidence: replace(evidence, samples=(), peers={}),
    "context undeclared": lambda evidence: replace(evidence, context=None),
    "no context": lambda evidence: replace(
        evidence, context=False, question=evidence.question.rpartition("\n\n")[2]
    ),
    "no samples": lambda evidence: replace(evidence, samples=()),
    "no peers": lambda evidence: replace(evidence, peers={}),
}
ABLATIONS = {
    "rag_qa": ("context alone", "context undeclared", "no context"),
    "rag_summary": ("context alone",),
    "rag_recent": ("context alone",),
    "triviaqa_llama3": ("no samples", "no peers"),
    "nq_gemma2": ("no samples", "no peers"),
}


def judged(row: Labelled, witnesses: str, scorer: Scorer) -> dict[str, object]:
    start = time.process_time()
    verdict = scorer.score(WITNESSES[witnesses](row.evidence))
    if failed := [reason for reason in verdict.reasons if reason.code == "similarity_failed"]:
        raise SystemExit(failed[0].message)
    return {
        "seconds": time.process_time() - start,
        "group": row.group,
        "held_out": row.is_held_out,
        "wrong": row.is_wrong,
        "score": verdict.score,
        "whole": verdict.scores.get(WHOLE_ANSWER_OF.get(verdict.method, "")),
        "accepted": verdict.confident,
        "verdict": verdict.to_dict(),
        # What was taken for no claim counts too, with a score of 0.
        "claims": [(c["score"], row.is_wrong_at(c["start"], c["end"])) for c in verdict.claims],
    }


def scored(file: str, witnesses: str, scorer: Scorer, options: argparse.Namespace) -> pd.DataFrame:
    label = f"{options.similarity}-{file}-{witnesses}{'-held-out' * options.held_out}.json"
    if options.keep and (options.keep / label).exists():
        return pd.DataFrame(json.loads((options.keep / label).read_text()))
    print(f"Scoring {label}", file=sys.stderr, flush=True)
    scorer.warm_up(english_only=True)
    rows = [row for row in read_labelled(options.data, file) if row.is_held_out >= options.held_out]
    results = [judged(row, witnesses, scorer) for row in rows]
    if options.keep:
        options.keep.mkdir(parents=True, exist_ok=True)
        (options.keep / label).write_text(json.dumps(results))
    return pd.DataFrame(results)


def with_interval(rows: pd.DataFrame, column: str = "score") -> str:
    scores, right = rows[column].to_numpy(float), ~rows["wrong"].to_numpy(bool)
    groups = list(rows.reset_index().groupby("group").indices.values())
    draws = np.random.default_rng(0).integers(len(groups), size=(RESAMPLES, len(groups)))
    resampled = (np.concatenate([groups[n] for n in draw]) for draw in draws)
    low, high = np.nanpercentile([auroc(scores[r], right[r]) for r in resampled], [2.5, 97.5])
    return f"{auroc(scores, right):.3f} ({low:.2f}-{high:.2f})"


def by_claim(rows: pd.DataFrame) -> str:
    claims = pd.DataFrame(
        {"group": row.group, "score": score, "wrong": wrong}
        for row in rows.itertuples()
        for score, wrong in row.claims
        if wrong is not None
    )
    return with_interval(claims) if len(claims) else ""


def figures(rows: pd.DataFrame) -> list[object]:
    wrong, accepted = rows["wrong"], rows["accepted"]
    whole = f"{auroc(rows['whole'].to_numpy(float), ~wrong):.3f}" if rows["whole"].count() else ""
    shares = accepted[~wrong].mean(), wrong[accepted].mean(), wrong.mean()
    time_taken = f"{1000 * rows['seconds'].median():.0f}"
    return [
        len(rows),
        with_interval(rows),
        whole,
        by_claim(rows),
        *(f"{s:.1%}" for s in shares),
        time_taken,
    ]


def decision(verdict: Verdict) -> str:
    if any(reason.code == "declined" for reason in verdict.reasons):
        return "decline"
    return "accept" if verdict.confident else "withhold"


def support_cases(folder: Path, scorer: Scorer) -> Iterator[tuple[str, str, str]]:
    for case in map(json.loads, (folder / "support_cases.jsonl").read_text("utf-8").splitlines()):
        yield case["id"], case["want"], decision(scorer.score(Row.model_validate(case).evidence()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--files", nargs="+", default=FILES)
    parser.add_argument("--similarity", default="default")
    parser.add_argument("--device")
    parser.add_argument("--held-out", action="store_true", help="only the third that is held out")
    parser.add_argument("--witnesses", nargs="+", choices=WITNESSES, help="in place of the usual")
    parser.add_argument("--keep", type=Path, help="a folder where scores are saved and found again")
    options = parser.parse_args()
    scorer = Scorer(resolve_similarity(options.similarity, options.device))
    runs = {
        (file, witnesses): scored(file, witnesses, scorer, options)
        for file in options.files
        for witnesses in options.witnesses or ("all", *ABLATIONS.get(file, ()))
    }
    header = ("file", "witnesses", "rows", "AUROC", "whole answers", "by claim", "right kept")
    header += ("wrong among accepted", "wrong unguarded", "median CPU ms")
    table("All rows", header, ([*run, *figures(rows)] for run, rows in runs.items()))
    held_out = ([*run, *figures(rows[rows["held_out"]])] for run, rows in runs.items())
    table("The third of the groups that was held out", header, held_out)
    if short := [runs[file, "all"] for file in SHORT if (file, "all") in runs]:
        mean = np.mean([auroc(rows["score"].to_numpy(float), ~rows["wrong"]) for rows in short])
        print(f"\nThe mean AUROC of {len(short)} short-answer files is {mean:.4f}.")
    cases = list(support_cases(options.data, scorer))
    missed = [case for case in cases if case[1] != case[2]]
    print(f"\n{len(cases) - len(missed)} of {len(cases)} support cases are decided as wanted.")
    table("The others", ("case", "wanted", "decided"), missed)


if __name__ == "__main__":
    main()
