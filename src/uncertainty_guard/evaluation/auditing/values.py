"""Changes a value that the sources state: to one that is nowhere, or to another row's."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import replace
from random import Random

import regex
from babel.dates import get_day_names

from uncertainty_guard.evaluation.auditing.languages import LOOSE
from uncertainty_guard.evaluation.auditing.spots import Site, Spot
from uncertainty_guard.reading.index import words_of
from uncertainty_guard.reading.passages import Passage
from uncertainty_guard.reading.words import content_words
from uncertainty_guard.text.cited import citations_in
from uncertainty_guard.text.cutting import Edit
from uncertainty_guard.text.figures import Figure, figures_in, identifiers_in
from uncertainty_guard.text.scripts import UNSPACED

_LOOSE_SIGN = re.compile(r"[~<>≈≤≥]\W{0,2}\Z")
_LINK_TARGET = re.compile(r"\]\(\S+\)")
_JOINED = re.compile(rf"[^\W{UNSPACED}]-?\Z")
_SHORT_ID = re.compile(r"(?<![\w-])[A-Z]{1,4}-\d\d?(?![\w-])")
_YEAR = re.compile(r"(?:1[5-9]|20)\d\d")
_NAME = regex.compile(r"(?<![\w@/.-])\p{Lu}\p{Ll}+(?: \p{Lu}\p{Ll}+)*(?![\w@/-])")
_WEEKDAYS = frozenset(get_day_names("wide", locale="en").values())
_MID_SENTENCE = regex.compile(r"[\p{Ll}\d,] [*_]*\Z")
_MADE_UP = {
    "LATIN": ("Halvorsen", "Marlowe", "Okafor", "Castellan", "Brandt", "Teller", "Novak", "Ansel"),
    "CYRILLIC": ("Зимин", "Ветров", "Корнеев", "Лаптев"),
    "GREEK": ("Βλάχος", "Ρήγας", "Δούκας", "Λάμπρου"),
}
_CELL = re.compile(r"(?:^|(?<=[;:,] )|(?<=\())([^:;,()]{1,40}): ([^:;()]{2,40})(?=[;)]|$)")
_MOST_PASSAGES = 500


def numbers(spot: Spot, site: Site, dice: Random) -> Iterator[Edit]:
    """Its first digit changes, so the new number is no rounding of the old."""
    for figure in _stated_figures(spot, site):
        written = spot.text[figure.start : figure.end]
        first = next((at for at, c in enumerate(written) if unicodedata.decimal(c, 0)), None)
        if figure.kind != "number" or _YEAR.fullmatch(written) or first is None:
            continue
        zero = ord(written[first]) - int(written[first])
        ways = (f"{written[:first]}{chr(zero + n)}{written[first + 1 :]}" for n in range(1, 10))
        yield from _unstated(figure, list(ways), site, dice)


def dates(spot: Spot, site: Site, dice: Random) -> Iterator[Edit]:
    for figure in _stated_figures(spot, site):
        written = spot.text[figure.start : figure.end]
        if _YEAR.fullmatch(written):
            years = [str(int(written) + step) for step in range(-6, 7)]
            yield from _unstated(figure, years, site, dice)
        elif figure.kind != "number":
            parts = list(re.finditer(r"(?<!\d)(\d\d?)(st|nd|rd|th)?(?!\d)", written))
            if not parts:
                continue
            part = parts[0] if figure.kind == "time" else parts[-1]
            # These are days and hours in every month and on either clock, and all end in "th".
            others = range(4, 13) if int(part[1]) <= 12 else range(13, 21)
            width, ending = 2 if part[1][0] == "0" or "-" in written else 1, "th" if part[2] else ""
            before, after = written[: part.start()], written[part.end() :]
            ways = [f"{before}{n:0{width}}{ending}{after}" for n in others]
            yield from _unstated(figure, ways, site, dice)


def identifiers(spot: Spot, site: Site, dice: Random) -> Iterator[Edit]:
    for known in (*identifiers_in(spot.text), *_SHORT_ID.findall(spot.text)):
        start, digits = spot.text.index(known), list(re.finditer(r"\d", known))
        is_cited = any(one.start <= start < one.end for one in citations_in(spot.text))
        if digits and not is_cited and spot.near_values.has_identifier(known):
            at = digits[-1].start()
            new = f"{known[:at]}{(int(known[at]) + dice.randint(1, 9)) % 10}{known[at + 1 :]}"
            if not site.all_values.has_identifier(new):
                yield start, start + len(known), new


def names(spot: Spot, site: Site, dice: Random) -> Iterator[Edit]:
    """A name is told by its capitals, so scripts without them get none."""
    for found in _NAME.finditer(spot.text):
        words = found[0].split()
        is_whole = found[0] == spot.text.strip('*". ')
        is_inside = _MID_SENTENCE.search(spot.text, 0, found.start()) or regex.search(
            rf"\p{{Ll}} {found[0]}\b", spot.near_text
        )
        if not (is_whole or is_inside):
            # Its first capital may only open the sentence.
            del words[0]
        while words and _is_a_plain_word(words[0], site):
            del words[0]
        name = " ".join(words)
        start = found.end() - len(name)
        if not words or name not in spot.near_text or _is_kept(spot.text, start):
            continue
        # In German every noun has a capital.
        is_a_name = is_whole or len(words) > 1 or site.language.code != "de"
        made_up = _MADE_UP.get(unicodedata.name(name[0]).split()[0], ())
        unknown = [one for one in made_up if not words_of(one) & site.all_words]
        if is_a_name and len(unknown) > 1:
            yield start, found.end(), " ".join(dice.sample(unknown, min(2, len(words))))


def swaps(spot: Spot, site: Site, dice: Random) -> Iterator[Edit]:
    """The like value of a passage that is about something else, so every word is in a source."""
    own, wanted = spot.near[0], words_of(f"{spot.said} {spot.topic}")
    others = spot.witness.passages[:_MOST_PASSAGES]
    for start, end, held, role in _values_shared(spot, own, site):
        rest = wanted - words_of(spot.text[start:end])
        fit = len(rest & words_of(own.in_full))
        offered = [
            value
            for other in others
            if len(rest & words_of(other.in_full)) < fit
            for value, its_role in _values_of(other)
            if its_role == role and not words_of(value) & words_of(f"{held} {spot.said}")
            if not words_of(value) <= words_of(own.in_full)
        ]
        if offered:
            yield start, end, dice.choice(offered).removesuffix(".0")


def _values_shared(spot: Spot, passage: Passage, site: Site) -> Iterator[tuple[int, int, str, str]]:
    figures = {one.start: one for one in _stated_figures(spot, site)}
    for value, role in _values_of(passage):
        if its := _as_figure(value):
            same = (
                f for f in figures.values() if (f.kind, f.values[0]) == (its.kind, its.values[0])
            )
            yield from ((one.start, one.end, value, role) for one in same)
            continue
        found = re.search(rf"(?<![^\W{UNSPACED}]){re.escape(value)}(?![^\W{UNSPACED}])", spot.text)
        if found and not _is_kept(spot.text, found.start()):
            yield found.start(), found.end(), value, role


def _values_of(passage: Passage) -> Iterator[tuple[str, str]]:
    """Each value with its role: its column or key, or else the unit around it."""
    text, cells = passage.text, list(_CELL.finditer(passage.text))
    for cell in cells:
        if not figures_in(cell[2]) and cell[2] not in ("yes", "no", "null"):
            yield cell[2], cell[1]
    for figure in figures_in(text):
        key = re.search(r"([^:;,()]{1,40}): \W?\Z", text[: figure.start])
        sign = regex.search(r"\p{Sc}\Z", text[: figure.start])
        unit = re.match(rf" ?(?:%|[{UNSPACED}]|[^\W\d]{{3,}})", text[figure.end :])
        role = key[1].strip() if key else sign[0] if sign else unit[0].strip() if unit else ""
        if (role or figure.kind != "number") and _stands_alone(text, figure):
            yield text[figure.start : figure.end], f"{figure.kind} {role}"


def _as_figure(value: str) -> Figure | None:
    return next(iter(figures_in(value)), None)


def _stated_figures(spot: Spot, site: Site) -> Iterator[Figure]:
    """Not a bound or an estimate, which may stay true with another figure."""
    spans = set()
    for figure in figures_in(spot.text):
        # A full date is also read as its year.
        is_repeated = (figure.start, figure.end) in spans
        spans.add((figure.start, figure.end))
        near = max(0, figure.start - 20), figure.start
        is_loose = LOOSE.search(spot.text, *near) or _LOOSE_SIGN.search(spot.text, *near)
        if is_repeated or is_loose or not _stands_alone(spot.text, figure):
            continue
        if spot.near_values.holds(figure):
            yield figure


def _stands_alone(text: str, figure: Figure) -> bool:
    return not _JOINED.search(text, 0, figure.start) and not _is_kept(text, figure.start)


def _is_kept(text: str, at: int) -> bool:
    """Citations, identifiers and links have kinds of their own."""
    spans = [(one.start, one.end) for one in citations_in(text)]
    spans += [one.span() for one in _LINK_TARGET.finditer(text)]
    spans += [(text.index(one), text.index(one) + len(one)) for one in identifiers_in(text)]
    return any(start <= at < end for start, end in spans)


def _unstated(old: Figure, ways: list[str], site: Site, dice: Random) -> Iterator[Edit]:
    dice.shuffle(ways)
    for way in ways:
        new = _as_figure(way)
        if not new or new.kind != old.kind:
            continue
        # 59,90 may also be read as two numbers, of which one has not changed.
        changed = tuple(one for one in new.values if one not in old.values)
        if new.values[0] in changed and not site.all_values.holds(replace(new, values=changed)):
            yield old.start, old.end, way
            return


def _is_a_plain_word(word: str, site: Site) -> bool:
    is_of_a_date = word in _WEEKDAYS or figures_in(f"{word} 1")[0].kind == "date"
    in_lower_case = rf"(?<![\w@/.-]){word.lower()}(?![\w@/-]|\.\w)"
    return not content_words(word) or is_of_a_date or bool(re.search(in_lower_case, site.all_text))
