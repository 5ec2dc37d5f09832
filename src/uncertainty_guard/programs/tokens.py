"""Reads any other language by its tokens."""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from pygments.lexers import get_lexer_by_name
from pygments.token import Token
from pygments.util import ClassNotFound

from uncertainty_guard.programs.program import Program

_BY_INDENT = {"yaml", "python", "make", "nim", "haskell", "sass", "coffeescript", "fsharp"}
_OPTIONAL_SEMICOLONS = {"javascript", "typescript", "jsx", "tsx"}
_DECLARES = {"let", "const", "var", "val", "mut", "auto"}
_OPENS_PARAMETERS = {"function", "func", "fn", "fun"}
_ANY_TOKEN = re.compile(r"""'[^'\n]*'|"[^"\n]*"|\w+|[^\w\s(){}\[\],;'"]+|\S""")
_LONGEST_LEXED = 20_000
"""Some lexers take quadratic time."""

Lexeme = tuple[Any, str]


def read_tokens(text: str, language: str) -> Program:
    try:
        lexer = get_lexer_by_name(language) if len(text) <= _LONGEST_LEXED else None
    except ClassNotFound:
        lexer = None
    if lexer is None:
        return Program(language, tuple(_ANY_TOKEN.findall(text)))
    language = lexer.aliases[0]
    lexemes = list(_lexemes(lexer.get_tokens(text), language))
    local = {name: f"%{number}" for number, name in enumerate(_declared(lexemes))}
    tokens = (
        local.get(word, word) if kind in Token.Name and before != "." else word
        for (kind, word), (_, before) in zip(lexemes, [(None, ""), *lexemes], strict=False)
    )
    return Program(language, tuple(tokens))


def _lexemes(lexed: Iterable[Lexeme], language: str) -> Iterator[Lexeme]:
    indents, line = [0], "\n"
    for is_string, run in itertools.groupby(lexed, key=lambda one: one[0] in Token.String):
        lexemes = list(run)
        if is_string:
            lexemes = [(Token.String, "".join(word for _, word in lexemes))]
        for kind, word in lexemes:
            is_remark = kind in Token.Comment and "Preproc" not in str(kind)
            if is_remark or not word.strip():
                line = "\n" + word.rpartition("\n")[2] if "\n" in word else line and line + word
                continue
            if line and language in _BY_INDENT:
                indents = [*(one for one in indents if one < len(line) - 1), len(line) - 1]
                yield Token.Text, f"indent {len(indents)}"
            line = ""
            if language not in _OPTIONAL_SEMICOLONS:
                yield from _split(kind, word)
            elif word != ";":
                yield from _split(kind, f'"{word[1:-1]}"' if is_string and word[0] == "'" else word)


def _split(kind: Any, word: str) -> Iterator[Lexeme]:
    """Lexers join brackets that touch, and that is only layout."""
    if kind in Token.Punctuation and set(word) <= set("()[]{},;"):
        yield from ((kind, mark) for mark in word)
    else:
        yield kind, word if kind in Token.String else word.strip()


def _declared(lexemes: Sequence[Lexeme]) -> list[str]:
    """Variables and parameters that are used. One that is only set is a target."""
    words = ["", "", *(word for _, word in lexemes), ""]
    found, in_parameters = [], False
    for at, (kind, word) in enumerate(lexemes):
        earlier, before, after = words[at], words[at + 1], words[at + 3]
        if word in ("(", ")"):
            in_parameters = word == "(" and bool({earlier, before} & _OPENS_PARAMETERS)
        elif kind in Token.Name and after != "(" and earlier != "export":
            is_typed = at > 0 and lexemes[at - 1][0] in Token.Keyword.Type
            is_parameter = in_parameters and before in ("(", ",")
            if before in _DECLARES or after in (":=", "=>") or is_typed or is_parameter:
                found.append(word)
    uses = Counter(words)
    return [name for name in dict.fromkeys(found) if uses[name] > 1]
