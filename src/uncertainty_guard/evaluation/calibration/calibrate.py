"""From a labelled log to a certified threshold and its policy."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, fields, replace
from datetime import UTC, datetime
from typing import Any

import pandas as pd

from uncertainty_guard.core.errors import InputError, SettingsError
from uncertainty_guard.core.files import FilePaths
from uncertainty_guard.core.record import ScoringSetup
from uncertainty_guard.estimators.methods import require_method
from uncertainty_guard.evaluation.analysis.drift import score_spread
from uncertainty_guard.evaluation.analysis.metrics import Floats
from uncertainty_guard.evaluation.calibration import risk_control, setups
from uncertainty_guard.evaluation.calibration.error_curve import (
    MOST_FITTED,
    fingerprint,
    fit_error_curve,
)
from uncertainty_guard.evaluation.calibration.sampling_checks import (
    bias_warnings,
    one_row_a_prompt,
    repeated_labels,
)
from uncertainty_guard.evaluation.labels.join import Labelled, load_labelled
from uncertainty_guard.scoring.policy import Certificate, Policy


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
    """The number of distinct prompts whose draft has a label."""
    coverage: float | None = None
    """The share of the log's distinct prompts that the threshold accepts."""
    observed_error: float | None = None
    """The share of wrong drafts among the labelled ones that the threshold accepts."""
    certifiable: dict[str, float] | None = None
    """If not certified: the lowest `max_error` that these labels pass, and its `coverage`."""
    labels_needed: int | None = None
    """If not certified: about how many labels in all would do. None if no number would."""
    model_labelled: bool
    """Whether any draft was labelled by a judge or by matching."""
    labels: dict[str, Any]
    """Where the labels came from, and which were left out."""
    warnings: tuple[str, ...]
    policy: Policy | None = field(default=None, repr=False)

    def to_dict(self) -> dict[str, Any]:
        """The result without its policy, as a dict that is strict JSON."""
        plain = {f.name: getattr(self, f.name) for f in fields(self) if f.name != "policy"}
        return {**plain, "warnings": list(self.warnings), "summary": self.summary()}

    def to_frame(self) -> pd.DataFrame:
        """The result as one row, so that those for several targets stack with `pandas.concat`."""
        return pd.json_normalize({k: v for k, v in self.to_dict().items() if k != "labels"})

    def summary(self) -> str:
        """A few sentences on what was certified, or on what it would take."""
        labels = f"{self.labelled:,} {'model-labelled' if self.model_labelled else 'labelled'}"
        goal = f"at most {_percent(self.max_error)} wrong at {_percent(self.confidence)} confidence"
        if self.certified:
            return (
                f"Certified: accept a draft when {self.method} is at most {self.threshold}. That "
                f"keeps about {self.coverage:.0%} of drafts, with {goal}. Among the {labels} "
                f"prompts, {self.observed_error:.1%} of those that it accepts were wrong."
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
        else:
            sentences.append(
                "More labels are unlikely to help: even the most certain drafts are wrong too "
                "often, or have no score. Try other peers, another similarity or a looser target."
            )
        return " ".join(sentences)


def calibrate(
    logs: FilePaths,
    labels: FilePaths | None = None,
    *,
    max_error: float,
    confidence: float = 0.9,
    method: str | None = None,
    model: str | None = None,
) -> Calibration:
    """Find the loosest threshold at which at most `max_error` of accepted drafts are wrong.

    Returns a `Calibration`, which holds a policy if the labels certify a threshold. The guarantee
    needs the labelled drafts to be a random sample of your traffic, such as `label` draws. A
    repeated prompt counts once. A log that mixes settings raises `InputError`.

    `logs`: one or more log files, folders or globs.
    `labels`: CSV or JSON lines files with `id` and `correct`. The default is the log's own labels.
    `max_error`: the highest share of accepted drafts that may be wrong, such as 0.05.
    `confidence`: the chance with which the guarantee must hold.
    `method`: a logged score to use in place of the one that decided. Choose it without looking at
        its results on these labels.
    `model`: the name of the model behind recorded answers, so that the policy refuses any other.
    """
    for name, share in (("max_error", max_error), ("confidence", confidence)):
        if not isinstance(share, int | float) or not 1e-9 < share < 1:
            raise SettingsError(f"{name} is above 0 and below 1 (0.05 is 5%), not {share!r}.")
    data = load_labelled(logs, labels)
    if data.drafts.empty:
        raise InputError("Every record in the log was skipped, so there is no score to calibrate.")
    logged, settings, warnings = _settings(data, method, model)
    drafts = data.drafts.assign(score=setups.method_scores(data.log, data.drafts, settings.method))
    prompts = one_row_a_prompt(drafts)
    warnings += _label_warnings(data, prompts)
    labelled, spare = prompts.dropna(subset="correct"), prompts[prompts["correct"].isna()]
    tested = labelled.dropna(subset="score")
    rows = tested["score"].to_numpy(), (tested["correct"] == 0).to_numpy()
    spare_scores = spare["score"].dropna().to_numpy()
    result = Calibration(
        certified=False,
        method=settings.method,
        max_error=max_error,
        confidence=confidence,
        labelled=len(labelled),
        model_labelled=data.model_labelled,
        labels=data.summary(),
        warnings=(*data.warnings, *warnings),
    )
    found = risk_control.certify(*rows, spare_scores, max_error, confidence)
    if found is None:
        needed = risk_control.labels_needed(*rows, max_error, confidence)
        scored = len(tested) / len(labelled) if len(labelled) else 1
        return replace(
            result,
            certifiable=_certifiable(*rows, spare_scores, prompts["score"], result),
            labels_needed=math.ceil(needed / scored) if needed and scored else None,
        )
    if found.accepted == found.tested:
        loose = (
            "The model meets this target with no guard, so the threshold accepts every labelled "
            "draft, however disputed. Lower the target to have some routed."
        )
        result = replace(result, warnings=(*result.warnings, loose))
    fitted = tested.head(MOST_FITTED)
    policy = Policy(
        threshold=found.threshold,
        settings=settings,
        recorded=logged.model is None,
        certificate=_certificate(found, result, warnings),
        error_curve=fit_error_curve(fitted["score"].to_numpy(), 1 - fitted["correct"].to_numpy()),
        score_spread=score_spread(prompts["score"], found.threshold),
        fitted_prompts="".join(map(fingerprint, fitted["prompt_hash"])),
    )
    return replace(
        result,
        certified=True,
        threshold=found.threshold,
        coverage=float((prompts["score"] <= found.threshold).mean()),
        observed_error=float(1 - tested["correct"][tested["score"] <= found.threshold].mean()),
        policy=policy,
    )


def _settings(
    data: Labelled, method: str | None, model: str | None
) -> tuple[ScoringSetup, ScoringSetup, list[str]]:
    """The log's usual settings, the policy's, and what the user should know about them."""
    log, drafts = data.log, data.drafts
    method = None if method == "auto" else method
    warnings = setups.require_one_setup(log, drafts, any_method=method is not None)
    logged, decided = setups.usual_setup(log, drafts), setups.deciding_method(log, drafts)
    require_method(method or decided)
    if method and method != decided:
        if method not in log.scores:
            raise InputError(
                f"The log has no {method} scores. Run `score --method {method}` on it."
            )
        warnings.append(
            f"{method} did not decide in this log. The guarantee holds only if you chose it "
            "without looking at its results on these labels."
        )
    elif drafts["method"].nunique() > 1:
        warnings.append(
            f"The deciding method differs between records. A policy has one, so {decided} is "
            "used for all; records without it count as routed."
        )
    if logged.adaptive:
        _require_own_stopping(data, logged, method or decided)
    if model and logged.model not in (None, model):
        raise SettingsError(f"The log was made with the model {logged.model!r}, not {model!r}.")
    if not model and logged.model is None:
        warnings.append(
            "Recorded answers do not name their model, so a policy cannot refuse another one. "
            "Name it with --model."
        )
    return logged, replace(logged, method=method or decided, model=model or logged.model), warnings


def _require_own_stopping(data: Labelled, logged: ScoringSetup, method: str) -> None:
    """Refuse an adaptively sampled log unless `method` decided when its sampling stopped.

    A guard with the policy stops by that method, so scores made in another way do not speak for it.
    """
    scored = setups.method_scores(data.log, data.drafts, method).notna()
    if method not in (logged.stops_at or {}) or (data.drafts["method"][scored] != method).any():
        raise InputError(
            f"The log was sampled adaptively, and not always stopped by these {method} scores. "
            "Log with that method named, or without adaptive sampling."
        )


def _label_warnings(data: Labelled, prompts: pd.DataFrame) -> list[str]:
    warnings = bias_warnings(prompts)
    if skipped := len(data.log.rows) - len(data.drafts):
        warnings.append(f"Drafts that were skipped, which no threshold covers: {skipped:,}.")
    if repeats := repeated_labels(data.drafts):
        warnings.append(
            f"A repeated prompt counts once, by its first label. Repeats left out: {repeats:,}."
        )
    if data.model_labelled:
        warnings.append(
            "Some drafts are model-labelled, so the guarantee is about what those labels call "
            "wrong, and shares their mistakes."
        )
    if prompts["correct"].isna().all():
        warnings.append(
            "No draft has a label. `uncertainty-guard label` writes a sheet to fill in."
        )
    return warnings


def _certifiable(
    scores: Floats, wrong: Any, spare: Floats, everyone: pd.Series, asked: Calibration
) -> dict[str, float] | None:
    for target in [*(n / 1000 for n in range(1, 10)), *(n / 100 for n in range(1, 100))]:
        if target > asked.max_error and (
            found := risk_control.certify(scores, wrong, spare, target, asked.confidence)
        ):
            return {"max_error": target, "coverage": float((everyone <= found.threshold).mean())}
    return None


def _certificate(
    found: risk_control.Certified, result: Calibration, warnings: list[str]
) -> Certificate:
    return Certificate(
        max_error=result.max_error,
        confidence=result.confidence,
        labels=found.tested,
        accepted=found.accepted,
        errors=found.errors,
        p_value=found.p_value,
        model_labelled=result.model_labelled,
        label_sources=dict(list(result.labels["sources"].items())[:20]),
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        warnings=tuple(warnings),
    )


def _percent(share: float) -> str:
    return f"{share * 100:g}%"
