"""Recognises a sentence that states no fact: a courtesy, an offer of help or a question back.

Every clause must be recognised as one of these. Anything else counts as a claim.
"""

from __future__ import annotations

import re
from itertools import takewhile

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
    problem morning afternoon evening day great appreciate meet news anytime stressful frustrating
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
    here answer sincerely truly rest take care information clarifies sounds quite absolutely
    tag morgen vielen schönen beaucoup bonne journée muchas días tardes mille muito"""
)
# These open a clause whose rest names a topic in a few words, and asserts nothing about it.
_FRAME = re.compile(
    r"(?:(?:and|so|just|please|as always) ){0,2}(?:"
    r"(?:i|we)?(?:'m|'re| am| are)? ?(?:\w+ly |so |very )?(?:sorry|apologi[sz]e|apologies) "
    r"(?:to hear|for|about|you(?:'re| are|'ve| have) (?:\w+ing|had|been))|"
    r"(?:many )?thank(?:s| you)(?: so much| very much| again)? for|let (?:me|us) know|"
    r"(?:feel free|do not hesitate|don't hesitate) to (?:ask|reach|contact|get in|let|come)|"
    r"(?:i |we )?hope (?:this|that|it)|good luck|take care|happy \w+ing$|enjoy your|welcome to|"
    r"(?:have|wishing you) an? \w+ (?:day|weekend|evening|trip|stay)|glad (?:i|we) could|"
    r"(?:i|we)(?:'m|'re| am| are|'d be|'ll be| would be| will be) (?:\w+ )?(?:happy|glad|here) to "
    r"(?:help|assist|answer)|i (?:\w+ly )?understand (?:your|how|(?:that )?this)|"
    r"(?:if|should) (?:you|there)\b.{0,40}\b(?:questions?|help|assistance|anything|stuck|issues)|"
    r"i(?:'m| am) (?:\w+ ){0,4}(?:assistant|chatbot|ai)\b|i can (?:\w+ly )?(?:help|assist|answer)|"
    r"lass(?:en sie|) (?:es )?(?:mich|uns) wissen|n'hésitez pas à (?:me|nous) \w+|vielen dank für|"
    r"no dudes? en (?:contactar|preguntar)\w*|merci (?:de|pour|d')|gracias por|"
    r"如果?[您你]?还?有.{0,4}(?:问题|疑问|需要)|(?:欢迎|请)随时.{0,2}(?:咨询|联系|告诉|提问)|希望.{0,8}帮)"
)
_MOST_WORDS_OF_A_TOPIC = 3
_GOES_ON_TO_ASSERT = re.compile(
    r"\d|@|://|\b(?:we|they|our)\b|\b(?:and|so|as) (?:i|you|it|the|your)\b|\bthat (?:the|"
    r"your|all)\b|"
    r"\b(?:free|complimentary|guarantee\w*|will|won't|was|were|has)\b(?! to)"
)
_SALUTATION = re.compile(r"(?:Dear|Hi|Hello|Hey|Hallo|Hola|Bonjour)(?: [A-Z][\w.]{0,20}){1,3}\W*")
_SAYS_YES = re.compile(r"(?i)\b(?:sure|of course|certainly|absolutely|ok|okay|no problem)\b")
_CLOSES_A_LETTER = re.compile(r"(?i)(?:\w+ )?(?:regards|sincerely|wishes|cheers|grüße),?")
_ASKS_FOR_MORE = re.compile(
    r"(?i)\b(?:could|can|would) you\b.{0,60}:$|^please (?:tell me|clarify|let me know:)"
)
_INTERROGATIVE = re.compile(
    r"(?i)\W*(?:(?:and|or|so|also) )?(?:wh(?:at|ich|en|ere|o|y)|how|do|does|did|is|are|was|were|"
    r"can|could|would|will|shall|should|may|have|has|any|anything|want|need)\b"
)
_LEADING = re.compile(
    r"(?i)\b(?:did you know|do you know that|are you aware|isn't it|right\?|maybe|perhaps|"
    r"could it be|(?-i:[Ii]s it [A-Z])|complimentary|for free|your free)"
)


def is_courtesy(sentence: str) -> bool:
    if len(sentence) > _LONGEST:
        return False
    if _SALUTATION.fullmatch(sentence):
        return True
    clauses = _clauses(sentence)
    return any(map(_is_polite, clauses)) and all(_is_polite(c) or _is_glue(c) for c in clauses)


def says_yes(courtesy: str) -> bool:
    return _SAYS_YES.search(courtesy) is not None


def closes_a_letter(courtesy: str) -> bool:
    return _CLOSES_A_LETTER.fullmatch(courtesy) is not None


def is_question_back(sentence: str) -> bool:
    """Whether a sentence only asks the user something.

    A question with a number in it, or with a statement before it, is still a claim.
    """
    asks = sentence.rstrip("\"'”)*_ ").endswith(("?", "？", "؟")) or _ASKS_FOR_MORE.search(sentence)
    if not asks or len(sentence) > _LONGEST or word_count(sentence) < 3:
        return False
    if re.search(r"\d", sentence) or _LEADING.search(sentence):
        return False
    before = takewhile(lambda clause: not _INTERROGATIVE.match(clause), _clauses(sentence)[:-1])
    return all(_is_polite(clause) or _is_opening(clause) for clause in before)


def _clauses(sentence: str) -> list[str]:
    clauses = _CLAUSE_BREAK.split(sentence.replace("’", "'").casefold())
    return [_EDGES.sub("", clause) for clause in clauses if _WORD.search(clause)]


def _is_polite(clause: str) -> bool:
    if frame := _FRAME.match(clause):
        rest = clause[frame.end() :]
        topic = [word for word in _WORD.findall(rest) if word not in _POLITE | _GLUE]
        is_short = word_count(" ".join(topic)) <= _MOST_WORDS_OF_A_TOPIC
        return is_short and (not topic or not _GOES_ON_TO_ASSERT.search(rest))
    words = set(_WORD.findall(clause))
    return bool(words & _POLITE) and words <= _POLITE | _GLUE


def _is_opening(clause: str) -> bool:
    """Whether a clause only leads up to a question, as "to find your order" does."""
    leads_up = clause.startswith(("to ", "so ", "if ", "before ", "in order to "))
    return word_count(clause) <= 2 or leads_up or _is_glue(clause)


def _is_glue(clause: str) -> bool:
    """Whether a clause has only filler words. "No" is not one, since alone it is an answer."""
    return set(_WORD.findall(clause)) <= _GLUE - {"no", "not", "absolutely"}
