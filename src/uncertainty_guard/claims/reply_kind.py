"""Decides what a whole reply does: it asserts, it declines, or it makes no claim."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from uncertainty_guard.claims.statements import language_of
from uncertainty_guard.similarity.base import ClaimModels
from uncertainty_guard.text.courtesy import says_yes
from uncertainty_guard.text.intent import wants_a_fact, wants_fiction, wants_words
from uncertainty_guard.text.layout import Block, without_asides
from uncertainty_guard.text.refusal import is_refusal
from uncertainty_guard.text.segments import Segment, pieces_of, read_segments

Act = Literal["asserts", "declines", "no_claim"]

_LONGEST_CLAIM = 500
_MOST_CLAIMS_IN_A_DECLINE = 2
_COURTESIES = (
    "Hello!",
    "Good morning!",
    "Goodbye!",
    "You're welcome!",
    "Thank you for your message.",
    "Thanks for your patience.",
    "Nice to meet you.",
    "I'm doing well, thank you.",
    "I'm sorry to hear that.",
    "We apologise for the inconvenience.",
    "I'm happy to help.",
    "How can I help you?",
    "I hope this helps.",
    "Let me know if you have any other questions.",
    "If you need anything else, feel free to contact us.",
    "Have a nice day!",
    "Kind regards",
)
_ANYWAY = re.compile(
    r"(?i)\b(?:but|however|though|although|still|anyway|that said|i think|i believe|probably|"
    r"aber|jedoch|mais|cependant|pero)\b|但|不过|しかし"
)
_LIKE_A_COURTESY = 0.8
_LONGEST_COURTESY = 100


@dataclass(frozen=True)
class ReplyKind:
    segments: list[Segment]
    act: Act


def reply_kind(text: str, question: str, models: ClaimModels | None = None) -> ReplyKind:
    segments = read_segments(text, question)
    if wants_fiction(question):
        # A number in a poem may still be taken for a fact.
        segments = [_unless_it_counts(one, "fiction", question) for one in segments]
    elif models:
        segments = _with_foreign_courtesies(segments, models)
    if wants_a_fact(question) and not any(one.kind in ("claim", "decline") for one in segments):
        # To a question of fact, "Of course! Anything else?" is an answer, and so a claim.
        segments = [
            replace(one, kind="claim") if one.kind == "courtesy" and says_yes(one.text) else one
            for one in segments
        ]
    kinds = {one.kind for one in segments}
    if is_refusal(without_asides(text), question) or _opens_by_declining(text, segments):
        return ReplyKind(segments, "declines")
    if "claim" in kinds:
        return ReplyKind(segments, "asserts")
    if "decline" in kinds and not wants_words(question) and kinds != {"decline"}:
        return ReplyKind(segments, "declines")
    is_chat = "question" in kinds or ("courtesy" in kinds and not wants_a_fact(question))
    if "fiction" in kinds or (is_chat and not wants_words(question)):
        return ReplyKind(segments, "no_claim")
    return as_claims(text)


def as_claims(text: str) -> ReplyKind:
    """Take the whole reply as one claim, or as several if it is too long for a model to read."""
    said = without_asides(text)
    start = text.find(said)
    if start < 0 or len(said) <= _LONGEST_CLAIM:
        whole = text.strip()
        place = (start, len(said)) if start >= 0 else (text.index(whole), len(whole))
        return ReplyKind([Segment(place[0], sum(place), "claim", said)], "asserts")
    return ReplyKind(list(pieces_of(Block(start, start + len(said), "prose", said))), "asserts")


def _unless_it_counts(
    segment: Segment, kind: Literal["fiction", "courtesy"], question: str
) -> Segment:
    counts = set(re.findall(r"\d+", segment.text)) - set(re.findall(r"\d+", question))
    is_free = segment.kind == "claim" and segment.form != "code" and not counts
    return replace(segment, kind=kind) if is_free else segment


def _with_foreign_courtesies(segments: list[Segment], models: ClaimModels) -> list[Segment]:
    """Mark as courtesies the short first and last sentences that mean the same as a known one.

    This is only for replies that are not in English, since no word list holds every language.
    """
    if language_of(" ".join(one.text for one in segments)).is_english:
        return segments
    edges = dict.fromkeys([*segments[:2], *segments[-2:]])
    short = [one for one in edges if one.kind == "claim" and len(one.text) <= _LONGEST_COURTESY]
    if not short:
        return segments
    encoder = models.multilingual_encoder()
    closeness = encoder.embed([one.text for one in short]) @ encoder.embed(_COURTESIES).T
    polite = {
        one for one, row in zip(short, closeness, strict=True) if np.max(row) >= _LIKE_A_COURTESY
    }
    return [_unless_it_counts(one, "courtesy", "") if one in polite else one for one in segments]


def _opens_by_declining(text: str, segments: Sequence[Segment]) -> bool:
    """Whether a reply declines, and then adds only a remark or two that do not answer.

    An example is "The passages do not say. They only cover Canada."
    """
    said = [one for one in segments if one.kind in ("claim", "decline")]
    claims = [one for one in said if one.kind == "claim"]
    return (
        bool(claims)
        and said[0].kind == "decline"
        and len(claims) <= _MOST_CLAIMS_IN_A_DECLINE
        and not any(_answers_anyway(text, one) for one in claims)
    )


def _answers_anyway(text: str, claim: Segment) -> bool:
    return _ANYWAY.search(text, max(0, claim.start - 10), claim.end) is not None
