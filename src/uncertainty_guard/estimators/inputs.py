"""The numbers that estimators read, and the names by which a method asks for them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]


class Need(Enum):
    """Each value completes the sentence "This method needs ..."."""

    DRAFT_TO_SAMPLES = "a usable sample"
    DRAFT_TO_PEERS = "a peer's usable answer"
    SAMPLES_TO_PEERS = "a usable answer from a peer"
    AMONG_SAMPLES = "one or more usable samples"
    TWO_SAMPLES = "two usable samples"
    LOGPROBS = "the draft's logprobs"
    ENTROPIES = "the draft's token entropies or top logprobs"
    RELEVANCE = "the draft's tokens with their logprobs"
    SAMPLE_LOGPROBS = "logprobs for every sample"
    SAMPLE_RELEVANCE = "tokens with their logprobs for every sample"
    WORD_OVERLAP = "two usable samples of text"
    PEER_VOICE = "a peer that answers or declines"
    SAMPLE_VOICE = "a sample that answers or declines"
    CONTEXT = "a declared context"
    CLAIMS = "the draft's claims"


@dataclass(frozen=True)
class Inputs:
    """The numbers of one check. Similarities that no wanted method needs are left as NaN."""

    own: Array
    """Similarities among the model's responses: the draft, then its samples."""
    across: tuple[Array, ...]
    """For each peer, those responses (rows) against its answers (columns)."""
    same_above: float
    unasked: int = 0
    """How many planned samples adaptive sampling did not ask for."""
    logprobs: tuple[float, ...] = ()
    entropies: tuple[float, ...] = ()
    sample_logprobs: tuple[tuple[float, ...], ...] = ()
    relevance: tuple[Array, ...] = ()
    """Token relevances of the draft, then of each sample."""
    word_overlap: tuple[Array, ...] = ()
    """ROUGE-L among the samples: one matrix, or none."""
    claims: Mapping[str, Sequence[float]] = field(default_factory=dict)
    """Maps each claim method to the doubt of each claim."""

    @property
    def to_samples(self) -> Array:
        return self.own[0, 1:]

    @property
    def to_planned_samples(self) -> Array:
        """The draft's similarity to each planned sample, with the mean for those not asked for.

        This keeps a score from changing only because sampling stopped early.
        """
        return np.append(self.to_samples, [self.to_samples.mean()] * self.unasked)

    @property
    def to_each_model(self) -> list[Array]:
        return [self.to_samples, *(block[0] for block in self.across)]

    @property
    def among_samples(self) -> Array:
        return self.own[1:, 1:]

    @property
    def same_meaning(self) -> NDArray[np.bool_]:
        return self.among_samples > self.same_above

    @property
    def sample_log_probabilities(self) -> list[float]:
        return [sum(logprobs) for logprobs in self.sample_logprobs]


FROM_PEERS = {Need.DRAFT_TO_PEERS, Need.SAMPLES_TO_PEERS, Need.PEER_VOICE}
