"""What was decided about one statement, and by whom."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from uncertainty_guard.estimators.claims import DOUBTFUL
from uncertainty_guard.reading.base import Status

CONTEXT = "context"


@dataclass(frozen=True)
class Finding:
    doubt: float
    status: Status
    witness: str | None = None
    """The context, the judge, or the model whose answer decided."""
    quote: str = ""
    reason: str | None = None
    """It quotes nothing, so any verdict may hold it."""
    places: tuple[str, ...] = ()
    """Where the sources that decided stand."""
    is_needed: bool | None = None
    """Whether the rest of the reply would mislead without it. None if nobody has read for that."""
    is_proven: bool = False
    """Whether code has shown a fault in it, which no reader and no fitted score may overrule."""
    doubts_by_judge: dict[str, float] = field(default_factory=dict)
    signals: dict[str, float] = field(default_factory=dict)
    """What a fitted score may read."""

    @property
    def is_doubtful(self) -> bool:
        return self.doubt > DOUBTFUL

    @property
    def asserts(self) -> bool:
        return self.status not in ("no_claim", "declines")

    def raised(self, least: float, status: Status, reason: str) -> Finding:
        """At least that doubtful. Above the floor, the doubt that it had still orders claims."""
        doubt = max(self.doubt, least + (1 - least) * self.doubt)
        status = "contradicted" if self.status == "contradicted" else status
        return replace(self, doubt=doubt, status=status, reason=reason)
