"""Recorded RAG replies in the README's set-up: one peer with two answers, and two samples."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from claim_rows import Labelled, read_labelled

from uncertainty_guard.claims import statements
from uncertainty_guard.core.evidence import Evidence
from uncertainty_guard.similarity.encoders import models
from uncertainty_guard.text import refusal


def in_the_readme_setup(evidence: Evidence) -> Evidence:
    """Other models' recorded replies to the same prompt stand for the peer's and the samples."""
    others = [answers[0] for answers in evidence.peers.values()]
    return replace(evidence, peers={"peer": tuple(others[:2])}, samples=tuple(others[2:4]))


def one_a_prompt(folder: Path, name: str = "rag_recent") -> list[Labelled]:
    """The models take turns, and no context comes twice."""
    groups = defaultdict(list)
    for row in read_labelled(folder, name):
        groups[row.group].append(replace(row, evidence=in_the_readme_setup(row.evidence)))
    return [rows[number % len(rows)] for number, rows in enumerate(groups.values())]


def empty_the_caches() -> None:
    for cache in (statements._remembered, refusal._declining_words):
        cache.cache_clear()
    for model in models._shared.values():
        model.run._cache.clear()
