"""The built-in thresholds of each named similarity. None of them is certified.

Under `auto`, a draft that every peer contradicts (or every sample, without peers) must be routed.
With d the distance from which a similarity calls two answers contradictory, that holds when:

- `draft_tu` is below d / 2: one peer against the model's own unanimous samples;
- `draft_au` is below d;
- `cocoa_smoothed` is below its least value at distance d, for any logprobs and sample count.
"""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Defaults:
    contradiction: float
    """Two answers at this distance or more contradict; closer ones count as the same."""
    thresholds: dict[str, float]


def _defaults(contradiction: float) -> Defaults:
    near = 0.95 * contradiction
    return Defaults(
        contradiction,
        {
            "draft_tu": near / 2,
            "cocoa_smoothed": 0.3 * min(near, (near + 0.5) / 2),
            "draft_au": near,
            "au": near / 2,
            "eu": near / 2,
            "tu": near,
            "cocoa_msp": 0.3,
            "cocoa_ppl": 0.08,
            "cocoa_mte": 0.15,
        },
    )


DEFAULTS: dict[str, Defaults] = {
    "default": _defaults(0.3),
    "cosine": _defaults(0.3),
    "cross-encoder": _defaults(0.5),
}


def defaults_for(similarity: str) -> Defaults:
    """A similarity that is not ours borrows those of `cosine`, and its verdicts say so."""
    return DEFAULTS.get(similarity, DEFAULTS["cosine"])
