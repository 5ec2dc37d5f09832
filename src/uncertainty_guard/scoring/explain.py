"""Shows where a score comes from: by field, by group of answers and by sentence."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from itertools import combinations
from typing import Any

import numpy as np

from uncertainty_guard.core.evidence import MODEL, Answer
from uncertainty_guard.estimators.cross_model import draft_distance
from uncertainty_guard.estimators.diversity import classes
from uncertainty_guard.scoring.compare import Comparer
from uncertainty_guard.scoring.screen import Screened
from uncertainty_guard.similarity.base import Similarity
from uncertainty_guard.similarity.sentences import sentence_distances
from uncertainty_guard.text.sentences import sentence_spans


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


def sentences(screened: Screened, similarity: Similarity, question: str) -> list[dict[str, Any]]:
    draft, others = screened.draft, screened.answers[1:]
    texts = [other.text for other in others if _is_prose(other)]
    if not _is_prose(draft) or not texts or len(sentence_spans(draft.text)) < 2:
        return []
    scored = []
    for start, end, found in sentence_distances(similarity, draft.text, texts, question):
        remaining = iter(found)
        distances = [next(remaining) if _is_prose(other) else 1.0 for other in others]
        score = _by_model(screened, distances)
        scored.append({"start": start, "end": end, "text": draft.text[start:end], "score": score})
    return scored


def shown(answer: Answer) -> dict[str, Any]:
    return {"text": answer.text, "calls": [asdict(call) for call in answer.calls]}


def _is_prose(answer: Answer) -> bool:
    return not answer.flaw and not answer.calls


def _by_model(screened: Screened, distances: Sequence[float]) -> float:
    sizes = [len(screened.samples), *map(len, screened.peers.values())]
    return draft_distance(np.split(1 - np.asarray(distances), np.cumsum(sizes)))
