"""Takes Markdown and LaTeX off a text, and gives literals and formulas one spelling."""

from __future__ import annotations

import re
import unicodedata

from uncertainty_guard.text.words.numerals import HAN_NUMERALS, han_number

_FOOTNOTE = re.compile(r"(?:(?<=[a-z]{4})|(?<=[ .]))[⁰¹²³⁴-⁹]+")
_SUPERSCRIPTS = re.compile("[⁰¹²³⁴-⁹⁻]+")
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"(?<=\d)(?=[¼-¾⅐-⅞])", " "),
        (r"\\(?:text\w{0,2}|math\w{2,3}|operatorname|mbox)\{([^{}]{0,200})\}", r"\1"),
        (r"\\sqrt\{([^{}]{0,80})\}", r"√(\1)"),
        (r"\\[dt]?frac\{(-?\w{1,20})\}\{(\w{1,20})\}", r" \1/\2"),
        (r"\\[dt]?frac\{([^{}]{1,80})\}\{([^{}]{1,80})\}", r" (\1)/(\2)"),
        (r"\^\{?\\circ\}?", "°"),
        (r"\^\{(-?\w{1,20})\}", r"^\1"),
        (r"\{,\}", ","),
        (r"\\(?:times|cdot)\b", "×"),
        (r"\\approx\b|≈", "="),
        (r"\\pi\b", "π"),
        (r"\$\$|\\[()\[\],;!]|\\(?:left|right|quad|displaystyle)\b", " "),
        (r"(?<![\\\w])\$(?=\S)([^$\n]{1,200})(?<=[^\s\\(-])\$(?!\d)", r"\1"),
        (r"\\([$%])", r"\1"),
        (r"(?<![\w)])\*{1,3}(?=[^\s*])|(?<=[^\s*])\*{1,3}(?![\w(])|```\w*", ""),
        (r"(?<=\d)['’\u00a0\u202f\u2009](?=\d{3}\b)", ""),
        (r"(?<![\d.,])([1-9]\d{0,2}) (\d{3})(?: (\d{3}))?(?![\d/]| \d)", r"\1\2\3"),
        (r"(?<![\w-])((?:1[5-9]|20))(\d\d)[-–](1[3-9]|[2-9]\d)(?![\w-])", r"\1\2-\1\3"),
        (r"\bBCE\b", "BC"),
        (r"(?i)\b(can)['’]t\b", r"\1 not"),
        (r"(?i)\bwon['’]t\b", "will not"),
        (r"n['’]t\b", " not"),
    )
]
_COUNT = rf"(\d{{1,2}}|[{HAN_NUMERALS}]{{1,3}})"
_HAN_CLOCK = re.compile(
    rf"(?:(上午|早上|凌晨|午前)|(下午|晚上|傍晚|午後)|(?=\d))(?<![\d.]){_COUNT}[点點時时](?!間)"
    rf"(?:(半)|{_COUNT}分)?"
)
_QUOTES = str.maketrans("‘’“”⁄‐‑", "''\"\"/--")
_LITERAL_PIECE = re.compile(r"""'([^'\n]{0,2000})'|"([^"\n]{0,2000})"|(\w+|\S)""")
_OTHER_SPELLINGS = {"true": "True", "false": "False", "null": "None", "×": "*"}


def without_markup(text: str) -> str:
    text = _SUPERSCRIPTS.sub(lambda match: "^" + match.group(), _FOOTNOTE.sub("", text))
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    return _HAN_CLOCK.sub(_clock, unicodedata.normalize("NFKC", text).translate(_QUOTES))


def _clock(time: re.Match[str]) -> str:
    hour, minute = (
        int(count) if count.isdecimal() else han_number(count)
        for count in (time[3], time[5] or "0")
    )
    return f" {hour % 12 + 12 if time[2] else hour}:{30 if time[4] else minute:02d} "


def literal_spelling(literal: str) -> str:
    """One spelling for literals that differ only in spacing, kind of quote or order of a dict."""
    pieces = [
        _OTHER_SPELLINGS.get(match[3], match[3]) if match[3] else repr(match[1] or match[2] or "")
        for match in _LITERAL_PIECE.finditer(literal)
    ]
    spelled = "".join(pieces)
    is_flat = not any(piece in ("[", "(", "{") for piece in pieces[1:])
    if spelled.startswith("{") and is_flat:
        return "{" + ",".join(sorted(spelled[1:-1].split(","))) + "}"
    return spelled


def closing_brackets(text: str) -> dict[int, int]:
    """Maps the offset of each opening bracket to the offset just after the one that closes it."""
    ends: dict[int, int] = {}
    opened: list[int] = []
    for bracket in re.finditer(r"[\[\](){}]", text):
        if bracket.group() in "[({":
            opened.append(bracket.start())
        elif opened:
            ends[opened.pop()] = bracket.end()
    return ends
