"""Our own weights: a few small networks over a claim's features, whose logits are averaged."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from uncertainty_guard.reading.features import Features
from uncertainty_guard.similarity.encoders.batching import Rows


class Head:
    def __init__(self, weights: Mapping[str, Rows]) -> None:
        """Each layer is one matrix for each network, whose last row is its bias."""
        self._weights = {name: values.astype(np.float32) for name, values in weights.items()}

    def logits(self, features: Features) -> Rows:
        """Of the five statuses in the order of `Reading`, and of being needed."""
        tokens = self._layer("states", features.states) + self._layer("marks", features.marks)
        tokens = np.maximum(tokens, 0)
        tokens = np.concatenate([tokens, self._layer("token", tokens)], axis=2)
        mean, most = tokens.mean(1, keepdims=True), tokens.max(1, keepdims=True)
        whole = self._layer("pooled", np.concatenate([mean, most], axis=2))
        whole += self._layer("summary", features.summary[None])
        whole += self._layer("counts", features.counts[None])
        last = np.concatenate([np.maximum(whole, 0), mean[..., -1:], most[..., -1:]], axis=2)
        each = self._layer("out", last) + self._layer("direct", features.summary[None])
        logits: Rows = each.mean(0)[0]
        return logits

    def _layer(self, name: str, values: Rows) -> Rows:
        weights = self._weights[name]
        return values @ weights[:, :-1] + weights[:, -1:]
