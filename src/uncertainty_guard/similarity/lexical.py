"""Word-overlap similarities from the CoCoA paper. They load no model."""

from __future__ import annotations

import re
from collections.abc import Sequence

from rapidfuzz.distance import LCSseq

from uncertainty_guard.core.pacing import paced
from uncertainty_guard.similarity.base import Comparison, Pair, Similarity
from uncertainty_guard.text.scripts import UNSPACED

_TOKEN = re.compile(rf"[{UNSPACED}]|(?:[^\W_{UNSPACED}]|[\u0900-\u0dff])+")


class Jaccard(Similarity):
    """Shared words over all words: lower-cased and split at spaces, as in lm-polygraph."""

    name = "jaccard"
    cheap = True

    def compare(self, pairs: Sequence[Pair], question: str) -> Comparison:
        words = {text: set(text.lower().split()) for pair in pairs for text in pair}
        return Comparison(
            [len(words[a] & words[b]) / max(1, len(words[a] | words[b])) for a, b in paced(pairs)]
        )


class RougeL(Similarity):
    """The F-measure of the longest common subsequence of words, in any script."""

    name = "rouge-l"
    cheap = True

    def compare(self, pairs: Sequence[Pair], question: str) -> Comparison:
        texts = {text for pair in pairs for text in pair}
        words = {text: _TOKEN.findall(text.lower()) for text in texts}
        return Comparison(
            [
                2 * LCSseq.similarity(words[a], words[b]) / max(1, len(words[a]) + len(words[b]))
                for a, b in paced(pairs)
            ]
        )
