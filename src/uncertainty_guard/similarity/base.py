"""What every similarity offers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from uncertainty_guard.core.verdict import Reason

Pair = tuple[str, str]


@dataclass(frozen=True)
class Comparison:
    values: Sequence[float]
    """One for each pair: 1 is the same answer, 0 or less is nothing in common."""
    losses: tuple[Reason, ...] = ()
    """What could not be read. Any loss makes the verdict `degraded`."""


class Similarity(ABC):
    """Says how far two answers to one question agree. One instance serves all threads."""

    name: str = "custom"
    """The name in verdicts, logs and policies. A threshold holds for one similarity only."""

    code_id: str | None = None
    """A digest of a custom function's code, which tells apart two of one name, such as lambdas."""

    cheap: bool = False
    """Whether comparing all pairs of some texts costs little more than comparing a few."""

    def load(self) -> None:  # noqa: B027 - many similarities have nothing to load
        """Do slow one-off work now, so that it is not charged to a check."""

    def warm_up(self, english_only: bool = False) -> None:
        """Load every model that a comparison could call for."""
        self.load()

    @abstractmethod
    def compare(self, pairs: Sequence[Pair], question: str) -> Comparison:
        """Compare distinct, non-empty texts. The order within a pair must not matter."""
