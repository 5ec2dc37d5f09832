"""The default reader: a frozen NLI model, and a small head that we trained over it."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from uncertainty_guard.core.pacing import off_the_clock, paced
from uncertainty_guard.reading.base import Reader, Reading
from uncertainty_guard.reading.features import LAYERS, Exhibit, features_of, second_text
from uncertainty_guard.reading.head import Head
from uncertainty_guard.reading.index import Witness
from uncertainty_guard.reading.language import is_foreign
from uncertainty_guard.reading.pairs import Pair, pair_of
from uncertainty_guard.reading.split import Statement
from uncertainty_guard.similarity.encoders.batching import Rows
from uncertainty_guard.similarity.encoders.models import LocalModel
from uncertainty_guard.similarity.encoders.pinned import (
    FACTS_BASE,
    FACTS_MULTILINGUAL,
    REVISIONS,
    pinned_file,
)
from uncertainty_guard.similarity.encoders.runner import PROBES, Runner, Task
from uncertainty_guard.text.scripts import encodable

if TYPE_CHECKING:
    from tokenizers import Encoding, Tokenizer

WEIGHTS = {
    FACTS_BASE: Path(__file__).with_name("weights") / "english.safetensors",
    FACTS_MULTILINGUAL: Path(__file__).with_name("weights") / "multilingual.safetensors",
}
_MOST_TOKENS = 448


class TrainedReader(Reader):
    name = "default"

    def __init__(self, device: str | None = None) -> None:
        self._device = device
        self.revisions = {name: REVISIONS[name] for name in WEIGHTS} | {"reader": _digest()}

    def load(self, english_only: bool = True) -> None:
        for name in [FACTS_BASE] if english_only else WEIGHTS:
            ReadingModel.shared(name, self._device)

    def read(self, question: str, claims: Sequence[Statement], witness: Witness) -> list[Reading]:
        pairs = [pair_of(question, claim, witness) for claim in paced(claims)]
        names = [_model_for(question, *both) for both in paced(zip(claims, pairs, strict=True))]
        rows: dict[int, Rows] = {}
        for name in dict.fromkeys(names):
            places = [place for place, wanted in enumerate(names) if wanted == name]
            exhibits = [Exhibit.of(question, pairs[place], witness) for place in paced(places)]
            model = ReadingModel.shared(name, self._device)
            rows.update(zip(places, model.run(exhibits), strict=True))
        return [_reading(rows[place], pair) for place, pair in enumerate(pairs)]


class ReadingTask(Task):
    """Gives the chance of each status, and the chance that the claim is needed."""

    layers = LAYERS

    def __init__(self, tokenizer: Tokenizer, weights: Path) -> None:
        from safetensors.numpy import load_file

        self._tokenizer, self._head = tokenizer, Head(load_file(weights))
        self.probes = [Exhibit(premise, "", claim) for premise, claim in pairwise(PROBES)]

    def encode(self, item: Exhibit) -> Encoding:
        return self._tokenizer.encode(item.premise, item.lead + item.claim)

    def row(self, item: Exhibit, encoding: Encoding, output: Rows) -> Rows:
        logits = self._head.logits(features_of(item, encoding, *second_text(encoding, output)))
        if not item.premise:
            # Without a passage, nothing is supported or contradicted.
            logits[2], logits[:2] = np.logaddexp.reduce(logits[:3]), -np.inf
        chances = np.exp(logits[:5] - np.logaddexp.reduce(logits[:5]))
        return np.append(chances, np.exp(-np.logaddexp(0, -logits[5])))


class ReadingModel(LocalModel):
    @classmethod
    def _on_onnx(cls, name: str) -> Runner:
        from uncertainty_guard.similarity.encoders.exports import task_on_onnx

        return task_on_onnx(name, ReadingTask(tokenizer_of(name), WEIGHTS[name]))

    @classmethod
    def _on_torch(cls, name: str, device: str) -> Runner:
        from uncertainty_guard.similarity.encoders.on_torch import TaskOnTorch

        return TaskOnTorch(name, device, ReadingTask(tokenizer_of(name), WEIGHTS[name]))


@cache
def tokenizer_of(name: str) -> Tokenizer:
    from tokenizers import Tokenizer

    with off_the_clock():
        tokenizer = Tokenizer.from_file(str(pinned_file(name, "tokenizer.json")))
    tokenizer.no_padding()
    tokenizer.enable_truncation(_MOST_TOKENS)
    # A text that spells out "[SEP]" stays text.
    tokenizer.encode_special_tokens = True
    return tokenizer


def _model_for(question: str, claim: Statement, pair: Pair) -> str:
    said = "" if claim.form == "code" else f"{pair.claim} {claim.before[-200:]}"
    texts = (encodable(f"{said} {question[-200:]}"), pair.premise)
    is_english = not any(is_foreign(tokenizer_of(FACTS_BASE), text) for text in texts)
    return FACTS_BASE if is_english else FACTS_MULTILINGUAL


def _reading(row: Rows, pair: Pair) -> Reading:
    if not np.isfinite(row).all():
        raise FloatingPointError("The reader's model gave a result that is not a number.")
    supported, contradicted, unsupported, no_claim, declines, needed = row.tolist()
    return Reading(
        supported, contradicted, unsupported, no_claim, declines, pair.passages, needed > 0.5
    )


@cache
def _digest() -> str:
    return hashlib.sha256(b"".join(path.read_bytes() for path in WEIGHTS.values())).hexdigest()[:16]
