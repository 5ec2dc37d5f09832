"""The result of `calibrate`, as figures and in words."""

from __future__ import annotations

from dataclasses import dataclass, field, fields
from typing import Any

import pandas as pd

from uncertainty_guard.scoring.policy import Policy

_MOST_SEGMENTS = 50
_NOTABLE_GAIN = 0.02


@dataclass(frozen=True, kw_only=True)
class Calibration:
    """The result of `calibrate`: a certified threshold and its policy, or why there is none.

    If `certified` is true, `policy.save(path)` writes the file that a guard's `policy` takes, and
    `threshold`, `coverage` and `observed_error` describe it. If not, those four are None, and
    `certifiable` and `labels_needed` say what would pass. That is an ordinary result, not an error.

    `summary()` says all this in words. Read `warnings` before you rely on the result.
    """

    certified: bool
    threshold: float | None = None
    method: str
    max_error: float
    confidence: float
    labelled: int
    """The number of labelled drafts. A repeated prompt counts once, unless it is in a group."""
    coverage: float | None = None
    """The share of distinct prompts that the threshold accepts, or lets `Trim` deliver."""
    observed_error: float | None = None
    """The share of wrong drafts among the labelled ones that the threshold accepts."""
    certifiable: dict[str, float] | None = None
    """If not certified: the lowest `max_error` that these labels pass, and its `coverage`."""
    labels_needed: int | None = None
    """If not certified: about how many labels in all would do. None if no number would."""
    fitting: dict[str, Any] | None = None
    """If no number would: the AUROC that a score fitted on all these labels would gain."""
    model_labelled: bool
    """Whether any draft was labelled by a judge or by matching."""
    labels: dict[str, Any]
    """Where the labels came from, and which were left out."""
    warnings: tuple[str, ...]
    text_kept: float | None = None
    """With `claims`: the share of the labelled drafts' characters that is delivered."""
    fit: dict[str, Any] | None = None
    """With `fit`: whether the fitted score is `used`, and both scores' AUROC on unseen rows."""
    segments: tuple[dict[str, Any], ...] = ()
    """With `by`: each segment's `labelled` drafts, `threshold` and `status`."""
    policy: Policy | None = field(default=None, repr=False)

    def to_dict(self) -> dict[str, Any]:
        """The result without its policy, as a dict that is strict JSON."""
        plain = {f.name: getattr(self, f.name) for f in fields(self) if f.name != "policy"}
        return {
            **plain,
            "warnings": list(self.warnings),
            "segments": list(self.segments),
            "summary": self.summary(),
        }

    def to_frame(self) -> pd.DataFrame:
        """The result as one row, so that those for several targets stack with `pandas.concat`."""
        return pd.json_normalize(
            {k: v for k, v in self.to_dict().items() if k not in ("labels", "segments")}
        )

    def summary(self) -> str:
        """A few sentences on what was certified, or on what it would take."""
        labels = f"{self.labelled:,} {'model-labelled' if self.model_labelled else 'labelled'}"
        goal = f"at most {_percent(self.max_error)} wrong at {_percent(self.confidence)} confidence"
        outcome = self._certified(labels, goal) if self.certified else self._refused(labels, goal)
        return "\n".join(
            [outcome, *self._of_the_fit(), *map(_of_a_segment, self.segments[:_MOST_SEGMENTS])]
        )

    def _certified(self, labels: str, goal: str) -> str:
        limit = "its segment's threshold" if self.segments else self.threshold
        rule = f"Certified: accept a draft when {self.method} is at most {limit}"
        goal += " in each certified segment" * bool(self.segments)
        if self.text_kept is None:
            return (
                f"{rule}. That keeps about {self.coverage:.0%} of drafts, with {goal}. Among the "
                f"{labels} prompts, {self.observed_error:.1%} of those that it accepts were wrong."
            )
        return (
            f"{rule}, or else trim the claims above that. That delivers about {self.coverage:.0%} "
            f"of replies and {self.text_kept:.0%} of the text, with {goal}. Among the {labels} "
            f"drafts, {self.observed_error:.1%} of the replies delivered held a wrong claim."
        )

    def _refused(self, labels: str, goal: str) -> str:
        if self.segments:
            return (
                f"Not certified: among {labels} prompts, no segment shows a threshold with {goal}."
            )
        sentences = [f"Not certified: {labels} prompts do not show a threshold with {goal}."]
        if self.certifiable:
            sentences.append(
                f"They can certify at most {_percent(self.certifiable['max_error'])} wrong, "
                f"keeping about {self.certifiable['coverage']:.0%} of drafts."
            )
        if self.labels_needed:
            sentences.append(
                f"At the error rates seen so far, about {self.labels_needed:,} labels in all "
                "are needed."
            )
        elif self.fitting and self.fitting["gain"] > _NOTABLE_GAIN:
            sentences.append(
                f"A fitted score would lift the AUROC from {self.fitting['built_in_auroc']:.2f} to "
                f"{self.fitting['fitted_auroc']:.2f}, so --fit with more labels may help."
            )
        else:
            sentences.append(
                "More labels are unlikely to help: even the most certain drafts are wrong too "
                "often, or have no score. Try a judge, other peers or a looser target."
            )
        return " ".join(sentences)

    def _of_the_fit(self) -> list[str]:
        if not self.fit:
            return []
        rows = f"{self.fit['rows']:,} drafts that were set aside for fitting"
        if self.fit["fitted_auroc"] is None:
            return [f"The built-in score is kept: the {rows} have too few right or wrong ones."]
        choice = "fitted score is used" if self.fit["used"] else "built-in score is kept"
        return [
            f"The {choice}. In cross-validation on the {rows}, the AUROC was "
            f"{self.fit['built_in_auroc']:.3f} built in and {self.fit['fitted_auroc']:.3f} fitted."
        ]


def _of_a_segment(segment: dict[str, Any]) -> str:
    outcome = {
        "certified": f"certified at {segment['threshold']}",
        "failed": "not certified, so none of its drafts is accepted",
        "fallback": "not tested, so the strictest certified threshold decides, with no guarantee",
    }
    if segment["threshold"] is None:
        outcome["fallback"] = "not tested, and none is accepted, as it may belong to a failed one"
    name = "Any other segment" if segment["segment"] is None else f"{segment['segment']!r:.80}"
    return f"{name} ({segment['labelled']:,} labels): {outcome[segment['status']]}."


def _percent(share: float) -> str:
    return f"{share * 100:g}%"
