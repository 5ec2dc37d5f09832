"""Finds where a reply states its answer, if it marks one or works its way to one."""

from __future__ import annotations

import re

from uncertainty_guard.text.layout import read_blocks
from uncertainty_guard.text.sentences import Span, sentence_spans

_WORDS = "answer|réponse|respuesta|antwort|risposta|resposta|antwoord|ответ|答案|答え|정답|คำตอบ"
_LABEL = re.compile(
    r"(?:^|(?<=[\n.!?。,，]))[ \t*#>_]{0,8}(?:(?:so|thus|therefore|hence),? )?"
    r"(?:(?:the|my|la|die) )?(?:(?:final|correct|short|best|right) |最终)?"
    rf"(?:(?:{_WORDS})(?: finale?)?[ *_]{{0,4}}(?:[:：]|(?:is|est|es|ist|lautet)\b:?|[是为は])|"
    r"(?:conclusion|verdict)[ *_]{0,4}:)(?:\*\*)?|"
    r"(?:^|(?<=\n))####(?= ?[-$]?\d[\d,.]{0,30}\s{0,5}\Z)|<answer>",
    re.IGNORECASE,
)
_BOX = re.compile(
    r"\\(?:boxed|fbox)\s?\{((?:[^{}]|\{(?:[^{}]|\{[^{}]{0,200}\}){0,200}\}){1,400})\}"
)
_RESULT = re.compile(r"= ?\W{0,3}\d")
_OPERATION = re.compile(r"\d[^=\n.]{0,40}?(?:[+*×÷/x]| [-−] |\\times)[^=\n\d]{0,60}\d")
_LONGEST_SUM = 100
_CLOSING_SENTENCES = 2


def conclusion_span(reply: str) -> Span | None:
    """The offsets of the answer that a reply marks, or of the last step of its arithmetic."""
    return marked_span(reply) or last_step(reply)


def marked_span(reply: str) -> Span | None:
    """What follows the last label such as "Answer:", or what its LaTeX boxes hold."""
    start, end = _visible(reply)
    labels = [match.end() for match in _LABEL.finditer(reply[start:end])]
    start += labels[-1] if labels else 0
    if boxes := list(_BOX.finditer(reply, start, end)):
        # A result is often boxed twice, once where it is found and once at the end.
        first = boxes[-1] if len({box[1] for box in boxes}) == 1 else boxes[0]
        return first.start(1), boxes[-1].end(1)
    rest = reply[start:end].partition("</answer>")[0].rstrip()
    if not labels or not rest:
        return None
    return start + len(rest) - len(rest.lstrip()), start + len(rest)


def last_step(reply: str) -> Span | None:
    """The last sentence with a number, if it closes a reply that does arithmetic."""
    start, end = _visible(reply)
    signs = (result.start() for result in _RESULT.finditer(reply, start, end))
    if not any(_OPERATION.search(reply, max(start, at - _LONGEST_SUM), at) for at in signs):
        return None
    closing = sentence_spans(reply[start:end])[-_CLOSING_SENTENCES:]
    spans = [(start + first, start + last) for first, last in reversed(closing)]
    return next((span for span in spans if any(map(str.isdigit, reply[slice(*span)]))), None)


def _visible(reply: str) -> Span:
    """The reply without its hidden reasoning and its list of sources."""
    blocks = read_blocks(reply)
    said = [block for block in blocks if block.form not in ("reasoning", "sources")]
    start = max((block.end for block in blocks if block.form == "reasoning"), default=0)
    if not said or said[-1] is blocks[-1]:
        return start, len(reply)
    return start, max(start, said[-1].end)
