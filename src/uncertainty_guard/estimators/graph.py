"""Scores of the graph whose nodes are the samples and whose edges are their similarities."""

from __future__ import annotations

import numpy as np

from uncertainty_guard.estimators.inputs import Array

_LARGEST_KEPT_EIGENVALUE = 0.9


def degree(weights: Array) -> float:
    return float(1 - weights.mean())


def mean_pair_distance(weights: Array) -> float:
    """Like `degree`, but no sample is compared with itself."""
    return float(1 - weights[np.triu_indices(len(weights), k=1)].mean())


def laplacian_eigenvalues(weights: Array) -> float:
    """A soft count of the meanings."""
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
