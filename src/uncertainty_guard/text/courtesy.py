"""Recognises a sentence that states no fact: a courtesy, an offer of help or a question back.

Each of its clauses must be known for one. Whatever is not known counts as a claim.
"""

from __future__ import annotations

import re

from uncertainty_guard.text.scripts import word_count

_CLAUSE_BREAK = re.compile(r"[,;:!—–，；：！、]| - |\b(?:but|however|because|since|although)\b")
_WORD = re.compile(r"[^\W_]+")
_EDGES = re.compile(r"\A[\W_]+|[\W_]+\Z")
_LONGEST = 300


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# A clause made of these two sets alone, with a word of the first, is a courtesy.
_POLITE = _words(
    """hello hi hey greetings welcome dear thanks thank sorry apologies apologise apologize please
    sure certainly course okay ok alright glad happy pleasure hope luck enjoy regards sincerely
    cheers goodbye bye question questions help helps helpful assist assistance understand worries
    problem morning afternoon evening day great appreciate meet stressful frustrating
    hallo guten danke gerne gern grüße bonjour salut merci cordialement hola gracias saludos buenos
    buenas ciao grazie buongiorno olá obrigado obrigada bedankt привет здравствуйте спасибо merhaba
    你好 您好 谢谢 好的 当然 不客气 抱歉 こんにちは ありがとうございます 안녕하세요 감사합니다"""
)
_GLUE = _words(
    """i m am ll d ve we re you your me us my it s that this these is are was be been a an the to of
    for with and so very much really always again too there good nice lovely wonderful excellent
    kind warm best all have has had do doing well how what can could would will any anything else
    more further other today out in touch reaching getting contacting asking hear know let if
    need just no not at most confusion inconvenience trouble patience mistake error earlier response
    here answer sincerely truly rest take care information clarifies sounds quite absolutely anytime
    tag morgen vielen schönen beaucoup bonne journée muchas días tardes mille muito"""
)
# These open a clause whose rest names a topic, and asserts nothing about it.
_FRAME = re.compile(
    r"(?:(?:and|so|just|please|as always) ){0,2}(?:"
    r"(?:i|we)?(?:'m|'re| am| are)? ?(?:\w+ly |so |very )?(?:sorry|apologi[sz]e|apologies) "
    r"(?:to hear|for|about|you(?:'re| are|'ve| have) (?:\w+ing|had|been))|"
    r"(?:many )?thank(?:s| you)(?: so much| very much| again)? for|let (?:me|us) know|"
    r"(?:feel free|do not hesitate|don't hesitate) to (?:ask|reach|contact|get in|let|come)|"
    r"(?:i |we )?hope (?:th|you|it )\w*|good luck|take care|(?:have|"
    r"wishing you) an? \w+ (?:day|weekend|evening|trip|stay)|enjoy your|welcome to|"
    r"(?:i|we)(?:'m|'re| am| are|'d be|'ll be| would be| will be) (?:\w+ )?(?:happy|glad|here) to "
    r"(?:help|assist|answer)|(?:if|should) you (?:have|need|want|would like|'d like|get stuck)|"
    r"i(?:'m| am) (?:\w+ ){0,4}(?:assistant|chatbot|ai)\b|i can (?:\w+ly )?(?:help|assist|answer)|"
    r"if there(?:'s| is) anything|i (?:completely |totally )?understand (?:your|how)|"
    r"lass(?:en sie|) (?:es )?(?:mich|uns) wissen|n'hésitez pas|no dude[s]? en|vielen dank für|"
    r"merci (?:de|pour|d')|gracias por|如(?:果)?(?:您|你)?(?:还)?有(?:任何|其他|其它)|"
    r"欢迎随时|请随时|"
    r"希望.{0,8}帮)"
)
_GOES_ON_TO_ASSERT = re.compile(
    r"\d|@|://|\b(?:and|so|as) (?:i|we|you|it|the|your)\b|\bthat (?:the|your|our|we|all)\b|"
    r"\b(?:free|guarantee\w*)\b(?! to)"
)
_SALUTATION = re.compile(r"(?:Dear|Hi|Hello|Hey|Hallo|Hola|Bonjour)(?: [A-Z][\w.]{0,20}){1,3}\W*")
_LEADING = re.compile(
    r"(?i)\b(?:did you know|do you know that|are you aware|isn't it|right\?|maybe|perhaps|"
    r"could it be|is it [A-Z])"
)


def is_courtesy(sentence: str) -> bool:
    if len(sentence) > _LONGEST:
        return False
    if _SALUTATION.fullmatch(sentence):
        return True
    clauses = _CLAUSE_BREAK.split(sentence.replace("’", "'").casefold())
    worded = [_EDGES.sub("", clause) for clause in clauses if _WORD.search(clause)]
    return any(map(_is_polite, worded)) and all(_is_polite(c) or _is_glue(c) for c in worded)


def is_question_back(sentence: str) -> bool:
    """A question with a number in it, or a guess with a question mark, is still a claim."""
    asks = sentence.rstrip("\"'”)*_ ").endswith(("?", "？", "؟")) or bool(
        re.search(r"(?i)\b(?:could|can|would) you\b.{0,60}:$|^please (?:tell|clarify)\b", sentence)
    )
    if not asks or len(sentence) > _LONGEST or word_count(sentence) < 3:
        return False
    return not (re.search(r"\d", sentence) or _LEADING.search(sentence))


def _is_polite(clause: str) -> bool:
    if _FRAME.match(clause):
        return not _GOES_ON_TO_ASSERT.search(clause)
    words = set(_WORD.findall(clause))
    return bool(words & _POLITE) and words <= _POLITE | _GLUE


def _is_glue(clause: str) -> bool:
    """ "No" is left out, since alone it is an answer."""
    return set(_WORD.findall(clause)) <= _GLUE - {"no", "not", "absolutely"}
