"""The named similarities, and how a setting becomes one. Nothing here loads a model."""

from __future__ import annotations

import difflib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from uncertainty_guard.errors import SettingsError
from uncertainty_guard.similarity.answers.meaning import Meaning
from uncertainty_guard.similarity.answers.similarity import AnswerSimilarity
from uncertainty_guard.similarity.base import Similarity
from uncertainty_guard.similarity.custom import NamedModel, from_object
from uncertainty_guard.similarity.lexical import Jaccard, RougeL
from uncertainty_guard.similarity.models import Embedder, PairScorer
from uncertainty_guard.similarity.nli import Inferred
from uncertainty_guard.similarity.whole_text import Cosine, CrossEncoded

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
MPNET = "sentence-transformers/all-mpnet-base-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
STSB_ROBERTA = "cross-encoder/stsb-roberta-large"
NLI_SMALL = "cross-encoder/nli-deberta-v3-small"
NLI_LARGE = "cross-encoder/nli-deberta-v3-large"


def _answers(name: str, device: str | None, *, thorough: bool) -> Similarity:
    english, inference = (MPNET, NLI_LARGE) if thorough else (MINILM, NLI_SMALL)
    meaning = Meaning(
        lambda: Embedder.shared(english, device),
        lambda: Embedder.shared(MULTILINGUAL, device),
        lambda: PairScorer.shared(inference, device),
        thorough,
    )
    return AnswerSimilarity(name, meaning)


NAMED: dict[str, Callable[[str | None], Similarity]] = {
    "default": lambda device: _answers("default", device, thorough=False),
    "accurate": lambda device: _answers("accurate", device, thorough=True),
    "cosine": lambda device: Cosine("cosine", lambda: Embedder.shared(MINILM, device)),
    "cross-encoder": lambda device: CrossEncoded(
        "cross-encoder", lambda: PairScorer.shared(STSB_ROBERTA, device)
    ),
    "nli-entailment": lambda device: Inferred(
        "nli-entailment", lambda: PairScorer.shared(NLI_SMALL, device), "entailment"
    ),
    "nli-contradiction": lambda device: Inferred(
        "nli-contradiction", lambda: PairScorer.shared(NLI_SMALL, device), "contradiction"
    ),
    "rouge-l": lambda device: RougeL(),
    "jaccard": lambda device: Jaccard(),
}


def resolve_similarity(setting: Any, device: str | None = None) -> Similarity:
    if not isinstance(setting, str | os.PathLike):
        return from_object(setting)
    name = os.fspath(setting)
    if name in NAMED:
        return NAMED[name](device)
    if "/" in name or Path(name).is_dir():
        return NamedModel(name, device)
    # The library's own models go by bare names, such as all-mpnet-base-v2.
    if "-" in name and not difflib.get_close_matches(name.lower(), NAMED, cutoff=0.75):
        return NamedModel(f"sentence-transformers/{name}", device)
    raise SettingsError(
        f"Unknown similarity {name!r}. Choose from {', '.join(NAMED)}, or give a "
        "sentence-transformers model's name or folder."
    )
