"""Sorts the answers that are evidence from those that are not."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from uncertainty_guard.core.evidence import (
    MAX_ANSWER_CHARS,
    MAX_CALLS,
    MAX_NESTING,
    MODEL,
    Answer,
    Evidence,
    Flaw,
    nests_too_deeply,
)
from uncertainty_guard.core.pacing import paced
from uncertainty_guard.core.verdict import Reason
from uncertainty_guard.estimators.inputs import Need
from uncertainty_guard.text.refusal import is_refusal

_FLAWS: dict[Flaw, str] = {
    "empty": "empty",
    "cut_off": "truncated, at the token limit (raise max_tokens) or by the server",
    "refusal": "a refusal",
    "cached": "a cached repeat",
    "invalid": "an invalid call or object",
    "too_large": (
        f"over {MAX_ANSWER_CHARS:,} characters, {MAX_CALLS} calls or {MAX_NESTING} levels deep"
    ),
}


Voice = tuple[Answer, ...]
"""The answers of one model."""


@dataclass(frozen=True)
class Screened:
    """Refusals and calls that break their schema stay, flawed, since each is a vote against."""

    draft: Answer
    samples: tuple[Answer, ...]
    peers: dict[str, tuple[Answer, ...]]
    losses: tuple[Reason, ...]
    unasked_samples: int = 0
    has_context: bool = False
    rests_on_context: bool = False
    """If so, the context speaks for the answers that were not asked for."""
    too_few_samples: Reason | None = None
    too_few_peer_answers: Reason | None = None
    """Each is set if there is no quorum to accept the draft. Those left may still dispute it."""

    @property
    def answers(self) -> list[Answer]:
        return [self.draft, *self.samples, *(one for some in self.peers.values() for one in some)]

    @property
    def sample_count(self) -> int:
        return count_usable(self.samples)

    @property
    def peer_count(self) -> int:
        return sum(count_usable(answers) > 0 for answers in self.peers.values())

    @property
    def peers_with_a_vote(self) -> int:
        return sum(any(map(_is_whole, answers)) for answers in self.peers.values())

    def provides(self) -> frozenset[Need]:
        some, two = self.sample_count > 0, self.sample_count > 1
        holds = {
            Need.DRAFT_TO_SAMPLES: some,
            Need.AMONG_SAMPLES: some,
            Need.TWO_SAMPLES: two,
            Need.WORD_OVERLAP: two and not any(sample.calls for sample in self.samples),
            Need.DRAFT_TO_PEERS: self.peer_count > 0,
            Need.SAMPLES_TO_PEERS: self.peer_count > 0,
            Need.PEER_VOICE: self.peers_with_a_vote > 0 or self.rests_on_context,
            Need.SAMPLE_VOICE: any(map(_is_whole, self.samples)) or self.rests_on_context,
            Need.CONTEXT: self.has_context,
            Need.LOGPROBS: bool(self.draft.logprobs),
            Need.ENTROPIES: bool(self.draft.entropies),
            Need.RELEVANCE: _has_tokens(self.draft),
            Need.SAMPLE_LOGPROBS: some and all(sample.logprobs for sample in self.samples),
            Need.SAMPLE_RELEVANCE: some and all(map(_has_tokens, self.samples)),
        }
        return frozenset(need for need, held in holds.items() if held)


def screen(evidence: Evidence) -> Screened:
    losses = list(evidence.failures)

    def keep(source: str, answers: Sequence[Answer]) -> tuple[Answer, ...]:
        judged = [replace(one, flaw=flaw_of(one, evidence.question)) for one in paced(answers)]
        for flaw, count in sorted(Counter(one.flaw for one in judged if one.flaw).items()):
            message = f"{count} of {len(judged)} answers from {source}: {_FLAWS[flaw]}."
            losses.append(Reason(flaw, message, source))
        is_explained = source in (MODEL, *evidence.unasked, *(lost.source for lost in losses))
        if not answers and not is_explained:
            losses.append(Reason("no_answer", f"{source} gave no answer.", source))
        # Sorted, because grouping by meaning depends on the order and a score must not.
        kept = (one for one in judged if _is_whole(one) or (one.flaw == "invalid" and one.calls))
        return tuple(sorted(kept, key=lambda one: (one.text, repr(one.calls))))

    samples = keep(MODEL, evidence.samples)
    peers = {name: keep(name, answers) for name, answers in sorted(evidence.peers.items())}
    asked_for = len(evidence.samples) + evidence.lost.get(MODEL, 0)
    too_few_samples = _lack_of_quorum(samples, asked_for, "samples")
    # How many peers must be reachable at all is the user's choice, as `min_peers`.
    arrived, left = (list(itertools.chain(*some.values())) for some in (evidence.peers, peers))
    too_few_peer_answers = _lack_of_quorum(left, len(arrived), "answers that came from peers")
    samples, peers, merged = _by_real_model(evidence.draft, samples, peers)
    losses += merged
    return Screened(
        replace(evidence.draft, flaw=flaw_of(evidence.draft, evidence.question)),
        samples,
        {name: answers for name, answers in peers.items() if answers},
        tuple(losses),
        evidence.unasked.get(MODEL, 0),
        evidence.is_declared,
        evidence.rests_on_context,
        too_few_samples,
        too_few_peer_answers,
    )


def _is_whole(answer: Answer) -> bool:
    return answer.flaw in (None, "refusal")


def _lack_of_quorum(kept: Sequence[Answer], total: int, counted: str) -> Reason | None:
    """The answers that were lost may be the very ones that disagreed, so half must be left."""
    left = sum(map(_is_whole, kept))
    message = f"Only {left} of the {total} {counted} can be used, and accepting takes half."
    return Reason("no_quorum", message) if 2 * left < total else None


def _by_real_model(
    draft: Answer, samples: Voice, peers: Mapping[str, Voice]
) -> tuple[Voice, dict[str, Voice], list[Reason]]:
    """One model is one voice under any name, and the draft's own model is no peer."""
    voices: dict[str | None, Voice] = {None: samples}
    homes: dict[str, str | None] = {draft.model: None} if draft.model else {}
    merged: dict[Reason, None] = {}
    for name, answers in peers.items():
        for answer in answers:
            home = homes.setdefault(answer.model, name) if answer.model else name
            voices[home] = (*voices.get(home, ()), answer)
            if home != name:
                same = f"{name} answered with the same model as {home or 'the draft'}"
                merged[Reason("same_model", f"{same}, so it is no voice of its own.", name)] = None
    named = {name: answers for name, answers in voices.items() if name is not None}
    return voices[None], named, list(merged)


def flaw_of(answer: Answer, question: str) -> Flaw | None:
    if answer.flaw == "invalid" and not answer.calls and is_refusal(answer.text, question):
        # Under a schema, "I don't know" does not parse, and is still a vote against the draft.
        return "refusal"
    if answer.flaw:
        return answer.flaw
    arguments = [call.args for call in answer.calls]
    if len(arguments) > MAX_CALLS or any(map(nests_too_deeply, arguments)):
        return "too_large"
    if len(answer.text) + sum(len(repr(args)) for args in arguments) > MAX_ANSWER_CHARS:
        return "too_large"
    if answer.calls:
        return None
    if not any(char.isprintable() and not char.isspace() for char in answer.text):
        return "empty"
    return "refusal" if is_refusal(answer.text, question) else None


def draft_reason(flaw: Flaw) -> Reason:
    return Reason(flaw, f"The draft is {_FLAWS[flaw]}.", MODEL)


def count_usable(answers: Sequence[Answer]) -> int:
    return sum(answer.flaw is None for answer in answers)


def _has_tokens(answer: Answer) -> bool:
    return bool(answer.logprobs) and len(answer.tokens or ()) == len(answer.logprobs or ())
