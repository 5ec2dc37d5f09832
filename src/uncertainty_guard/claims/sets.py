"""Where a question asks for a whole set, finds the items that only one side has."""

from __future__ import annotations

import re
from collections.abc import Sequence

from uncertainty_guard.claims.index import PassageIndex
from uncertainty_guard.claims.statements import Statement, Word

_ASKS_FOR_A_SET = re.compile(
    r"(?i)\b(?:(?:list|name|find|give|show|are|what|which)(?: me)? (?:all|every)\b|"
    r"all (?:the )?\w+s\b(?= (?:of|to|for|in|that)\b)|"
    r"(?:complete|full) list|(?:which|what) (?:\w+ )?(?!is\b|was\b|does\b|has\b)\w+[^\Wsu]s "
    r"(?:do|does|did|are|were|must|should|can|will)\b|what are the (?:solutions|roots)|solve\b|"
    r"welche \w+e?n |quel(?:le)?s |cuáles |哪些)"
)
_LONGEST_ITEM = 3

Item = list[Word]


def asks_for_a_set(question: str) -> bool:
    return _ASKS_FOR_A_SET.search(question) is not None


def lacks_an_item(
    ours: PassageIndex, theirs: Sequence[Statement], asked: PassageIndex
) -> Statement | None:
    """The passage of `theirs` with an item that `ours` lacks, in a list that both partly share."""
    for run in _lists(theirs, asked):
        held = [any(map(ours.holds, item)) for _, item in run]
        if any(held) and not all(held):
            return run[held.index(False)][0]
    return None


def _lists(
    passages: Sequence[Statement], asked: PassageIndex
) -> list[list[tuple[Statement, Item]]]:
    """The lists in some passages: one for each sentence that lists, and one of the item lines."""
    in_sentences = [[(one, item) for item in _items(one, asked)] for one in passages]
    on_lines = [
        (one, new)
        for one in passages
        if one.is_item and (new := _new(one.words, asked)) and len(new) <= _LONGEST_ITEM
    ]
    return [run for run in (*in_sentences, on_lines) if len(run) > 1]


def _items(passage: Statement, asked: PassageIndex) -> list[Item]:
    """The items that a sentence lists: short runs between commas, up to the one after "and"."""
    words = {word.term: word for word in passage.words}
    runs: list[Item] = [[]]
    last = 0
    for term in passage.terms:
        joins = bool(term.roles & {"and", "or"}) or term.text == "、"
        if joins or term.text == ",":
            runs.append([])
            last = len(runs) if joins else last
        elif term in words and not term.negated and not re.fullmatch("[a-z]", term.text):
            runs[-1].append(words[term])
    listed = runs[: last or (len(runs) if len(runs) > 2 else 0)]
    # The first run also holds the start of the sentence. Any other long one ends the list.
    items = [_new(run if n else run[-1:], asked) for n, run in enumerate(listed) if run]
    sizes = (sum(word.weight for word in item) for item in items)
    is_list = all(size <= _LONGEST_ITEM for size in sizes) and "(" not in passage.text
    return [item for item in items if item] if is_list else []


def _new(words: Sequence[Word], asked: PassageIndex) -> Item:
    return [word for word in words if word.is_value or not asked.holds(word)]
