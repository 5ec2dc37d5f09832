"""Scores over classes of samples that mean the same. `same[i, j]` says whether two do."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray


def classes(same: NDArray[np.bool_]) -> list[list[int]]:
    """Each answer joins the first class whose first member it matches."""
    found: list[list[int]] = []
    for index in range(len(same)):
        home = next((members for members in found if same[members[0], index]), None)
        if home is None:
            found.append([index])
        else:
            home.append(index)
    return found


def semantic_sets(same: NDArray[np.bool_]) -> float:
    """The number of groups left when every matching pair has been merged."""
    reachable = same
    for _ in range(len(same).bit_length()):
        reachable = reachable @ reachable
    return float(len(classes(reachable)))


def semantic_entropy(same: NDArray[np.bool_], log_probabilities: Sequence[float]) -> float:
    """A class's probability is the sum of its members', so the score can be negative."""
    logs = np.asarray(log_probabilities)
    summed = sum(len(members) * np.logaddexp.reduce(logs[members]) for members in classes(same))
    return float(0.0 - summed / len(same))


def semantic_entropy_by_frequency(same: NDArray[np.bool_]) -> float:
    return semantic_entropy(same, [-np.log(len(same))] * len(same))
