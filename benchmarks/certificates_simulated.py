"""How often `--fit`, `--claims` and `--by` break their target, where the true error is known.

    python benchmarks/certificates_simulated.py [--trials 200]

A large made-up log stands for all traffic. Each trial runs `calibrate` on a random part of it, and
applies the policy to the whole. The drafts of a group share most of their luck.
"""

from __future__ import annotations

import argparse
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.stats import norm

from uncertainty_guard import Policy, Verdict
from uncertainty_guard.core.evidence import Answer, Evidence
from uncertainty_guard.core.record import SCORING_REVISION, Record, ScoringSetup
from uncertainty_guard.evaluation import calibrate
from uncertainty_guard.evaluation.analysis.traffic import segments_in
from uncertainty_guard.evaluation.calibration.fit import read_inputs
from uncertainty_guard.evaluation.calibration.trimming import trim_outcomes
from uncertainty_guard.evaluation.labels.join import load_labelled
from uncertainty_guard.scoring.measures import REFUTED

MAX_ERROR, CONFIDENCE = 0.2, 0.9
SETTINGS = ScoringSetup(
    "model", ("good", "noisy"), 0, 1, "claim_tu", "jaccard", scoring_revision=SCORING_REVISION
)
SENTENCES = ("Parcels arrive on Monday.", "Refunds take five days.", "Labels come with orders.")
RISK_BY_SEGMENT = {"a": 0.6, "b": 0.9, "c": 1.4}
OPTIONS = {
    "plain": {},
    "--fit": {"fit": True},
    "--claims": {"claims": True},
    "--by": {"by": "desk"},
}


def written(groups: Iterable[list[str]], path: Path) -> Path:
    path.write_text("".join(line for group in groups for line in group), encoding="utf-8")
    return path


def drafts(number: int, size: int, random: np.random.Generator) -> Iterator[Record]:
    """One group. A claim's risk rises with its score, and with the good peer's distance."""
    desk, shared = random.choice(list(RISK_BY_SEGMENT)), random.normal(size=(2, len(SENTENCES)))
    text = " ".join(SENTENCES)
    spans = [(text.index(one), text.index(one) + len(one)) for one in SENTENCES]
    for member in range(size):
        scores, luck = norm.cdf(0.9 * shared + 0.19**0.5 * random.normal(size=shared.shape))
        scores, (good, noisy) = scores**3, random.random(2)
        is_wrong = luck < RISK_BY_SEGMENT[desk] * (0.03 + 0.3 * scores) * 2 * good
        claims = tuple(
            {
                "start": start,
                "end": end,
                "score": score,
                "status": "supported",
                "kind": "claim",
                "role": "detail" if start else "answer",
            }
            for (start, end), score in zip(spans, scores, strict=True)
        )
        verdict = Verdict(
            f"{number}-{member}", "scored", scores.max(), "claim_tu", 0.3, "jaccard", "accept"
        )
        yield Record(
            settings=SETTINGS,
            prompt_hash=verdict.id,
            evidence=Evidence("When do parcels arrive?", Answer(text)),
            verdict=replace(
                verdict, claims=claims, measures={"peer:good": good, "peer:noisy": noisy}
            ),
            metadata={"desk": str(desk)},
            group=str(number) if size > 1 else None,
            correct=not is_wrong.any(),
            wrong_spans=tuple(span for span, wrong in zip(spans, is_wrong, strict=True) if wrong),
        )


class World:
    def __init__(self, groups: int, size: int, folder: Path) -> None:
        self._random, self._seen = np.random.default_rng(size), folder / "seen.jsonl"
        self.groups: list[list[str]] = [
            [one.to_line().decode() for one in drafts(n, size, self._random)] for n in range(groups)
        ]
        data = load_labelled(written(self.groups, folder / "all.jsonl"), None)
        self._rows = data.drafts.assign(segment=segments_in(data.drafts, "desk"))
        inputs = read_inputs(data.log, self._rows["score"])
        self._inputs = [row.dropna().to_dict() for _, row in inputs.iterrows()]
        self._trimmed = trim_outcomes(data.log, self._rows)

    def trial(self, count: int, **options: object) -> tuple[float, bool]:
        """The share that is delivered, and whether the target is broken."""
        drawn = self._random.choice(len(self.groups), count, replace=False)
        seen = written((self.groups[n] for n in drawn), self._seen)
        policy = calibrate(seen, max_error=MAX_ERROR, confidence=CONFIDENCE, **options).policy
        return self._truth(policy) if policy else (0.0, False)

    def _truth(self, policy: Policy) -> tuple[float, bool]:
        rows = self._rows
        if policy.trims:
            reached = self._trimmed[self._trimmed["at"] <= policy.threshold].sum()
            return reached["delivered"] / len(rows), reached["wrong"] > MAX_ERROR * reached[
                "delivered"
            ]
        scores = rows["score"]
        if fitted := policy.fitted:
            scores = pd.Series([np.nan if REFUTED in x else fitted.of(x) for x in self._inputs])
        accepted = rows[scores <= rows["segment"].map(policy.threshold_for)]
        errors = [1 - accepted["correct"].mean()]
        if policy.segments:
            by_segment = 1 - accepted.groupby("segment")["correct"].mean()
            errors = by_segment.reindex(list(policy.segments.tested)).dropna()
        return len(accepted) / len(rows), any(error > MAX_ERROR for error in errors)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--trials", type=int, default=200)
    trials = parser.parse_args().trials
    print(
        "| drafts a group | groups labelled | certificate | delivered | target broken "
        "|\n|---|---|---|---|---|"
    )
    for size, count, groups in ((1, 600, 12_000), (3, 300, 6_000)):
        with TemporaryDirectory() as folder:
            world = World(groups, size, Path(folder))
            for name, options in OPTIONS.items():
                kept, broken = np.mean(
                    [world.trial(count, **options) for _ in range(trials)], axis=0
                )
                print(f"| {size} | {count} | {name} | {kept:.1%} | {broken:.1%} |", flush=True)


if __name__ == "__main__":
    main()
