"""Answers that never repeat, so that no cache helps a benchmark."""

from __future__ import annotations

import json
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


def context_for(asked: str) -> str:
    """For every third treaty it names another place than the model does."""
    place = place_for(asked) if is_borne_out(asked) else "Nowhere"
    return f"{asked} The treaty was signed in {place}."


def is_borne_out(asked: str) -> bool:
    return int(asked.split()[-2]) % 3 > 0


def claims_in(request: str) -> tuple[list[str], dict[int, str]]:
    """Of a request to a judge: its sources, and each claim that it asks about, by number."""
    lines = list(map(json.loads, request.split("\n")))
    claims = {line["claim"]: line["text"] for line in lines if "claim" in line}
    sources = [line["text"] for line in lines if "source" in line]
    return sources, {number: claims[number] for number in lines[-1]["rule_on"]}


def ruling(request: str) -> str:
    """A claim is supported if it names the place that the first source does."""
    sources, claims = claims_in(request)
    place = sources[0].split()[-1].rstrip(".")
    return "\n".join(
        f"{number} {'supported 2' if place in text else 'contradicted 98'} S1"
        for number, text in claims.items()
    )
