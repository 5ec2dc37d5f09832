"""A draft with its claims cut and its context read. No other answer changes it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from uncertainty_guard.claims.context_signals import Grounding
from uncertainty_guard.claims.context_support import QUOTED, ground, is_quoted
from uncertainty_guard.claims.extract import Claim, read_claims
from uncertainty_guard.claims.failed_tools import failed_steps
from uncertainty_guard.claims.index import PassageIndex, share_in
from uncertainty_guard.claims.nli import NliReader
from uncertainty_guard.claims.prompt import asked_in, context_of
from uncertainty_guard.claims.reply_kind import ReplyKind
from uncertainty_guard.claims.sets import asks_for_a_set, lacks_an_item
from uncertainty_guard.claims.statements import Statement, language_of
from uncertainty_guard.core.evidence import Evidence
from uncertainty_guard.similarity.answers.read.question import Question, read_question
from uncertainty_guard.text.scripts import encodable
from uncertainty_guard.text.segments import Segment

INCOMPLETE = 0.7
"""How far a list with other items contradicts the draft's."""
_ON_TOPIC = 0.5
_LONGEST_QUESTION = 600

ReadSource = Callable[[tuple[str, ...]], PassageIndex]


@dataclass(frozen=True)
class Draft:
    account: ReplyKind
    segments: list[Segment]
    claims: list[Claim]
    question: Question
    asked: PassageIndex
    """The words of the question and of the turns before it, which are no invention of the draft."""
    groundings: list[Grounding | None]
    is_declared: bool

    @property
    def main_code(self) -> Claim | None:
        blocks = (claim for claim in self.claims if claim.role == "code")
        return max(blocks, key=lambda claim: len(claim.segment.text), default=None)

    @property
    def lead(self) -> Claim:
        return next((claim for claim in self.claims if claim.role == "answer"), self.claims[0])


def read_draft(
    evidence: Evidence, account: ReplyKind, source_of: ReadSource, nli: NliReader | None
) -> Draft:
    text, turns = encodable(evidence.draft.text), list(map(encodable, asked_in(evidence)))
    questions = list(map(read_question, turns))
    short_turns = (turn for turn in turns if len(turn) < _LONGEST_QUESTION)
    asked = source_of((*(one.text for one in questions), *short_turns))
    question, is_declared = questions[0], bool(evidence.context)
    if not any(one.kind == "claim" for one in account.segments):
        return Draft(account, account.segments, [], question, asked, [], is_declared)
    texts = context_of(evidence)
    steps = [f"The {s} did not go through: no {s} was done." for s in failed_steps(evidence)]
    context = source_of((*texts, *steps))
    segments, claims = read_claims(
        text, account.segments, question, questions[1:], is_declared, bool(context.passages)
    )
    groundings: list[Grounding | None] = [None] * len(claims)
    if is_declared or (context.passages and not question.code):
        failures = [Statement(step, language_of(step)) for step in steps]
        groundings = ground(claims, context, asked, failures, nli, is_declared)
    for number, claim in enumerate(claims):
        if claim.role == "code" and is_declared and is_quoted(claim, texts):
            groundings[number] = QUOTED
    draft = Draft(account, segments, claims, question, asked, groundings, is_declared)
    _mark_incomplete(draft, source_of((text,)))
    return draft


def _mark_incomplete(draft: Draft, ours: PassageIndex) -> None:
    grounding = draft.groundings[draft.claims.index(draft.lead)]
    if grounding and grounding is not QUOTED and asks_for_a_set(draft.question.text):
        subject = [word for passage in draft.asked.passages[:1] for word in passage.words]
        # The passage is about the question, or it is the very one that the draft lists from.
        on_topic = [
            one
            for one in grounding.premise[:1]
            if share_in(subject, [one]) >= _ON_TOPIC
            or share_in(draft.lead.statement.words, [one]) == 1
        ]
        if lacks_an_item(ours, on_topic, draft.asked):
            grounding.signals["conflict"] = INCOMPLETE
        if grounding.signals["missing_item"]:
            grounding.signals["absence"] = INCOMPLETE
