"""Decides whether a reply still means the same without its doubtful claims."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import Any

from uncertainty_guard.claims.sets import asks_for_a_set
from uncertainty_guard.core.verdict import Reason
from uncertainty_guard.similarity.answers.read.question import Question
from uncertainty_guard.text.cutting import Cut
from uncertainty_guard.text.outline import Line

Claim = Mapping[str, Any]

_LONG = 5
_LEAST_LEFT = 0.4
"""The share of the claims' text that must be left."""
_WARNS = re.compile(
    r"(?i)\b(?:warning|caution|danger\w*|beware|unsafe|toxic|fatal|overdos\w+|allerg\w+|"
    r"irreversibl\w+|"
    r"permanently|unless|except|only (?:if|when|after)|provided that|must not|should not|"
    r"shouldn['’]t|"
    r"be careful|achtung|warnung|vorsicht|advertencia|avertissement)\b|警告|注意|⚠|"
    r"(?:\A\W*|[,:] |\b(?:please|but|and) )(?:do not|don['’]t|never|avoid)\b"
)
_MARKUP = re.compile(r"</?[a-z]\w*(?: [^<>]*)?>")
_ASKS_FOR_STEPS = re.compile(
    r"(?i)\bhow (?:to|(?:do|can|should|would) (?:i|we|you|one))\b|\b(?:steps|instructions|recipe|"
    r"procedure|directions)\b"
)
_CHOICES = re.compile(
    r"(?i)\b(?:ways|methods|options|tips|alternatives|ideas|suggestions|remedies)\b"
)
"""Announces items of which the reader picks any, so that none depends on another."""
_IN_SEQUENCE = re.compile(
    r"(?i)\W*(?:(?:first|second|third)(?:ly)?,|then\b|next,|after that|afterwards|finally,|"
    r"step \d|\d{1,2}[.)] )"
)

_COMMANDS = re.compile(
    r"\W*(?:(?:To|If|Once|When|After|Before) [^,]{1,80}, (?!(?:the|a|an|it|they|there|this)\b)|"
    r"(?!(?:The|An?|It|They|There|This|These|All|Some|You|We|In|On|For|Both|Each|Many|Most)\b)"
    r"(?![^:.]{1,40}: )"
    r"[A-Z][a-z]+(?<!ing)(?<![^s]s) (?!(?:is|are|was|were|has|have|can|will|may|\w+[^s\W]s)\b))"
)

_MAIN_ANSWER = Reason("main_answer", "The main answer is in doubt, or too little would be left.")
_WHOLE_SET = Reason(
    "needed_by_the_rest", "The question asks for a whole set, so no item may be cut."
)
_STEP = Reason("needed_by_the_rest", "A step of a procedure cannot be cut.")
_WARNING = Reason("needed_by_the_rest", "A warning or a condition cannot be cut.")
_NOT_PROSE = Reason("needed_by_the_rest", "Code, HTML and data are never edited.")


def obstacle_to_cut(
    cut: Cut, claims: Sequence[Claim], question: Question, only_marks: bool
) -> Reason | None:
    """`claims` are the verdict's, with offsets into the cut's text."""
    touched = [line for line in cut.lines if not cut.gone.isdisjoint(line.sentences)]
    if any(line.form == "code" for line in touched) or any(
        line.form == "field" for line in cut.lines
    ):
        return _NOT_PROSE
    if any(_MARKUP.search(cut.text, line.start, line.end) for line in touched):
        return _NOT_PROSE
    stated = [claim for claim in claims if claim["kind"] == "claim"]
    lost = [claim for claim in stated if cut.removes((claim["start"], claim["end"]))]
    if (
        _size(lost) > (1 - _LEAST_LEFT) * _size(stated)
        or _main_answer(cut, stated, question) in lost
    ):
        return _MAIN_ANSWER
    if only_marks:
        return None
    if asks_for_a_set(question.text) and any(line.form in ("item", "row") for line in touched):
        return _WHOLE_SET
    if any(_WARNS.search(cut.text[start:end]) for start, end in cut.gone):
        return _WARNING
    return _STEP if any(_loses_a_step(cut, line, question) for line in touched) else None


def _size(claims: Sequence[Claim]) -> int:
    return sum(claim["end"] - claim["start"] for claim in claims)


def _main_answer(cut: Cut, stated: Sequence[Claim], question: Question) -> Claim | None:
    """A long reply to an open question has no one answer, unless it opens with it in prose."""
    answer = next((claim for claim in stated if claim.get("role") == "answer"), None)
    # A last line that sums up a long reply holds no answer that the rest does not.
    only_sums_up = question.kind == "thing" and not question.yes_or_no and answer is stated[-1]
    if len(stated) < _LONG or not (question.kind == "open" or only_sums_up):
        return answer
    first = next(line for line in cut.lines if line.end > stated[0]["start"])
    return stated[0] if first.form == "prose" else None


def _loses_a_step(cut: Cut, line: Line, question: Question) -> bool:
    """A step is a command, in a procedure that was asked for, announced or numbered."""
    before = cut.lines[: cut.lines.index(line)]
    lead_in = next((one for one in reversed(before) if one.form != "item"), None)
    announced = cut.text[slice(*lead_in.sentences[-1])] if lead_in and lead_in.introduces else ""
    is_a_choice = (
        line.form == "item" and _CHOICES.search(announced) and not _ASKS_FOR_STEPS.search(announced)
    )
    if is_a_choice and line.indent == 0 and line.sentences[0] in cut.gone:
        return False
    is_procedure = any(map(_ASKS_FOR_STEPS.search, (question.text, announced)))
    if line.number and line.sentences[0] in cut.gone and (is_procedure or _reads_as_steps(cut)):
        return True
    lost = [one for one in line.sentences if one in cut.gone]
    if (is_procedure or line.number) and any(_COMMANDS.match(cut.text, *one) for one in lost):
        return True
    following = [other.sentences[0] for other in cut.lines[len(before) + 1 :][:1]]
    pairs = zip_longest(line.sentences, (*line.sentences[1:], *following))
    return any(
        _IN_SEQUENCE.match(cut.text, *one)
        for pair in pairs
        if pair[0] in lost
        for one in pair
        if one
    )


def _reads_as_steps(cut: Cut) -> bool:
    """Whether the numbered items are called steps, or half of them open like a command."""
    items = [line for line in cut.lines if line.number]
    commands = sum(bool(_COMMANDS.match(cut.text, *line.sentences[0])) for line in items)
    return 2 * commands >= len(items) or bool(
        _IN_SEQUENCE.match(cut.text, items[0].start) and cut.text[items[0].start].isalpha()
    )
