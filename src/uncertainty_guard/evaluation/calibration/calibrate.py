"""From a labelled log to a certified threshold and its policy."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import astuple, replace
from datetime import UTC, datetime
from typing import Any

import pandas as pd

from uncertainty_guard.core.errors import InputError, SettingsError
from uncertainty_guard.core.files import FilePaths
from uncertainty_guard.core.record import SCORING_REVISION, ScoringSetup
from uncertainty_guard.estimators.methods import CLAIM_METHODS, require_method
from uncertainty_guard.evaluation.analysis.fitting import fitting_gain
from uncertainty_guard.evaluation.analysis.traffic import segments_in
from uncertainty_guard.evaluation.calibration import fit as fitting
from uncertainty_guard.evaluation.calibration import setups
from uncertainty_guard.evaluation.calibration.certifier import Certifier
from uncertainty_guard.evaluation.calibration.curves import (
    MOST_FITTED,
    fingerprint,
    fit_error_curve,
    score_spread,
)
from uncertainty_guard.evaluation.calibration.fit import Fit
from uncertainty_guard.evaluation.calibration.result import Calibration
from uncertainty_guard.evaluation.calibration.risk_control import Certified
from uncertainty_guard.evaluation.calibration.sampling_checks import bias_warnings, in_groups
from uncertainty_guard.evaluation.calibration.trimming import trim_outcomes
from uncertainty_guard.evaluation.labels.join import Labelled, load_labelled
from uncertainty_guard.evaluation.logs.frames import Log
from uncertainty_guard.scoring.fitted import FITTED
from uncertainty_guard.scoring.policy import (
    ACCEPTS_NOTHING,
    Certificate,
    Policy,
    Segments,
    TestedSegment,
    rests_on_judge,
)


def calibrate(
    logs: FilePaths,
    labels: FilePaths | None = None,
    *,
    max_error: float,
    confidence: float = 0.9,
    method: str | None = None,
    model: str | None = None,
    fit: bool = False,
    claims: bool = False,
    by: str | None = None,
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
    `fit`: learn a score from half of the labels, and certify it on the other half.
    `claims`: certify the replies that `Trim` delivers, whole or trimmed.
    `by`: a metadata key, or "tags". Each of its values with enough labels gets its own threshold.
    """
    for name, share in (("max_error", max_error), ("confidence", confidence)):
        if not isinstance(share, int | float) or not 1e-9 < share < 1:
            raise SettingsError(f"{name} is above 0 and below 1 (0.05 is 5%), not {share!r}.")
    data = load_labelled(logs, labels)
    data = _as_built_in(data)
    if data.drafts.empty:
        raise InputError("Every record in the log was skipped, so there is no score to calibrate.")
    logged, settings, warnings = _settings(data, method, model)
    if claims and settings.method not in CLAIM_METHODS:
        raise InputError(
            f"--claims needs claim scores, and {settings.method} compares whole answers. Run the "
            f"log through `score` first."
        )
    fixes_method, is_judged = not rests_on_judge(settings), settings.judge is not None
    drafts = data.drafts.assign(
        score=setups.scores_under(data.log, data.drafts, settings.method, fixes_method, is_judged)
    )
    if (claims or fit) and fixes_method:
        _require_claims_of(settings.method, drafts)
    rows = in_groups(drafts.assign(segment=segments_in(drafts, by) if by else None))
    warnings += _label_warnings(data, rows, claims)
    labelled = int(rows["correct"].count())
    as_logged = rows = rows.assign(is_refuted=False)
    learnt, rows = _fit_on_half(data.log, rows) if fit else (None, rows)
    fitted = learnt.score if learnt else None
    outcomes = trim_outcomes(data.log, rows.dropna(subset="correct"), fitted) if claims else None
    certifier = Certifier(
        rows.assign(score=rows["score"].mask(rows["is_refuted"])), confidence, outcomes
    )
    tested = certifier.by_segment(max_error) if by else {"": certifier.certify(max_error)}
    passed = [found for found in tested.values() if found]
    threshold = min((found.threshold for found in passed), default=None)
    result = Calibration(
        certified=False,
        method=FITTED if fitted else settings.method,
        max_error=max_error,
        confidence=confidence,
        labelled=labelled,
        model_labelled=data.model_labelled,
        labels=data.summary(),
        warnings=(*data.warnings, *warnings),
        fit=learnt.to_dict() if learnt else None,
        segments=_segments(certifier.labelled, tested) if by else (),
    )
    if threshold is None:
        return result if by else _with_advice(result, certifier, data.log, as_logged)
    if any(found.accepted == found.tested for found in passed) and not (claims or by):
        loose = (
            "The model meets this target with no guard, so the threshold accepts every labelled "
            "draft, however disputed. Lower the target to have some routed."
        )
        result = replace(result, warnings=(*result.warnings, loose))
    curved = rows.dropna(subset=["correct", "score"]).head(MOST_FITTED)
    policy = Policy(
        threshold=threshold,
        settings=settings,
        recorded=logged.model is None,
        certificate=_certificate(passed, result, warnings),
        error_curve=fit_error_curve(curved["score"].to_numpy(), 1 - curved["correct"].to_numpy()),
        score_spread=score_spread(rows["score"], threshold),
        fitted_prompts="".join(map(fingerprint, curved["prompt_hash"])),
        fitted=fitted,
        trims=claims,
        segments=Segments(by, {name: _as_tested(one) for name, one in tested.items()})
        if by
        else None,
    )
    figures: dict[str, Any] = certifier.figures(rows["segment"].map(policy.threshold_for))
    policy = policy.from_old_scale()
    segments = [
        one | {"threshold": _unless_nothing(policy.threshold_for(one["segment"]))}
        for one in result.segments
    ]
    return replace(
        result,
        certified=True,
        threshold=policy.threshold,
        policy=policy,
        segments=tuple(segments),
        **figures,
    )


def _unless_nothing(threshold: float) -> float | None:
    return None if threshold == ACCEPTS_NOTHING else threshold


def _as_built_in(data: Labelled) -> Labelled:
    """A fitted score belongs to its own policy, so a new one starts from the built-in score."""
    rows = data.log.rows.assign(method=data.log.rows["built_in_method"])
    return replace(data, log=replace(data.log, rows=rows))


def _fit_on_half(log: Log, rows: pd.DataFrame) -> tuple[Fit, pd.DataFrame]:
    """The fit, and the rows with its scores and without the labels that it has seen."""
    units = rows["unit"][rows["correct"].notna()].unique()
    is_spent = rows["unit"].isin(units[: len(units) // 2])
    seen = rows[is_spent].dropna(subset="correct").head(fitting.MOST_ROWS)
    found = fitting.fit(fitting.read_inputs(log, seen["score"]), seen)
    if found.score:
        scores, is_refuted = fitting.fitted_scores(log, rows["score"], found.score)
        rows = rows.assign(score=scores, is_refuted=is_refuted)
    return found, rows.assign(correct=rows["correct"].mask(is_spent))


def _with_advice(
    result: Calibration, certifier: Certifier, log: Log, as_logged: pd.DataFrame
) -> Calibration:
    needed = certifier.labels_needed(result.max_error)
    return replace(
        result,
        certifiable=certifier.lowest_target(above=result.max_error),
        labels_needed=needed and needed * (2 if result.fit else 1),
        fitting=None if needed else fitting_gain(log, as_logged),
    )


def _segments(
    labelled: pd.DataFrame, tested: Mapping[str, Certified | None]
) -> tuple[dict[str, Any], ...]:
    """Those that were tested, then all others as one with no name. A policy adds the thresholds."""
    sizes = labelled["segment"].value_counts()
    own = [
        {
            "segment": name,
            "labelled": int(sizes[name]),
            "threshold": None,
            "status": "certified" if found else "failed",
        }
        for name, found in tested.items()
    ]
    left = int((~labelled["segment"].isin(list(tested))).sum())
    return (*own, {"segment": None, "labelled": left, "threshold": None, "status": "fallback"})


def _as_tested(found: Certified | None) -> TestedSegment:
    return TestedSegment(*astuple(found)) if found else TestedSegment(ACCEPTS_NOTHING)


def _require_claims_of(method: str, drafts: pd.DataFrame) -> None:
    """A record has the claims and the inputs of the method that decided, and of no other."""
    if (drafts["method"][drafts["score"].notna()] != method).any():
        raise InputError(f"{method} did not always decide. Run `score --method {method}` first.")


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
    elif drafts["method"].nunique() > 1 and not rests_on_judge(logged):
        warnings.append(
            f"The deciding method differs between records. A policy has one, so {decided} is "
            "used for all; records without it count as routed."
        )
    if logged.scoring_revision != SCORING_REVISION:
        warnings.append(
            f"The log has scoring revision {logged.scoring_revision}, and this release has "
            f"{SCORING_REVISION}, so a guard will treat its policy as stale. Run the log through "
            "`score` first."
        )
    if drafts["unmet"].any():
        warnings.append(
            "Thresholds of other methods routed some of these drafts. A policy has one threshold, "
            "so those drafts count by their own score."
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
    settings = replace(logged, method=method or decided, model=model or logged.model)
    if settings.method not in CLAIM_METHODS:
        settings = replace(settings, judge=None, judges_all=False, reader=None)
    return logged, settings, warnings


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


def _label_warnings(data: Labelled, prompts: pd.DataFrame, claims: bool) -> list[str]:
    warnings = bias_warnings(prompts.drop_duplicates("unit"))
    unmarked = (prompts["correct"] == 0) & ~prompts["wrong_spans"].map(bool).astype(bool)
    if claims and unmarked.any():
        warnings.append(
            f"Wrong drafts with no claim marked, which count as wrong however they are trimmed: "
            f"{unmarked.sum():,}. `label --claims` writes a sheet that can mark them."
        )
    if prompts.dropna(subset="correct").groupby("unit").size().nunique() > 1:
        warnings.append(
            "Each group weighs the same in the guarantee, however many drafts it has. If large "
            "groups are wrong more often, a higher share of all drafts may be wrong."
        )
    if conflicts := data.problems.get("conflicting"):
        warnings.append(
            f"The guarantee does not allow for the {len(conflicts):,} drafts whose labels conflict."
        )
    if skipped := len(data.log.rows) - len(data.drafts):
        warnings.append(f"Drafts that were skipped, which no threshold covers: {skipped:,}.")
    if repeats := data.drafts["correct"].count() - prompts["correct"].count():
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


def _certificate(
    passed: Sequence[Certified], result: Calibration, warnings: list[str]
) -> Certificate:
    return Certificate(
        max_error=result.max_error,
        confidence=result.confidence,
        labels=sum(found.tested for found in passed),
        accepted=sum(found.accepted for found in passed),
        errors=sum(found.errors for found in passed),
        p_value=max(found.p_value for found in passed),
        model_labelled=result.model_labelled,
        label_sources=dict(list(result.labels["sources"].items())[:20]),
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        warnings=tuple(warnings),
    )
