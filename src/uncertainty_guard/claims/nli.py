"""Asks the local models about a claim and a passage, each pair once."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from uncertainty_guard.claims.extract import Claim
from uncertainty_guard.claims.index import PassageIndex
from uncertainty_guard.claims.statements import Statement
from uncertainty_guard.similarity.base import ClaimModels, Pair
from uncertainty_guard.similarity.encoders.batching import Rows
from uncertainty_guard.similarity.encoders.models import PairScorer
from uncertainty_guard.similarity.nli import label_column
from uncertainty_guard.text.words.notation import without_markup
from uncertainty_guard.text.words.values import value_agreement

_WORTH_CONFIRMING = 0.5

Asked = tuple[Claim, Sequence[Statement]]


@dataclass(frozen=True)
class Inference:
    entails: float = 0.0
    contradicts: float = 0.0
    suspects: float = 0.0
    """The first model's chance of a contradiction, before the second was asked."""


class NliReader:
    def __init__(self, models: ClaimModels) -> None:
        self._models = models
        self._known: dict[tuple[bool, Pair], Inference] = {}
        self._vectors: dict[tuple[PassageIndex, bool], Rows] = {}

    def infer(self, asked: Sequence[Asked]) -> list[Inference]:
        """How far each claim follows from its passages, or contradicts them.

        No model is asked if there is no passage, or if the one passage has the claim's very words.
        """
        keys = [_key(claim, passages) for claim, passages in asked]
        for key, (claim, passages) in zip(keys, asked, strict=True):
            if not passages:
                self._known[key] = Inference()
            elif len(passages) == 1 and _is_verbatim(claim, passages[0]):
                self._known[key] = Inference(entails=1.0)
        new = sorted({key for key in keys if key not in self._known})
        english, others = (
            [pair for flag, pair in new if flag is wanted] for wanted in (True, False)
        )
        self._known |= {(True, pair): one for pair, one in self._in_english(english).items()}
        found = _predict(self._models.multilingual_nli, others)
        self._known |= {(False, pair): one for pair, one in found.items()}
        return [self._known[key] for key in keys]

    def _in_english(self, pairs: list[Pair]) -> dict[Pair, Inference]:
        """Infer with the English model, and have a second model confirm each contradiction.

        Both see contradictions that are not there, but seldom the same ones.
        """
        found = _predict(self._models.english_nli, pairs)
        doubted = [pair for pair, first in found.items() if first.contradicts > _WORTH_CONFIRMING]
        for pair, second in _predict(self._models.second_nli, doubted).items():
            first = found[pair]
            confirmed = math.sqrt(first.contradicts * second.contradicts)
            found[pair] = Inference((first.entails + second.entails) / 2, confirmed, first.suspects)
        return found

    def cosines(self, claim: Claim, source: PassageIndex) -> Rows:
        """How close in meaning each passage is to a claim."""
        is_english = all(
            language.is_english for language in (claim.statement.language, *source.tongues)
        )
        encoder = (
            self._models.english_encoder if is_english else self._models.multilingual_encoder
        )()
        if (source, is_english) not in self._vectors:
            self._vectors[source, is_english] = encoder.embed([one.text for one in source.passages])
        cosines: Rows = self._vectors[source, is_english] @ encoder.embed([claim.hypothesis])[0]
        return cosines

    def nearest(self, claim: Claim, source: PassageIndex, count: int) -> list[int]:
        return [int(n) for n in np.argsort(-self.cosines(claim, source), kind="stable")[:count]]


def _key(claim: Claim, passages: Sequence[Statement]) -> tuple[bool, Pair]:
    is_english = all(one.language.is_english for one in (claim.statement, *passages))
    premise = " ".join(_in_spelling_of(claim.statement, passage) for passage in passages)
    return is_english, (premise, claim.hypothesis)


def _in_spelling_of(claim: Statement, passage: Statement) -> str:
    """The passage, with each value that equals one of the claim's spelled as the claim has it.

    An NLI model cannot convert units or times by itself.
    """
    text = passage.in_full
    ours = [word.term for word in claim.words if word.term.value]
    for theirs in (word.term for word in passage.words if word.term.value and ours):
        equal = (
            one.text for one in ours if one.value and theirs.value
            and value_agreement(one.value, theirs.value) == 1 and one.key == theirs.key
        )  # fmt: skip
        if (spelling := next(equal, theirs.text)) != theirs.text:
            written = r"\s*".join(map(re.escape, theirs.text.split()))
            plain = spelling.replace("\\", "")
            text = re.sub(rf"(?<![\w:.]){written}(?![\w:]|\.\d)", plain, without_markup(text))
    return text


def _is_verbatim(claim: Claim, passage: Statement) -> bool:
    ours, theirs = (
        [term.key for term in one.terms if term.text not in ".。!"]
        for one in (claim.statement, passage)
    )
    is_about_the_same = claim.hypothesis == claim.statement.text and not claim.statement.label
    return ours == theirs and is_about_the_same


def _predict(load: Callable[[], PairScorer], pairs: list[Pair]) -> dict[Pair, Inference]:
    if not pairs:
        return {}
    model = load()
    columns = [label_column(model, "entailment"), label_column(model, "contradiction")]
    rows = model.predict(pairs)[:, columns]
    if not np.isfinite(rows).all():
        raise ValueError("the NLI model gave no number")
    return {pair: Inference(e, c, c) for pair, (e, c) in zip(pairs, rows.tolist(), strict=True)}
