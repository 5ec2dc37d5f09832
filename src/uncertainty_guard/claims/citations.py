"""Follows a statement's citations to the passages that they name."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import cache

from uncertainty_guard.core.remembered import remembered
from uncertainty_guard.core.sources import Source
from uncertainty_guard.reading.index import Witness, words_of
from uncertainty_guard.reading.split import Statement, plain_text
from uncertainty_guard.text.cited import NAMES_A_SOURCE, citations_in
from uncertainty_guard.text.cutting import edited
from uncertainty_guard.text.figures import figures_in, squeezed

_OWN_LIST = re.compile(r"(?m)^\W{0,3}\[\^?(\d{1,3})\]:? +\S")


class Citations:
    def __init__(self, sources: Sequence[Source], witness: Callable[[], Witness]) -> None:
        """The passages are not indexed until a statement cites one."""
        self._sources, self._indexed = sources, witness
        self._own_labels, self.exists = cache(self._defined_in), cache(self._exists)
        self._cited: dict[frozenset[str], Witness] = {}

    def labels_of(self, statement: Statement, reply: str) -> list[str]:
        """Without footnotes that the reply defines, unless the sources are numbered too."""
        cited = () if statement.form == "code" else citations_in(statement.text)
        labels = (label for one in cited for label in one.labels)
        return [label for label in labels if label not in self._own_labels(reply)]

    def _defined_in(self, reply: str) -> set[str]:
        is_numbered = any(label.isdecimal() for label in self._labels)
        return set() if is_numbered and "[^" not in reply else set(_OWN_LIST.findall(reply))

    def _exists(self, label: str) -> bool:
        if not label.isdecimal():
            return squeezed(label) in self._squeezed
        if any(one.isdecimal() for one in self._labels):
            written = rf"\[{label}\]|{NAMES_A_SOURCE}\W{{0,3}}{label}\b"
            return label in self._labels or re.search(written, self._text, re.I) is not None
        # Sources without numbers may be cited by their order, or by a number in their text.
        return int(label) <= len(self._witness.passages) or label in words_of(self._text)

    def cited(self, labels: Sequence[str]) -> Witness | None:
        """The passages of these labels, if each label has some."""
        wanted = frozenset(map(squeezed, labels))
        if not wanted or not wanted <= self._labels:
            return None
        if wanted not in self._cited:
            passages = self._witness.passages
            self._cited[wanted] = Witness(p for p in passages if squeezed(p.label) in wanted)
        return self._cited[wanted]

    def belongs_elsewhere(self, statement: Statement, labels: Sequence[str]) -> bool:
        """Whether its figures all stand in one other source, and none in those that it cites."""
        if (cited := self.cited(labels)) is None:
            return False
        marks = [(one.start, one.end, "") for one in citations_in(statement.text)]
        said = plain_text(edited(statement.text, marks))
        figures = {word for one in figures_in(said) for word in words_of(said[one.start : one.end])}
        if not figures or any(map(cited.holds, figures)):
            return False
        [nearest] = self._witness.nearest(said)
        words, theirs = words_of(said), words_of(nearest.in_full)
        is_closer = len(words & theirs) > sum(map(cited.holds, words))
        return bool(nearest.label) and figures <= theirs and is_closer

    @remembered
    def _witness(self) -> Witness:
        return self._indexed()

    @remembered
    def _labels(self) -> set[str]:
        return {squeezed(one.label) for one in self._witness.passages if one.label}

    @remembered
    def _text(self) -> str:
        return "\n".join(f"{one.label} {one.call} {one.text}" for one in self._sources)

    @remembered
    def _squeezed(self) -> str:
        return squeezed(self._text)
