"""What another answer says about each claim: how much of it, and whether the opposite."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from uncertainty_guard.claims.conflicts import reverses, rival_fact
from uncertainty_guard.claims.extract import Claim
from uncertainty_guard.claims.index import PassageIndex, share_in, stands_in
from uncertainty_guard.claims.nli import NliReader
from uncertainty_guard.claims.statements import Statement
from uncertainty_guard.programs.reading import Reader, inline_programs, program_distance
from uncertainty_guard.similarity.base import Pair
from uncertainty_guard.text.segments import Segment

Compare = Callable[[Iterable[Pair], str], list[float]]

_PREMISE_CHARS = 200
_SAME_MATTER = 0.5
"""The share of a claim's words that a passage must hold to be able to contradict it."""
_MOST_CHANGED_WORDS = 2
_CLEAR_RIVAL = 0.6
_FAINT_RIVAL = 0.25
_ENOUGH = 0.75
_SUPPORT_OF_COSINE = (0.35, 0.75), (0.0, 0.8)
_MOST_PAIRED = 8
_MOST_PROGRAMS = 40
_UNRELATED_CODE = 0.85


@dataclass(frozen=True, eq=False)
class Witness:
    """One sample, or one answer of a peer."""

    text: str
    source: PassageIndex
    segments: Sequence[Segment]
    declines: bool = False


@dataclass(frozen=True)
class Support:
    support: float = 0.0
    """From 0 to 1: how much of the claim the witness says too."""
    contradiction: float = 0.0
    passage: Statement | None = None
    is_suspect: bool = False
    """Whether the words differ in a way that only a model can settle."""


_SILENT = Support(0.8)


def by_words(claim: Claim, witness: Witness) -> Support:
    statement, source = claim.statement, witness.source
    numbers = source.covering(statement.words, claim.topic, _PREMISE_CHARS)
    passages = [source.passages[number] for number in numbers]
    if not passages or claim.stance:
        return Support(is_suspect=_is_foreign(claim, witness))
    best, near = passages[0], share_in(statement.words, passages[:1])
    support = (near + share_in(statement.words, passages)) / 2
    rival = max(
        (rival_fact(statement, claim.topic, source, of_values) for of_values in (True, False)),
        key=lambda one: one.strength,
    )
    if rival.strength >= _CLEAR_RIVAL:
        return Support(0.0, rival.strength, rival.passage, is_suspect=True)
    if near >= _SAME_MATTER and reverses(statement, best):
        return Support(0.0, near, best, is_suspect=True)
    ours, theirs = _lacking(statement, best), _lacking(best, statement)
    is_edit = 0 < ours <= _MOST_CHANGED_WORDS and 0 < theirs <= 2 * _MOST_CHANGED_WORDS
    if rival.strength >= _FAINT_RIVAL:
        return Support(support, 0.0, rival.passage, is_suspect=True)
    is_suspect = (is_edit and near >= _SAME_MATTER) or _is_foreign(claim, witness)
    return Support(support, 0.0, best, is_suspect)


def settled(open_cases: Sequence[tuple[Claim, Witness, Support]], nli: NliReader) -> list[Support]:
    """A model confirms or clears each conflict that the words suggest."""
    passages = [
        witness.source.passages[nli.nearest(claim, witness.source, 1)[0]]
        if testimony.passage is None or _is_foreign(claim, witness)
        else testimony.passage
        for claim, witness, testimony in open_cases
    ]
    found = nli.infer([(case[0], [one]) for case, one in zip(open_cases, passages, strict=True)])
    results = []
    for (claim, _, before), passage, read in zip(open_cases, passages, found, strict=True):
        # A model reads a near miss of a name or a number as entailed, so it cannot clear one.
        facts = (word for word in claim.statement.words if word.is_value or word.is_name)
        is_other_fact = any(not stands_in(word, passage) for word in facts)
        kept = before.contradiction * (1.0 if is_other_fact else 1 - read.entails)
        neutral = 1 - read.entails - read.contradicts
        contradiction = max(read.contradicts, kept * (1 - neutral / 2))
        support = min(1 - contradiction, max(before.support, read.entails))
        results.append(Support(support, contradiction, passage))
    return results


def in_other_words(
    claim: Claim,
    witnesses: Sequence[Witness],
    table: Mapping[tuple[Claim, Witness], Support],
    nli: NliReader,
) -> dict[tuple[Claim, Witness], Support]:
    """Support from a sentence that is close in meaning, and has the claim's names and values."""
    if claim.role in ("part", "code") or any(table[claim, w].support >= _ENOUGH for w in witnesses):
        return {}
    facts = [word for word in claim.statement.words if word.is_name or word.is_figure]
    found = {}
    for witness in witnesses:
        said, source = table[claim, witness], witness.source
        if source.passages and said.contradiction < _SAME_MATTER and all(map(source.holds, facts)):
            cosines = nli.cosines(claim, source)
            support = float(np.interp(cosines.max(), *_SUPPORT_OF_COSINE)) * (
                1 - said.contradiction
            )
            if support > said.support:
                nearest = source.passages[int(cosines.argmax())]
                found[claim, witness] = replace(said, support=support, passage=nearest)
    return found


def of_part(claim: Claim, witness: Witness, found: Support, compare: Compare) -> Support:
    """A field is compared with the field of its name.

    An item or a row is supported only as far as the witness has all of it.
    """
    segment = claim.segment
    is_paired = segment.form == "field" and segment.label
    theirs = [
        _value(one)
        for one in witness.segments
        if is_paired and (one.form, one.label) == (segment.form, segment.label)
    ]
    if theirs:
        theirs = theirs[claim.repeat : claim.repeat + 1] or [""]
    if theirs and not witness.declines:
        agreements = compare([(_value(segment), other) for other in theirs[:_MOST_PAIRED]], "")
        agreement = 1.0 if _value(segment) in theirs else max(0.0, *agreements)
        return replace(found, support=agreement, contradiction=1 - agreement, is_suspect=False)
    words = claim.statement.words
    lacks_fact = any((w.is_value or w.is_name) and not witness.source.holds(w) for w in words)
    return replace(found, support=0.0) if lacks_fact else found


def of_code(claim: Claim, witness: Witness, read: Reader) -> Support:
    """A block of code is compared, by its syntax, with the witness's code that is most like it."""
    theirs = _programs_in(witness) or [witness.text]
    apart = min(program_distance(claim.segment.text, one, None, read) for one in theirs)
    return Support() if witness.declines else Support(1 - apart, apart)


def as_an_aside(said: Mapping[Witness, Support]) -> dict[Witness, Support]:
    """Once some witness has a further block, such as an example of use, others may leave it out."""
    is_backed = any(one.support == 1 for one in said.values())
    return {
        witness: _SILENT if is_backed and one.contradiction > _UNRELATED_CODE else one
        for witness, one in said.items()
    }


def against_inline_code(claim: Claim, witness: Witness, read: Reader) -> Support | None:
    """A command within a sentence is contradicted by a witness that gives only other ones."""
    ours = inline_programs(claim.segment.text) if claim.role != "code" else []
    theirs = _programs_in(witness) if ours and not witness.declines else []
    nearest = (min(program_distance(one, other, None, read) for other in theirs) for one in ours)
    return Support(0.0, apart) if theirs and (apart := max(nearest)) else None


def _programs_in(witness: Witness) -> list[str]:
    blocks = [one.text for one in witness.segments if one.form == "code"]
    return [*blocks, *inline_programs(witness.text)][:_MOST_PROGRAMS]


def _value(segment: Segment) -> str:
    return (
        segment.text.removeprefix(f"{segment.label}: ") if segment.form == "field" else segment.text
    )


def _lacking(ours: Statement, theirs: Statement) -> float:
    return sum(word.weight for word in ours.words if not stands_in(word, theirs))


def _is_foreign(claim: Claim, witness: Witness) -> bool:
    return not claim.is_bare and witness.source.is_foreign_to(claim.statement)
