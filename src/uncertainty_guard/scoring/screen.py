"""Sorts the answers that are evidence from those that are not."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from uncertainty_guard.core.evidence import (
    MAX_ANSWER_CHARS,
    MAX_NESTING,
    MODEL,
    Answer,
    Evidence,
    Flaw,
    nests_too_deeply,
)
from uncertainty_guard.core.verdict import Reason
from uncertainty_guard.estimators.inputs import Need
from uncertainty_guard.text.refusal import is_refusal

_FLAWS: dict[Flaw, str] = {
    "empty": "empty",
    "cut_off": "truncated at the token limit (raise max_tokens)",
    "refusal": "a refusal",
    "cached": "a cached repeat",
    "invalid": "an invalid call or object",
    "too_large": f"over {MAX_ANSWER_CHARS:,} characters or {MAX_NESTING} levels deep",
}


@dataclass(frozen=True)
class Screened:
    """Refusals stay, flawed: a model that declines gives no support, which should count."""

    draft: Answer
    samples: tuple[Answer, ...]
    peers: dict[str, tuple[Answer, ...]]
    losses: tuple[Reason, ...]
    unasked_samples: int = 0
    has_context: bool = False

    @property
    def answers(self) -> list[Answer]:
        return [self.draft, *self.samples, *(one for some in self.peers.values() for one in some)]

    @property
    def sample_count(self) -> int:
        return count_usable(self.samples)

    @property
    def peer_count(self) -> int:
        return sum(count_usable(answers) > 0 for answers in self.peers.values())

    def provides(self) -> frozenset[Need]:
        some, two = self.sample_count > 0, self.sample_count > 1
        holds = {
            Need.DRAFT_TO_SAMPLES: some,
            Need.AMONG_SAMPLES: some,
            Need.TWO_SAMPLES: two,
            Need.WORD_OVERLAP: two and not any(sample.calls for sample in self.samples),
            Need.DRAFT_TO_PEERS: self.peer_count > 0,
            Need.SAMPLES_TO_PEERS: self.peer_count > 0,
            Need.PEER_VOICE: bool(self.peers),
            Need.SAMPLE_VOICE: bool(self.samples),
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
        judged = [replace(one, flaw=flaw_of(one, evidence.question)) for one in answers]
        for flaw, count in sorted(Counter(one.flaw for one in judged if one.flaw).items()):
            message = f"{count} of {len(judged)} answers from {source}: {_FLAWS[flaw]}."
            losses.append(Reason(flaw, message, source))
        is_explained = source in (MODEL, *evidence.unasked, *(lost.source for lost in losses))
        if not answers and not is_explained:
            losses.append(Reason("no_answer", f"{source} gave no answer.", source))
        # Sorted, because grouping by meaning depends on the order and a score must not.
        kept = (one for one in judged if one.flaw in (None, "refusal"))
        return tuple(sorted(kept, key=lambda one: (one.text, repr(one.calls))))

    samples = keep(MODEL, evidence.samples)
    peers = {name: keep(name, answers) for name, answers in sorted(evidence.peers.items())}
    return Screened(
        replace(evidence.draft, flaw=flaw_of(evidence.draft, evidence.question)),
        samples,
        {name: answers for name, answers in peers.items() if answers},
        tuple(losses),
        evidence.unasked.get(MODEL, 0),
        bool(evidence.context),
    )


def flaw_of(answer: Answer, question: str) -> Flaw | None:
    if answer.flaw:
        return answer.flaw
    arguments = [call.args for call in answer.calls]
    if any(map(nests_too_deeply, arguments)):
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
