"""Everything that a log, with or without labels, says about a guard."""

from __future__ import annotations

import math
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pandas as pd

from uncertainty_guard.core.errors import InputError
from uncertainty_guard.core.files import FilePath, FilePaths, new_file, require_free
from uncertainty_guard.core.old_scale import is_on_old_scale
from uncertainty_guard.core.record import SCORING_REVISION, ScoringSetup
from uncertainty_guard.estimators.claims import DOUBTFUL
from uncertainty_guard.estimators.methods import CLAIM_METHODS
from uncertainty_guard.evaluation.analysis import traffic
from uncertainty_guard.evaluation.analysis.fitting import describe_fitting
from uncertainty_guard.evaluation.analysis.metrics import auroc, method_table
from uncertainty_guard.evaluation.analysis.peers import (
    auroc_without_each_peer,
    confident_errors,
    describe_ensemble,
    describe_peers,
)
from uncertainty_guard.evaluation.calibration import setups
from uncertainty_guard.evaluation.calibration.certifier import Certifier
from uncertainty_guard.evaluation.calibration.curves import check_error_estimate, measure_drift
from uncertainty_guard.evaluation.calibration.fit import fitted_scores
from uncertainty_guard.evaluation.calibration.sampling_checks import (
    bias_warnings,
    one_row_a_prompt,
    repeated_labels,
)
from uncertainty_guard.evaluation.calibration.trimming import trim_outcomes
from uncertainty_guard.evaluation.labels.join import Labelled, load_labelled
from uncertainty_guard.evaluation.logs.frames import Log
from uncertainty_guard.evaluation.logs.scales import has_two_scales, on_present_scale
from uncertainty_guard.scoring.policy import Policy, rests_on_judge


class Evaluation:
    """The result of `evaluate`: what a guard accepted, how often it was wrong, and what it cost.

    `summary()` gives the main finding, `to_frame()` one table, `to_dict()` every figure, and
    `save_html()` a report with charts. Read `warnings` before you rely on them.
    """

    def __init__(self, results: dict[str, Any], log: Log, drafts: pd.DataFrame) -> None:
        self._results, self._log, self._drafts = results, log, drafts

    @property
    def warnings(self) -> tuple[str, ...]:
        """What was left out of the figures, and why they may mislead."""
        return tuple(self._results["warnings"])

    def summary(self) -> str:
        """How many drafts the guard accepts and, given labels, how many of those are wrong."""
        return str(self._results["summary"])

    def to_dict(self) -> dict[str, Any]:
        """Every figure, as `evaluate --json` prints it. What cannot be measured is None."""
        return deepcopy(self._results)

    def to_frame(self, table: str = "methods") -> pd.DataFrame:
        """One table of the results as a DataFrame.

        `table` is methods, segments, witnesses, confident_errors, doubts,
        peers, routes, escalation or cost_by_model.
        """
        tables = (
            "methods",
            "confident_errors",
            "peers",
            "routes",
            "escalation",
            "cost_by_model",
            "segments",
            "witnesses",
            "doubts",
        )
        if table not in tables:
            raise InputError(f"There is no table {table!r}. Choose from {', '.join(tables)}.")
        frame = pd.DataFrame(self._results[table])
        return frame.assign(model_labelled=self._results["model_labelled"])

    def save_html(self, path: FilePath, *, overwrite: bool = False) -> None:
        """Write the report as one HTML file that needs no network.

        It quotes the prompts and answers of the worst errors, so the logs must still be in place.
        An existing file is replaced only with `overwrite`.
        """
        from uncertainty_guard.evaluation.report import render

        require_free(path, overwrite, self._log.files)
        with new_file(path, overwrite) as draft:
            page = render(self._results, self._log, self._drafts)
            draft.write_text(page, encoding="utf-8", errors="replace")


def evaluate(
    logs: FilePaths,
    labels: FilePaths | None = None,
    *,
    policy: Policy | FilePath | None = None,
    rescore_peers: Any = False,
    by: str | None = None,
) -> Evaluation:
    """Measure a guard from its logs, and return an `Evaluation`. No language model is called.

    Without labels it shows the scores, actions, failures and costs. With labels it also shows how
    well each logged method tells wrong drafts from right ones, and what each peer and route gains.

    `logs`: one or more log files, folders or globs.
    `labels`: CSV or JSON lines files with `id` and `correct`. The default is the log's own labels.
    `policy`: a `Policy` or its file. Its threshold is judged in place of the logged one, and drift
        from its calibration data is measured.
    `rescore_peers`: score a sample again without each peer, to see the AUROC that is lost. True
        uses the log's own similarity. Any other value is taken as a guard's `similarity` setting.
    `by`: a metadata key, or "tags". The results then have a row for each of its values.
    """
    if policy is not None and not isinstance(policy, Policy):
        policy = Policy.load(policy)
    data = load_labelled(logs, labels)
    if policy or has_two_scales(data.log):
        converted = on_present_scale(data.log)
        said = converted.warnings[len(data.log.warnings) :]
        data = replace(data, log=converted, warnings=[*data.warnings, *said])
    log, drafts = data.log, data.drafts
    if drafts.empty:
        raise InputError("Every record in the log was skipped, so there is no score to evaluate.")
    settings = setups.usual_setup(log, drafts)
    if policy:
        policy = _in_force(policy, settings)
        method, built_in = policy.method, policy.settings.method
    else:
        method = setups.deciding_method(log, drafts)
        built_in = setups.deciding_method(log, drafts.assign(method=drafts["built_in_method"]))
    settings = replace(settings, method=built_in)
    fixes_method = policy.fixes_method if policy else not rests_on_judge(settings)
    needs_rulings = bool(policy and policy.needs_rulings)
    unfitted = setups.scores_under(log, drafts, built_in, fixes_method, needs_rulings)
    if policy:
        drafts = _under_policy(log, drafts, unfitted, policy)
        if policy.fitted:
            log = replace(log, scores=log.scores.assign(fitted=drafts["score"]))
    else:
        drafts = drafts.assign(
            score=unfitted if method == built_in else setups.method_scores(log, drafts, method),
            accepted=(drafts["score"] <= drafts["threshold"]) & (drafts["unmet"] == ""),
            limit=drafts["threshold"],
        )
    segments = _by_segment(drafts, by) if by else []
    gain, witnesses = describe_fitting(log, drafts.assign(score=unfitted), settings)
    prompts = one_row_a_prompt(drafts)
    peers = describe_peers(log, drafts)
    if rescore_peers is not False and rescore_peers is not None:
        losses = auroc_without_each_peer(log, drafts, settings, rescore_peers)
        peers = [peer | losses.get(peer["peer"], {}) for peer in peers]
    outcome = _outcome(drafts)
    trimming = _under_trim(log, drafts, policy) if policy and policy.trims else None
    # A stale policy has no guarantee to drift from, and its curve is about other scores.
    certified = policy if policy and not policy.stale else None
    drift = None
    if certified:
        drift = measure_drift(prompts["score"], certified.score_spread, certified.threshold)
    # Beside a judge, the claim methods take turns to decide, and count as one.
    methods = method_table(log.scores.assign(**{built_in: unfitted}), drafts)
    results = {
        "summary": _summary(outcome, data.model_labelled, len(log.rows) - len(drafts))
        + _what_trim_adds(trimming),
        "records": len(log.rows),
        "skipped": len(log.rows) - len(drafts),
        "method": method,
        "threshold": _threshold_of(policy) if policy else _usual_threshold(drafts, method),
        "settings": asdict(settings),
        **outcome,
        "model_labelled": data.any_model_label,
        "labels": data.summary(),
        "methods": sorted(methods, key=lambda m: m["method"] != method),
        "trimming": trimming,
        "by": by,
        "segments": segments,
        "fitting": gain,
        "witnesses": witnesses,
        "confident_errors": confident_errors(log, drafts),
        "ensemble": describe_ensemble(log, drafts),
        "peers": peers,
        "routes": traffic.describe_routes(log, drafts),
        "escalation": traffic.escalation_curve(drafts),
        "error_probability": check_error_estimate(
            prompts.dropna(subset=["correct", "score"]), certified
        ),
        "cost": traffic.describe_costs(log, drafts),
        "cost_by_model": traffic.costs_by_model(log),
        "traffic": traffic.describe_traffic(log, drafts["score"]),
        "doubts": traffic.describe_doubts(log),
        "drift": drift,
        "warnings": _warnings(data, prompts) + _of_the_policy(policy, settings, drift),
    }
    return Evaluation(_strict_json(results), log, drafts)


def _in_force(policy: Policy, settings: ScoringSetup) -> Policy:
    """The log's models stand for the guard's, where they are of this release."""
    if settings.scoring_revision != SCORING_REVISION:
        settings = policy.settings
    known = policy.settings.model_revisions
    shared = {name: commit for name, commit in settings.model_revisions.items() if name in known}
    return policy.in_force(shared, settings.similarity_id)


def _threshold_of(policy: Policy) -> float:
    return replace(policy, segments=None).threshold_for(None)


def _under_policy(
    log: Log, drafts: pd.DataFrame, scores: pd.Series, policy: Policy
) -> pd.DataFrame:
    """The drafts with the `score` and `limit` that a guard with this policy would give them."""
    limits = pd.Series(_threshold_of(policy), drafts.index)
    if policy.segments:
        limits = traffic.segments_in(drafts, policy.segments.key).map(policy.threshold_for)
    is_barred = pd.Series(False, drafts.index)
    if policy.fitted:
        scores, is_barred = fitted_scores(log, scores, policy.fitted)
    elif policy.stale and policy.is_automatic:
        is_barred = drafts["method"].isin(list(CLAIM_METHODS)) & (drafts["score"] > DOUBTFUL)
    return drafts.assign(score=scores, limit=limits, accepted=(scores <= limits) & ~is_barred)


def _under_trim(log: Log, drafts: pd.DataFrame, policy: Policy) -> dict[str, float] | None:
    """What `Trim` delivers of the labelled drafts. It takes their texts, and this scale."""
    labelled = drafts.dropna(subset="correct")
    if labelled.empty or (labelled["texts"] != "kept").any():
        return None
    if any(is_on_old_scale(log.setups[number]) for number in set(labelled["setup"])):
        return None
    outcomes = trim_outcomes(log, labelled, policy.fitted)
    return Certifier(labelled, policy.certificate.confidence, outcomes).figures(labelled["limit"])


def _what_trim_adds(figures: dict[str, float] | None) -> str:
    if not figures:
        return ""
    return (
        f" With Trim, {figures['coverage']:.0%} of the labelled drafts are delivered, and "
        f"{figures['observed_error']:.1%} of those hold a wrong claim."
    )


def _by_segment(drafts: pd.DataFrame, key: str) -> list[dict[str, Any]]:
    """The largest first. The drafts that lack the key are a segment with no name."""
    found = []
    for name, own in drafts.groupby(traffic.segments_in(drafts, key), dropna=False):
        ranking = auroc(own["score"].to_numpy(), own["correct"].to_numpy())
        found.append(
            {"segment": name if isinstance(name, str) else None, **_outcome(own), "auroc": ranking}
        )
    return sorted(found, key=lambda one: -one["drafts"])


def _outcome(drafts: pd.DataFrame) -> dict[str, Any]:
    labelled = drafts.dropna(subset="correct")
    wrong, accepted = labelled["correct"] == 0, labelled["accepted"]
    return {
        "drafts": len(drafts),
        "labelled": len(labelled),
        "coverage": drafts["accepted"].mean(),
        "error_unguarded": wrong.mean(),
        "error_accepted": wrong[accepted].mean(),
        "wrong_routed": (~accepted[wrong]).mean(),
        "right_routed": (~accepted[~wrong]).mean(),
    }


def _summary(outcome: dict[str, Any], model_labelled: bool, skipped: int) -> str:
    unchecked = f" Another {skipped:,} were skipped, and had no check." if skipped else ""
    return _what_it_buys(outcome, model_labelled) + unchecked


def _what_it_buys(outcome: dict[str, Any], model_labelled: bool) -> str:
    accepts = f"accepts {outcome['coverage']:.0%} of {outcome['drafts']:,} drafts"
    if not outcome["labelled"]:
        return f"The guard {accepts}. None is labelled right or wrong, so what it buys is unknown."
    before, after = outcome["error_unguarded"], outcome["error_accepted"]
    basis = f"{outcome['labelled']:,} {'model-labelled' if model_labelled else 'labelled'} drafts"
    if math.isnan(after):
        return f"The guard {accepts}, and none of the {basis}, of which {before:.1%} are wrong."
    return (
        f"The guard {accepts}, and {after:.1%} of those are wrong, against {before:.1%} with no "
        f"guard (from {basis})."
    )


def _usual_threshold(drafts: pd.DataFrame, method: str) -> float | None:
    return next(iter(drafts["threshold"][drafts["method"] == method].mode()), None)


def _warnings(data: Labelled, prompts: pd.DataFrame) -> list[str]:
    warnings, drafts = [*data.warnings, *bias_warnings(prompts)], data.drafts
    try:
        setups.require_one_setup(data.log, drafts)
    except InputError as mixed:
        warnings.append(str(mixed))
    if repeats := repeated_labels(drafts):
        warnings.append(
            f"Labelled drafts that repeat a prompt: {repeats:,}. They all count here, so many "
            "repeats make the intervals too narrow."
        )
    if unscored := (drafts["score"].isna() & (drafts["action"] == "accept")).sum():
        warnings.append(
            f"Drafts that were delivered with no score: {unscored:,}. They count as routed here, "
            "so your users saw more than these figures cover."
        )
    return warnings


def _of_the_policy(
    policy: Policy | None, settings: ScoringSetup, drift: dict[str, Any] | None
) -> list[str]:
    if policy is None:
        return []
    warnings = [policy.warning] if policy.warning else []
    if not policy.stale and settings.scoring_revision != SCORING_REVISION:
        warnings.append("The log is older than the policy's scoring. Run it through `score` first.")
    if differences := policy.differences(settings):
        warnings.append(f"The policy is for another set-up: {'; '.join(differences)}.")
    if drift and drift["drifted"]:
        warnings.append(
            "The scores have drifted from the policy's calibration data, so its guarantee may no "
            "longer hold. Label a new sample and calibrate again."
        )
    return warnings


def _strict_json(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _strict_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict_json(item) for item in value]
    plain = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(plain, float) and not math.isfinite(plain) else plain
