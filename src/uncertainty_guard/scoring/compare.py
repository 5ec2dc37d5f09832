"""Turns screened answers into the numbers that the wanted methods read."""

from __future__ import annotations

from collections.abc import Iterable, Sequence, Set
from itertools import combinations, product

import numpy as np

from uncertainty_guard.claims.checker import ClaimChecker
from uncertainty_guard.core.evidence import Answer, Evidence
from uncertainty_guard.core.pacing import Allowance, paced
from uncertainty_guard.core.remembered import remembered
from uncertainty_guard.core.verdict import Reason
from uncertainty_guard.estimators.inputs import Array, Inputs, Need
from uncertainty_guard.reading.base import Reader
from uncertainty_guard.reading.words import WordReader
from uncertainty_guard.scoring.calls import CallComparer, Distances
from uncertainty_guard.scoring.screen import Screened
from uncertainty_guard.similarity.base import Pair, Similarity
from uncertainty_guard.similarity.catalog import resolve_similarity

_ROUNDING = 1e-3


class SimilarityRangeError(ValueError):
    pass


class Comparer:
    """Compares the answers of one check, each distinct pair of texts once."""

    def __init__(self, similarity: Similarity, reader: Reader, evidence: Evidence) -> None:
        self.claims = ClaimChecker(reader, evidence)
        self._similarity = similarity
        self._evidence, self.prompt = evidence, evidence.prompt
        self._known: dict[tuple[str, Pair], float] = {}
        self.losses: dict[Reason, None] = {}
        self.allowance = Allowance()

    @remembered
    def calls(self) -> CallComparer:
        return CallComparer(self._evidence, self.claims)

    def texts(self, pairs: Iterable[Pair], question: str) -> list[float]:
        ordered = [(min(pair), max(pair)) for pair in ((a.strip(), b.strip()) for a, b in pairs)]
        new = sorted(
            {(a, b) for a, b in ordered if a and a != b and (question, (a, b)) not in self._known}
        )
        if new:
            comparison = self._similarity.compare(new, question)
            values = np.asarray(comparison.values, dtype=float)
            if values.shape != (len(new),) or not (np.abs(values) <= 1 + _ROUNDING).all():
                raise SimilarityRangeError("it must give one number from -1 to 1 for each pair")
            for pair, value in zip(new, np.clip(values, -1, 1), strict=True):
                self._known[question, pair] = float(value)
            self.losses |= dict.fromkeys(comparison.losses)
        return [self._known.get((question, (a, b)), float(a == b)) for a, b in ordered]

    def matrix(self, answers: Sequence[Answer], cells: Iterable[tuple[int, int]]) -> Array:
        """Similarities for the given cells, and NaN in the rest."""
        found = np.full((len(answers), len(answers)), np.nan)
        np.fill_diagonal(found, 1)
        of_text: list[tuple[int, int]] = []
        of_calls: list[tuple[int, int]] = []
        for i, j in cells:
            if answers[i].flaw or answers[j].flaw:
                found[i, j] = found[j, i] = 0
            else:
                (of_calls if answers[i].calls or answers[j].calls else of_text).append((i, j))
        pairs = [(answers[i].text, answers[j].text) for i, j in of_text]
        values = self.texts(pairs, self._evidence.question)
        values += [
            1 - self.calls.distance(answers[i].calls, answers[j].calls) for i, j in paced(of_calls)
        ]
        for (i, j), value in zip(of_text + of_calls, values, strict=True):
            found[i, j] = found[j, i] = value
        return found

    def fields(self, draft: Answer, others: Sequence[Answer]) -> list[Distances]:
        return [
            self.calls.fields(draft.calls, () if one.flaw == "refusal" else one.calls)
            for one in paced(others)
        ]

    def relevance(self, answer: Answer) -> Array:
        """How much the meaning moves when each token is left out."""
        tokens, lead = answer.tokens or (), f"{self._evidence.question} "
        # A special token is not in the text, so leaving it out changes nothing.
        parts = ["" if is_special(token, answer.text) else token for token in tokens]
        whole = lead + "".join(parts)
        pairs = [(whole, lead + "".join(parts[:i] + parts[i + 1 :])) for i in range(len(parts))]
        return np.array([1 - value for value in self.texts(pairs, "")])


def measure(screened: Screened, needs: Set[Need], comparer: Comparer, same_above: float) -> Inputs:
    answers, own = screened.answers, 1 + len(screened.samples)
    samples, peers = range(1, own), range(own, len(answers))
    cells: dict[Need, Iterable[tuple[int, int]]] = {
        Need.DRAFT_TO_SAMPLES: product([0], samples),
        Need.DRAFT_TO_PEERS: product([0], peers),
        Need.AMONG_SAMPLES: combinations(samples, 2),
        Need.SAMPLES_TO_PEERS: product(samples, peers),
    }
    matrix = comparer.matrix(answers, [c for need in cells if need in needs for c in cells[need]])
    edges = np.cumsum([own, *map(len, screened.peers.values())])
    relevance = [comparer.relevance(screened.draft) if Need.RELEVANCE in needs else np.empty(0)]
    if Need.SAMPLE_RELEVANCE in needs:
        relevance += map(comparer.relevance, screened.samples)
    return Inputs(
        own=matrix[:own, :own],
        across=tuple(np.split(matrix[:own], edges, axis=1)[1:-1]),
        same_above=same_above,
        unasked=screened.unasked_samples,
        logprobs=screened.draft.logprobs or (),
        entropies=screened.draft.entropies or (),
        sample_logprobs=tuple(sample.logprobs or () for sample in screened.samples),
        relevance=tuple(relevance),
        word_overlap=(_word_overlap(screened),) if Need.WORD_OVERLAP in needs else (),
    )


def _word_overlap(screened: Screened) -> Array:
    comparer = Comparer(resolve_similarity("rouge-l"), WordReader(), Evidence("", screened.draft))
    return comparer.matrix(screened.samples, combinations(range(len(screened.samples)), 2))


def is_special(token: str, text: str) -> bool:
    return token.startswith("<") and token.endswith(">") and token not in text
