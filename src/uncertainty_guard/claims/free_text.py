"""Puts the claims of a free-text argument, such as a ticket or a search, to another call's."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from uncertainty_guard.claims.answer_support import Support, Witness, by_words
from uncertainty_guard.claims.conflicts import reverses
from uncertainty_guard.claims.extract import Claim
from uncertainty_guard.claims.index import share_in
from uncertainty_guard.claims.nli import NliReader
from uncertainty_guard.claims.statements import Statement, language_of
from uncertainty_guard.text.courtesy import is_courtesy
from uncertainty_guard.text.scripts import encodable
from uncertainty_guard.text.segments import Segment
from uncertainty_guard.text.sentences import sentence_spans

_CLEAR = 0.5
_COSINES = (0.45, 0.75), (0.0, 1.0)
_UNSAID = (0.0, 0.5, 0.8), (0.0, 0.25, 1.0)
"""How much of a text the other lacks, and the distance that this makes."""
_MOST_CLAIMS = 40


def claims_of_free_text(text: str) -> list[Claim]:
    """Every sentence counts, since a greeting or a question is as much a part of the argument."""
    text = encodable(text)
    language, spans = language_of(text), sentence_spans(text) or [(0, len(text))]
    if len(spans) > _MOST_CLAIMS:
        spans = [*spans[: _MOST_CLAIMS - 1], (spans[_MOST_CLAIMS - 1][0], len(text))]
    said = [Segment(start, end, "claim", text[start:end], "prose") for start, end in spans]
    stated = [one for one in said if not is_courtesy(one.text)] or said
    return [Claim(one, Statement(one.text, language), "detail", (), one.text) for one in stated]


def doubt_of_free_text(
    claims: Sequence[Claim], witness: Witness, nli: NliReader | None
) -> tuple[float, float]:
    """How far the witness contradicts them, and how far it fails to say them."""
    source = witness.source
    said = [by_words(claim, witness) for claim in claims]
    if any(_is_turned_round(claim, one) for claim, one in zip(claims, said, strict=True)):
        return 1.0, 1.0
    contradictions = [max(one.contradiction, float(one.is_suspect)) for one in said]
    supports = [one.support for one in said]
    if nli:
        near = [
            [source.passages[n] for n in sorted(nli.nearest(claim, source, 3))] for claim in claims
        ]
        for n, read in enumerate(nli.infer(list(zip(claims, near, strict=True)))):
            words = claims[n].statement.words
            has_other_fact = any((w.is_name or w.is_value) and not source.holds(w) for w in words)
            # A model reads a near miss of a name or a number as entailed, so it cannot clear one.
            cleared = 0.0 if has_other_fact else read.entails
            contradictions[n] = max(read.contradicts, contradictions[n] * (1 - cleared))
            closeness = float(np.interp(nli.cosines(claims[n], source).max(), *_COSINES))
            supports[n] = max(supports[n], cleared, closeness)
    worst = max(contradictions)
    return worst if worst > _CLEAR else 0.0, float(np.interp(1 - min(supports), *_UNSAID))


def _is_turned_round(claim: Claim, said: Support) -> bool:
    """Models overlook a swap such as "from Paris to Rome", in which no word changes."""
    other = said.passage
    is_reversed = other is not None and reverses(claim.statement, other)
    return is_reversed and share_in(claim.statement.words, [other] if other else []) > _CLEAR
