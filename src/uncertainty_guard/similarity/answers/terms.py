"""Cuts a sentence into terms: words, names, values and formulas."""

from __future__ import annotations

import calendar
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass

from text_to_num import alpha2digit

from uncertainty_guard.similarity.answers.values import Value, values_in
from uncertainty_guard.text.scripts import UNSPACED

DENIALS = frozenset(
    "not no never neither nor none nothing nobody without unable rarely hardly".split()  # noqa: SIM905
)
SMALL = DENIALS | frozenset(
    """a an the of in on at for with as by to from into is are was were be been being am it its this
    that these those there here he she they them his her their him you your we our us i me my s do
    does did has have had will would also just very really actually currently about around roughly
    approximately probably likely perhaps maybe sure think believe answer option known called named
    titled located according based what how why who whom whose which where when and or but so then
    therefore thus hence overall however although though while whereas unlike because since than
    during via mainly primarily mr mrs ms dr sir mt mount jr ll ve re d m 年""".split()  # noqa: SIM905
)
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"\\(?:text\w{0,2}|math\w{2,3}|boxed)\{([^{}]{0,200})\}", r"\1"),
        (r"\\[dt]?frac\{([^{}]{1,80})\}\{([^{}]{1,80})\}", r"\1/\2"),
        (r"\^\{(-?\w{1,20})\}", r"^\1"),
        (r"\\(?:times|cdot)\b|×", "*"),
        (r"\\pi\b", "π"),
        (r"(?<![\\\w])\$(?=\S)([^$\n]{1,200})(?<=[^\s\\(-])\$(?!\d)", r"\1"),
        (
            r"\$\$|\\[()\[\],;!]|\\(?=[$%])|(?<![\w)])\*{1,3}(?=[^\s*])|(?<=[^\s*])\*{1,3}(?![\w(])",
            "",
        ),
        (r"(?i)\bcan(?:'t|not)\b", "can not"),
        (r"(?i)\bwon't\b", "will not"),
        (r"n't\b", " not"),
    )
]
_SIGNS = str.maketrans("‘’“”⁄‐‑−", "''\"\"/---")
_NO_NUMBER_WORDS = re.compile(r"(\d ?(?:thousand|[mb]illion)|\bseconds?\b)")
_GROUP = r"\((?:[^()\n]|\([^()\n]{0,80}\)){0,200}\)"
_OPERAND = rf"(?:[a-zA-Z]\w{{0,30}}(?:\^\d)?{_GROUP}|\d*π?[a-zA-Zπ](?![\w'])|\d+(?:\.\d+)?)"
_FORMULA = rf"{_OPERAND}(?:(?: ?[+*/^] ?| - ){_OPERAND}){{1,40}}|[a-zA-Z]\w{{0,30}}{_GROUP}"
_LITERAL = re.compile(
    r"`[^`\n]{1,200}`|\[[^\[\]\n]{0,200},[^\[\]\n]{0,200}\]|https?://\S{1,500}[\w/]|[<>!]=|[<>]|"
    r"(?<![\w.+-])(?:[\w.+-]{1,64}@[\w.-]{1,200}\w|[a-z][\w-]{1,60}\.[a-z]{2,4}\b|"
    # A formula has a variable. Plain arithmetic is left to be read as numbers.
    rf"(?=-?\d{{0,9}}[a-zA-Zπ]|\d{{1,9}} ?[+*/^-] ?\d{{0,9}}[a-z]\b)-?(?:{_FORMULA})|"
    r"(?!\d+(?:\.\d{3})+(?![.\d]))\d{1,9}(?:\.\d{1,9}){2,9}|[A-Z]{1,9}-?\d[\w-]{0,40}|"
    r"[A-Z]{1,2}[+#-]{1,2}(?![\w(])|\d{0,9}π(?!\w)|\d{1,9}[xyz]\b)"
)
_TOKEN = re.compile(
    rf"([{UNSPACED}]+)|((?:[^\W_{UNSPACED}]|[\u0300-\u036f\u0900-\u0dff])+)|[^\s\"'.*_-]"
)
_MONTHS = {name: number for number, name in enumerate(calendar.month_name) if name}
_ROMAN = {"II": 2, "III": 3, "IV": 4, "VI": 6, "VII": 7, "VIII": 8, "IX": 9}


@dataclass(eq=False)
class Term:
    text: str
    key: str
    sort: str
    """One of small, mark, word, name and literal, or the sort of its value."""
    value: Value | None = None
    novelty: float = 1.0
    """Low if it repeats the question."""
    weight: float = 0.0
    """How likely it is to be the answer, or a part of it."""
    phrase: int = 0
    """The same for the words of one name."""
    series: int = 0
    """The same for the items of one list."""

    @property
    def is_content(self) -> bool:
        return self.sort not in ("small", "mark")

    @property
    def root(self) -> str:
        """The same for "Australia" and "Australian", which is enough to tell an echo."""
        return self.key[:5] if self.key.isalpha() else self.key


def plain(text: str) -> str:
    """The text without Markdown's emphasis, LaTeX and contractions."""
    text = re.sub("(?=[²³])", "^", text)
    text = unicodedata.normalize("NFKC", re.sub(r"(?<=\d)(?=[¼-¾])", " ", text)).translate(_SIGNS)
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    return text


def folded(word: str) -> str:
    """The word without case or accents."""
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", word.casefold()))


def literal(text: str) -> Term:
    """Literals are the same if they differ only in their spaces and quotes."""
    pieces = re.findall(r"""'([^'\n]*)'|"([^"\n]*)"|([^\s`])""", text)
    return Term(text, "".join(map("".join, pieces)) or "''", "literal")


def terms_of(sentence: str, is_english: bool) -> list[Term]:
    parts = _NO_NUMBER_WORDS.split(sentence)
    for language in ("en",) if is_english else ("fr", "es", "de"):
        parts[::2] = [alpha2digit(part, language, 2) for part in parts[::2]]
    text, found, done = "".join(parts), list[Term](), 0
    decimal_comma = not is_english and max(text, default="") < "\u0590"
    spans = [(*m.span(), literal(m[0])) for m in _LITERAL.finditer(text)]
    hidden = _LITERAL.sub(lambda match: "_" * len(match[0]), text)
    for start, end, value in values_in(hidden, decimal_comma):
        spans.append((start, end, Term(text[start:end], f"{value.amount:g}", value.sort, value)))
    for start, end, term in sorted(spans, key=lambda span: span[0]):
        found += [*_words(text[done:start]), term]
        done = max(done, end)
    found += _words(text[done:])
    first = next((term for term in found if term.sort != "mark"), None)
    for term, following in zip(found, [*found[1:], None], strict=False):
        _sort_capital(term, following, term is first)
    return found


def _words(text: str) -> Iterator[Term]:
    for token in _TOKEN.finditer(text):
        if run := token[1]:
            # In a script without spaces, each pair of letters stands for a word.
            pairs = [run[at : at + 2] for at in range(max(1, len(run) - 1))]
            yield from (Term(pair, pair, "small" if pair in SMALL else "word") for pair in pairs)
        elif token[2]:
            key = folded(token[2])
            # "One" is as often a pronoun, so it stays a word, which is the same as the number.
            key = "1" if key == "one" else key or token[2]
            yield Term(
                token[2], key if key in SMALL else _stem(key), "small" if key in SMALL else "word"
            )
        else:
            is_symbol = unicodedata.category(token[0]) == "So"
            yield Term(token[0], token[0], "literal" if is_symbol else "mark")


def _stem(word: str) -> str:
    stem = re.sub(r"(?<=\w{3})(?:ing|ed|es|(?<!s)s|e)$", "", re.sub(r"ie[sd]$", "y", word))
    return word if stem in SMALL else stem


def _sort_capital(term: Term, following: Term | None, is_first: bool) -> None:
    """A capital makes a name, unless the sentence's start explains it."""
    if term.sort not in ("word", "small") or not term.text[0].isupper():
        return
    goes_on = following is not None and following.sort != "mark"
    if term.text in _ROMAN or (
        term.text in _MONTHS and not (is_first and goes_on and not (following and following.value))
    ):
        sort = "number" if term.text in _ROMAN else "month"
        term.value = Value(sort, (_ROMAN | _MONTHS)[term.text])
        term.sort, term.key = sort, f"{term.value.amount:g}"
    elif term.text.isupper():
        if (
            term.text not in ("A", "I")
            or not goes_on
            or (term.text == "A" and not is_first and following and following.text.islower())
        ):
            term.sort, term.key = "name", term.text.casefold()
    elif term.sort == "word" and (not is_first or (following and following.text[0].isupper())):
        term.sort = "name"
