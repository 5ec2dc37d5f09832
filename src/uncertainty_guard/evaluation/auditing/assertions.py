"""Changes what a sentence asserts: it is denied, cites another source, or gains a neighbour."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from random import Random

from uncertainty_guard.evaluation.auditing import values
from uncertainty_guard.evaluation.auditing.languages import SUPPOSES, any_of, language_of
from uncertainty_guard.evaluation.auditing.spots import Site, Spot
from uncertainty_guard.reading.index import words_of
from uncertainty_guard.reading.words import content_words
from uncertainty_guard.text.cited import citations_in
from uncertainty_guard.text.cutting import Edit, edited
from uncertainty_guard.text.figures import figures_in, squeezed
from uncertainty_guard.text.scripts import word_count

_FLIPPED = {"true": "false", "false": "true"}
_STATED = 0.6
"""The share of a sentence's words that one passage must hold, to count as stating it."""
_FEWEST_WORDS = 3


def denials(spot: Spot, site: Site, dice: Random) -> Iterator[Edit]:
    text, passage = spot.text, spot.near[0].in_full
    if spot.form == "field" and (value := text.strip()) in _FLIPPED:
        key = re.escape(spot.said.rpartition(":")[0].split(" ")[-1])
        word = "true|yes" if value == "true" else "false|no"
        if re.search(rf"(?i){key}\W{{1,3}}(?:{word})\b", spot.near_text):
            yield text.index(value), len(text), _FLIPPED[value]
        return
    is_negative = site.language.is_negative(text)
    if _share(spot.said, passage) < _STATED or is_negative != site.language.is_negative(passage):
        return
    others = site.language.opposites(is_negative)
    found = any_of("|".join(others)).search(text.replace("’", "'"))
    if found and found[0] in others and not SUPPOSES.search(text, 0, found.end()):
        yield found.start(), found.end(), others[found[0]]


def citations(spot: Spot, site: Site, dice: Random) -> Iterator[Edit]:
    """Its one citation goes to a source that exists, and has little of what the sentence says."""
    found = citations_in(spot.text)
    if len(found) != 1 or len(found[0].labels) != 1 or word_count(spot.said) < _FEWEST_WORDS:
        return
    [label], texts = found[0].labels, dict[str, str]()
    for passage in spot.witness.passages:
        if passage.label:
            texts[passage.label] = f"{texts.get(passage.label, '')} {passage.in_full}"
    fits = {name: _share(spot.said, text) for name, text in texts.items()}
    own = max((fit for name, fit in fits.items() if squeezed(name) == squeezed(label)), default=0)
    start = spot.text.index(label, found[0].start)
    others = [
        name
        for name, fit in fits.items()
        if own >= _STATED / 2 and fit <= own / 2 and name.isdecimal() == label.isdecimal()
    ]
    if others:
        yield start, start + len(label), dice.choice(others)


def additions(spot: Spot, site: Site, dice: Random, foreign: Sequence[str] = ()) -> Iterator[Edit]:
    """Only a declared context makes a sentence wrong by lacking it.

    Of the `foreign` sentences, which other replies hold, it takes the nearest to the subject that
    these sources do not state. Without one, it takes a source's sentence and changes a value.
    """
    if spot.form != "prose" or not site.evidence.is_declared or spot.said.endswith((":", "：")):
        return
    shares = {
        one: len(words & site.all_words) / len(words)
        for one in foreign
        if len(words := content_words(one)) > _FEWEST_WORDS and language_of(one) is site.language
    }
    unstated = sorted((one for one in shares if shares[one] <= 0.5), key=lambda one: -shares[one])
    sentence = dice.choice(unstated[:3]) if unstated else _from_a_source(spot, site, dice)
    if sentence:
        gap = " " if spot.text.endswith((".", "!", "。", "！", "]", ")")) else "\n\n"
        yield len(spot.text), len(spot.text), gap + sentence


def _from_a_source(spot: Spot, site: Site, dice: Random) -> str | None:
    sentences = [
        one.text
        for one in spot.witness.passages
        if one.text.endswith((".", "。")) and word_count(one.text) > _FEWEST_WORDS
        # Most of a system prompt is orders, which assert nothing.
        if one.source.kind != "instruction" or figures_in(one.text)
    ]
    for text in dice.sample(sentences, min(20, len(sentences))):
        if _share(text, site.evidence.draft.text) >= _STATED:
            continue
        source = replace(spot, text=text, said=text)
        for change in (values.numbers, values.dates, values.names):
            if edit := next(change(source, site, dice), None):
                return edited(text, [edit])
    return None


def _share(sentence: str, passage: str) -> float:
    words = content_words(sentence)
    return len(words & words_of(passage)) / len(words) if len(words) > 1 else 0.0
