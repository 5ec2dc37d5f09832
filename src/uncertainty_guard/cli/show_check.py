"""One check, written out for a person."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

from uncertainty_guard.cli.output import say
from uncertainty_guard.core.evidence import Answer, Evidence
from uncertainty_guard.core.record import Record
from uncertainty_guard.core.verdict import Verdict, without_quotes
from uncertainty_guard.text.cutting import edited
from uncertainty_guard.tracing.callbacks import CheckHandler

_PAPERS = ("au", "eu", "tu", "cocoa_msp", "cocoa_ppl", "cocoa_mte")
_LONGEST_QUOTE = 70
_MARKS = {"start": "[[", "end": "]]"}


class Keeper(CheckHandler):
    """Keeps the latest check's record, so that a command can show withheld answers too."""

    record: Record

    def on_check(self, record: Record) -> None:
        self.record = record


def as_json(record: Record) -> dict[str, Any]:
    return {
        "question": record.evidence.question,
        "answer": record.reply.text if record.reply else None,
        "draft": record.evidence.draft.text,
        "verdict": without_quotes(record.verdict).to_dict(),
    }


def show(record: Record) -> None:
    verdict = record.verdict
    _show_answers("draft", record.evidence)
    _show_claims(verdict)
    _line("score", verdict.summary())
    if beside := [
        f"{name} {verdict.scores[name]:.3f}" for name in _PAPERS if name in verdict.scores
    ]:
        _line("also", ", ".join(beside))
    for reason in verdict.reasons if verdict.score is not None else ():
        _line("note", reason.message)
    attempts = {attempt.step: attempt.evidence for attempt in record.attempts}
    for index, step in enumerate(verdict.steps):
        if step.route == "abstain":
            continue
        score = "" if step.score is None else f" at {step.method} {step.score:.3f}"
        sources = f", from {', '.join(step.sources)}" if step.sources else ""
        why = [reason.message for reason in step.reasons if step.score is None]
        _line(step.route, " ".join([f"{step.outcome}{score}{sources}.", *why]))
        if index in attempts:
            _show_answers("new draft", attempts[index])
    _line(verdict.action.upper(), record.reply.text if record.reply else "")


def show_marked(record: Record) -> None:
    """An answer that was given, with its doubtful claims in double brackets."""
    verdict, draft = record.verdict, record.evidence.draft
    doubtful = list(filter(verdict.doubts, verdict.claims))
    places = ((c[side] - draft.offset, mark) for c in doubtful for side, mark in _MARKS.items())
    _line("answer", edited(draft.text, [(at, at, mark) for at, mark in places]))
    _show_claims(verdict, even_a_lone_one=True)
    _line("score", verdict.summary())
    for reason in verdict.reasons if verdict.score is not None else ():
        _line("note", reason.message)
    _line("ACCEPT" if verdict.confident else "WITHHOLD", "")


def _show_claims(verdict: Verdict, even_a_lone_one: bool = False) -> None:
    claims = [claim for claim in verdict.claims if claim["status"] != "no_claim"]
    if len(claims) == 1 and claims[0]["source"] != "context" and not even_a_lone_one:
        # The answers above already show what a short draft was compared with.
        return
    for claim in claims:
        is_doubtful = verdict.doubts(claim)
        said = f'{claim["score"]:.2f} {claim["status"]}: "{_one_line(claim["text"])}"'
        _line("DOUBTFUL" if is_doubtful else "claim", said)
        if is_doubtful and claim["evidence"]:
            _line("", f'{claim["source"]}: "{_one_line(claim["evidence"])}"')
        if is_doubtful and claim.get("reason"):
            _line("", claim["reason"])


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _show_answers(label: str, evidence: Evidence) -> None:
    _line(label, _quoted([evidence.draft]))
    for name, answers in {"samples": evidence.samples, **evidence.peers}.items():
        if answers:
            _line("samples" if name == "samples" else "peer", _quoted(answers), name)


def _line(label: str, text: str, source: str = "samples") -> None:
    named = "" if source == "samples" else f"{source.rpartition('/')[2]}: "
    say(f"  {label:<10} {named}{text}".replace("\n", "\n" + " " * 13))


def _quoted(answers: Sequence[Answer]) -> str:
    texts = Counter(_one_line(answer.text) for answer in answers)
    return "; ".join(
        f'"{text[:_LONGEST_QUOTE]}{"..." * (len(text) > _LONGEST_QUOTE)}"' + f" x{n}" * (n > 1)
        for text, n in texts.most_common()
    )
