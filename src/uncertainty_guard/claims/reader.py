"""Puts each claim of a draft to its witnesses: the context, the samples and the peers."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from statistics import fmean

import numpy as np

from uncertainty_guard.claims.accounting import Account, account_for
from uncertainty_guard.claims.draft import Claim, read_claims
from uncertainty_guard.claims.grounding import QUOTED, Grounding, ground
from uncertainty_guard.claims.inference import Inferrer
from uncertainty_guard.claims.passages import read_passages
from uncertainty_guard.claims.prompt import asked_in, context_of, failed_steps
from uncertainty_guard.claims.sets import asks_for_a_set, lacks_an_item
from uncertainty_guard.claims.sources import Source, share_in
from uncertainty_guard.claims.statements import Statement, tongue_of
from uncertainty_guard.claims.testimony import (
    Compare,
    Testimony,
    Witness,
    by_words,
    in_other_words,
    of_part,
    settled,
)
from uncertainty_guard.estimators.claims import ClaimInputs
from uncertainty_guard.estimators.inputs import Array
from uncertainty_guard.evidence import Answer, Evidence
from uncertainty_guard.similarity.answers.question import Question, read_question
from uncertainty_guard.similarity.answers.reply import read_reply
from uncertainty_guard.similarity.base import ClaimModels
from uncertainty_guard.text.scripts import encodable
from uncertainty_guard.text.segments import Segment

_SETTLED = 0.5
_PLAINLY_THE_SAME = 0.9
_INCOMPLETE = 0.7
_LONG, _LONG_IF_OPEN = 5, 2
_SILENCE = 0.7


@dataclass(frozen=True)
class Draft:
    """A draft with its context read. No other answer changes it."""

    account: Account
    segments: list[Segment]
    claims: list[Claim]
    question: Question
    asked: Source
    groundings: list[Grounding | None]
    is_declared: bool


@dataclass(frozen=True)
class Heard:
    """One claim, with all that its witnesses said."""

    claim: Claim
    inputs: ClaimInputs
    premise: str
    testimonies: list[list[Testimony]]
    """By voice, as in `inputs`."""


class ClaimReader:
    """Serves one check, and reads each of its texts once."""

    def __init__(self, models: ClaimModels | None, compare: Compare) -> None:
        self._models, self._compare = models, compare
        self._inferrer = Inferrer(models) if models else None
        self._source = cache(self._read_source)
        self._witness = cache(self._read_witness)
        self._by_words = cache(by_words)
        self._drafts: dict[str, Draft] = {}

    def account(self, text: str, evidence: Evidence) -> Account:
        return account_for(encodable(text), encodable(asked_in(evidence)[0]), self._models)

    def draft(self, evidence: Evidence, as_one_claim: bool = False) -> Draft:
        key = f"{as_one_claim}{evidence.draft.text}"
        if key not in self._drafts:
            self._drafts[key] = self._read_draft(evidence, as_one_claim)
        return self._drafts[key]

    def hear(
        self,
        draft: Draft,
        evidence: Evidence,
        voices: Sequence[Sequence[Answer]],
        distances: Sequence[Array],
    ) -> list[Heard]:
        """`voices` are the samples and then each peer's answers, with their whole `distances`."""
        asked = asked_in(evidence)[0]
        witnesses = [[self._witness(one.text, asked, bool(one.flaw)) for one in v] for v in voices]
        table = self._testimonies(draft, evidence, witnesses)
        return [
            _heard(claim, grounding, draft, witnesses, table, distances)
            for claim, grounding in zip(draft.claims, draft.groundings, strict=True)
        ]

    def _read_source(self, texts: tuple[str, ...]) -> Source:
        return Source(passage for text in texts for passage in read_passages(encodable(text)))

    def _read_witness(self, text: str, asked: str, is_flawed: bool) -> Witness:
        text = encodable(text)
        account = account_for(text, encodable(asked)) if text.strip() else Account([], "declines")
        stated = [] if is_flawed else [one for one in account.segments if one.kind == "claim"]
        tongue = tongue_of(text, asked)
        passages = (
            Statement(
                one.text, tongue, one.label * (one.form != "field"), is_item=one.form == "item"
            )
            for one in stated
        )
        return Witness(text, Source(passages), stated, is_flawed or account.act == "declines")

    def _read_draft(self, evidence: Evidence, as_one_claim: bool) -> Draft:
        text, turns = encodable(evidence.draft.text), list(map(encodable, asked_in(evidence)))
        question, *earlier = map(read_question, turns)
        account, is_declared = self.account(text, evidence), bool(evidence.context)
        asked = self._source(
            (question.text, *(one.text for one in earlier), *(t for t in turns if len(t) < 600))
        )
        segments = account.segments
        if as_one_claim:
            segments = [Segment(segments[0].start, segments[-1].end, "claim", text.strip()[:2000])]
        if not any(one.kind == "claim" for one in segments):
            return Draft(account, segments, [], question, asked, [], is_declared)
        steps = [f"The {s} did not go through: no {s} was done." for s in failed_steps(evidence)]
        context = self._source((*context_of(evidence), *steps))
        segments, claims = read_claims(
            text, segments, question, earlier, is_declared, bool(context.passages)
        )
        failures = [Statement(step, tongue_of(step)) for step in steps]
        groundings: list[Grounding | None] = [None] * len(claims)
        if is_declared or (context.passages and not question.code):
            groundings = ground(claims, context, asked, failures, self._inferrer, is_declared)
        for number, claim in enumerate(claims):
            if claim.role == "code" and is_declared and _is_quoted(claim, context_of(evidence)):
                groundings[number] = QUOTED
        draft = Draft(account, segments, claims, question, asked, groundings, is_declared)
        _mark_incomplete(draft, self._source((text,)))
        return draft

    def _testimonies(
        self, draft: Draft, evidence: Evidence, voices: Sequence[Sequence[Witness]]
    ) -> dict[tuple[Claim, Witness], Testimony]:
        witnesses = list(dict.fromkeys(witness for voice in voices for witness in voice))
        table: dict[tuple[Claim, Witness], Testimony] = {}
        open_cases = []
        for claim, grounding in zip(draft.claims, draft.groundings, strict=True):
            row = {witness: self._testimony(claim, witness) for witness in witnesses}
            if grounding is None and len(draft.claims) == 1 and claim.role == "answer":
                row = {w: _unless_swapped(claim, draft, w, one) for w, one in row.items()}
            # Beside a context only a unanimous contradiction counts, which one answer can rule out.
            deciding = [w for voice in voices[1:] for w in voice] or voices[0]
            may_count = grounding is None or all(row[witness].is_suspect for witness in deciding)
            open_cases += [
                (claim, w, one) for w, one in row.items() if one.is_suspect and may_count
            ]
            table |= {(claim, witness): one for witness, one in row.items()}
        if self._inferrer and open_cases:
            results = settled(open_cases, self._inferrer)
            table |= {case[:2]: one for case, one in zip(open_cases, results, strict=True)}
        if self._inferrer and len(draft.claims) > 1:
            pairs = zip(draft.claims, draft.groundings, strict=True)
            for claim in (claim for claim, grounding in pairs if grounding is None):
                table |= in_other_words(claim, witnesses, table, self._inferrer)
        for witness in witnesses if draft.claims else ():
            if objection := self._objection(draft, encodable(evidence.draft.text), witness):
                table[_lead_of(draft), witness] = objection
        return table

    def _testimony(self, claim: Claim, witness: Witness) -> Testimony:
        found = self._by_words(claim, witness) if claim.role != "code" else Testimony()
        is_whole = claim.role in ("part", "code")
        return of_part(claim, witness, found, self._compare) if is_whole else found

    def _objection(self, draft: Draft, text: str, witness: Witness) -> Testimony | None:
        """To the reply as a whole: the witness takes the other side, or lists other items."""
        question, passages = draft.question, witness.source.passages
        if witness.declines or not passages:
            return None
        if question.yes_or_no or question.options:
            sides = {read_reply(one, question).stance for one in (text, witness.text)}
            if len(sides - {None}) == 2:
                return Testimony(0.0, 1.0, passages[0])
        if asks_for_a_set(question.text):
            ours = self._source((text,))
            more = lacks_an_item(ours, passages, draft.asked)
            if more or lacks_an_item(witness.source, ours.passages, draft.asked):
                return Testimony(0.0, _INCOMPLETE, more or passages[0])
        return None


def _unless_swapped(claim: Claim, draft: Draft, witness: Witness, said: Testimony) -> Testimony:
    """The similarity has compared a lone claim whole, and misses only facts that trade places."""
    words = claim.statement.words
    has_several = sum(word.is_value for word in words) > 1 and not draft.question.numbers
    is_swap = has_several and said.is_suspect and all(map(witness.source.holds, words))
    return said if is_swap else Testimony(said.support, 0.0, said.passage)


def _is_quoted(code: Claim, context: Sequence[str]) -> bool:
    """Whether the context has this code word for word, and not as the start of a longer line."""
    body = re.sub(r"\A```.*\n|\n?\s*```\Z", "", code.segment.text).split()
    whole = r"(?<![\w-])" + r"\s+".join(map(re.escape, body)) + r"(?=[`'\"]|\.?[ \t]*$|[.,] )"
    return bool(body) and any(re.search(whole, text, re.MULTILINE) for text in context)


def _lead_of(draft: Draft) -> Claim:
    return next((claim for claim in draft.claims if claim.role == "answer"), draft.claims[0])


def _mark_incomplete(draft: Draft, ours: Source) -> None:
    grounding = draft.groundings[draft.claims.index(_lead_of(draft))]
    if grounding and grounding is not QUOTED and asks_for_a_set(draft.question.text):
        subject = [word for passage in draft.asked.passages[:1] for word in passage.words]
        on_topic = [one for one in grounding.premise[:1] if share_in(subject, [one]) >= _SETTLED]
        if lacks_an_item(ours, on_topic, draft.asked):
            grounding.signals["conflict"] = _INCOMPLETE
        if grounding.signals["missing_item"]:
            grounding.signals["absence"] = _INCOMPLETE


def _heard(
    claim: Claim,
    grounding: Grounding | None,
    draft: Draft,
    voices: Sequence[Sequence[Witness]],
    table: Mapping[tuple[Claim, Witness], Testimony],
    whole: Sequence[Array],
) -> Heard:
    said = [[table[claim, witness] for witness in voice] for voice in voices]
    has_voices = any(voices)
    distances: Sequence[Array] | None = None
    if has_voices and len(draft.claims) == 1 and claim.role != "part":
        distances = whole
    elif has_voices and claim.role == "answer":
        distances = [
            np.minimum(apart, [_lead_distance(claim, draft, w, table) for w in voice])
            for voice, apart in zip(voices, whole, strict=True)
        ]
    elif has_voices and claim.role != "detail":
        distances = [np.array([1 - one.support for one in voice]) for voice in said]
        if len(draft.claims) == 1:
            distances = list(map(np.maximum, distances, whole))
    contradictions = [np.array([one.contradiction for one in voice]) for voice in said]
    if claim.is_whole_answer and grounding and grounding.signals["entails"] < _PLAINLY_THE_SAME:
        # Another name or number for the same question contradicts it, in whatever words.
        for found, voice, apart in zip(contradictions, voices, whole, strict=True):
            found[
                [
                    not w.declines and d >= _PLAINLY_THE_SAME
                    for w, d in zip(voice, apart, strict=True)
                ]
            ] = 1
    inputs = ClaimInputs(
        contradictions=contradictions,
        distances=distances,
        others=_backing(claim, draft.asked, voices, said) if has_voices else None,
        context=_with_peers(grounding, voices[1:]) if grounding else None,
        is_declared=draft.is_declared,
        is_short=claim.is_short,
    )
    premise = " ".join(one.in_full for one in grounding.premise[:2]) if grounding else ""
    return Heard(claim, inputs, premise, said)


def _lead_distance(
    claim: Claim, draft: Draft, witness: Witness, table: Mapping[tuple[Claim, Witness], Testimony]
) -> float:
    """The most that a witness's distance from the whole draft may count against its lead."""
    said, question = table[claim, witness], draft.question
    if said.support >= _PLAINLY_THE_SAME and any(
        table[other, witness].contradiction > _SETTLED for other in draft.claims
    ):
        return 0.0
    # Two long answers to a wide question differ in many ways that are no fault.
    is_long = len(draft.claims) >= (_LONG_IF_OPEN if question.kind == "open" else _LONG)
    if not is_long or question.kind not in ("thing", "open") or question.yes_or_no:
        return 1.0
    new = [word for word in claim.statement.words if not draft.asked.holds(word)]
    if any((word.is_name or word.is_value) and not witness.source.holds(word) for word in new):
        return 1.0
    held = fmean(map(witness.source.holds, new)) if new else 1.0
    return 1.0 if witness.declines else max(said.contradiction, _SILENCE * (1 - held))


def _with_peers(grounding: Grounding, peers: Sequence[Sequence[Witness]]) -> dict[str, float]:
    """A word that the context lacks counts for less the more peers use it too."""
    lone = (
        word.weight
        * (1 - fmean([any(w.source.holds(word) for w in peer) for peer in peers] or [0])) ** 2
        for word in grounding.missing
    )
    return {**grounding.signals, "lone_words": math.log1p(sum(lone))}


def _backing(
    claim: Claim,
    asked: Source,
    voices: Sequence[Sequence[Witness]],
    said: Sequence[Sequence[Testimony]],
) -> dict[str, float]:
    heard = [(voice, found) for voice, found in zip(voices, said, strict=True) if voice]
    words = [word for word in claim.statement.words if not asked.holds(word)]
    # Each model's share of answers that hold a word, and then the model that holds it most.
    held = {word: max(fmean(w.source.holds(word) for w in v) for v, _ in heard) for word in words}
    support = [fmean(one.support for one in found) for _, found in heard]
    best = max(one.support for _, found in heard for one in found)
    lone = [
        word for word in words if not held[word] and (best < _PLAINLY_THE_SAME or word.is_value)
    ]
    size = sum(word.weight for word in words) + 2
    return {
        "lone_share": sum(word.weight for word in lone) / size,
        "rare_share": sum(word.weight * (1 - held[word]) for word in words) / size,
        "lone_value": float(any(word.is_value for word in lone)),
        "lone_name": float(any(word.is_name for word in lone)),
        "rare_fact": max((1 - held[w] for w in words if w.is_value or w.is_name), default=0.0),
        "far_from_best": 1 - best,
        "far_from_all": 1 - fmean(support),
        "contradicted": fmean(fmean(one.contradiction for one in found) for _, found in heard),
    }
