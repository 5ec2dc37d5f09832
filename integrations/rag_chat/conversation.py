"""Answers the last question of a conversation from some passages, and checks each claim."""

from __future__ import annotations

from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from typing import Any

import numpy as np
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage
from sklearn.feature_extraction.text import TfidfVectorizer

from uncertainty_guard import Trim, UncertaintyGuard, Verdict

INSTRUCTION = "Answer briefly, and only from these passages."
PASSAGES_READ = 3
TURNS_REMEMBERED = 6
FADING = 0.6
"""In the search for passages, each question weighs this much of the one after it."""


class Chat:
    """`judge` is a model that rules on each claim. With None, the local reader does."""

    def __init__(self, model: Any, passages: list[str], judge: Any = None, **settings: Any) -> None:
        self._passages = passages
        self._words = TfidfVectorizer(analyzer="char_wb", ngram_range=(4, 5))
        self._index = self._words.fit_transform(passages)
        self.guard = UncertaintyGuard(
            model,
            # Only the passages support a claim, and never an earlier reply.
            context=self._search,
            judge=judge,
            samples=0,
            stream_draft="checked",
            # The page itself lists what was left out.
            on_uncertain=Trim(note=""),
            explain=True,
            **settings,
        )

    async def answer(
        self, question: str, earlier: Sequence[tuple[str, str]] = ()
    ) -> AsyncGenerator[dict[str, Any], None]:
        """Each piece of text as it passes, and then the claims. `earlier` holds whole turns."""
        turns: list[BaseMessage] = []
        for asked, replied in earlier[-TURNS_REMEMBERED:]:
            turns += [HumanMessage(asked), AIMessage(replied)]
        turns.append(HumanMessage(question))
        passages = self._search(turns)
        prompt = [SystemMessage("\n\n".join([INSTRUCTION, *passages])), *turns]
        delivered = ""
        async with aclosing(self.guard.astream(prompt)) as chunks:
            async for chunk in chunks:
                if chunk.text:
                    delivered += chunk.text
                    yield {"text": chunk.text}
                if chunk.response_metadata:
                    yield _findings(Verdict.of(chunk), delivered, passages)

    def _search(self, messages: Sequence[BaseMessage]) -> list[str]:
        """A follow-up such as "How long do I have?" takes its subject from earlier questions."""
        questions = [one.text for one in reversed(messages) if isinstance(one, HumanMessage)]
        likeness = (self._index @ self._words.transform(questions).T).toarray()
        worth = likeness @ FADING ** np.arange(len(questions))
        return [self._passages[n] for n in np.argsort(-worth, kind="stable")[:PASSAGES_READ]]


def _findings(verdict: Verdict, delivered: str, passages: list[str]) -> dict[str, Any]:
    by_place = {f"passage {number}": text for number, text in enumerate(passages, start=1)}
    claims = [
        {
            "text": claim.text,
            "doubtful": verdict.doubts(claim),
            "delivered": not verdict.doubts(claim) and (claim.text or "") in delivered,
            "reason": claim.reason,
            "judged": claim.source == "judge",
            "quotations": [
                _quotation(by_place[place], claim.evidence or "")
                for place in claim.sources or ()
                if place in by_place
            ],
        }
        for claim in verdict.claims
        if claim.status != "no_claim"
    ]
    is_whole = verdict.status == "scored"
    return {"claims": claims, "notes": [] if is_whole else [one.message for one in verdict.reasons]}


def _quotation(passage: str, evidence: str) -> tuple[str, str, str]:
    """The whole passage: what comes before its nearest sentence, that sentence, and the rest.

    `evidence` joins sentences of several passages and may add a heading, so it is no quotation.
    """
    nearest = next((one for one in evidence.split(" … ") if one and one in passage), None)
    return passage.partition(nearest) if nearest else (passage, "", "")
