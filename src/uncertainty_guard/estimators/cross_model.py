"""Aleatoric, epistemic and total uncertainty, and the variants that judge the draft alone.

`own` holds the similarities among the model's responses, the draft first. `across` has one
block a peer: a row for each of those responses and a column for each of the peer's answers.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from uncertainty_guard.estimators.inputs import Array


def aleatoric(own: Array) -> float:
    return float(1 - own.mean())


def total(across: Sequence[Array]) -> float:
    return float(1 - np.mean([block.mean() for block in across]))


def epistemic(own: Array, across: Sequence[Array]) -> float:
    return total(across) - aleatoric(own)


def draft_distance(voices: Sequence[Array]) -> float:
    """The draft's mean distance from the other answers, with each model weighing the same."""
    return total([voice for voice in voices if voice.size])
