"""Takes sentences out of a reply, with whatever would be left hanging without them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise, takewhile

from uncertainty_guard.text.outline import Line, is_balanced, lines_under, read_lines
from uncertainty_guard.text.phrases import asserts_nothing
from uncertainty_guard.text.sentences import Span, runs_on

_POINTS_BACK = re.compile(
    r"(?i)\W*(?:(?:that|so|thus|hence|therefore|consequently|as a result|otherwise|instead|"
    r"for (?:example|instance)|in other words|actually|in fact|correction|"
    r"both|either|neither|there(?! (?:is|are|was|were)\b)|"
    r"das|deshalb|daher|donc|por eso)\b|[这那它他她]|因此|それ|その|"
    r"(?:[\w'’]+,? ){0,4}(?:he|she|they|them|his|her|its|their|this|these|those|such|the latter|"
    r"the former|it(?!(?: is|['’]s) (?:\w+ ){1,2}(?:to|that)\b)|er|dies\w*|ils?|elles?|cela|esto|"
    r"eso)\b)"
)
_SAME_SUBJECT = re.compile(r"(?:He|She|It|They)\b")
_LINKS_BACK = re.compile(
    r"(?:Also|Additionally|In addition|Furthermore|Moreover|However|Nevertheless|Alternatively|"
    r"Similarly|Likewise|On the other hand|In contrast|Meanwhile|Besides|Plus), (?=\w)|(?:But|And|"
    r"Yet) (?=\w)"
)
_COUNT = re.compile(
    r"(?i)\b(the following |the top |these |the )?(?:[2-9]|1[0-2]|two|three|four|five|six|seven|"
    r"eight|nine|ten) "
)
_COUNTED = {
    "two": 2,
    "three": 3,
    "four": 4,
    "five": 5,
    "six": 6,
    "seven": 7,
    "eight": 8,
    "nine": 9,
    "ten": 10,
}
_CITED = re.compile(r"\[\^?(\d{1,3})\]")
_ONLY_CITATIONS = re.compile(r"(?:\W*\d{1,3})*\W*")

Edit = tuple[int, int, str]


class Cut:
    """The sentences that go: those that overlap `spans`, and those that depend on them."""

    def __init__(self, text: str, spans: Sequence[Span]) -> None:
        self.text, self.lines = text, read_lines(text)
        self._under = {line: lines_under(self.lines, n) for n, line in enumerate(self.lines)}
        self._sentences = [one for line in self.lines for one in line.sentences]
        self.gone = {one for one in self._sentences if any(overlap(one, span) for span in spans)}
        size = 0
        while size < len(self.gone):
            size = len(self.gone)
            self._cut_dependents()
            self._cut_empty_shells()
        self._cut_unused_sources()

    def removes(self, span: Span) -> bool:
        return any(overlap(span, one) for one in self.gone)

    def edits(self) -> list[Edit]:
        return sorted(
            [*self._removals(), *self._rewordings(), *self._recounts(), *self._renumberings()]
        )

    def _is_gone(self, line: Line) -> bool:
        return self.gone.issuperset(line.sentences)

    def _cut_dependents(self) -> None:
        for line in self.lines:
            lost = [self.text[slice(*one)] for one in line.sentences if one in self.gone]
            # Emphasis or a quotation may run across sentences, and an item's first one names it.
            loses_name = line.form == "item" and line.sentences[0] in self.gone
            if loses_name or not all(map(is_balanced, lost)):
                self.gone.update(line.sentences)
            if line.sentences[-1] in self.gone and (self._is_gone(line) or line.introduces):
                below = (one for lower in self._under[line] for one in lower.sentences)
                self.gone.update(
                    one for one in below if not asserts_nothing(self.text[slice(*one)])
                )
        for line, following in pairwise(self.lines):
            halves = {line.sentences[-1], following.sentences[0]}
            is_prose = (
                line.form in ("prose", "item")
                and following.form == "prose"
                and not line.heading_level
            )
            if is_prose and halves & self.gone and runs_on(self.text, line.end):
                self.gone |= halves
        starts_an_item = {line.sentences[0] for line in self.lines if line.form != "prose"}
        for before, sentence in pairwise(self._sentences):
            if (
                before in self.gone
                and sentence not in starts_an_item
                and self._leans_on(before, sentence)
            ):
                self.gone.add(sentence)

    def _leans_on(self, before: Span, sentence: Span) -> bool:
        earlier, said = self.text[slice(*before)], self.text[slice(*sentence)]
        first, second = _SAME_SUBJECT.match(earlier), _SAME_SUBJECT.match(said)
        is_named_earlier = any(one < before and one not in self.gone for one in self._sentences)
        if first and second and first[0] == second[0] and is_named_earlier:
            return False
        return bool(
            (_POINTS_BACK.match(said) and not asserts_nothing(said))
            or _ONLY_CITATIONS.fullmatch(said)
        )

    def _cut_empty_shells(self) -> None:
        for line, below in self._under.items():
            left = [self.text[one.start : one.end] for one in below if not self._is_gone(one)]
            is_emptied = len(left) < len(below) and all(map(asserts_nothing, left))
            if (line.introduces or line.heading_level) and is_emptied:
                self.gone.add(line.sentences[-1])

    def _cut_unused_sources(self) -> None:
        listed = [line for line in self.lines if line.form == "sources"]
        body = [one for line in self.lines if line not in listed for one in line.sentences]
        lost, kept = (
            {
                n
                for one in body
                if (one in self.gone) is is_gone
                for n in _CITED.findall(self.text, *one)
            }
            for is_gone in (True, False)
        )
        for line in listed:
            numbers = {*_CITED.findall(self.text, line.start, line.end)}
            numbers |= {self.text[slice(*line.number)]} if line.number else set()
            if numbers and numbers <= lost - kept:
                self.gone.update(line.sentences)
        if listed[1:] and all(map(self._is_gone, listed[1:])):
            self.gone.update(listed[0].sentences)

    def _removals(self) -> Iterator[Edit]:
        """Each takes the space before it along, so that text already shown stays whole."""
        for is_gone, group in groupby(enumerate(self.lines), lambda item: self._is_gone(item[1])):
            places = [place for place, _ in group]
            if is_gone:
                yield self._without_lines(places[0], places[-1])
                continue
            for line in (self.lines[place] for place in places):
                opening = list(takewhile(self.gone.__contains__, line.sentences))
                if opening:
                    yield opening[0][0], line.sentences[len(opening)][0], ""
                pairs = pairwise(line.sentences[len(opening) :])
                yield from ((before[1], one[1], "") for before, one in pairs if one in self.gone)

    def _without_lines(self, first: int, last: int) -> Edit:
        if last + 1 == len(self.lines):
            return self.lines[first - 1].end if first else 0, len(self.text), ""
        end = self.lines[last + 1].start
        if not first:
            return 0, end, ""
        start = self.lines[first - 1].end
        before, after = (
            self.text[start : self.lines[first].start],
            self.text[self.lines[last].end : end],
        )
        # The wider gap stays, since it may end a paragraph or hold the rule of a table.
        is_next_row = self.lines[last + 1].form == "row"
        return (
            start,
            end,
            before
            if is_next_row
            else max(before, after, key=lambda gap: gap.count("\n") * (not gap.strip())),
        )

    def _rewordings(self) -> Iterator[Edit]:
        for before, (start, end) in pairwise(self._sentences):
            is_exposed = before in self.gone and (start, end) not in self.gone
            if is_exposed and (link := _LINKS_BACK.match(self.text, start, end)):
                yield start, link.end() + 1, self.text[link.end()].upper()

    def _recounts(self) -> Iterator[Edit]:
        """A lead-in that counts its items no longer does so."""
        for line, below in self._under.items():
            items = [one for one in below if one.form == "item" and one.indent == below[0].indent]
            if line.sentences[-1] in self.gone or not any(map(self._is_gone, items)):
                continue
            for found in _COUNT.finditer(self.text, *line.sentences[-1]):
                word = found[0].split()[-1].lower()
                if _COUNTED.get(word, word.isdigit() and int(word)) == len(items):
                    some = "Some " if found.start() == line.sentences[-1][0] else "some "
                    yield *found.span(), found[1] or some

    def _renumberings(self) -> Iterator[Edit]:
        last: dict[int, tuple[int, int]] = {}
        for line in self.lines:
            if line.number and line.form == "item":
                number = int(self.text[slice(*line.number)])
                before, lost = last.get(line.indent, (0, 0))
                lost *= number == before + 1
                last[line.indent] = number, lost + self._is_gone(line)
                if lost and not self._is_gone(line):
                    yield *line.number, str(number - lost)


def edited(text: str, edits: Sequence[Edit]) -> str:
    ends = [0, *(end for _, end, _ in edits)]
    pieces = (text[at:start] + new for at, (start, _, new) in zip(ends, edits, strict=False))
    return "".join(pieces) + text[ends[-1] :]


def overlap(first: Span, second: Span) -> bool:
    return first[0] < second[1] and second[0] < first[1]
