"""A certified threshold, the set-up that it holds for, and its file."""

from __future__ import annotations

import json
import math
import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field, TypeAdapter, ValidationError

from uncertainty_guard.core.errors import InputError, SettingsError
from uncertainty_guard.core.files import FilePath, decoded, first_problem, new_file, some_of
from uncertainty_guard.core.old_scale import from_old_scale, is_on_old_scale
from uncertainty_guard.core.record import SCORING_REVISION, ScoringSetup, segment_of
from uncertainty_guard.core.verdict import Reason, Verdict, json_types
from uncertainty_guard.estimators.methods import CLAIM_METHODS, METHODS, every_auto_method
from uncertainty_guard.scoring.fitted import FITTED, Finite, FittedScore
from uncertainty_guard.scoring.scorer import Scorer
from uncertainty_guard.scoring.thresholds import defaults_for

FORMAT = 3
ACCEPTS_NOTHING = -1.0
_MAX_BYTES = 1024 * 1024
REVISIONS = ("scoring_revision", "model_revisions")
"""A policy from another of these is stale, but it is not for another set-up."""
_NOT_RECORDED = ("model", "sample_temperature")
_ADDED_LATER = ("model_ids", "ignore_fields", "similarity_id")
_OF_READING = ("judge", "judges_all", "reader")
_OF_OTHER_ANSWERS = ("peers", "samples", "peer_samples")
_FALLS_BACK = Reason(
    "segment_fallback",
    "The policy has no certificate for this run's segment, so it is treated as the strictest "
    "segment is, with no guarantee.",
)
_NOT_CERTIFIED = Reason(
    "segment_not_certified",
    "This run's segment failed its test, so none of its drafts is accepted.",
)

_Share = Annotated[float, Field(ge=0, le=1)]
_Count = Annotated[int, Field(ge=0)]


@dataclass(frozen=True)
class Certificate:
    """At this `confidence`, at most `max_error` of the drafts that are accepted are wrong."""

    max_error: _Share
    confidence: _Share
    labels: _Count
    """The labelled prompts that were tested. `accepted` and `errors` are counted among them."""
    accepted: _Count
    errors: _Count
    p_value: _Share
    model_labelled: bool
    label_sources: dict[str, int]
    created: str
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Curve:
    """A share that never falls as the score rises, and how many prompts it was taken from."""

    scores: tuple[Finite, ...]
    shares: tuple[_Share, ...]
    rows: Annotated[int, Field(ge=1)]

    def __post_init__(self) -> None:
        if not self.scores or len(self.scores) != len(self.shares):
            raise ValueError("a curve needs at least one score, and one share for each")
        if any(list(values) != sorted(values) for values in (self.scores, self.shares)):
            raise ValueError("a curve's scores and shares must be in rising order")


@dataclass(frozen=True)
class TestedSegment:
    threshold: Finite
    """It is `ACCEPTS_NOTHING` for a segment that was tested and failed."""
    labels: _Count = 0
    accepted: _Count = 0
    errors: _Count = 0
    p_value: _Share = 1.0


@dataclass(frozen=True)
class Segments:
    key: str
    tested: dict[str, TestedSegment]
    """Any other segment gets the lowest of their thresholds, with no guarantee."""


@dataclass(frozen=True, kw_only=True)
class Policy:
    """What `calibrate` makes and `UncertaintyGuard(policy=...)` loads."""

    threshold: Finite
    settings: ScoringSetup
    """Its `method` is the one that decides, or that `fitted` starts from. It is never "auto"."""
    recorded: bool = False
    """Made from recorded answers, which name neither their model nor their temperature."""
    certificate: Certificate
    error_curve: Curve
    """The estimated chance of a wrong draft, by score."""
    score_spread: Curve
    """The share of the calibration data at or below each score, to measure drift against."""
    fitted_prompts: str = ""
    """Fingerprints of the prompts behind `error_curve`, so that it is not tested on them."""
    fitted: FittedScore | None = None
    trims: bool = False
    """Whether the certificate is about what `Trim` delivers, whole or trimmed."""
    segments: Segments | None = None
    stale: str | None = field(default=None, repr=False)
    """What it was made with that has changed since. `in_force` sets it, and no file holds it."""

    def __post_init__(self) -> None:
        if (method := self.settings.method) not in METHODS:
            raise ValueError(f"its method, {method!r}, is not one that this release has")

    @property
    def method(self) -> str:
        return FITTED if self.fitted else self.settings.method

    @property
    def is_automatic(self) -> bool:
        """Whether a guard on `auto` takes it."""
        ours = self.settings
        return ours.method in every_auto_method(bool(ours.peers), bool(ours.samples))

    @property
    def fixes_method(self) -> bool:
        """If not, the guard picks its method as it would without a policy."""
        return not (self.stale or rests_on_judge(self.settings))

    @property
    def needs_rulings(self) -> bool:
        return not self.stale and self.settings.judge is not None

    def in_force(self, model_revisions: Mapping[str, str], similarity_id: str | None) -> Policy:
        """The policy as it decides with these models. If it is stale, its fitted score is gone."""
        ours = self.settings
        if ours.scoring_revision != SCORING_REVISION:
            change = f"scoring revision {ours.scoring_revision}, and this is {SCORING_REVISION}"
        elif not model_revisions.items() <= ours.model_revisions.items():
            change = "other revisions of the local models"
        elif similarity_id and _python_of(ours.similarity_id) != _python_of(similarity_id):
            change = "another version of Python, so its similarity function cannot be recognised"
        else:
            return self
        renewal = f"it was made with {change}. {self._renewal}"
        return replace(self, stale=renewal, fitted=None)

    def for_scorer(self, scorer: Scorer) -> Policy:
        own = replace(scorer, method=self.settings.method, also_score=(), thresholds={})
        return self.in_force(own.model_revisions, own.similarity.code_id)

    def threshold_for(self, segment: str | None) -> float:
        limits = [self.threshold]
        if self.segments and segment is not None and segment in self.segments.tested:
            limits = [self.segments.tested[segment].threshold]
        elif self.segments:
            # It may be a segment that failed, under another spelling.
            limits += [one.threshold for one in self.segments.tested.values()]
        if self.stale:
            defaults = defaults_for(self.settings.similarity).thresholds
            limits.append(defaults.get(self.settings.method, math.inf))
        return min(limits)

    def deciding(
        self,
        scorer: Scorer,
        tags: Sequence[str] = (),
        metadata: Mapping[str, str] | None = None,
        model: str | None = None,
    ) -> Scorer:
        """`scorer`, set to decide as was certified for a run with these tags and metadata."""
        method, segment, notes = self.settings.method, None, []
        if self.segments:
            segment = segment_of(self.segments.key, tags, metadata or {})
            if segment is None and self.recorded and self.segments.key == "model":
                segment = model
            if segment not in self.segments.tested:
                notes.append(_FALLS_BACK)
            elif self.threshold_for(segment) == ACCEPTS_NOTHING:
                notes.append(_NOT_CERTIFIED)
        if self.stale:
            notes.append(Reason("stale_policy", f"The policy certifies nothing: {self.stale}"))
        thresholds = {method: self.threshold_for(segment)}
        if self.stale and scorer.method == "auto" and thresholds[method] == ACCEPTS_NOTHING:
            # A condition on logprobs is passed over where there are none.
            thresholds |= dict.fromkeys(CLAIM_METHODS, ACCEPTS_NOTHING)
        return replace(
            scorer,
            method=method if self.fixes_method else scorer.method,
            thresholds=thresholds,
            fitted=self.fitted,
            notes=tuple(notes),
            needs_rulings=self.needs_rulings,
        )

    def with_error_probability(self, verdict: Verdict) -> Verdict:
        if verdict.score is None or self.stale:
            return verdict
        return replace(verdict, error_probability=self.error_probability(verdict.score))

    def from_old_scale(self) -> Policy:
        """For a policy whose numbers are still on the scale of its own scoring revision."""
        settings, segments = self.settings, self.segments
        if not is_on_old_scale(settings) or settings.method not in CLAIM_METHODS:
            return self

        def new(old: Any) -> Any:
            return from_old_scale(old, settings.similarity)

        if segments:
            tested = {k: replace(v, threshold=new(v.threshold)) for k, v in segments.tested.items()}
            segments = replace(segments, tested=tested)
        stops_at = settings.stops_at and {k: new(v) for k, v in settings.stops_at.items()}
        return replace(
            self,
            threshold=new(self.threshold),
            settings=replace(settings, stops_at=stops_at),
            error_curve=replace(self.error_curve, scores=tuple(new(self.error_curve.scores))),
            score_spread=replace(self.score_spread, scores=tuple(new(self.score_spread.scores))),
            segments=segments,
        )

    @classmethod
    def load(cls, path: FilePath) -> Policy:
        text = _read(Path(path))
        try:
            data = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path} is not a policy: it is not JSON ({error}).") from None
        version = data.get("policy_format") if isinstance(data, dict) else None
        if version is None:
            raise InputError(f"{path} is not a policy: it has no policy_format. Run `calibrate`.")
        if version not in range(1, FORMAT + 1):
            raise InputError(
                f"{path} has policy format {version!r:.40}, and this release reads formats up to "
                f"{FORMAT}. Upgrade uncertainty-guard."
            )
        try:
            policy = TypeAdapter(cls).validate_json(text, strict=True)
        except ValidationError as error:
            raise InputError(f"{path} is not a usable policy: {first_problem(error)}.") from None
        # A setting that is passed over would let a guard without it use this threshold.
        if unknown := set(data["settings"]) - {one.name for one in fields(ScoringSetup)}:
            raise InputError(
                f"{path} holds for settings that this release does not have "
                f"({some_of(sorted(unknown))}). Upgrade uncertainty-guard."
            )
        return policy if version == FORMAT else policy.from_old_scale()

    def save(self, path: FilePath, *, overwrite: bool = False) -> None:
        text = json.dumps(self.to_dict(), indent=2, allow_nan=False)
        with new_file(path, overwrite) as draft:
            draft.write_text(f"{text}\n", encoding="utf-8")

    def to_dict(self) -> dict[str, Any]:
        plain = {name: value for name, value in json_types(self).items() if name != "stale"}
        return {"policy_format": FORMAT, **plain}

    def require(self, settings: ScoringSetup) -> None:
        """Raise SettingsError unless a guard with these settings scores as was certified."""
        if differences := self.differences(settings):
            raise SettingsError(
                f"This policy was certified for another set-up: {'; '.join(differences)}. "
                "Use its settings, or log this set-up and calibrate again."
            )

    @property
    def warning(self) -> str | None:
        if not self.stale:
            return None
        return (
            f"This policy is stale, and certifies nothing: {self.stale} Until then, the built-in "
            "score decides by the stricter of the policy's threshold and the default, and the "
            "guard's judge and reader are not compared with the policy's."
        )

    @property
    def _renewal(self) -> str:
        ours = self.settings
        score = ["score", "LOG", "-o", "new.jsonl", "--similarity", ours.similarity]
        score += ["--min-peers", str(ours.min_peers)]
        calibrate = ["calibrate", "new.jsonl", "--labels", "LABELS", "-o", "POLICY"]
        calibrate += ["--max-error", f"{self.certificate.max_error:g}"]
        if not self.is_automatic:
            score += ["--method", ours.method]
        if self.fitted:
            calibrate.append("--fit")
        if self.trims:
            calibrate.append("--claims")
        if self.segments:
            calibrate += ["--by", self.segments.key]
        return (
            f"To renew it, run `uncertainty-guard {shlex.join(score)}`, with `--judge MODEL` if a "
            f"judge is to read drafts, then `uncertainty-guard {shlex.join(calibrate)}`."
        )

    def differences(self, settings: ScoringSetup) -> list[str]:
        ours, theirs = score_settings(self.settings), score_settings(settings)
        automatic = every_auto_method(bool(settings.peers), bool(settings.samples))
        is_picked = settings.method == "auto" and self.settings.method in automatic
        is_free = rests_on_judge(self.settings) and settings.method in ("auto", *CLAIM_METHODS)
        if is_picked or is_free:
            theirs["method"] = self.settings.method
        if self.recorded and (ours["context"], theirs["context"]) == ("passages", "prompt"):
            # A recorded row's context stands in its prompt too.
            theirs["context"] = "passages"
        unknown = [name for name in _NOT_RECORDED if self.recorded and ours[name] is None]
        # An earlier release did not record these.
        unknown += [name for name in _ADDED_LATER if ours[name] is None]
        if self.recorded:
            # Recorded rows mark their read-only tools themselves.
            unknown.append("read_only_tools")
        pythons = {_python_of(one.similarity_id) for one in (self.settings, settings)}
        if len(pythons) > 1 and settings.similarity_id:
            unknown.append("similarity_id")
        if self.stale:
            unknown += [*_OF_READING, "stops_at"]
        return [
            f"{name} is {theirs[name]!r}, not {value!r}"
            for name, value in ours.items()
            if theirs.get(name, value) != value and name not in unknown
        ]

    def error_probability(self, score: float) -> float:
        """An estimate, with no guarantee, of the chance that a draft with this score is wrong."""
        if not math.isfinite(score):
            raise ValueError(f"A score is a finite number, not {score}.")
        return float(np.interp(score, self.error_curve.scores, self.error_curve.shares))


def score_settings(settings: ScoringSetup) -> dict[str, Any]:
    """The settings in a form to compare: only those that can move a score."""
    values = {**json_types(settings), "peers": sorted(settings.peers)}
    for name in REVISIONS:
        del values[name]
    if not settings.peers:
        del values["peer_samples"], values["min_peers"]
    idle: tuple[str, ...] = _OF_OTHER_ANSWERS if rests_on_judge(settings) else ()
    if settings.method not in ("auto", *CLAIM_METHODS):
        idle = _OF_READING
    return {name: value for name, value in values.items() if name not in idle}


def rests_on_judge(settings: ScoringSetup) -> bool:
    """Whether a judge held recorded rows to their context, so that their other answers lay idle."""
    is_declared = settings.context in ("prompt", "passages")
    is_judged = settings.judges_all and settings.method in ("auto", *CLAIM_METHODS)
    return settings.model_ids is None and is_declared and is_judged


def _python_of(similarity_id: str | None) -> str:
    return (similarity_id or "").partition(":")[0]


def _read(path: Path) -> str:
    try:
        if os.path.getsize(path) > _MAX_BYTES:
            raise InputError(f"{path} is not a policy: it is over 1 MiB. Is it a log?")
        return decoded(path.read_bytes(), path)
    except OSError as error:
        raise InputError(f"The policy {path} cannot be read: {error.strerror}.") from None
