"""Scores of how much the samples differ from each other, as a graph or as classes of meaning.

In the graph, the nodes are the samples and the edges are their similarities. For the classes,
`same[i, j]` says whether two samples mean the same.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from uncertainty_guard.estimators.inputs import Array

_LARGEST_KEPT_EIGENVALUE = 0.9


def degree(weights: Array) -> float:
    return float(1 - weights.mean())


def mean_pair_distance(weights: Array) -> float:
    """The mean distance between two different samples. `degree` also pairs each with itself."""
    return float(1 - weights[np.triu_indices(len(weights), k=1)].mean())


def laplacian_eigenvalues(weights: Array) -> float:
    """A soft count of the samples' meanings, from the eigenvalues of the graph's Laplacian."""
    return float(np.maximum(0, 1 - np.linalg.eigvalsh(_laplacian(weights))).sum())


def eccentricity(weights: Array) -> float:
    values, vectors = np.linalg.eigh(_laplacian(weights))
    kept = vectors[:, values < _LARGEST_KEPT_EIGENVALUE]
    return float(np.linalg.norm(kept - kept.mean(axis=0)))


def _laplacian(weights: Array) -> Array:
    # A cosine can be negative; an edge cannot.
    edges = np.maximum(weights, 0)
    scale = 1 / np.sqrt(edges.sum(axis=1))
    laplacian: Array = np.eye(len(edges)) - edges * np.outer(scale, scale)
    return laplacian


def classes(same: NDArray[np.bool_]) -> list[list[int]]:
    """The samples' indices in classes. Each joins the first class whose first member it matches."""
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
    """The entropy over classes of meaning.

    A class's probability is the sum of its members', so the score can be negative.
    """
    logs = np.asarray(log_probabilities)
    summed = sum(len(members) * np.logaddexp.reduce(logs[members]) for members in classes(same))
    return float(0.0 - summed / len(same))


def semantic_entropy_by_frequency(same: NDArray[np.bool_]) -> float:
    return semantic_entropy(same, [-np.log(len(same))] * len(same))
