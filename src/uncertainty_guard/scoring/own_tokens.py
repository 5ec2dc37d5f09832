"""Finds the tokens that spell one claim of a draft."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import accumulate

from uncertainty_guard.core.evidence import Answer
from uncertainty_guard.scoring.compare import is_special
from uncertainty_guard.text.sentences import Span

_NOT_OF_A_WORD = re.compile(r"[\s▁ĠĊ]")


def own_logprobs(draft: Answer, span: Span) -> Sequence[float]:
    """Servers write spaces in many ways, so none counts."""
    logprobs, tokens = draft.logprobs or (), draft.tokens or ()
    start, end, total = (len(_NOT_OF_A_WORD.sub("", draft.text[:at])) for at in (*span, None))
    if end - start == total or len(tokens) != len(logprobs):
        return logprobs
    sizes = [0 if is_special(t, draft.text) else len(_NOT_OF_A_WORD.sub("", t)) for t in tokens]
    # Tokens that hold parts of a character spell more than the text, so their places are scaled.
    ends = [reached * total / max(1, sum(sizes)) for reached in accumulate(sizes)]
    spans = zip([0.0, *ends], ends, logprobs, strict=False)
    return [logprob for first, last, logprob in spans if first < end and last > start] or logprobs
