"""Rewrites or drops every text in a record that came from a user or a model."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator, Mapping, Set
from dataclasses import dataclass, replace
from itertools import chain, takewhile
from typing import Any

from uncertainty_guard.core.evidence import Answer, Evidence, ToolCall
from uncertainty_guard.core.record import MAX_LINE_BYTES, Attempt, Record
from uncertainty_guard.core.verdict import QUOTES, Claim, Reason, Verdict

_UNNAMED = "*"


def with_texts(record: Record, rewrite: Callable[[str], str] | None) -> Record:
    """Pass each text through `rewrite`. None drops them."""
    change = _TextChange(rewrite)
    evidence = change.evidence(record.evidence)
    return replace(
        record,
        texts="dropped" if rewrite is None else "redacted",
        evidence=evidence,
        attempts=tuple(Attempt(a.step, change.evidence(a.evidence)) for a in record.attempts),
        reply=record.reply and change.answer(record.reply),
        stronger=record.stronger and change.answer(record.stronger),
        gold=record.gold and tuple(map(change.text, record.gold)),
        verdict=change.verdict(record.verdict, record.evidence.schemas, _words_in(evidence)),
    )


def storable_line(record: Record) -> bytes:
    """No reader takes a line that is too long, and its score and verdict are still worth having."""
    line = record.to_line()
    return line if len(line) <= MAX_LINE_BYTES else with_texts(record, None).to_line()


@dataclass(frozen=True)
class _TextChange:
    rewrite: Callable[[str], str] | None

    def text(self, text: str) -> str:
        return self.rewrite(text) if self.rewrite else ""

    def value(self, value: Any) -> Any:
        if isinstance(value, dict):
            return _with_distinct_keys([(self.text(k), self.value(v)) for k, v in value.items()])
        if isinstance(value, list):
            return [self.value(item) for item in value]
        if isinstance(value, str):
            return self.text(value)
        # A card or phone number can arrive as a number.
        written = json.dumps(value)
        return value if (text := self.text(written)) == written else text

    def arguments(self, args: dict[str, Any]) -> dict[str, Any]:
        """As JSON first, since a redactor may know a value only by the key before it."""
        if self.rewrite is None:
            return {}
        written = json.dumps(args, ensure_ascii=False)
        if (text := self.text(written)) != written:
            try:
                args = dict(json.loads(text, object_pairs_hook=_with_distinct_keys))
            except (ValueError, TypeError):
                return {"redacted": text}
        changed: dict[str, Any] = self.value(args)
        return changed

    def message(self, message: dict[str, Any]) -> dict[str, Any]:
        changed = {**message, "content": self.text(message["content"])}
        if "calls" in message:
            changed["calls"] = [{**c, "args": self.arguments(c["args"])} for c in message["calls"]]
        if "attachments" in message:
            changed["attachments"] = [
                {
                    key: self.text(part) if key in ("label", "text") else part
                    for key, part in one.items()
                }
                for one in message["attachments"]
            ]
        return changed

    def quote(self, fragment: str, left: Set[str]) -> str:
        """A quote is cut from a text and reworded, so a redactor may no longer know its secret.

        It is kept only if all its words are `left` in the texts that were redacted whole.
        """
        text = self.text(fragment)
        return text if _words(text) <= left else ""

    def reasons(self, reasons: tuple[Reason, ...]) -> tuple[Reason, ...]:
        """An error's message can quote a text."""
        return tuple(replace(reason, message=self.text(reason.message)) for reason in reasons)

    def answer(self, answer: Answer) -> Answer:
        calls = tuple(ToolCall(call.name, self.arguments(call.args)) for call in answer.calls)
        # Tokens spell out the text in pieces that no redactor would recognise.
        return replace(answer, text=self.text(answer.text), tokens=None, calls=calls)

    def evidence(self, evidence: Evidence) -> Evidence:
        context = evidence.context
        changed = replace(
            evidence,
            labels=tuple(map(self.text, evidence.labels)),
            context=tuple(map(self.text, context)) if isinstance(context, tuple) else context,
            question=self.text(evidence.question),
            prompt=tuple(map(self.message, evidence.prompt)),
            draft=self.answer(evidence.draft),
            displaced=evidence.displaced and self.answer(evidence.displaced),
            samples=tuple(map(self.answer, evidence.samples)),
            peers={name: tuple(map(self.answer, some)) for name, some in evidence.peers.items()},
            failures=self.reasons(evidence.failures),
            notes=self.reasons(evidence.notes),
            # A schema may list a user's own data, as the choices of an argument.
            schemas={name: self.schema(one) for name, one in evidence.schemas.items()},
        )
        left = _words_in(changed) if evidence.rulings else set()
        rulings = (
            replace(
                one,
                field=one.field and self.path(one.field, set(_property_names(evidence.schemas))),
                sums=tuple(filter(None, (self.quote(equation, left) for equation in one.sums))),
            )
            for one in evidence.rulings
        )
        return replace(changed, rulings=tuple(rulings))

    def schema(self, part: Any) -> Any:
        if self.rewrite is None:
            return {}
        if isinstance(part, dict):
            return {self.text(key): self.schema(item) for key, item in part.items()}
        if isinstance(part, list):
            return list(map(self.schema, part))
        return part if isinstance(part, bool | None) else self.value(part)

    def verdict(self, verdict: Verdict, schemas: Mapping[str, Any], left: Set[str]) -> Verdict:
        steps = tuple(
            replace(
                step,
                reasons=self.reasons(step.reasons),
                sources=tuple(map(self.text, step.sources)),
            )
            for step in verdict.steps
        )
        declared, fields = set(_property_names(schemas)), dict[str, float]()
        claims = tuple(map(Claim, verdict.claims))
        for claim in claims:
            claim |= {key: self.quote(claim[key], left) for key in QUOTES if claim.get(key)}
            if claim.field:
                claim["field"] = self.path(claim.field, declared)
        for path, score in verdict.field_scores.items():
            path = self.path(path, declared)
            fields[path] = max(score, fields.get(path, score))
        reasons = self.reasons(verdict.reasons)
        return replace(
            verdict,
            explanation=None,
            reasons=reasons,
            steps=steps,
            claims=claims,
            field_scores=fields,
        )

    def path(self, path: str, declared: Set[str]) -> str:
        """A field's path is the user's data from the first key that no schema names."""
        tool, *keys = path.split(".")
        known = list(takewhile(lambda key: key in declared or _is_index(key), keys))
        rest = ".".join(keys[len(known) :])
        shown = [self.text(key) or key for key in known]
        return ".".join([tool, *shown, *[self.text(rest) or _UNNAMED] * bool(rest)])


def _with_distinct_keys(entries: list[tuple[str, Any]]) -> dict[str, Any]:
    """Two addresses may become one word, and neither entry may be lost."""
    found: dict[str, Any] = {}
    for number, (key, item) in enumerate(entries):
        found[f"{key}#{number}" if key in found else key] = item
    return found


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", text.casefold()))


def _words_in(evidence: Evidence) -> set[str]:
    answers = (evidence.draft, *evidence.samples, *chain(*evidence.peers.values()))
    said = [[one.text, [[call.name, call.args] for call in one.calls]] for one in answers]
    return _words(" ".join(_leaves([said, evidence.prompt, evidence.context, evidence.labels])))


def _leaves(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        value = [*value, *value.values()]
    if not isinstance(value, list | tuple):
        # A tool's result is JSON inside a text, where the n of a line break would join a word.
        yield re.sub(r"\\[nt]", " ", value if isinstance(value, str) else json.dumps(value))
        return
    for item in value:
        yield from _leaves(item)


def _is_index(key: str) -> bool:
    return key.isdecimal() and len(key) <= 3


def _property_names(part: Any) -> Iterator[str]:
    if isinstance(part, Mapping):
        yield from part["properties"] if isinstance(part.get("properties"), Mapping) else ()
        part = list(part.values())
    for item in part if isinstance(part, list) else ():
        yield from _property_names(item)
