"""Answers that never repeat, so that no cache helps a benchmark."""

from __future__ import annotations

import random

_SYLLABLES = [c + v for c in "bdfgklmnprstvz" for v in "aeiou"]
_SHORT = (
    "The treaty was signed in {place}, according to the {source} archive.",
    "It was signed in {place}, as the {source} chronicle records.",
    "{place} is where the treaty was signed, says the {source} register.",
    "The signing took place in {place}, in the old {source} hall.",
)
_FILLER = (
    "Envoys from {name} arrived after {number} days on the road and asked for better terms.",
    "The council of {name} met {number} times before it could agree on a draft of the text.",
    "Merchants in {name} had lost {number} ships in the war and pressed their rulers for peace.",
    "A clerk from {name} made {number} copies, of which only a few are known to survive today.",
)


def made_up_name(dice: random.Random) -> str:
    return "".join(dice.choices(_SYLLABLES, k=3)).title()


def question(number: int) -> str:
    return f"In which city was treaty {number} signed?"


def place_for(asked: str) -> str:
    return made_up_name(random.Random(asked))


def answer(asked: str, dice: random.Random, words: int = 0, wrong_share: float = 0.1) -> str:
    """One sentence, after about `words` words of background. Some name another place."""
    place = made_up_name(dice) if dice.random() < wrong_share else place_for(asked)
    background = [
        dice.choice(_FILLER).format(name=made_up_name(dice), number=dice.randrange(2, 99))
        for _ in range(words // 17)
    ]
    return " ".join(
        [*background, dice.choice(_SHORT).format(place=place, source=made_up_name(dice))]
    )
