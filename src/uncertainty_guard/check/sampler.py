"""Asks for the draft, the samples and the peers' answers: all at once, or in waves."""

from __future__ import annotations

import logging
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Coroutine, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import inf
from typing import Any

from langchain_core.messages import AIMessage, AIMessageChunk

from uncertainty_guard.check.replies import Failure, Outcome, Replies, assemble, draft_alone
from uncertainty_guard.check.request import Request
from uncertainty_guard.core.evidence import MODEL, Evidence, declares
from uncertainty_guard.core.remembered import remembered
from uncertainty_guard.core.secrets import describe_error, scrub
from uncertainty_guard.models.client import CallContext, ModelClient
from uncertainty_guard.models.resilience import STRIKES, CircuitBreaker, is_an_outage
from uncertainty_guard.models.runtime import Job
from uncertainty_guard.scoring.adaptive import FIRST_WAVE, Adaptive, in_order, peers_first

# Answers that come this close together are scored together.
_LEAST_LULL_SECONDS = 0.02
_LULL_SHARE = 0.15
_FAIR_SHARE = 0.4
_RESTING = Failure("resting", f"it failed {STRIKES} checks in a row, and is being rested.")
_logger = logging.getLogger("uncertainty_guard")

OnChunk = Callable[[AIMessageChunk], None]
OnAnswers = Callable[[Sequence[Outcome]], None]
"""Is told once every extra answer has come or failed."""
Drafting = Callable[[], Coroutine[Any, Any, AIMessage]]
Review = Callable[[Evidence, Sequence[str]], Awaitable[int]]
"""Scores the answers so far, and says how many of the awaited ones are still needed."""


@dataclass(frozen=True)
class Sampler:
    """Whom a guard asks, how often and for how long."""

    model: ModelClient
    peers: Mapping[str, ModelClient]
    samples: int
    peer_samples: int
    temperature: float
    timeout: float
    draft_options: Mapping[str, Any] = field(default_factory=dict)
    sample_options: Mapping[str, Any] = field(default_factory=dict)
    breakers: Mapping[str, CircuitBreaker] = field(default_factory=dict)
    adaptive: Adaptive | None = None
    use_n: bool = False
    by_claims: bool = False
    only_for_calls: frozenset[str] = frozenset()
    """Beside a declared context, a judge takes the place of these models' answers to a text."""

    @property
    def clients(self) -> dict[str, ModelClient]:
        return {MODEL: self.model, **self.peers}

    @remembered
    def order(self) -> list[str]:
        """Whom to ask for each extra answer, in the order in which waves ask."""
        return in_order({MODEL: self.samples, **dict.fromkeys(self.peers, self.peer_samples)})

    def is_context_first(self, request: Request) -> bool:
        is_declared = declares(request.context) and not self.only_for_calls
        return self.adaptive == "waves" and self.by_claims and is_declared

    def asked_at_once(self, request: Request) -> list[str]:
        held = self.only_for_calls if declares(request.context) else ()
        return [name for name in self.order if name not in held]

    async def draft(
        self, calls: CallContext, request: Request, on_chunk: OnChunk | None = None
    ) -> AIMessage:
        asked = replace(request.for_own_model(self.draft_options), on_chunk=on_chunk)
        return await self.model.ask(calls, asked, "draft")

    async def collect(
        self,
        calls: CallContext,
        request: Request,
        draft: Drafting,
        review: Review,
        room_to_send: Callable[[], Awaitable[None]],
        on_answers: OnAnswers | None = None,
    ) -> Replies:
        """The draft and the extra answers, which are asked for at the same time."""
        batch = _Batch(self, calls, request, calls.io.spawn(draft()), on_answers)
        try:
            return await batch.run(review, room_to_send)
        finally:
            await calls.io.cancel([batch.draft, *batch.jobs])


def in_hand(draft: AIMessage) -> Drafting:
    async def give() -> AIMessage:
        return draft

    return give


@dataclass
class _Sent:
    name: str
    count: int
    job: Job[Any]
    left_the_queue: list[float]
    """When each of its attempts was let through `max_concurrency`."""


class _Batch:
    """The requests for one prompt that are open, answered or not yet sent."""

    def __init__(
        self,
        sampler: Sampler,
        calls: CallContext,
        request: Request,
        draft: Job[AIMessage],
        on_answers: OnAnswers | None,
    ) -> None:
        self._on_answers = on_answers
        self._sampler, self._calls, self._request, self.draft = sampler, calls, request, draft
        self._is_context_first = sampler.is_context_first(request)
        self._outcomes: list[Outcome] = []
        at_once = sampler.asked_at_once(request)
        self._unsent = peers_first(at_once) if self._is_context_first else at_once
        self._held = [name for name in sampler.order if name not in at_once]
        self._open: list[_Sent] = []
        self._started = time.monotonic()
        self._deadline = self._started + sampler.timeout

    @property
    def jobs(self) -> list[Job[Any]]:
        return [sent.job for sent in self._open]

    @property
    def _awaited(self) -> list[str]:
        return [sent.name for sent in self._open for _ in range(sent.count)] + self._unsent

    async def run(self, review: Review, room_to_send: Callable[[], Awaitable[None]]) -> Replies:
        replies = await self._gather(review, room_to_send)
        if self._held and replies.evidence.actions:
            self._unsent, self._held, self._open = [*self._unsent, *self._held], [], []
            return await self._gather(review, room_to_send)
        return replies

    async def _gather(self, review: Review, room_to_send: Callable[[], Awaitable[None]]) -> Replies:
        is_sent = await self._send_first_wave(review, room_to_send)
        is_settled = not is_sent or await self._wait(review)
        jobs = self.jobs
        if not is_settled:
            self._time_out()
        self._tell_breakers()
        await self._calls.io.cancel(jobs)
        return await self._so_far()

    async def _send_first_wave(
        self, review: Review, room_to_send: Callable[[], Awaitable[None]]
    ) -> bool:
        """False if no other answer is needed."""
        count = FIRST_WAVE if self._sampler.adaptive == "waves" else len(self._unsent)
        if not self._unsent or (
            self._is_context_first and not (count := await self._next_wave(review))
        ):
            return False
        await room_to_send()
        self._started = time.monotonic()
        self._deadline = self._started + self._sampler.timeout
        self._leave_out_the_resting()
        self._send(count)
        return True

    async def _wait(self, review: Review) -> bool:
        """True if it ended because the rest was not needed, and not for lack of time."""
        adaptive, is_reviewed = self._sampler.adaptive, True
        while self._awaited and (left := self._deadline - time.monotonic()) > 0:
            if self.draft.done():
                # A failed draft ends the check now.
                self.draft.result()
            if not self._open:
                if not (more := await self._next_wave(review)):
                    return True
                self._send(more)
                continue
            if self._unsent and (left := left - self._sampler.timeout / 2) <= 0:
                # A stalled peer must not use up the others' time.
                self._send(len(self._unsent))
                continue
            may_review = self.draft.done() and not is_reviewed
            lull = max(_LEAST_LULL_SECONDS, _LULL_SHARE * (time.monotonic() - self._started))
            waiting = [*self.jobs, *([] if self.draft.done() else [self.draft])]
            await self._calls.io.wait_for_any(waiting, min(left, lull) if may_review else left)
            if self._take_arrivals():
                is_reviewed = False
            elif may_review:
                is_reviewed = True
                more = await review((await self._so_far()).evidence, self._awaited)
                if adaptive == "early" and not more:
                    return True
        self._take_arrivals()
        return False

    async def _next_wave(self, review: Review) -> int:
        paused = time.monotonic()
        more = await review((await self._so_far()).evidence, self._unsent)
        # The timeout does not cover the draft, which this wave has had to wait for.
        self._deadline += time.monotonic() - paused
        return more

    def _leave_out_the_resting(self) -> None:
        breakers = self._sampler.breakers
        resting = {name for name, breaker in breakers.items() if not breaker.may_ask()}
        self._outcomes += [(name, _RESTING) for name in self._unsent if name in resting]
        self._unsent = [name for name in self._unsent if name not in resting]

    def _send(self, count: int) -> None:
        wave, self._unsent = self._unsent[:count], self._unsent[count:]
        for name, wanted in Counter(wave).items():
            together = self._sampler.use_n and self._sampler.clients[name].takes_n
            for size in [wanted] if together else [1] * wanted:
                self._start(name, size)

    def _start(self, name: str, count: int) -> None:
        times: list[float] = []
        job = self._calls.io.spawn(self._draw(name, count, lambda: times.append(time.monotonic())))
        self._open.append(_Sent(name, count, job, times))

    async def _draw(
        self, name: str, count: int, on_sent: Callable[[], None]
    ) -> Sequence[AIMessage | Failure]:
        client, options = self._sampler.clients[name], {"temperature": self._sampler.temperature}
        try:
            if name == MODEL:
                asked = self._request.for_own_model({**options, **self._sampler.sample_options})
            else:
                asked = self._request.for_a_peer(options)
            asked = replace(asked, deadline=self._deadline, on_sent=on_sent)
            role = "sample" if name == MODEL else "peer"
            return await client.sample(self._calls, asked, role, count)
        except Exception as error:
            if _logger.isEnabledFor(logging.INFO):
                _logger.info(
                    "%s gave no answer: %s", client.name, scrub(str(error), client.secrets)
                )
            cause = describe_error(error, client.secrets)
            return [Failure("failed", cause, is_an_outage(error))] * count

    def _take_arrivals(self) -> bool:
        arrived = [sent for sent in self._open if sent.job.done()]
        for sent in arrived:
            self._open.remove(sent)
            given = sent.job.result()
            self._outcomes += [(sent.name, one) for one in given]
            # A provider that ignores `n` is asked for the rest one at a time.
            for _ in range(sent.count - len(given)):
                self._start(sent.name, 1)
        if arrived and self._on_answers and not self._awaited:
            self._on_answers(tuple(self._outcomes))
        return bool(arrived)

    def _time_out(self) -> None:
        cause = f"no reply within {self._sampler.timeout:g} s."
        # Time spent in the guard's own queue is not the peer's fault.
        latest = self._deadline - _FAIR_SHARE * self._sampler.timeout
        had_time = {
            one.name for one in self._open if min(one.left_the_queue, default=inf) <= latest
        }
        self._outcomes += [
            (name, Failure("timeout", cause, is_outage=name in had_time)) for name in self._awaited
        ]
        self._open, self._unsent = [], []

    def _tell_breakers(self) -> None:
        for name, breaker in self._sampler.breakers.items():
            given = [one for source, one in self._outcomes if source == name]
            failures = [one for one in given if isinstance(one, Failure)]
            if len(failures) < len(given) or any(one.is_outage for one in failures):
                breaker.note(answered=len(failures) < len(given), asked_at=self._started)

    async def _so_far(self) -> Replies:
        draft = await self._calls.io.result(self.draft)
        alone = draft_alone(self._request, draft, bool(self._sampler.draft_options))
        alone = replace(alone, unasked=dict(Counter([*self._awaited, *self._held])))
        return assemble(self._request, Replies(draft, alone), self._outcomes, self._sampler.clients)
