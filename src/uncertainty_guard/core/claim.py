"""One part of a draft, as a verdict lists it."""

from __future__ import annotations

from typing import Any, Generic, TypeVar

from pydantic_core import CoreSchema, core_schema

T = TypeVar("T")

QUOTES = ("text", "evidence")
"""The keys of a claim that hold a draft's or a witness's words."""


class _Key(Generic[T]):
    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, claim: Claim, owner: type | None = None) -> T:
        value: T = claim.get(self._name)  # type: ignore[assignment]
        return value


class Claim(dict[str, Any]):
    """A dict of plain JSON whose keys are attributes too. One that it lacks is None."""

    start = _Key[int]()
    end = _Key[int]()
    field = _Key[str | None]()
    score = _Key[float]()
    status = _Key[str]()
    kind = _Key[str]()
    role = _Key[str | None]()
    source = _Key[str | None]()
    sources = _Key[list[str] | None]()
    reason = _Key[str | None]()
    needed = _Key[bool | None]()
    judges = _Key[dict[str, float] | None]()
    disagreement = _Key[float | None]()
    delivered = _Key[bool | None]()
    text = _Key[str | None]()
    evidence = _Key[str | None]()

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: Any) -> CoreSchema:
        return core_schema.no_info_after_validator_function(cls, core_schema.dict_schema())
