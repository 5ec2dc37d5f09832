"""The requests for one prompt that are out, in, or not yet sent."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from uncertainty_guard.check.assembling import Failure, Outcome
from uncertainty_guard.check.drawing import draw, failure
from uncertainty_guard.core.evidence import MODEL
from uncertainty_guard.models.asking import Asker
from uncertainty_guard.models.client import Call, Source
from uncertainty_guard.models.health import STRIKES, Health
from uncertainty_guard.models.runtime import Job

_RESTING = Failure("resting", f"it failed {STRIKES} checks in a row, and is being rested.")


@dataclass
class _Sent:
    name: str
    count: int
    job: Job[Any]


class Round:
    def __init__(
        self,
        asker: Asker,
        sources: Mapping[str, Source],
        health: Mapping[str, Health],
        call_for: Callable[[str], Call],
        order: Sequence[str],
        timeout: float,
        use_n: bool,
    ) -> None:
        self._asker, self._sources, self._health = asker, sources, health
        self._call_for, self._timeout, self._use_n = call_for, timeout, use_n
        resting = {name for name, state in health.items() if not state.may_ask()}
        self.outcomes: list[Outcome] = [(name, _RESTING) for name in order if name in resting]
        self.unsent = [name for name in order if name not in resting]
        self._started = time.monotonic()
        self.deadline = self._started + timeout
        self._out: list[_Sent] = []

    @property
    def jobs(self) -> list[Job[Any]]:
        return [sent.job for sent in self._out]

    @property
    def awaited(self) -> list[str]:
        return [sent.name for sent in self._out for _ in range(sent.count)] + self.unsent

    def send(self, count: int) -> None:
        wave, self.unsent = self.unsent[:count], self.unsent[count:]
        for name, wanted in Counter(wave).items():
            together = self._use_n and self._sources[name].takes_n
            for size in [wanted] if together else [1] * wanted:
                self._start(name, size)

    def collect(self) -> bool:
        """Take in what has arrived, and say whether anything had."""
        arrived = [sent for sent in self._out if sent.job.done()]
        for sent in arrived:
            self._out.remove(sent)
            given = sent.job.result()
            self.outcomes += [(sent.name, one) for one in given]
            for _ in range(sent.count - len(given)):
                self._start(sent.name, 1)
        return bool(arrived)

    async def end(self, late: bool) -> None:
        """Hang up on what is still out. If it is `late`, that counts against the evidence."""
        jobs = self.jobs
        if late:
            cause = f"no reply within {self._timeout:g} s."
            self.outcomes += [
                (name, Failure("timeout", cause, is_outage=name not in self.unsent))
                for name in self.awaited
            ]
            self._out, self.unsent = [], []
        for name, state in self._health.items():
            given = [one for source, one in self.outcomes if source == name]
            failures = [one for one in given if isinstance(one, Failure)]
            if len(failures) < len(given) or any(one.is_outage for one in failures):
                state.note(answered=len(failures) < len(given), asked_at=self._started)
        await self._asker.io.cancel(jobs)

    def _start(self, name: str, count: int) -> None:
        source, role = self._sources[name], "sample" if name == MODEL else "peer"
        try:
            call = self._call_for(name)
        except Exception as error:
            self.outcomes += [(name, failure(error, source))] * count
            return
        job = self._asker.io.spawn(draw(self._asker, source, call, role, count, self.deadline))
        self._out.append(_Sent(name, count, job))
