"""Finds a conclusion that an answer marks itself: with a label, a LaTeX box or a JSON field."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass, field

from uncertainty_guard.text.fields import is_data
from uncertainty_guard.text.layout import read_blocks, without_asides
from uncertainty_guard.text.sentences import Span
from uncertainty_guard.text.words.notation import closing_brackets

_LABELS = "answer|réponse|respuesta|antwort|risposta|resposta|antwoord|ответ|答案|答え|정답|คำตอบ"
_ANSWER_FIELD = re.compile(rf"(?:final|short|correct)?[ _]?(?:{_LABELS}|result|output|conclusion)")
_COMMENTARY_FIELD = re.compile(
    r"(?:reasoning|rationale|explanation|thoughts?|thinking|chain of thought|workings?|analysis|"
    r"justification|confidence|citations?|(?:reasoning|solution) steps)"
)
_LABEL = re.compile(
    r"(?:^|(?<=[\n.!?。,，]))[ \t*#>_]{0,8}(?:(?:so|thus|therefore|hence),? )?"
    r"(?:(?:the|my|la|die) )?(?:(?:final|correct|short|best|right) |最终)?"
    rf"(?:(?:{_LABELS})(?: finale?)?[ *_]{{0,4}}(?:[:：]|(?:is|est|es|ist|lautet)\b:?|[是为は])|"
    r"(?:conclusion|verdict)[ *_]{0,4}:)(?:\*\*)?|"
    r"(?:^|(?<=\n))####(?= ?[-$]?\d[\d,.]{0,30}\s{0,5}\Z)|<answer>",
    re.IGNORECASE,
)
_BOX = re.compile(r"\\(?:boxed|fbox)\s?(?=\{)")
_PROSE_AROUND_OBJECT = 200


@dataclass(frozen=True)
class Conclusion:
    text: str
    marked: bool = False
    fields: dict[str, str] = field(default_factory=dict)
    """Set when the answer is an object with several facts, each of which must agree."""


def find_conclusion(text: str, *, code: bool = False) -> Conclusion:
    text = without_asides(text)
    fields = _fields(text)
    facts = fields.keys() - {"unit"}
    if len(facts) == 1 and _ANSWER_FIELD.fullmatch(name := facts.pop()):
        answer = "; ".join(_marked(fields[name])) or fields[name]
        return Conclusion(f"{answer} {fields.get('unit', '')}".strip(), True)
    if fields and not code and (is_data(text) or not _marked(text)):
        return Conclusion("; ".join(fields.values()), True, fields)
    marked = _marked(text)
    if len(marked) > 1:
        return Conclusion("; ".join(marked), True, {f"box {n}": m for n, m in enumerate(marked)})
    return Conclusion(marked[0], True) if marked else Conclusion(text)


def boxes(text: str) -> list[Span]:
    """The start and end of the contents of each LaTeX box."""
    starts = [match.end() for match in _BOX.finditer(text)]
    ends = closing_brackets(text) if starts else {}
    return [(start + 1, ends[start] - 1) for start in starts if start in ends]


def is_commentary(name: str) -> bool:
    """Whether a field holds reasoning or remarks, which may differ between two right answers."""
    return _COMMENTARY_FIELD.fullmatch(name.lower()) is not None


def _marked(text: str) -> list[str]:
    labels = [match.end() for match in _LABEL.finditer(text)]
    rest = text[labels[-1] :] if labels else text
    if boxed := [rest[start:end].strip() for start, end in boxes(rest)]:
        # A result is often boxed twice, once where it is found and once at the end.
        return list(dict.fromkeys(boxed))
    return [marked] if labels and (marked := rest.partition("</answer>")[0].strip()) else []


def _fields(text: str) -> dict[str, str]:
    """The fields of the JSON that makes up the answer. A repeated name gets a number."""
    found = [block for block in read_blocks(text) if block.form == "field"]
    fields: dict[str, str] = {}
    seen: Counter[str] = Counter()
    for block in found:
        name, _, value = block.text.partition(": ") if ": " in block.text else ("", "", block.text)
        seen[name := name.lower()] += 1
        if not is_commentary(name):
            fields[name if seen[name] == 1 else f"{name} {seen[name]}"] = value
    stands_alone = found and len(text) - (found[-1].end - found[0].start) < _PROSE_AROUND_OBJECT
    return fields if stands_alone or any(map(_ANSWER_FIELD.fullmatch, fields)) else {}
