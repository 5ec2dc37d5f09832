"""Shows where a score comes from: by field, by group of answers and by sentence."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from itertools import combinations
from typing import Any

import numpy as np

from uncertainty_guard.core.claim import Claim
from uncertainty_guard.core.evidence import MODEL, Answer
from uncertainty_guard.estimators.cross_model import draft_distance
from uncertainty_guard.estimators.diversity import classes
from uncertainty_guard.scoring.compare import Comparer
from uncertainty_guard.scoring.screen import Screened


def field_scores(screened: Screened, comparer: Comparer) -> dict[str, float]:
    if len(screened.answers) == 1:
        return {}
    rows = comparer.fields(screened.draft, screened.answers[1:])
    paths = dict.fromkeys(path for row in rows for path in row)
    return {path: _by_model(screened, [row.get(path, 0.0) for row in rows]) for path in paths}


def groups(screened: Screened, comparer: Comparer, same_above: float) -> list[dict[str, Any]]:
    """The answers that say the same, with who gave each. The draft's group is first."""
    answers = screened.answers
    sources = ["draft", *[MODEL] * len(screened.samples)]
    sources += [name for name, given in screened.peers.items() for _ in given]
    same = comparer.matrix(answers, combinations(range(len(answers)), 2)) > same_above
    return [
        {"answers": [{"source": sources[i], **shown(answers[i])} for i in members]}
        for members in classes(same)
    ]


def sentences(claims: Sequence[Claim]) -> list[dict[str, Any]]:
    keys = ("start", "end", "text", "score")
    return [{key: claim[key] for key in keys} for claim in claims if not claim.field]


def shown(answer: Answer) -> dict[str, Any]:
    return {"text": answer.text, "calls": [asdict(call) for call in answer.calls]}


def _by_model(screened: Screened, distances: Sequence[float]) -> float:
    sizes = [len(screened.samples), *map(len, screened.peers.values())]
    return draft_distance(np.split(1 - np.asarray(distances), np.cumsum(sizes)))
