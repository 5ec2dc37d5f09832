"""The one protocol of local readers: claims and passages in, a reading of each claim out."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import Literal

from uncertainty_guard.reading.index import Witness
from uncertainty_guard.reading.passages import Passage
from uncertainty_guard.reading.split import Statement

Status = Literal["supported", "contradicted", "unsupported", "no_claim", "declines"]


@dataclass(frozen=True)
class Reading:
    """The chance of each status. They add up to 1."""

    supported: float = 0.0
    contradicted: float = 0.0
    unsupported: float = 0.0
    no_claim: float = 0.0
    declines: float = 0.0
    passages: tuple[Passage, ...] = ()
    """Those that were read, the nearest first."""
    is_needed: bool | None = None
    """Whether it is a limit, a condition, a warning or a step. None if the reader cannot tell."""

    @property
    def doubt(self) -> float:
        """The chance that the claim is wrong."""
        return min(1.0, self.contradicted + self.unsupported)

    @property
    def status(self) -> Status:
        if self.doubt > 0.5:
            return "contradicted" if self.contradicted > self.unsupported else "unsupported"
        if self.supported >= max(self.no_claim, self.declines):
            return "supported"
        return "no_claim" if self.no_claim >= self.declines else "declines"


class Reader(ABC):
    """One instance serves all threads."""

    name: str
    """The name in logs and policies."""
    revisions: Mapping[str, str] = MappingProxyType({})
    """By name, the commit or digest of each model that it runs."""

    def load(self, english_only: bool = True) -> None:  # noqa: B027 - some have nothing to load
        """Do slow one-off work now."""

    @abstractmethod
    def read(self, question: str, claims: Sequence[Statement], witness: Witness) -> list[Reading]:
        """One reading for each claim. A witness with no passages supports nothing."""
