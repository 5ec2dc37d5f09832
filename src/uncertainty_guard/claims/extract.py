"""Reads a draft into its claims: which one answers, and what each is about."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal

from uncertainty_guard.claims.statements import Statement, Tongue, Word, language_of, statement_of
from uncertainty_guard.similarity.answers.read.conclusion import boxes, is_commentary
from uncertainty_guard.similarity.answers.read.question import Question
from uncertainty_guard.similarity.answers.read.reply import Reply, read_reply
from uncertainty_guard.text.code import programs_of
from uncertainty_guard.text.scripts import word_count
from uncertainty_guard.text.segments import Segment

Role = Literal["answer", "part", "detail", "code"]
"""The answer is compared with whole answers. A part is one item, row or field of it, which a
witness that agrees has too. A detail may be left out by one that agrees."""

_MOST_WORDS_OF_AN_ITEM = 5
_MOST_WORDS_OF_A_BARE_ANSWER = 5
_MOST_WORDS_OF_A_PHRASE = 12
_MOST_TOPIC_WORDS = 8
_POINTS_BACK = re.compile(
    r"(?i)(?:(?:and|but|however|also),? )?(he|she|it|they)\b(?!'| (?:is|seems) \w+ (?:to|that)\b)"
)
_CONCLUDES = re.compile(r"(?:Therefore|Thus|Hence|So|Consequently)\b")
_SUBJECT = re.compile(r"(?:I|We|You|He|She|It|They)\b")
# Beside a passage, "that" would be read as pointing into the passage.
_OPENS_BY_POINTING_BACK = re.compile(r"\A(?:(?:After|Before|Following) (?:that|this)|Afterwards), ")
_OPENS_WITH_STANCE = re.compile(r"(?i)\A(?:yes|no|ja|nein|oui|non|sí|sim|não|да|нет)[,!] ")


@dataclass(frozen=True, eq=False)
class Claim:
    segment: Segment
    statement: Statement
    role: Role
    topic: Sequence[Word]
    """What it is about without saying so: the subject before it, or the words of the question."""
    hypothesis: str
    """The claim as it can be read alone."""
    is_bare: bool = False
    """Whether it is only the few words that answer, and no sentence."""
    is_short: bool = False
    """Whether it is the whole reply, and only a phrase."""
    is_whole_answer: bool = False
    """Whether it is the whole reply to a question that wants one name, place, date or number."""
    repeat: int = 0
    """How many fields of the same name come before it, in a list of objects."""
    stance: str | None = None
    """Yes or no, if that is all it says. Its statement is then the question's."""


def read_claims(
    text: str,
    segments: Sequence[Segment],
    question: Question,
    earlier: Sequence[Question],
    is_held: bool,
    has_passages: bool,
) -> tuple[list[Segment], list[Claim]]:
    """The segments, with worked reasoning marked as such, and a claim for each that is one.

    A reply that `is_held` to a context must keep to it in its reasoning too, and an argument from
    passages is checked against them.
    """
    language, reply = language_of(text, question.text), read_reply(text, question)
    segments = _with_boxes(text, [one if is_held else _unless_commentary(one) for one in segments])
    stated = [one for one in segments if one.kind == "claim"] or [segments[-1]]
    if programs_of(text):
        return _of_a_program(segments, language)
    lead = _lead(stated, reply, language)
    is_argued = len(reply.texts) == 1 and not has_passages and _CONCLUDES.match(lead.text)
    if (reply.is_worked or is_argued) and not is_held and not reply.fields:
        # What follows a conclusion is asserted like anything else.
        steps = {one for one in stated if one.start < lead.start and one.form != "code"}
        steps |= {one for one in stated if one is not lead and (question.code or question.numbers)}
        segments = [replace(one, kind="reasoning") if one in steps else one for one in segments]
        stated = [one for one in stated if one not in steps]
    asked = _subject_of(question, earlier, language)
    # Advice and explanations may be listed in many ways, and no item is owed.
    items = sum(map(_is_short_item, stated)) * (question.kind != "open")
    claims: list[Claim] = []
    seen: Counter[tuple[str, str]] = Counter()
    for segment in stated:
        role = _role(segment, segment is lead, len(stated), items)
        claim = _claim(segment, role, language, claims[-1] if claims else None, asked)
        claim = replace(claim, repeat=seen[segment.form, segment.label])
        seen[segment.form, segment.label] += 1
        claims.append(_as_answer(claim, question, reply, len(stated)) if segment is lead else claim)
    return list(segments), claims


def _of_a_program(
    segments: Sequence[Segment], language: Tongue
) -> tuple[list[Segment], list[Claim]]:
    """The code is the answer. A line that leads into it, and holds no number, claims nothing."""
    marked = list(segments)
    for number, (one, following) in enumerate(pairwise(segments)):
        leads_in = following.form == "code" and one.form != "code" and one.text.endswith(":")
        if leads_in and one.kind == "claim" and not re.search(r"\d", one.text):
            marked[number] = replace(one, kind="lead_in")
    stated = (one for one in marked if one.kind == "claim")
    return marked, [
        _claim(one, "code" if one.form == "code" else "detail", language, None, [])
        for one in stated
    ]


def _unless_commentary(segment: Segment) -> Segment:
    is_aside = segment.form == "field" and is_commentary(segment.label)
    return replace(segment, kind="reasoning") if is_aside else segment


def _with_boxes(text: str, segments: list[Segment]) -> list[Segment]:
    """Several boxed values are each a claim, and what stands around them is the way there."""
    spans = list({text[start:end].strip(): (start, end) for start, end in boxes(text)}.values())
    if len(spans) < 2:
        return segments
    around = [
        replace(one, kind="reasoning")
        for one in segments
        if not any(one.start < end and start < one.end for start, end in spans)
    ]
    boxed = [
        Segment(start, end, "claim", text[start:end], "field", f"box {number}")
        for number, (start, end) in enumerate(spans)
    ]
    return sorted([*around, *boxed], key=lambda one: one.start)


def _lead(stated: Sequence[Segment], reply: Reply, language: Tongue) -> Segment:
    """The claim that holds the reply's likeliest answer."""
    if len(stated) == 1:
        return stated[0]
    wanted = Statement(reply.texts[reply.lead], language).keys

    def likeness(segment: Segment) -> float:
        keys = statement_of(segment.text, language).keys
        return len(keys & wanted) + (0 if reply.is_worked else len(keys & wanted) / (len(keys) + 1))

    if reply.stance in ("yes", "no") and len(reply.texts) > 1:
        return stated[0]
    return max(reversed(stated) if reply.is_worked else stated, key=likeness)


def _is_short_item(segment: Segment) -> bool:
    return segment.form == "item" and word_count(segment.text) <= _MOST_WORDS_OF_AN_ITEM


def _role(segment: Segment, is_lead: bool, claims: int, short_items: int) -> Role:
    if segment.form == "code":
        return "code"
    if segment.form in ("row", "field") or (
        _is_short_item(segment) and 2 * short_items > claims > 1
    ):
        return "part"
    return "answer" if is_lead else "detail"


def _subject_of(question: Question, earlier: Sequence[Question], language: Tongue) -> list[Word]:
    """The question's words. A follow-up that names nothing is about what was last named."""
    words, *turns = (Statement(one.text, language).words for one in (question, *earlier))
    if turns and not any(word.is_name for word in words):
        names = ([word for word in turn if word.is_name] for turn in turns)
        words = [*words, *next(filter(None, names), turns[0] * (len(words) < 3))]
    return words[-2 * _MOST_TOPIC_WORDS :]


def _claim(
    segment: Segment, role: Role, language: Tongue, before: Claim | None, asked: list[Word]
) -> Claim:
    said = _OPENS_BY_POINTING_BACK.sub("", _OPENS_WITH_STANCE.sub("", segment.text))
    label = segment.label if segment.form != "field" else ""
    statement = statement_of(said, language, label)
    hypothesis = statement.in_full if _is_short_item(segment) else said
    named = [word for word in asked if word.is_name]
    if pronoun := _POINTS_BACK.match(said):
        named = (_opening_name(before.statement) or list(before.topic)) if before else named
        if named and all(word.is_name for word in named) and len(named) < 4:
            name = " ".join(word.term.text for word in named)
            hypothesis = name + said[pronoun.end(1) :]
    elif before or any(word.is_name for word in statement.words):
        named = []
    return Claim(segment, statement, role, named, hypothesis)


def _opening_name(statement: Statement) -> list[Word]:
    """The subject of a sentence, if it opens with a name."""
    if _POINTS_BACK.match(statement.text):
        return []
    name: list[Word] = []
    for word in statement.words[:3]:
        place = statement.terms.index(word.term)
        follows = place == statement.terms.index(name[-1].term) + 1 if name else place < 2
        if not (follows and word.term.text[0].isupper()):
            break
        name.append(word)
    return name


def _as_answer(claim: Claim, question: Question, reply: Reply, claims: int) -> Claim:
    """A few words, or a yes or no, say nothing without their question."""
    statement, text = claim.statement, claim.segment.text
    if claim.role != "answer" or not question.text:
        return claim
    asked = Statement(question.text, statement.language)
    if reply.stance in ("yes", "no") and word_count(text) < 3:
        said = question.text.rstrip("?？ ")
        said = said.partition(" ")[2] if question.yes_or_no else said
        statement = Statement(said, statement.language)
        return replace(
            claim,
            statement=statement,
            hypothesis=said,
            is_bare=True,
            is_short=True,
            stance=reply.stance,
        )
    if reply.stance in question.options and question.lettered and word_count(text) < 2:
        text = " ".join(term.text for term in question.options[reply.stance])
        statement = Statement(text, statement.language)
    is_sentence = text.endswith((".", "!", "。", "！")) and not text[0].islower()
    has_verb = is_sentence and (
        any("copula" in term.roles for term in statement.terms)
        or _SUBJECT.match(text) is not None
        or (len(statement.words) > 2 and not statement.keys.isdisjoint(asked.keys))
    )
    if claims > 1:
        return claim
    if has_verb or (is_sentence and word_count(text) > _MOST_WORDS_OF_A_BARE_ANSWER):
        return replace(claim, is_whole_answer=question.kind not in ("thing", "open"))
    if word_count(text) > _MOST_WORDS_OF_A_PHRASE:
        return replace(claim, is_short=True)
    topic = [*claim.topic, *asked.words[-2 * _MOST_TOPIC_WORDS :]]
    hypothesis = f"{question.text[-300:]} {text}"
    return replace(
        claim, statement=statement, topic=topic, hypothesis=hypothesis, is_bare=True, is_short=True
    )
