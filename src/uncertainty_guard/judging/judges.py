"""The two kinds of judge: a language model, and a user's function."""

from __future__ import annotations

import math
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from uncertainty_guard.claims.statements import key_of
from uncertainty_guard.core.evidence import Ruling
from uncertainty_guard.core.sources import Source
from uncertainty_guard.core.verdict import Reason
from uncertainty_guard.estimators.claims import DOUBTFUL
from uncertainty_guard.judging.case import Case
from uncertainty_guard.judging.reply import rulings_in
from uncertainty_guard.judging.request import TASK, excerpts, request_for
from uncertainty_guard.models.client import CallContext, ModelClient, ModelRequest
from uncertainty_guard.models.cost import BudgetSpentError
from uncertainty_guard.models.output_spec import OutputSpec
from uncertainty_guard.models.reply import flaw_in_ending
from uncertainty_guard.reading.split import Statement

_CHARS_A_TOKEN = 3
_MOST_SHRINKS = 3
_TOO_LONG = re.compile(
    r"(?i)context.{0,3}(?:length|window|size|overflow)|"
    r"(?:prompt|input|request) is too (?:long|large)|"
    r"too many (?:input )?tokens|maximum number of tokens"
)


@dataclass(frozen=True)
class Brief:
    """What one call is to rule on."""

    case: Case
    sources: Sequence[Source]
    claims: Sequence[Statement]
    wanted: Sequence[int]
    """Places in `claims`."""
    deadline: float


Note = Callable[[Ruling | Reason], None]
"""Takes each result as it comes, so that a later failure loses none of them."""


class Judge(ABC):
    name: str
    id: str
    most_claims: int | None = None
    """In one call."""

    @property
    def secrets(self) -> list[str]:
        return []

    def load(self) -> None:  # noqa: B027 - a function has nothing to load
        """Do slow one-off work now."""

    @abstractmethod
    async def rule(self, calls: CallContext, brief: Brief, note: Note) -> None: ...


class ModelJudge(Judge):
    """It is asked for lines of plain text, which need no schema and survive being cut off."""

    most_claims = 40

    def __init__(self, name: str, client: ModelClient) -> None:
        self.name, self.id, self._client = name, client.id, client

    @property
    def secrets(self) -> list[str]:
        return self._client.secrets

    def load(self) -> None:
        self._client.load()

    async def rule(self, calls: CallContext, brief: Brief, note: Note) -> None:
        """What it skips is asked again, for as long as each reply rules on something."""
        wanted, room, shrinks = list(brief.wanted), self._room(brief), 0
        while wanted and time.monotonic() < brief.deadline:
            sources = brief.sources
            if room < _size(sources):
                claims = [brief.claims[at] for at in wanted]
                sources = await calls.io.offload(excerpts, sources, claims, room)
            try:
                reply = await self._ask(calls, brief, sources, wanted)
            except Exception as error:
                is_too_long = _TOO_LONG.search(f"{type(error).__name__} {error}")
                if not is_too_long or (shrinks := shrinks + 1) > _MOST_SHRINKS:
                    raise
                room = _size(sources) // 3
                continue
            if sources is not brief.sources:
                message = "The sources do not fit the judge's window, so it read excerpts."
                note(Reason("judge_read_excerpts", message, self.name))
            found = rulings_in(reply, self.name, sources, brief.claims, wanted)
            for ruling in found:
                note(ruling)
            ruled = {one.key for one in found}
            wanted = [at for at in wanted if found and key_of(brief.claims[at]) not in ruled]

    def _room(self, brief: Brief) -> int:
        """The characters of sources that fit, as far as the model's profile tells."""
        window = (self._client.chat_models[0].profile or {}).get("max_input_tokens")
        rest = len(TASK) + 2 * sum(len(brief.claims[at].text) for at in brief.wanted)
        return _CHARS_A_TOKEN * window - rest if window else _size(brief.sources)

    async def _ask(
        self, calls: CallContext, brief: Brief, sources: Sequence[Source], wanted: Sequence[int]
    ) -> str:
        if not calls.meter.allows(1):
            raise BudgetSpentError("the run's budget of extra calls is spent")
        messages = await calls.io.offload_if_long(
            _size(sources), request_for, brief.case.evidence, sources, brief.claims, wanted
        )
        request = ModelRequest(messages, OutputSpec(), deadline=brief.deadline, is_ruling=True)
        [reply] = await self._client.sample(calls, request, "judge", 1)
        text = str(reply.text)
        if text.lstrip().startswith("<think>"):
            text = text.partition("</think>")[2]
        # Half a line may have lost a digit, or the word "needed".
        return text.rpartition("\n")[0] if flaw_in_ending(reply) else text


class FunctionJudge(Judge):
    def __init__(self, function: Callable[[Case, list[str]], Any], name: str | None = None) -> None:
        named = getattr(function, "func", function)
        self.id = getattr(named, "__name__", type(named).__name__)
        self.name, self._function = name or self.id, function

    async def rule(self, calls: CallContext, brief: Brief, note: Note) -> None:
        claims = [brief.claims[at] for at in brief.wanted]
        texts = [one.text for one in claims]
        given = await calls.io.call(
            lambda case: self._function(case, texts), brief.case, calls.config, self.name
        )
        chances = list(given)
        if len(chances) != len(claims) or not all(map(_is_a_chance, chances)):
            raise NoChancesError(f"it must return {len(claims)} numbers from 0 to 1, one a claim")
        for claim, chance in zip(claims, map(float, chances), strict=True):
            status: Any = "unsupported" if chance > DOUBTFUL else "supported"
            note(Ruling(claim.start, claim.end, status, chance, self.name, claim.field))


class NoChancesError(ValueError):
    pass


def _is_a_chance(value: Any) -> bool:
    return isinstance(value, Real | np.bool_) and math.isfinite(value) and 0 <= float(value) <= 1


def _size(sources: Sequence[Source]) -> int:
    return sum(len(one.text) for one in sources)
