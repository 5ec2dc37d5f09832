"""Releases a streamed draft sentence by sentence, for `stream_draft="checked"`.

While the draft is being written, its start is released only if that start, taken as a whole reply,
would be accepted on the evidence that is in hand.
"""

from __future__ import annotations

import re
import threading
from collections import Counter
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

from langchain_core.messages import AIMessage, AIMessageChunk

from uncertainty_guard.check.read_ahead import FinishedSentences
from uncertainty_guard.check.replies import Outcome, Replies, assemble, draft_alone
from uncertainty_guard.check.request import Request
from uncertainty_guard.core.evidence import Evidence, Ruling, declares
from uncertainty_guard.core.verdict import Verdict
from uncertainty_guard.estimators.methods import CLAIM_METHODS
from uncertainty_guard.models.runtime import Wakeup
from uncertainty_guard.scoring.compare import Comparer
from uncertainty_guard.scoring.trimmed import obstacle_to_parts
from uncertainty_guard.text.fields import is_data
from uncertainty_guard.text.outline import is_balanced
from uncertainty_guard.text.sentences import next_look, runs_on, sentence_spans

if TYPE_CHECKING:
    from uncertainty_guard.check.check import Check

_MOST_EARLY_RULINGS = 4
"""Each waits until the draft is twice as long as at the one before."""
_WAITS_FOR_THE_END = re.compile(r"```|^[ \t]{0,40}(?:[|{<]|\[[\"{])| \| ", re.MULTILINE)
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
        self._rulings: tuple[Ruling, ...] = ()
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

    def closed(self) -> tuple[int, tuple[Ruling, ...]]:
        """Release no more early. Gives how much was shown, and the rulings on it, which stand."""
        self._stop()
        return len(self.shown), tuple(one for one in self._rulings if one.end <= len(self.shown))

    @asynccontextmanager
    async def releasing(self, check: Check, request: Request) -> AsyncIterator[None]:
        scorer, sampler = check.scorer, check.sampler
        methods = scorer.candidates(bool(sampler.peers), bool(sampler.samples))
        # A condition on the whole draft cannot be met by its start.
        is_needed = methods[0] in CLAIM_METHODS and not (self._is_unchecked or scorer.conditions)
        jobs = [check.io.spawn(self._follow(check, request))] if is_needed else []
        try:
            yield
        finally:
            self._stop()
            await check.io.cancel(jobs)

    def release_what_passed(self, text: str, verdict: Verdict, evidence: Evidence) -> None:
        """Once the whole draft is found doubtful: the sentences before its first doubtful one."""
        if not (obstacle_to_parts(verdict, evidence) or evidence.draft.offset or is_data(text)):
            self._show(text[: _passed(text, len(text), verdict)], even_if_stopped=True)

    async def _follow(self, check: Check, request: Request) -> None:
        is_judged = check.is_judged(declares(request.context))
        waits = check.sampler.asked_at_once(request) and not (
            is_judged and declares(request.context)
        )
        read, looks, sentences = 0, 0, FinishedSentences(check.io)
        while not self._is_stopped and not (is_judged and looks == _MOST_EARLY_RULINGS):
            changed, answers, written = self._wake.next, self._answers, self._written
            least = 2 * read if is_judged else next_look(read)
            if (waits and not answers) or not (ends := await sentences.ends(written, read, least)):
                await check.io.result(changed)
                continue
            if blocked := _WAITS_FOR_THE_END.search(written):
                ends = [end for end in ends if end <= blocked.start()]
            if not ends:
                return
            read, looks = max(ends), looks + 1
            start = self._evidence(check, request, written[:read], answers if waits else None)
            found = await check.score_start(request, start, self.comparer)
            verdict, evidence = found.verdict, found.evidence
            is_doubted = any(map(verdict.doubts, verdict.claims))
            if any(one.code.startswith("judge_") for one in verdict.reasons):
                return
            if verdict.confident or (is_doubted and not obstacle_to_parts(verdict, evidence)):
                passed = await check.io.offload_if_long(read, _passed, written, read, verdict)
                self._rulings = evidence.rulings
                self._show(written[:passed])
            if is_doubted or blocked:
                return

    def _evidence(
        self, check: Check, request: Request, start: str, answers: Sequence[Outcome] | None
    ) -> Evidence:
        replies = Replies(draft := AIMessage(start), draft_alone(request, draft))
        evidence = assemble(request, replies, answers or (), check.sampler.clients).evidence
        unasked = {} if answers else dict(Counter(check.sampler.order))
        rulings = tuple(one for one in self._rulings if one.end <= len(self.shown))
        return replace(evidence, unasked=unasked, rulings=rulings)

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


def _passed(text: str, read: int, verdict: Verdict) -> int:
    """How much of the first `read` characters may be shown."""
    held = (c.start for c in verdict.claims if verdict.doubts(c) or c.kind == "reasoning")
    limit = min(held, default=read)
    if found := _WAITS_FOR_THE_END.search(text):
        limit = min(limit, found.start())
    ends = [end for _, end in sentence_spans(text[:read]) if end <= limit]
    return next((end for end in reversed(ends) if _may_pause_at(text, end, verdict)), 0)
