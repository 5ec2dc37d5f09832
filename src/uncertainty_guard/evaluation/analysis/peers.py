"""What the peers add: the confident errors that they catch, and each peer's worth."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from uncertainty_guard.core.errors import InputError, SettingsError
from uncertainty_guard.core.record import ScoringSetup
from uncertainty_guard.estimators.methods import CLAIM_METHODS
from uncertainty_guard.evaluation.analysis.metrics import (
    Floats,
    auroc,
    auroc_with_interval,
    jaccard_redundancy,
    oracle_coverage_gain,
)
from uncertainty_guard.evaluation.logs.frames import Log
from uncertainty_guard.reading.catalog import BUILT_IN, resolve_reader
from uncertainty_guard.scoring.scorer import Scorer
from uncertainty_guard.similarity.base import Comparison, Pair, Similarity
from uncertainty_guard.similarity.catalog import NAMED, resolve_similarity

_MOST_ROWS = 1_000
_RESAMPLES = 400


def confident_errors(log: Log, drafts: pd.DataFrame) -> list[dict[str, Any]]:
    """How well EU separates right from wrong where the model agrees with itself."""
    table = log.scores.reindex(index=drafts.index, columns=["au", "eu"])
    table = table.assign(correct=drafts["correct"]).dropna()
    if table.empty:
        return []
    # Rounded, because unanimous samples give an AU of zero only up to floating point.
    au = table["au"].round(6)
    least, low, high = au.quantile([0.05, 1 / 3, 2 / 3])
    bands = {
        "lowest 5%": au <= least,
        "lowest third": au <= low,
        "middle third": (au > low) & (au <= high),
        "highest third": au > high,
    }
    return [_band(name, table[within]) for name, within in bands.items() if within.any()]


def _band(name: str, rows: pd.DataFrame) -> dict[str, Any]:
    wrong = rows["correct"] == 0
    return {
        "au": name,
        "au_at_most": rows["au"].max(),
        "rows": len(rows),
        "wrong": wrong.sum(),
        "eu_when_right": rows["eu"][~wrong].mean(),
        "eu_when_wrong": rows["eu"][wrong].mean(),
        **auroc_with_interval(rows["eu"], rows["correct"]),
    }


def describe_ensemble(log: Log, drafts: pd.DataFrame) -> dict[str, Any] | None:
    """How far the models' right answers overlap, on questions where all of them have a label."""
    right = _who_is_right(log, drafts)
    if right.empty:
        return None
    return {
        "rows": len(right),
        "jaccard_redundancy": jaccard_redundancy(right.to_numpy()),
        "oracle_coverage_gain": oracle_coverage_gain(right.to_numpy()),
    }


def describe_peers(log: Log, drafts: pd.DataFrame) -> list[dict[str, Any]]:
    asked = log.peers[log.peers["row"].isin(drafts.index)]
    right = _who_is_right(log, drafts)
    answering = (asked["usable"] > 0).groupby(asked["row"]).transform("sum")
    failures = log.reasons.drop_duplicates()
    spending = log.model_costs[log.model_costs["row"].isin(drafts.index)]
    peers = []
    for name, own in asked.groupby("peer"):
        sole_voice = (own["usable"] > 0) & (answering[own.index] == 1)
        alone = right[name] & (right.sum(axis=1) == 1) if name in right else pd.Series(dtype=float)
        money = spending["money"][spending["model"] == name]
        peers.append(
            {
                "peer": name,
                "asked": len(own),
                "failed": (own["usable"] == 0).sum(),
                "failures": failures["code"][failures["source"] == name].value_counts().to_dict(),
                "accuracy": own["correct"].mean(),
                "loses_right_answers": alone.mean(),
                "loses_checks": sole_voice.sum(),
                "saves_answers": own["answers"].sum() / len(drafts),
                "saves_text": own["characters"].sum() / (asked["characters"].sum() or float("nan")),
                "saves_money": money.sum(skipna=False, min_count=1) / len(drafts),
            }
        )
    return peers


def _who_is_right(log: Log, drafts: pd.DataFrame) -> pd.DataFrame:
    """Whether each model was right: a column for each labelled peer, and one for the draft."""
    known = log.peers.dropna(subset="correct")
    if known.empty:
        return pd.DataFrame()
    table = known.pivot(index="row", columns="peer", values="correct")
    return pd.concat([table, drafts["correct"].rename(0)], axis=1).dropna().astype(bool)


class _Remembering(Similarity):
    """A similarity with a cache, so that scoring a row without a peer compares nothing anew."""

    def __init__(self, inner: Similarity) -> None:
        self.name, self._inner = inner.name, inner
        self._known: dict[tuple[str, Pair], float] = {}

    def compare(self, pairs: Sequence[Pair], question: str) -> Comparison:
        if new := [pair for pair in pairs if (question, pair) not in self._known]:
            values = self._inner.compare(new, question).values
            self._known |= {(question, pair): v for pair, v in zip(new, values, strict=True)}
        return Comparison([self._known[question, pair] for pair in pairs])


def auroc_without_each_peer(
    log: Log, drafts: pd.DataFrame, settings: ScoringSetup, similarity: Any
) -> dict[str, dict[str, float]]:
    """Maps each peer to the AUROC that is lost without it, with a 95% interval.

    `similarity` is True for the log's own, or whatever the guard's `similarity` takes.
    """
    rows = drafts[drafts["correct"].notna() & (drafts["texts"] == "kept")]
    if rows.empty or not settings.peers:
        raise InputError("Rescoring needs labelled records that have peers and kept their texts.")
    if similarity is True and settings.similarity not in NAMED:
        # A log is only data, and must not decide what is downloaded and run.
        raise SettingsError(
            f"The log's similarity, {settings.similarity!r}, is not a built-in one. "
            "Name it yourself, as in --rescore-peers NAME."
        )
    inner = resolve_similarity(settings.similarity if similarity is True else similarity)
    inner.load()
    reader = resolve_reader(settings.reader if settings.reader in BUILT_IN else None, inner.name)
    scores: dict[str | None, list[float | None]] = defaultdict(list)
    correct = []
    for row, record in log.records(rows.sample(min(len(rows), _MOST_ROWS), random_state=0).index):
        remembering = _Remembering(inner)
        correct.append(rows.at[row, "correct"])
        for dropped in (None, *settings.peers):
            peers = {name: some for name, some in record.evidence.peers.items() if name != dropped}
            # With its only peer gone, a guard falls back on its own samples.
            method = settings.method if peers else "auto"
            if not peers and settings.method not in CLAIM_METHODS:
                method = "draft_au"
            judges = tuple(name for name in record.evidence.judges if name != dropped)
            evidence = replace(record.evidence, peers=peers, judges=judges)
            scorer = Scorer(remembering, method, min_peers=0, reader=reader)
            scores[dropped].append(scorer.score(evidence).score)
    columns = {name: np.array(values, dtype=float) for name, values in scores.items()}
    return {peer: _loss(columns[None], columns[peer], np.array(correct)) for peer in settings.peers}


def _loss(with_all: Floats, without: Floats, correct: Floats) -> dict[str, float]:
    def loss(rows: Any) -> float:
        return auroc(with_all[rows], correct[rows]) - auroc(without[rows], correct[rows])

    resamples = np.random.default_rng(0).integers(len(correct), size=(_RESAMPLES, len(correct)))
    draws = [value for value in map(loss, resamples) if not math.isnan(value)]
    low, high = np.quantile(draws or [math.nan], [0.025, 0.975])
    return {"loses_auroc": loss(slice(None)), "loses_auroc_low": low, "loses_auroc_high": high}
