"""Splits a pair into the parts that must each agree."""

from __future__ import annotations

import re

from uncertainty_guard.similarity.answers.compare.edits import small_edit
from uncertainty_guard.similarity.answers.read.question import Question
from uncertainty_guard.similarity.answers.read.reply import Reply
from uncertainty_guard.similarity.base import Pair
from uncertainty_guard.text.words.terms import Term

_LONG_PREAMBLE = 250
"""Two replies that share this many opening characters are also compared by what follows."""
_PREAMBLE_SENTENCES = 3
_CONTEXT = 80
_OPENING_WORD = re.compile(r"\A\W*\w{1,10} ?(?:[,.!:;—–，。、]|- )\s*")
_ASKS_TO_BE_TOLD = re.compile(
    r"(?i)(?:do|can|could|would) you (?:know|tell|name|remember|say|give)"
)


def field_pairs(first: Reply, second: Reply) -> list[Pair] | None:
    """Pairs the values of two JSON replies by field name, or gives None if they share no name.

    The fields that only one side has are joined into one more pair.
    """
    names = sorted(first.fields.keys() & second.fields.keys())
    if not names:
        return None
    ours, theirs = (
        "; ".join(value for name, value in reply.fields.items() if name not in names)
        for reply in (first, second)
    )
    return [(ours, theirs), *((first.fields[name], second.fields[name]) for name in names)]


def after_stance(first: Reply, second: Reply, question: Question) -> Pair | None:
    """The text after a yes or no that both replies give, if that text is an answer too.

    Two right answers may give different reasons, but not different things in one place.
    """
    if question.options or not first.stance or first.stance != second.stance:
        return None
    ours, theirs = (_OPENING_WORD.sub("", " ".join(reply.texts)) for reply in (first, second))
    new = [
        [term for terms in reply.sentences[:2] for term in terms if _is_new(term)]
        for reply in (first, second)
    ]
    if not (all(new) and ours and theirs):
        return None
    edit = small_edit(*new)
    in_one_place = edit is not None and edit.replaces and _is_alike_around(first, second)
    is_named = all(any(term.kind == "name" for term in terms[:2]) for terms in new)
    is_no_answer = not question.yes_or_no and question.kind != "thing"
    is_request = _ASKS_TO_BE_TOLD.match(question.text)
    return (ours, theirs) if in_one_place or is_named or is_no_answer or is_request else None


def _is_new(term: Term) -> bool:
    return term.is_content and term.novelty == 1 and not term.roles & {"yes", "no"}


def _is_alike_around(first: Reply, second: Reply) -> bool:
    ours, theirs = (
        [t.key for terms in r.sentences[:2] for t in terms if t.kind != "mark" and not _is_new(t)]
        for r in (first, second)
    )
    return ours == theirs


def endings(first: Reply, second: Reply) -> Pair | None:
    """The rest of each reply after a long shared opening, or None if they share none.

    The rest starts with the sentence in which the replies first differ.
    """
    ours, theirs = "\n".join(first.texts), "\n".join(second.texts)
    differ = (at for at, (a, b) in enumerate(zip(ours, theirs, strict=False)) if a != b)
    shared = ours[: next(differ, min(len(ours), len(theirs)))]
    if len(shared) < _LONG_PREAMBLE and shared.count("\n") < _PREAMBLE_SENTENCES:
        return None
    if len(shared) == min(len(ours), len(theirs)):
        return None
    start = shared.rfind("\n") + 1
    if len(shared) - start > _LONG_PREAMBLE:
        space = re.search(r"\s", shared[-_CONTEXT:])
        start = len(shared) - _CONTEXT + (space.end() if space else 0)
    return ours[start:], theirs[start:]
