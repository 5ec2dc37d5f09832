"""Reads a judge's reply. A line that cannot be read rules on nothing."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Any

from uncertainty_guard.core.evidence import Ruling
from uncertainty_guard.core.sources import Source
from uncertainty_guard.reading.split import Statement

_LINE = re.compile(
    r"(?im)^[^\w\n]{0,4}(?:claim )?(?P<number>\d{1,5})[^\w\n]{1,6}"
    r"(?P<status>supported|done|contradicted|unsupported|none|declines)\b[^\w\n]{0,6}?"
    r"(?P<chance>100|0?\.\d{1,4}|\d\d?(?:\.\d{1,4})?)(?![\w.])%?(?P<rest>.{0,2000})$"
)
_SOURCE = re.compile(r"(?i)((?<![\w])-)?S(\d{1,5})(?:-S(\d{1,5}))?\b")
_EQUATION = re.compile(r"[\d(-][\d.,:()*/^+×÷-]*[=~≈]-?\d[\d.:-]*(?:,\d{3})*(?:\.\d+)?")
_NO_SUCH_SOURCE = "no such source"
_MOST_CITED = 200


def rulings_in(
    reply: str,
    judge: str,
    sources: Sequence[Source],
    claims: Sequence[Statement],
    wanted: Sequence[int],
) -> list[Ruling]:
    """Of two lines on one claim, the more doubtful counts."""
    found: dict[int, Ruling] = {}
    for line in _LINE.finditer(reply):
        if (at := int(line["number"]) - 1) in wanted:
            ruling = _ruling(line, judge, sources, claims[at])
            found[at] = max(ruling, found.get(at, ruling), key=_severity)
    return list(found.values())


def _ruling(line: re.Match[str], judge: str, sources: Sequence[Source], claim: Statement) -> Ruling:
    status: Any = line["status"].lower().replace("none", "no_claim")
    chance, cited = float(line["chance"]), list(_cited(line["rest"], sources))
    is_a_share = "." in line["chance"] and chance <= 1
    return Ruling(
        claim.start,
        claim.end,
        status,
        chance if is_a_share else chance / 100,
        judge,
        claim.field,
        sources=tuple(place for place, is_against in cited if not is_against),
        against=tuple(place for place, is_against in cited if is_against),
        sums=tuple(_EQUATION.findall(line["rest"])) if status in ("supported", "done") else (),
        is_needed="needed" in line["rest"].lower(),
    )


def _cited(rest: str, sources: Sequence[Source]) -> Iterator[tuple[str, bool]]:
    for minus, first, last in _SOURCE.findall(rest):
        for number in range(int(first), int(last or first) + 1)[:_MOST_CITED]:
            exists = 1 <= number <= len(sources)
            yield sources[number - 1].place if exists else _NO_SUCH_SOURCE, bool(minus)


def _severity(ruling: Ruling) -> tuple[bool, float]:
    return ruling.status in ("contradicted", "unsupported"), ruling.chance
