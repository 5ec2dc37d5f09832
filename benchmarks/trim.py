"""What the ladder `[Trim(), Abstain()]` delivers, judged by the spans that were marked as wrong.

    python benchmarks/trim.py --data FOLDER [--keep SCORES] [--device onnx]

`--keep` shares its scores with claims.py. A right sentence is one that overlaps no wrong span.
"""

from __future__ import annotations

import argparse
from collections import Counter
from pathlib import Path

import pandas as pd
from claim_rows import Labelled, read_labelled
from claims import scored
from detection import table

from uncertainty_guard import Verdict
from uncertainty_guard.core.verdict import Reason
from uncertainty_guard.scoring.scorer import Scorer
from uncertainty_guard.scoring.trimmed import trimmed
from uncertainty_guard.similarity.catalog import resolve_similarity
from uncertainty_guard.text.sentences import sentence_spans


def delivered(row: Labelled, verdict: Verdict, trims: bool) -> dict[str, object]:
    sentences = sentence_spans(row.evidence.draft.text)
    kept, outcome = sentences * verdict.confident, "accepted" if verdict.confident else "withheld"
    if trims and not verdict.confident:
        found = trimmed(verdict, row.evidence)
        if isinstance(found, Reason):
            outcome = found.message
        else:
            spans = [(claim["start"], claim["end"]) for claim in found.claims if claim["delivered"]]
            kept = [
                (a, b) for a, b in sentences if any(a < end and start < b for start, end in spans)
            ]
            outcome = "trimmed"
    return {
        "outcome": outcome,
        "held_out": row.is_held_out,
        "answered": bool(kept),
        "right": sum(not row.is_wrong_at(*one) for one in sentences),
        "right_kept": sum(not row.is_wrong_at(*one) for one in kept),
        "wrong": any(row.is_wrong_at(*one) for one in kept),
        "wrong_unguarded": bool(row.wrong_spans),
    }


def figures(rows: pd.DataFrame) -> list[object]:
    shares = (
        rows["answered"].mean(),
        rows["right_kept"].sum() / rows["right"].sum(),
        rows["wrong"].sum() / rows["answered"].sum(),
        rows["wrong_unguarded"].mean(),
    )
    return [len(rows), *(f"{share:.1%}" for share in shares)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--files", nargs="+", default=("rag_qa", "rag_summary"))
    parser.add_argument("--device")
    parser.add_argument("--keep", type=Path, help="a folder where scores are saved and found again")
    options = parser.parse_args(namespace=argparse.Namespace(held_out=False, similarity="default"))
    scorer, results = Scorer(resolve_similarity("default", options.device)), []
    for file in options.files:
        verdicts = map(Verdict.from_dict, scored(file, "all", scorer, options)["verdict"])
        pairs = list(zip(read_labelled(options.data, file), verdicts, strict=True))
        for ladder, trims in (("Abstain", False), ("Trim, Abstain", True)):
            rows = pd.DataFrame(delivered(*pair, trims) for pair in pairs)
            results.append([file, ladder, "all", *figures(rows)])
            results.append([file, ladder, "held out", *figures(rows[rows["held_out"]])])
        table(f"Outcomes in {file}", ("outcome", "rows"), Counter(rows["outcome"]).most_common())
    header = ("file", "ladder", "groups", "rows", "answered", "right sentences kept")
    table("Delivered", (*header, "wrong among delivered", "wrong unguarded"), results)


if __name__ == "__main__":
    main()
