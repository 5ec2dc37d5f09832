"""Recognises a sentence that asserts nothing, where no model can be asked.

It must match whole: one word that is not in these lists makes the sentence a claim.
"""

from __future__ import annotations

import re

_WORD = re.compile(r"[^\W_]+")
_POLITE = frozenset(
    """hello hi hey greetings welcome dear thanks thank sorry apologies apologise apologize please
    glad happy pleasure hope luck enjoy regards sincerely cheers goodbye bye question questions help
    helps helpful assist assistance morning afternoon evening day know anything here steps summary
    details overview sources source references answer note found check moment look hallo danke
    bonjour merci hola gracias""".split()  # noqa: SIM905
)
_GLUE = frozenset(
    """a an the i me my we us you your it this that there is are am be m s re ve d ll to for of with
    and or so if any else more other further very much can could would will may do have has let
    like need want what how good great nice best kind just again today always reach out ask asking
    follow these following some one up""".split()  # noqa: SIM905
)
_ASSENTS = frozenset("sure certainly course okay ok alright absolutely".split())  # noqa: SIM905
_ASKS_YES_OR_NO = re.compile(
    r"(?i)(?:\A|[.!?,] )\W*(?:is|are|was|were|do|does|did|can|could|may|will|should|has|have)\b"
    r"(?! you (?:please )?(?:tell|help|explain|show|give|list|check|write))[^.!?]*\?"
)
_DECLINES = re.compile(
    r"(?i)\W*(?:(?:sorry|unfortunately|i['’]m sorry|i am sorry|i['’]m afraid),? (?:but )?)?(?:"
    r"i (?:do not|don['’]t) (?:know|have (?:that|this|enough) information)|"
    r"i(?: am|['’]m) not sure|i (?:cannot|can['’]t|could not|couldn['’]t) "
    r"(?:answer|help with|help|find|say|tell)|"
    r"the (?:provided )?(?:context|documents?|passages?|sources?|handbook) "
    r"(?:does|do)(?: not|n['’]t) "
    r"(?:say|mention|cover|specify|contain|answer))(?P<topic>[^,;:]*)"
)
_OF_A_TOPIC = frozenset("about whether which who when where why on information".split())  # noqa: SIM905


def asserts_nothing(sentence: str, question: str = "") -> bool:
    """To a question of yes or no, "Of course!" is an answer."""
    words = set(_WORD.findall(sentence.casefold()))
    polite = _POLITE if _ASKS_YES_OR_NO.search(question[-1000:]) else _POLITE | _ASSENTS
    return not words or (not words.isdisjoint(polite) and words <= polite | _GLUE)


def only_declines(sentence: str, question: str) -> bool:
    """It may name its topic, in the question's own words."""
    found = _DECLINES.fullmatch(sentence)
    known = _GLUE | _OF_A_TOPIC | set(_WORD.findall(question.casefold()))
    return found is not None and set(_WORD.findall(found["topic"].casefold())) <= known
