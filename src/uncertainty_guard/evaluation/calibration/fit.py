"""Fits the weights of a `FittedScore`, and measures them on groups that they never saw."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from uncertainty_guard.evaluation.analysis.metrics import Floats, auroc
from uncertainty_guard.evaluation.calibration.curves import to_six_digits
from uncertainty_guard.evaluation.calibration.risk_control import Ints
from uncertainty_guard.evaluation.logs.frames import Log
from uncertainty_guard.scoring.fitted import (
    BUILT_IN,
    FittedScore,
    inputs_of,
    is_two_sided,
    with_pooled_peers,
)
from uncertainty_guard.scoring.measures import PEER, REFUTED

MOST_ROWS = 5_000
_FOLDS = 5
_FEWEST_OF_A_KIND = 10
"""Fitting takes this many right drafts, and as many wrong ones."""
_LOOSENESS = 0.03
"""scikit-learn's C, for inputs with a spread of 1."""
_HEAD_START = 2.0
"""The built-in score is stretched by this, so that the penalty pulls towards it and not to 0."""
_LEAST_GAIN = 0.001
_KNOTS = np.linspace(0, 1, 21)


@dataclass(frozen=True)
class Fit:
    score: FittedScore | None
    """None if the built-in score is kept."""
    rows: int
    built_in_auroc: float = math.nan
    fitted_auroc: float = math.nan

    def to_dict(self) -> dict[str, object]:
        figures = {"built_in_auroc": self.built_in_auroc, "fitted_auroc": self.fitted_auroc}
        known = {name: None if math.isnan(value) else value for name, value in figures.items()}
        return {"used": self.score is not None, "rows": self.rows, **known}


def read_inputs(log: Log, scores: pd.Series) -> pd.DataFrame:
    """A column for each input, for those rows that have a built-in score."""
    scored = scores.dropna()
    found = {row: inputs_of(one.verdict, scored[row]) for row, one in log.records(scored.index)}
    return pd.DataFrame(list(found.values()), list(found), dtype=float).reindex(scored.index)


def fitted_scores(log: Log, scores: pd.Series, fitted: FittedScore) -> tuple[pd.Series, pd.Series]:
    """The scores as a guard gives them, and which drafts no threshold accepts."""
    scored = scores.dropna()
    found, refuted = {}, []
    for row, record in log.records(scored.index):
        inputs = inputs_of(record.verdict, scored[row])
        found[row] = fitted.of(inputs)
        if REFUTED in inputs:
            refuted.append(row)
    is_refuted = pd.Series(scores.index.isin(refuted), scores.index)
    return pd.Series(found, dtype=float).reindex(scores.index), is_refuted


def fit(inputs: pd.DataFrame, rows: pd.DataFrame) -> Fit:
    """`rows` has `correct` and `unit` for each row of `inputs`, and is in random order."""
    rows = rows.loc[inputs.index]
    before, after = auroc_by_fold(inputs[BUILT_IN].to_numpy(), rows), cross_validated(inputs, rows)
    wrong = (rows["correct"] == 0).to_numpy()
    score = _as_score(inputs, wrong) if after - before > _LEAST_GAIN else None
    return Fit(score, len(rows), before, after)


def cross_validated(inputs: pd.DataFrame, rows: pd.DataFrame) -> float:
    """The AUROC of fits on units that they never saw. NaN if there are too few labels."""
    wrong, folds = (rows["correct"] == 0).to_numpy(), _folds(rows)
    has_one_kind = any(len(set(wrong[folds != fold])) < 2 for fold in range(_FOLDS))
    if has_one_kind or min(wrong.sum(), (~wrong).sum()) < _FEWEST_OF_A_KIND:
        return math.nan
    unseen = np.empty(len(rows))
    for fold in set(folds):
        score = _as_score(inputs[folds != fold], wrong[folds != fold])
        unseen[folds == fold] = list(map(score.of, _as_given(inputs[folds == fold])))
    return auroc_by_fold(unseen, rows)


def auroc_by_fold(scores: Floats, rows: pd.DataFrame) -> float:
    """Each fold has its own weights, so only drafts of one fold are ranked against each other."""
    correct, folds = rows["correct"].to_numpy(), _folds(rows)
    pairs = {
        fold: correct[folds == fold].sum() * (1 - correct[folds == fold]).sum()
        for fold in set(folds)
    }
    won = (
        count * auroc(scores[folds == fold], correct[folds == fold])
        for fold, count in pairs.items()
        if count
    )
    return float(sum(won) / sum(pairs.values())) if any(pairs.values()) else math.nan


def _folds(rows: pd.DataFrame) -> Ints:
    return np.asarray(pd.factorize(rows["unit"])[0] % _FOLDS)


@dataclass(frozen=True)
class _Model:
    bias: float
    weights: pd.Series
    if_missing: pd.Series

    @classmethod
    def fitted_to(cls, table: pd.DataFrame, wrong: Any) -> _Model:
        signs = pd.Series({name: _sign(table[name], wrong) for name in table}, dtype=float)
        rising = table * signs
        worst = rising.max().where(lambda most: ~most.index.str.startswith(PEER), 1.0)
        filled = rising.fillna(worst)
        spread = filled.std(ddof=0).loc[lambda values: values > 1e-9]
        stretch = (
            pd.Series(np.where(spread.index == BUILT_IN, _HEAD_START, 1), spread.index) / spread
        )
        centre = filled[spread.index].mean()
        bias, weights = _without_negative_weights(
            ((filled[spread.index] - centre) * stretch).to_numpy(), wrong
        )
        used = (weights * stretch).loc[lambda values: values > 0]
        names = used.index
        return cls(bias - float(used @ centre[names]), used * signs[names], (worst * signs)[names])

    def log_odds(self, table: pd.DataFrame) -> Floats:
        filled = table[self.weights.index].fillna(self.if_missing)
        return np.asarray(self.bias + filled @ self.weights, dtype=float)


def _sign(values: pd.Series, wrong: Any) -> int:
    falls = is_two_sided(str(values.name)) and values[wrong].mean() < values[~wrong].mean()
    return -1 if falls else 1


def _without_negative_weights(table: Floats, wrong: Any) -> tuple[float, Floats]:
    """scikit-learn cannot bound a weight, so inputs that get a negative one are left out."""
    weights, kept = np.zeros(table.shape[1]), np.arange(table.shape[1])
    while len(kept):
        model = LogisticRegression(C=_LOOSENESS, solver="newton-cholesky").fit(
            table[:, kept], wrong
        )
        if (model.coef_ >= 0).all():
            weights[kept] = model.coef_[0]
            return float(model.intercept_[0]), weights
        kept = kept[model.coef_[0] >= 0]
    return math.log(wrong.sum() / (~wrong).sum()), weights


def _peer_count(inputs: pd.DataFrame) -> int:
    return int(inputs.loc[:, inputs.columns.str.startswith(PEER)].count(axis="columns").median())


def _as_given(inputs: pd.DataFrame) -> list[dict[str, float]]:
    rows = inputs.to_dict("records")
    return [{name: v for name, v in row.items() if not math.isnan(v)} for row in rows]


def _as_score(inputs: pd.DataFrame, wrong: Any) -> FittedScore:
    peers = _peer_count(inputs)
    table = pd.DataFrame([with_pooled_peers(row, peers) for row in _as_given(inputs)], inputs.index)
    table = table.drop(columns=REFUTED, errors="ignore")
    model = _Model.fitted_to(table, wrong)
    # A set of witnesses is also measured without the built-in score.
    built_in = inputs.get(BUILT_IN, pd.Series([0.0, 1.0]))
    chances = np.quantile(expit(model.log_odds(table)), _KNOTS)
    scores = [min(0, built_in.min()), *built_in.quantile(_KNOTS), max(1, built_in.max())]
    return FittedScore(
        bias=to_six_digits([model.bias])[0],
        weights=dict(zip(model.weights.index, to_six_digits(model.weights), strict=True)),
        if_missing=model.if_missing.to_dict(),
        peer_count=peers,
        chances=to_six_digits([0, *chances, 1]),
        scores=to_six_digits(scores),
        ranges={n: (float(table[n].min()), float(table[n].max())) for n in model.weights.index},
    )
