"""Certifies a threshold on labelled rows: on all of them, or on each segment's."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from uncertainty_guard.evaluation.analysis.metrics import Floats
from uncertainty_guard.evaluation.calibration import risk_control
from uncertainty_guard.evaluation.calibration.risk_control import Certified, Trial
from uncertainty_guard.evaluation.calibration.trimming import as_steps

_WORTH_A_GROUP_TEST = 2
"""With fewer labels a unit than this, the exact test on one draft of each is the stronger."""
_ROOM_FOR_ERRORS = 2
"""A segment is tested if it has this many times the fewest labels that could pass."""


@dataclass(frozen=True)
class Certifier:
    rows: pd.DataFrame
    """As `in_groups` gives them. Those that may not be tested have no label here."""
    confidence: float
    outcomes: pd.DataFrame | None = None
    """What `Trim` makes of the labelled rows, if that is what is certified."""

    @property
    def labelled(self) -> pd.DataFrame:
        return self.rows.dropna(subset="correct")

    @cached_property
    def trial(self) -> Trial:
        rows = self.labelled
        if len(rows) < _WORTH_A_GROUP_TEST * rows["unit"].nunique():
            rows = rows.drop_duplicates("unit")
            is_trimmed = rows.index.isin([] if self.outcomes is None else self.outcomes["row"])
            rows = rows[rows["score"].notna() | is_trimmed]
        wrong, groups = (rows["correct"] == 0).to_numpy(), pd.factorize(rows["unit"])[0]
        trial = Trial.of(rows["score"].to_numpy(float), wrong, groups)
        return (
            trial if self.outcomes is None else replace(trial, steps=as_steps(self.outcomes, rows))
        )

    @cached_property
    def _spare(self) -> Floats:
        others = self.rows["score"][~self.rows["unit"].isin(self.labelled["unit"])]
        return np.asarray(others.dropna(), dtype=float)

    def certify(self, max_error: float) -> Certified | None:
        found = risk_control.certify(self.trial, self._spare, max_error, self.confidence)
        # The test weighs groups equally, so it may pass while a few large ones break the target.
        if found and self.figures(found.threshold)["observed_error"] > max_error:
            return None
        return found

    def by_segment(self, max_error: float) -> dict[str, Certified | None]:
        """The segments with enough labels, which share the chance of failure equally."""
        sizes = (
            self.labelled.groupby("segment")["unit"]
            .nunique()
            .sort_values(ascending=False, kind="stable")
        )
        failure = 1 - self.confidence
        count = sum(
            size >= _ROOM_FOR_ERRORS * risk_control.fewest_labels(max_error, failure / number)
            for number, size in enumerate(sizes, start=1)
        )
        return {
            name: Certifier(
                self.rows[self.rows["segment"] == name], 1 - failure / count, self.outcomes
            ).certify(max_error)
            for name in sorted(sizes.index[:count])
        }

    def lowest_target(self, above: float) -> dict[str, float] | None:
        for target in [*(n / 1000 for n in range(1, 10)), *(n / 100 for n in range(1, 100))]:
            if target > above and (found := self.certify(target)):
                return {"max_error": target, "coverage": self.figures(found.threshold)["coverage"]}
        return None

    def labels_needed(self, max_error: float) -> int | None:
        """It goes by whole drafts, and counts each unit as one draft's worth of evidence."""
        labelled = self.labelled
        tested = labelled.dropna(subset="score")
        rows = tested["score"].to_numpy(), (tested["correct"] == 0).to_numpy()
        needed = risk_control.labels_needed(*rows, max_error, self.confidence)
        if labelled.empty or not needed or tested.empty:
            return needed if labelled.empty else None
        return math.ceil(needed * len(labelled) / int(tested["unit"].nunique()))

    def figures(self, thresholds: float | pd.Series) -> dict[str, float]:
        """What a threshold, or one for each row, delivers."""
        limits, labelled = pd.Series(thresholds, self.rows.index), self.labelled
        if self.outcomes is None:
            accepted = self.rows["score"] <= limits
            wrong = 1 - labelled["correct"][accepted[labelled.index]].mean()
            return {"coverage": float(accepted.mean()), "observed_error": float(wrong)}
        outcomes = self.outcomes
        reached = outcomes[outcomes["at"] <= outcomes["row"].map(limits)].sum()
        return {
            "coverage": float(reached["delivered"] / len(labelled)),
            "observed_error": float(reached["wrong"] / max(1, reached["delivered"])),
            "text_kept": float(reached["kept"] / max(1, labelled["characters"].sum())),
        }
