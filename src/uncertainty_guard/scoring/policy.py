"""A certified threshold, the set-up that it holds for, and its file."""

from __future__ import annotations

import json
import math
import os
import shlex
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field, TypeAdapter, ValidationError

from uncertainty_guard.core.errors import InputError, SettingsError
from uncertainty_guard.core.files import FilePath, decoded, first_problem, new_file, some_of
from uncertainty_guard.core.record import ScoringSetup
from uncertainty_guard.core.segments import segment_of
from uncertainty_guard.core.verdict import Reason, Verdict, json_types
from uncertainty_guard.estimators.methods import METHODS, every_auto_method
from uncertainty_guard.scoring.fitted import FITTED, Finite, FittedScore
from uncertainty_guard.scoring.scorer import Scorer

FORMAT = 2
"""Written only where a reader of format 1 would decide otherwise than was certified."""
_NEW_IN_FORMAT_2 = ("fitted", "trims", "segments")
ACCEPTS_NOTHING = -1.0
_MAX_BYTES = 1024 * 1024
REVISIONS = ("scoring_revision", "model_revisions")
"""A policy from another of these is stale, but it is not for another set-up."""
_NOT_RECORDED = ("model", "sample_temperature")
_ADDED_LATER = ("model_ids", "ignore_fields", "similarity_id")
_FALLS_BACK = Reason(
    "segment_fallback",
    "The policy has no certificate for this run's segment, so its strictest threshold decides, "
    "with no guarantee.",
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
    """Any other segment gets the policy's own `threshold`, with no guarantee."""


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

    def __post_init__(self) -> None:
        if (method := self.settings.method) not in METHODS:
            raise ValueError(f"its method, {method!r}, is not one that this release has")

    @property
    def method(self) -> str:
        return FITTED if self.fitted else self.settings.method

    def threshold_for(self, segment: str | None) -> float:
        own = self.segments.tested.get(segment) if self.segments and segment is not None else None
        return own.threshold if own else self.threshold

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
        thresholds = {method: self.threshold_for(segment)}
        return replace(
            scorer,
            method=method,
            thresholds=thresholds,
            fitted=self.fitted,
            notes=tuple(notes),
            needs_rulings=self.settings.judge is not None,
        )

    def with_error_probability(self, verdict: Verdict) -> Verdict:
        if verdict.score is None:
            return verdict
        return replace(verdict, error_probability=self.error_probability(verdict.score))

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
        if version not in (1, FORMAT):
            raise InputError(
                f"{path} has policy format {version!r}, and this release reads format 1 and "
                f"{FORMAT}. "
                "Upgrade uncertainty-guard."
            )
        try:
            policy = TypeAdapter(cls).validate_json(text, strict=True)
        except ValidationError as error:
            raise InputError(f"{path} is not a usable policy: {first_problem(error)}.") from None
        if version != policy.to_dict()["policy_format"]:
            raise InputError(f"{path} has policy format {version}, and the keys of another.")
        # A setting that is passed over would let a guard without it use this threshold.
        if unknown := set(data["settings"]) - {field.name for field in fields(ScoringSetup)}:
            raise InputError(
                f"{path} holds for settings that this release does not have "
                f"({some_of(sorted(unknown))}). Upgrade uncertainty-guard."
            )
        return policy

    def save(self, path: FilePath, *, overwrite: bool = False) -> None:
        text = json.dumps(self.to_dict(), indent=2, allow_nan=False)
        with new_file(path, overwrite) as draft:
            draft.write_text(f"{text}\n", encoding="utf-8")

    def to_dict(self) -> dict[str, Any]:
        plain = {k: v for k, v in json_types(self).items() if v or k not in _NEW_IN_FORMAT_2}
        return {"policy_format": FORMAT if plain.keys() & _NEW_IN_FORMAT_2 else 1, **plain}

    def require(self, settings: ScoringSetup) -> None:
        """Raise SettingsError unless a guard with these settings scores as was certified."""
        if differences := self.differences(settings):
            raise SettingsError(
                f"This policy was certified for another set-up: {'; '.join(differences)}. "
                "Use its settings, or log this set-up and calibrate again."
            )

    def warn_if_stale(self, settings: ScoringSetup) -> None:
        ours = self.settings
        if ours.scoring_revision != settings.scoring_revision:
            change = (
                f"scoring revision {ours.scoring_revision}, and this is {settings.scoring_revision}"
            )
        elif ours.model_revisions != settings.model_revisions:
            change = "other revisions of the local models"
        elif ours.similarity_id != settings.similarity_id:
            change = "another version of Python, so its similarity function cannot be recognised"
        else:
            return
        warnings.warn(
            f"This policy still decides, but its certificate is stale: it was made with {change}. "
            f"To renew it, run `uncertainty-guard score LOG -o new.jsonl --method {ours.method} "
            f"--similarity {ours.similarity} --min-peers {ours.min_peers}`, "
            f"then `uncertainty-guard calibrate new.jsonl --labels LABELS --max-error "
            f"{self.certificate.max_error:g}{self._flags} -o POLICY`.",
            stacklevel=2,
        )

    @property
    def _flags(self) -> str:
        by = f" --by {shlex.quote(self.segments.key)}" if self.segments else ""
        return " --fit" * bool(self.fitted) + " --claims" * self.trims + by

    def differences(self, settings: ScoringSetup) -> list[str]:
        ours, theirs = score_settings(self.settings), score_settings(settings)
        automatic = every_auto_method(bool(settings.peers), bool(settings.samples))
        if settings.method == "auto" and self.settings.method in automatic:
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
        if _python_of(self.settings) != _python_of(settings) and settings.similarity_id:
            unknown.append("similarity_id")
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
    return values


def _python_of(settings: ScoringSetup) -> str:
    return (settings.similarity_id or "").partition(":")[0]


def _read(path: Path) -> str:
    try:
        if os.path.getsize(path) > _MAX_BYTES:
            raise InputError(f"{path} is not a policy: it is over 1 MiB. Is it a log?")
        return decoded(path.read_bytes(), path)
    except OSError as error:
        raise InputError(f"The policy {path} cannot be read: {error.strerror}.") from None
