"""The `default` and `accurate` similarities, which compare what two replies answer."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from uncertainty_guard.core.pacing import paced
from uncertainty_guard.programs.reading import Reader, program_distance, read_program
from uncertainty_guard.similarity.answers.edits import edits, look_alike
from uncertainty_guard.similarity.answers.gist import Gist, read_gist
from uncertainty_guard.similarity.answers.meaning import CONFLICT, DISAGREES, Case, Models, settle
from uncertainty_guard.similarity.answers.overlap import Overlap, overlap
from uncertainty_guard.similarity.answers.question import ECHO, Question, read_question
from uncertainty_guard.similarity.base import Comparison, Pair, Similarity
from uncertainty_guard.text.conclusion import marked_span
from uncertainty_guard.text.layout import read_blocks
from uncertainty_guard.text.scripts import encodable, word_count

_AGREES, _WHOLE = 0.8, 0.9
_GRADED = 0.4
_OTHER_DETAIL = 0.3
"""The most for two replies that give one answer, with conflicting facts beside it."""
_OPEN = ("text", "side", "")
"""To questions that want these, no one sentence of a long reply need be the answer."""
_PROSE_AROUND_OBJECT = 200
_REMARKS = re.compile(r"reasoning|rationale|explanation|thoughts?|confidence|citations?")
_MOST_BLOCKS = 20
_MOST_WORDS_AROUND = 60
_STATES_A_RESULT = re.compile(r"(?im)^\W*(?:final )?(?:answer|output|result)\W*:\s*\S|\\boxed")


class AnswerSimilarity(Similarity):
    def __init__(self, name: str, english: Models, multilingual: Models) -> None:
        self.name = name
        self._english, self._multilingual = english, multilingual

    def load(self) -> None:
        """The other models load when a check first needs them."""
        read_gist("1 May", read_question(""))
        self._english.encoder()

    def warm_up(self, english_only: bool = False) -> None:
        self.load()
        self._english.inference()
        if not english_only:
            self._multilingual.encoder()
            self._multilingual.inference()

    def compare(self, pairs: Sequence[Pair], question: str) -> Comparison:
        asked, unasked = read_question(encodable(question)), read_question("")
        code, program = cache(_programs_of), cache(read_program)
        fields, gist = cache(_fields), cache(read_gist)

        def cases(ours: str, theirs: str) -> list[Case]:
            if code(ours) and code(theirs):
                return [Case(1 - _distance_of_programs(code(ours), code(theirs), program))]
            left, right = fields(ours), fields(theirs)
            if left and right and len(left | right) > 1:
                if left.keys() != right.keys():
                    return [Case(0.0)]
                # A field that repeats the user's words still has to match.
                return [
                    _case(gist(left[n], unasked), gist(right[n], unasked), unasked) for n in left
                ]
            ours, theirs = "; ".join(left.values()) or ours, "; ".join(right.values()) or theirs
            return [_case(gist(ours, asked), gist(theirs, asked), asked)]

        found = [cases(*sorted(map(encodable, pair))) for pair in paced(pairs)]
        every = [case for some in found for case in some]
        settle([case for case in every if case.is_english], self._english)
        settle([case for case in every if not case.is_english], self._multilingual)
        return Comparison([min(case.value for case in some) for some in found])


def _fields(text: str) -> dict[str, str]:
    """The values of a reply that is mainly JSON, without its remarks on them."""
    blocks = [block for block in read_blocks(text) if block.form == "field"] if ":" in text else []
    if not blocks or len(text) - (blocks[-1].end - blocks[0].start) > _PROSE_AROUND_OBJECT:
        return {}
    if marked_span(text[: blocks[0].start + 1]) or marked_span(text[blocks[-1].end :]):
        return {}
    fields: dict[str, str] = {}
    for number, block in enumerate(blocks):
        name, _, value = block.text.partition(": ") if ": " in block.text else ("", "", block.text)
        if not _REMARKS.fullmatch(name := name.lower()):
            fields[f"{name} {number}" if name in fields else name] = value
    return fields


def _case(first: Gist, second: Gist, question: Question) -> Case:
    if first.texts == second.texts:
        return Case(1.0)
    if not (first.terms and second.terms):
        return Case(0.0)
    shared = overlap(first, second, question)
    changed = list(edits(first, second, shared.unmatched, question))
    english = first.is_english and second.is_english
    if conflicts := [edit.is_lead for edit in changed if edit.kind == "conflict"]:
        return Case(shared.likeness * (CONFLICT if any(conflicts) else _OTHER_DETAIL))
    if first.side is not None or second.side is not None:
        if first.takes_side(question) != second.takes_side(question):
            return Case(0.0)
        # "Yes, within 30 days" is not "Yes, for 60 days", nor "Yes, but not within 30 days".
        if _lone_measures(first, shared) & _lone_measures(second, shared):
            return Case(CONFLICT)
        central = [edit for edit in changed if edit.kind == "central"]
        if first.side is second.side is False:
            # A refusal has many reasons, which must only not contradict each other.
            reasons = central if min(len(first.terms), len(second.terms)) > 1 else []
            return Case(1.0, english, [replace(edit, kind="beside") for edit in reasons])
        return Case(1.0, english, central if first.side and second.side else ())
    # The rest of the words grade an agreement or a disagreement, and never turn one into the other.
    value = (1 - _GRADED) * min(1.0, shared.value / _WHOLE) + _GRADED * shared.likeness
    case = Case(value, english, changed, ceiling=shared.ceiling)
    if shared.value >= _AGREES:
        return case
    case.value = min(value, max(shared.value, DISAGREES))
    if shared.ceiling > DISAGREES and _may_be_reworded(first, second, question):
        is_long = min(len(first.texts), len(second.texts)) > 1 and question.wants in _OPEN
        reads_all = is_long or question.wants == "text"
        ours, theirs = (
            " ".join(g.texts) if reads_all else g.texts[g.lead] for g in (first, second)
        )
        case.statements = ours, theirs
        # The question's own words would make any two answers close.
        case.gists = case.statements if is_long or not english else (_news(first), _news(second))
    return case


def _lone_measures(gist: Gist, shared: Overlap) -> set[str]:
    """What is measured by the values that open this reply, and that the other one lacks."""
    lone = (
        term.value for terms in gist.sentences[:2] for term in terms if term in shared.unmatched
    )
    return {value.dimension for value in lone if value and value.dimension}


def _may_be_reworded(first: Gist, second: Gist, question: Question) -> bool:
    if look_alike(first.terms[0], second.terms[0]):
        return False
    exact = first.is_exact + second.is_exact
    return question.wants == "text" or exact == 0 or (exact == 1 and not question.wants)


def _news(gist: Gist) -> str:
    terms = gist.sentences[gist.lead]
    return (
        " ".join(t.text for t in terms if t.is_content and t.novelty > ECHO)
        or gist.texts[gist.lead]
    )


def _programs_of(reply: str) -> list[str]:
    """Its blocks of code, or none if the reply is mainly about something else."""
    blocks = [block for block in read_blocks(reply) if block.form not in ("reasoning", "sources")]
    code = [block.text for block in blocks if block.form == "code"]
    around = "\n".join(block.text for block in blocks if block.form != "code")
    is_aside = word_count(around) > _MOST_WORDS_AROUND and len(around) > sum(map(len, code))
    return [] if is_aside or len(code) > _MOST_BLOCKS or _STATES_A_RESULT.search(around) else code


def _distance_of_programs(ours: Sequence[str], theirs: Sequence[str], read: Reader) -> float:
    """Each block of either side must have its like on the other."""
    table = np.array([[program_distance(a, b, None, read) for b in theirs] for a in ours])
    return float(max(table.min(axis=0).max(), table.min(axis=1).max()))
