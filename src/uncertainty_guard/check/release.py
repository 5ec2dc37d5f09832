"""Releases a streamed draft sentence by sentence, for `stream_draft="checked"`.

While the draft is being written, its start is released only if that start, taken as a whole reply,
would be accepted on the evidence that is in hand.
"""

from __future__ import annotations

import re
import threading
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace

from langchain_core.messages import AIMessage, AIMessageChunk

from uncertainty_guard.check.replies import Outcome, Replies, assemble, draft_alone
from uncertainty_guard.check.request import Request
from uncertainty_guard.check.sampler import Sampler
from uncertainty_guard.core.evidence import Evidence
from uncertainty_guard.core.verdict import Verdict
from uncertainty_guard.estimators.methods import CLAIM_METHODS
from uncertainty_guard.models.runtime import Runtime, Wakeup
from uncertainty_guard.scoring.compare import Comparer
from uncertainty_guard.scoring.parts import obstacle_to_parts
from uncertainty_guard.scoring.rulings import open_claims
from uncertainty_guard.scoring.scorer import Scorer
from uncertainty_guard.text.fields import is_data
from uncertainty_guard.text.outline import is_balanced
from uncertainty_guard.text.sentences import finished_sentence_ends, runs_on, sentence_spans

_WAITS_FOR_THE_END = re.compile(r"```|^\s*(?:[|{<]|\[[\"{])| \| ", re.MULTILINE)
"""Code, tables, data and hidden reasoning cannot be judged by their start."""
_MARKER = re.compile(r"\A\s*(?:\*|\w{1,3}\)) ")


class Releaser:
    """Serves one check. The draft, the answers and the checking may each have a thread."""

    comparer: Comparer

    def __init__(self, send: Callable[[str], None]) -> None:
        self.shown = ""
        self._send, self._lock, self._wake = send, threading.Lock(), Wakeup()
        self._written = ""
        self._answers: Sequence[Outcome] | None = None
        self._is_stopped = self._is_unchecked = False

    def push(self, chunk: AIMessageChunk) -> None:
        if chunk.tool_calls or chunk.invalid_tool_calls:
            self._stop()
        self._written += chunk.text
        if self._is_unchecked:
            self._show(self._written)
        self._wake()

    def note_answers(self, outcomes: Sequence[Outcome]) -> None:
        self._answers = outcomes
        self._wake()

    def let_everything_through(self) -> None:
        """For a call that is not checked."""
        self._is_unchecked = True

    @asynccontextmanager
    async def releasing(
        self, io: Runtime, sampler: Sampler, scorer: Scorer, request: Request, has_judge: bool
    ) -> AsyncIterator[None]:
        methods = scorer.candidates(bool(sampler.peers), bool(sampler.samples))
        is_needed = methods[0] in CLAIM_METHODS and not self._is_unchecked
        jobs = (
            [io.spawn(self._follow(io, sampler, scorer, request, has_judge))] if is_needed else []
        )
        try:
            yield
        finally:
            self._stop()
            await io.cancel(jobs)

    def release_what_passed(self, text: str, verdict: Verdict, evidence: Evidence) -> None:
        """Once the whole draft is found doubtful: the sentences before its first doubtful one."""
        if obstacle_to_parts(verdict, evidence) or evidence.draft.offset or is_data(text):
            return
        held = (c for c in verdict.claims if verdict.doubts(c) or c["kind"] == "reasoning")
        limit = min(claim["start"] for claim in held)
        if found := _WAITS_FOR_THE_END.search(text):
            limit = min(limit, found.start())
        ends = [end for _, end in sentence_spans(text) if end <= limit]
        end = next((end for end in reversed(ends) if _may_pause_at(text, end, verdict)), 0)
        self._show(text[:end], even_if_stopped=True)

    async def _follow(
        self, io: Runtime, sampler: Sampler, scorer: Scorer, request: Request, has_judge: bool
    ) -> None:
        await io.offload(self.comparer.claims.prepare, draft_alone(request, AIMessage("")))
        by_context, read = _by_context_alone(scorer, sampler), 0
        may_use_context = bool(request.context)
        while not self._is_stopped:
            changed, answers = self._wake.next, self._answers
            start = self._written[: min(finished_sentence_ends(self._written, read), default=0)]
            if not start or not (answers or may_use_context):
                await io.result(changed)
                continue
            if _WAITS_FOR_THE_END.search(start):
                return
            replies = Replies(draft := AIMessage(start), draft_alone(request, draft))
            if answers:
                replies = assemble(request, replies, answers, sampler.clients)
            score = (scorer if answers else by_context).score
            verdict = await io.offload(score, replies.evidence, None, self.comparer)
            if answers is not self._answers:
                continue
            if any(map(verdict.doubts, verdict.claims)) or (has_judge and open_claims(verdict)):
                if answers:
                    return
                may_use_context = False
                continue
            read = len(start)
            if (
                verdict.confident
                and verdict.method in CLAIM_METHODS
                and _may_pause_at(self._written, read, verdict)
            ):
                self._show(start)

    def _show(self, start: str, even_if_stopped: bool = False) -> None:
        with self._lock:
            is_more = len(start) > len(self.shown) and start.startswith(self.shown)
            if is_more and (even_if_stopped or not self._is_stopped):
                self._send(start[len(self.shown) :])
                self.shown = start

    def _stop(self) -> None:
        with self._lock:
            self._is_stopped = True


def _may_pause_at(text: str, end: int, verdict: Verdict) -> bool:
    """Only after a whole claim. A greeting, a heading or a lead-in waits for what follows it."""
    line = text.rfind("\n", 0, end) + 1
    in_line = (claim for claim in verdict.claims if line <= claim["start"] < end)
    kinds = [claim["kind"] for claim in in_line if claim["kind"] != "citation"]
    said = _MARKER.sub("", text[line:end])
    introduces = said.startswith("#") or said.rstrip("* ").endswith((":", "："))
    return kinds[-1:] == ["claim"] and is_balanced(said) and not (introduces or runs_on(text, end))


def _by_context_alone(scorer: Scorer, sampler: Sampler) -> Scorer:
    methods = scorer.candidates(bool(sampler.peers), bool(sampler.samples))
    strictest = {"claim_context": min(scorer.threshold(method) or 0 for method in methods)}
    return replace(
        scorer, method="claim_context", thresholds=strictest, also_score=(), explain=False
    )
