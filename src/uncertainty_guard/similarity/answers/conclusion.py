"""Finds a conclusion that an answer marks itself: with a label, a LaTeX box or a JSON field."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass, field
from typing import Any

from uncertainty_guard.similarity.answers.notation import closing_brackets

_LABELS = "answer|réponse|respuesta|antwort|risposta|resposta|antwoord|ответ|答案|答え|정답|คำตอบ"
_ANSWER_FIELD = re.compile(rf"(?:final|short|correct)?[ _]?(?:{_LABELS}|result|output|conclusion)")
_COMMENTARY_FIELD = re.compile(
    r"reason|rational|expla|thought|think|step|work|analys|justif|confiden|source|citation|note"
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
_OBJECT_START = re.compile(r"""(?:\A|```(?:json)?|\n|: )\s{0,20}(\{)\s{0,40}["']?[^\W\d]""")
_LOOSE_KEY = re.compile(r"""[{,\n]\s{0,40}["']?([^\W\d][\w ]{0,40})["']?\s{0,3}:""")
_PROSE_AROUND_OBJECT = 200


@dataclass(frozen=True)
class Conclusion:
    text: str
    marked: bool = False
    fields: dict[str, str] = field(default_factory=dict)
    """Set when the answer is an object with several facts, each of which must agree."""


def find_conclusion(text: str, *, code: bool = False) -> Conclusion:
    text = text.rpartition("</think>")[2].strip() or text.strip()
    if fields := _fields(text):
        answers = [name for name in fields if _ANSWER_FIELD.fullmatch(name)]
        if answers:
            chosen = max(answers, key=lambda name: ("final" in name, "answer" in name))
            return Conclusion(
                f"{_marked(fields[chosen]) or fields[chosen]} {fields.get('unit', '')}".strip(),
                True,
            )
        facts = {name: value for name, value in fields.items() if not _COMMENTARY_FIELD.match(name)}
        if facts and not code and not _marked(text):
            return Conclusion("; ".join(facts.values()), True, facts)
    marked = _marked(text)
    return Conclusion(marked, True) if marked else Conclusion(text)


def _marked(text: str) -> str:
    labels = [match.end() for match in _LABEL.finditer(text)]
    rest = text[labels[-1] :] if labels else text
    boxes = [match.end() for match in _BOX.finditer(rest)]
    if boxes and (end := closing_brackets(rest).get(boxes[-1])):
        return rest[boxes[-1] + 1 : end - 1].strip()
    return rest.partition("</answer>")[0].strip() if labels else ""


def _fields(text: str) -> dict[str, str]:
    """The fields of the JSON object that makes up the answer, even if it is not quite valid."""
    opening = _OBJECT_START.search(text)
    if opening is None:
        return {}
    start = opening.start(1)
    end = closing_brackets(text).get(start, len(text))
    body = text[start:end]
    try:
        data = json.loads(body, strict=False)
        fields = {name.lower(): _as_text(value) for name, value in data.items()}
    except (ValueError, RecursionError):
        fields = _loose_fields(body)
    stands_alone = len(text) - len(body) < _PROSE_AROUND_OBJECT
    return fields if stands_alone or any(map(_ANSWER_FIELD.fullmatch, fields)) else {}


def _as_text(value: Any) -> str:
    return (
        value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, sort_keys=True)
    )


def _loose_fields(body: str) -> dict[str, str]:
    keys = list(_LOOSE_KEY.finditer(body))
    ends = [key.start() for key in keys[1:]] + [len(body.rstrip("` \n").removesuffix("}"))]
    fields: dict[str, str] = {}
    for key, end in zip(keys, ends, strict=False):
        name = key[1].strip().lower()
        # A repeated key belongs to a nested object, and its value must not be lost.
        value = body[key.end() : end].strip(" \n\t,").strip("\"'")
        fields[name if name not in fields else f"{name} {len(fields)}"] = value
    return fields
