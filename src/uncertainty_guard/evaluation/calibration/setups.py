"""Finds the method and the settings that a log was made with. It never looks at a label."""

from __future__ import annotations

from dataclasses import replace

import pandas as pd

from uncertainty_guard.core.errors import InputError
from uncertainty_guard.core.files import some_of
from uncertainty_guard.core.record import Record, ScoringSetup
from uncertainty_guard.estimators.methods import CLAIM_METHODS, every_auto_method
from uncertainty_guard.evaluation.logs.frames import Log
from uncertainty_guard.scoring.policy import REVISIONS, score_settings

_FAILED = "judge_failed"
_MOST_RAGGED = 0.2
"""The largest share of recorded rows that may have other counts of samples or peers."""


def deciding_method(log: Log, drafts: pd.DataFrame) -> str:
    """The one method for a policy: of those that decided, the one that scored most rows."""
    decided = drafts["method"].value_counts()
    scored = log.scores.loc[drafts.index].count()
    return str(max(sorted(decided.index), key=lambda name: (scored.get(name, 0), decided[name])))


def method_scores(log: Log, drafts: pd.DataFrame, method: str) -> pd.Series:
    return log.scores.reindex(index=drafts.index, columns=[method])[method]


def scores_under(
    log: Log, drafts: pd.DataFrame, method: str, fixes_method: bool, needs_rulings: bool
) -> pd.Series:
    """The built-in scores that a guard with a policy for `method` would give."""
    scores = method_scores(log, drafts, method)
    if not fixes_method and method in CLAIM_METHODS:
        for name in CLAIM_METHODS:
            scores = scores.mask(
                drafts["built_in_method"] == name, method_scores(log, drafts, name)
            )
    if needs_rulings:
        troubled = scores.index.intersection(log.reasons["row"][log.reasons["code"] == _FAILED])
        unruled = [row for row, record in log.records(troubled) if _lacks_a_ruling(record)]
        scores = scores.mask(scores.index.isin(unruled))
    return scores


def _lacks_a_ruling(record: Record) -> bool:
    """By the listed claims, which are still there when the texts were dropped."""
    evidence = record.evidence
    ruled = {one.key for one in evidence.rulings if one.judge in evidence.judges}
    offset = evidence.draft.offset
    keys = {(c.start - offset, c.end - offset, c.field or "") for c in record.verdict.claims}
    return bool(evidence.judges) and not keys <= ruled


def usual_setup(log: Log, drafts: pd.DataFrame) -> ScoringSetup:
    setups = [setup for setup, _ in _setups(log, drafts)]
    if not _writers(log, drafts).ne("").any():
        return setups[0]
    return replace(setups[0], peers=tuple(sorted({peer for one in setups for peer in one.peers})))


def require_one_setup(log: Log, drafts: pd.DataFrame, any_method: bool = False) -> list[str]:
    """Raise `InputError` if the log mixes settings. Return warnings about small differences."""
    setups = _setups(log, drafts)
    usual = usual_setup(log, drafts)
    others = [(setup, rows) for setup, rows in setups if _differences(usual, setup)]
    ragged = sum(rows for _, rows in others)
    # Where models take turns, one that is missing from a question is missing from all its rows.
    is_few = ragged <= _MOST_RAGGED * len(drafts) or _writers(log, drafts).ne("").any()
    tolerable = is_few and all(_is_ragged(usual, s) for s, _ in others)
    mixed = (
        []
        if tolerable
        else [f"{rows:,} with {' and '.join(_differences(usual, setup))}" for setup, rows in others]
    )
    methods = sorted({setup.method for setup, _ in setups})
    named = set(methods) - {"auto"}
    stray = "auto" in methods and named - every_auto_method(bool(usual.peers), bool(usual.samples))
    if not any_method and (len(named) > 1 or stray):
        mixed.append(f"the methods {some_of(methods)}")
    if mixed:
        raise InputError(
            f"The log has mixed settings: among {len(drafts):,} records, {some_of(mixed, '; ')}. "
            "A threshold holds for one set-up, so give the records of one."
        )
    warnings = []
    if (writers := _writers(log, drafts).nunique()) > 1:
        warnings.append(
            f"The drafts come from {writers} models. The guarantee is for that mix, and not for "
            f"one of them; `--by model` certifies each."
        )
    if ragged:
        warnings.append(
            f"{ragged:,} recorded rows hold other numbers of samples or peers than the rest. They "
            f"count as checks that lost answers."
        )
    return warnings


def _setups(log: Log, drafts: pd.DataFrame) -> list[tuple[ScoringSetup, int]]:
    """Each set-up with its number of rows, the most common first."""
    setups: dict[str, tuple[ScoringSetup, int]] = {}
    for (index, writer), rows in drafts.groupby(["setup", _writers(log, drafts)]).size().items():
        peers = {*log.setups[index].peers, writer} - {""}
        setup = replace(log.setups[index], peers=tuple(sorted(peers)))
        setups[repr(setup)] = setup, rows + setups.get(repr(setup), (setup, 0))[1]
    return sorted(setups.values(), key=lambda one: -one[1])


def _writers(log: Log, drafts: pd.DataFrame) -> pd.Series:
    """Each draft's model, if recorded models take turns as one another's peers. Else no name."""
    peers = {peer for setup in log.setups for peer in setup.peers}
    if any(setup.model for setup in log.setups):
        return pd.Series("", drafts.index)
    names = drafts["metadata"].map(lambda metadata: metadata.get("model", ""))
    return names.where(names.isin(peers), "")


def _differences(usual: ScoringSetup, other: ScoringSetup) -> list[str]:
    ours, theirs = (
        {**score_settings(s), **{name: getattr(s, name) for name in REVISIONS}}
        for s in (usual, other)
    )
    # Recorded rows have a context or none, as a context function finds one or none.
    free = ("method", "context") if usual.model is None else ("method",)
    return [
        f"{name} {theirs[name]!r} in place of {value!r}"
        for name, value in ours.items()
        if name not in free and theirs.get(name, value) != value
    ]


def _is_ragged(usual: ScoringSetup, other: ScoringSetup) -> bool:
    same_counts = replace(
        other, peers=usual.peers, samples=usual.samples, peer_samples=usual.peer_samples
    )
    return (
        usual.model is None
        and set(other.peers) <= set(usual.peers)
        and not _differences(usual, same_counts)
    )
