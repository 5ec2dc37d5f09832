"""Asks a guard's judges at once, and puts their rulings or their failures into the evidence."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from uncertainty_guard.claims.sources import answers_of, sources_of
from uncertainty_guard.claims.statements import key_of, statements_of, whole_claims
from uncertainty_guard.core.errors import is_interrupt
from uncertainty_guard.core.evidence import READER, Evidence, Ruling
from uncertainty_guard.core.secrets import describe_error
from uncertainty_guard.core.sources import Source
from uncertainty_guard.core.verdict import Reason
from uncertainty_guard.judging.case import Case
from uncertainty_guard.judging.judges import Brief, Judge, ModelJudge, NoChancesError
from uncertainty_guard.models.client import CallContext
from uncertainty_guard.models.cost import BudgetSpentError
from uncertainty_guard.models.resilience import STRIKES, CircuitBreaker, is_an_outage
from uncertainty_guard.models.runtime import Job
from uncertainty_guard.reading.split import Statement

FAILED = "judge_failed"
_MOST_CALLS = 25
"""To one judge, for one draft. The claims of a longer one are left to the local reader."""


@dataclass(frozen=True)
class Panel:
    judges: Sequence[Judge]
    timeout: float
    is_chosen: bool = False
    """Whether the user named the judge, which then reads drafts without a declared context too."""
    breakers: Mapping[str, CircuitBreaker] = field(default_factory=dict)

    @property
    def id(self) -> str:
        return " + ".join(sorted(judge.id for judge in self.judges))

    @property
    def calls(self) -> int:
        return sum(isinstance(judge, ModelJudge) for judge in self.judges)

    def load(self) -> None:
        for judge in self.judges:
            judge.load()

    async def ruled(self, calls: CallContext, case: Case, shown: int = 0) -> Evidence:
        """Claims that have a ruling, or lie in the first `shown` characters, are left out."""
        evidence = case.evidence
        sources, claims = await calls.io.offload(to_read, evidence)
        # One judge is enough for a second look at a draft that other answers have spoken on.
        judges = self.judges if evidence.is_declared else self.judges[:1]
        started = time.monotonic()
        brief = Brief(case, sources, claims, (), started + self.timeout)
        hearings = [_Hearing(one, brief, self.breakers.get(one.name), shown) for one in judges]
        work = [job for one in hearings for job in one.started(calls)]
        try:
            while (open_jobs := [job for job in work if not job.done()]) and (
                left := brief.deadline - time.monotonic()
            ) > 0:
                await calls.io.wait_for_any(open_jobs, left)
            for job in work:
                if job.done():
                    job.result()
        finally:
            await calls.io.cancel(work)
        results = [result for one in hearings for result in one.results(started, self.timeout)]
        names = (judge.name for judge in judges if judge.name != READER)
        return replace(
            evidence,
            judges=tuple(dict.fromkeys([*evidence.judges, *names])),
            rulings=(*evidence.rulings, *(one for one in results if isinstance(one, Ruling))),
            failures=(*evidence.failures, *(one for one in results if isinstance(one, Reason))),
        )


def without_rulings(evidence: Evidence, kept: tuple[Ruling, ...] = ()) -> Evidence:
    """For another draft, or for other judges."""
    failures = tuple(one for one in evidence.failures if not one.code.startswith("judge_"))
    return replace(evidence, rulings=kept, judges=(), failures=failures)


def to_read(evidence: Evidence) -> tuple[list[Source], list[Statement]]:
    answers = [] if evidence.is_declared else answers_of(evidence)
    return [*sources_of(evidence), *answers], list(whole_claims(statements_of(evidence)).values())


class _Hearing:
    """One judge's calls on one draft."""

    def __init__(
        self, judge: Judge, brief: Brief, breaker: CircuitBreaker | None, shown: int
    ) -> None:
        self._judge, self._brief, self._breaker = judge, brief, breaker
        known = {one.key for one in brief.case.evidence.rulings if one.judge == judge.name}
        self._wanted = [
            at
            for at, claim in enumerate(brief.claims)
            if key_of(claim) not in known and (claim.field or claim.end > shown)
        ]
        self._noted: list[Ruling | Reason] = []
        self._cause: str | None = None
        self._is_outage, self._open = False, 0

    def started(self, calls: CallContext) -> Iterator[Job[None]]:
        if self._wanted and self._breaker and not self._breaker.may_ask():
            self._cause = f"it failed {STRIKES} checks in a row, and is being rested."
            return
        size = self._judge.most_claims or len(self._wanted) or 1
        parts = [self._wanted[at : at + size] for at in range(0, len(self._wanted), size)]
        self._open = len(parts := parts[:_MOST_CALLS])
        for part in parts:
            yield calls.io.spawn(self._ask(calls, replace(self._brief, wanted=part)))

    def results(self, started: float, timeout: float) -> list[Ruling | Reason]:
        noted = list(dict.fromkeys(self._noted))
        count = sum(isinstance(one, Ruling) for one in noted)
        if self._breaker and (count or self._is_outage or self._open):
            self._breaker.note(answered=bool(count), asked_at=started)
        if count == len(self._wanted):
            return noted
        late = f"no reply within {timeout:g} s." if self._open else None
        cause = self._cause or late or "its reply has no line that can be read for them."
        who = "The reader" if self._judge.name == READER else "The judge"
        left = f"{len(self._wanted) - count} of {len(self._wanted)} claims"
        message = f"{who} gave no ruling on {left}: {cause}"
        return [*noted, Reason(FAILED, message, self._judge.name)]

    async def _ask(self, calls: CallContext, brief: Brief) -> None:
        try:
            await self._judge.rule(calls, brief, self._noted.append)
        except (BudgetSpentError, NoChancesError) as error:
            self._cause = f"{error}."
        except Exception as error:
            if is_interrupt(error):
                raise
            self._cause = describe_error(error, self._judge.secrets)
            self._is_outage = is_an_outage(error)
        self._open -= 1
