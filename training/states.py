"""Runs the frozen model once for each claim, and keeps what the head needs on disk."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from network import Lesson
from safetensors import safe_open
from scipy.special import erf
from tokenizers import Encoding

from examples import WRONG, Example
from uncertainty_guard.reading.features import (
    LAYERS,
    Exhibit,
    claim_tokens,
    features_of,
    second_text,
)
from uncertainty_guard.reading.pairs import pair_of
from uncertainty_guard.reading.trained import tokenizer_of
from uncertainty_guard.similarity.encoders.exports import task_on_onnx
from uncertainty_guard.similarity.encoders.pinned import pinned_file
from uncertainty_guard.similarity.encoders.runner import Task


class _Keeping(Task):
    layers = LAYERS

    def __init__(self, name: str, folder: Path) -> None:
        self._tokenizer, self._folder = tokenizer_of(name), folder

    def encode(self, item: Exhibit) -> Encoding:
        return self._tokenizer.encode(item.premise, item.lead + item.claim)

    def path(self, encoding: Encoding) -> Path:
        digest = hashlib.sha1(np.array(encoding.ids, np.int64).tobytes()).hexdigest()
        return self._folder / f"{digest}.npz"

    def row(self, item: Exhibit, encoding: Encoding, output: np.ndarray) -> np.ndarray:
        states, nearness = second_text(encoding, output)
        draft = self._folder / f"draft-{os.getpid()}.npz"
        np.savez(draft, states=states.astype(np.float16), nearness=nearness)
        draft.replace(self.path(encoding))
        return np.zeros(0)


def lessons_of(name: str, examples: Sequence[Example], cache: Path) -> list[Lesson]:
    folder = cache / "-".join([name.replace("/", "-"), *map(str, LAYERS)])
    folder.mkdir(parents=True, exist_ok=True)
    runner, lessons = task_on_onnx(name, task := _Keeping(name, folder)), []
    for one in examples:
        exhibit = Exhibit.of(
            one.question, pair_of(one.question, one.claim, one.witness), one.witness
        )
        if not (path := task.path(encoding := task.encode(exhibit))).exists():
            runner.run([exhibit])
        with np.load(path) as kept:
            features = features_of(exhibit, encoding, kept["states"], kept["nearness"])
        lessons.append(Lesson(one, features, _wrong_tokens(one, exhibit, encoding)))
    return lessons


def own_logits(name: str, lessons: Sequence[Lesson]) -> np.ndarray:
    """The frozen model's entailment, neutral and contradiction, less their mean."""
    with safe_open(pinned_file(name, "model.safetensors"), "np") as file:
        pooler, shift, classifier, bias = (
            file.get_tensor(f"{layer}.{part}").astype(np.float32)
            for layer in ("pooler.dense", "classifier")
            for part in ("weight", "bias")
        )
    pooled = np.array([one.features.summary[-len(shift) :] for one in lessons]) @ pooler.T + shift
    logits = pooled * (1 + erf(pooled / 2**0.5)) / 2 @ classifier.T + bias
    return logits - logits.mean(1, keepdims=True)


def linear_inference(name: str, lessons: Sequence[Lesson]) -> np.ndarray:
    """The nearest linear map from a summary to `own_logits`. Its last row is its bias."""
    logits, size = own_logits(name, lessons), len(lessons[0].features.summary)
    width = size // len(LAYERS)
    states = np.array([one.features.summary[-width:] for one in lessons], float)
    centred = states - states.mean(0)
    weights = np.linalg.solve(centred.T @ centred + 10 * np.eye(width), centred.T @ logits)
    bias = logits.mean(0) - states.mean(0) @ weights
    return np.vstack([np.zeros((size - width, 3)), weights, bias])


def _wrong_tokens(example: Example, exhibit: Exhibit, encoding: Encoding) -> np.ndarray:
    tokens = claim_tokens(exhibit, encoding)
    if example.label not in WRONG:
        return np.zeros(len(tokens), np.float32)
    found = [(exhibit.claim.find(span.strip()), len(span.strip())) for span in example.spans]
    if not (spans := [(start, start + size) for start, size in found if start >= 0]):
        return np.full(len(tokens), -1, np.float32)
    marks = [any(a < end and start < b for a, b in spans) for *_, start, end in tokens]
    return np.array(marks, np.float32)
