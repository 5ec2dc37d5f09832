"""Reads claims with a Hugging Face classifier of the user's choice, as its own docs call it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from uncertainty_guard.core.errors import SettingsError
from uncertainty_guard.core.pacing import paced
from uncertainty_guard.reading.base import Reader, Reading
from uncertainty_guard.reading.index import Witness
from uncertainty_guard.reading.pairs import pair_of
from uncertainty_guard.reading.split import Statement
from uncertainty_guard.similarity.encoders.batching import Rows
from uncertainty_guard.similarity.encoders.models import LocalModel
from uncertainty_guard.similarity.encoders.native import loading_quietly
from uncertainty_guard.similarity.encoders.pinned import REVISIONS
from uncertainty_guard.similarity.encoders.runner import PROBES, Runner, Task
from uncertainty_guard.text.scripts import encodable

if TYPE_CHECKING:
    from tokenizers import Encoding, Tokenizer

Item = tuple[str, str, str]
"""A question, its passages and a claim."""

_MOST_TOKENS = 2048
_PASSAGE_CHARS = 1400
"""About 400 tokens, the size of MiniCheck's chunks."""
_LONGEST_QUESTION = 300
_AGAINST = re.compile(r"^(?:not|non|no|un|in(?=consist|correct))|halluc|false|neutral|contra|refut")
_FOR = re.compile(r"entail|support|consistent|faithful|grounded|correct|factual|true|yes")
# The words around RAGTruth's contexts, which LettuceDetect learned and its library sends.
_ASKING = (
    "Briefly answer the following question:\n{}\nBear in mind that your response should be "
    "strictly based on the following 1 passages:\npassage 1: {}\nIn case the passages do not "
    'contain the necessary information to answer the question, please reply with: "Unable to '
    'answer based on given passages."\noutput:'
)
_SUMMARISING = "Summarize the following text:\npassage 1: {}\noutput:"


class NamedReader(Reader):
    """It cannot tell that a claim asserts nothing, or declines."""

    def __init__(self, name_or_folder: str, device: str | None = None) -> None:
        self.name, self._device = name_or_folder, device
        self.revisions = {self.name: REVISIONS[self.name]} if self.name in REVISIONS else {}

    def load(self, english_only: bool = True) -> None:
        _Classifier.shared(self.name, self._device)

    def read(self, question: str, claims: Sequence[Statement], witness: Witness) -> list[Reading]:
        if not witness.passages:
            return [Reading(unsupported=1.0) for _ in claims]
        pairs = [pair_of(question, claim, witness, _PASSAGE_CHARS) for claim in paced(claims)]
        asked = encodable(question[-_LONGEST_QUESTION:])
        items = [(asked, pair.premise, pair.hypothesis) for pair in pairs]
        rows = _Classifier.shared(self.name, self._device).run(items)
        if not np.isfinite(rows).all():
            raise FloatingPointError(f"{self.name} gave a result that is not a number.")
        return [
            replace(Reading(*row.tolist()), passages=pair.passages)
            for row, pair in zip(rows, pairs, strict=True)
        ]


class _Classifier(LocalModel):
    @classmethod
    def _on_onnx(cls, name: str) -> Runner:
        """An architecture that we do not know is not exported."""
        return cls._on_torch(name, "cpu")

    @classmethod
    def _on_torch(cls, name: str, device: str) -> Runner:
        from uncertainty_guard.similarity.encoders.on_torch import TaskOnTorch

        return TaskOnTorch(name, device, _task_of(name))


class _Classifying(Task):
    """Gives the chances of supported, contradicted and unsupported."""

    unnamed: tuple[int, int]
    """What classes 0 and 1 mean, where the config does not say."""

    def __init__(self, name: str, config: Any, tokenizer: Any) -> None:
        labels = [str(config.id2label[index]).lower() for index in range(config.num_labels)]
        self._is_named = not all(re.fullmatch(r"(?:label_)?\d", label) for label in labels)
        if len(labels) == 1:
            self._statuses = list(self.unnamed)
        elif self._is_named:
            self._statuses = list(map(_status_of, labels))
        else:
            self._statuses = list(self.unnamed) if len(labels) == 2 else [-1]
        if -1 in self._statuses or 0 not in self._statuses or not any(self._statuses):
            raise SettingsError(
                f"The classes of {name} are {labels}, which do not say which one means supported. "
                'Name them in id2label, such as "entailment", "neutral" and "contradiction".'
            )
        # RoBERTa keeps two of its positions for padding.
        places = getattr(config, "max_position_embeddings", 514) - 2
        self._joiner = tokenizer.eos_token
        self._tokenizer: Tokenizer = tokenizer.backend_tokenizer
        self._most = min(tokenizer.model_max_length, places, _MOST_TOKENS)
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(self._most)
        self.probes = [("", PROBES[1], claim) for claim in PROBES]

    def _chances(self, logits: Rows) -> Rows:
        if logits.shape[-1] == 1:
            logits = np.concatenate([np.zeros_like(logits), logits], axis=-1)
        chances = np.exp(logits - np.logaddexp.reduce(logits, axis=-1, keepdims=True))
        return chances @ np.eye(3, dtype=np.float32)[self._statuses]


class _OfPairs(_Classifying):
    model_class, unnamed = "AutoModelForSequenceClassification", (2, 0)

    def encode(self, item: Item) -> Encoding:
        _, premise, claim = item
        pair = self._tokenizer.encode(premise, claim)
        if self._is_named or not self._joiner:
            return pair
        # MiniCheck reads one text, joined by the end token. The pair shows how much of it fits.
        ends = [end for (_, end), n in zip(pair.offsets, pair.sequence_ids, strict=True) if n == 0]
        return self._tokenizer.encode(premise[: max(ends, default=0)] + self._joiner + claim)

    def row(self, item: Item, encoding: Encoding, output: Rows) -> Rows:
        return self._chances(output)


class _OfTokens(_Classifying):
    model_class, unnamed = "AutoModelForTokenClassification", (0, 2)

    def encode(self, item: Item) -> Encoding:
        question, premise, claim = item
        prompt = _ASKING.format(question, premise) if question else _SUMMARISING.format(premise)
        return self._tokenizer.encode(prompt, claim)

    def row(self, item: Item, encoding: Encoding, output: Rows) -> Rows:
        """A claim is as doubtful as its worst token."""
        places = [place for place, text in enumerate(encoding.sequence_ids) if text == 1]
        chances = self._chances(output[places or [-1]])
        worst: Rows = chances[chances[:, 0].argmin()]
        return worst


def _task_of(name: str) -> Task:
    with loading_quietly():
        from transformers import AutoConfig, AutoTokenizer

        options = {"revision": REVISIONS.get(name), "trust_remote_code": False}
        try:
            config = AutoConfig.from_pretrained(name, **options)
            tokenizer = AutoTokenizer.from_pretrained(name, **options)
        except (OSError, ValueError) as error:
            raise SettingsError(f"The reader {name} could not be loaded: {error}") from error
    kinds = config.architectures or []
    for task in (_OfPairs, _OfTokens):
        if any(kind.endswith(task.model_class.removeprefix("AutoModel")) for kind in kinds):
            return task(name, config, tokenizer)
    raise SettingsError(f"A reader classifies pairs of texts or tokens, but {name} is {kinds}.")


def _status_of(label: str) -> int:
    """Its place in a `Reading`, or -1."""
    if _AGAINST.search(label):
        return 1 if label.startswith(("contra", "refut")) else 2
    return 0 if _FOR.search(label) else -1
