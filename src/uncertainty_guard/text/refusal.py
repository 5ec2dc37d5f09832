"""Recognises an answer that declines to answer. It loads no model.

A refusal has a part that declines, and no part that answers: the rest only apologises, makes
excuses, repeats the question or says where else to look.
"""

from __future__ import annotations

import re

from uncertainty_guard.text.sentences import split_sentences

_OPENING_CHARS = 400
"""Only this many opening characters are searched for a refusal, since one declines early."""
_LONGEST_REFUSAL = 3000


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


_SOURCE = (
    r"(?:context|documents?|documentation|docs|passages?|texts?|sources?|information|excerpts?|"
    r"articles?|results|materials?|handbook|manual|guide|knowledge base|faq|data|records|notes)"
)
_TELLS = r"(?:say|mention|specify|state|indicate|answer|address|discuss|explain|describe|tell)"
_TOLD = r"(?:mentioned|specified|stated|addressed|discussed|explained|described|answered)"
_ABOUT = (
    r"(?:information|details?|mention|answers?|guidance|instructions|references?)"
    r"(?= (?:about|on|regarding|concerning|of|in|to|for|as|that|here|\w+ed|available|is)\b|"
    r"\W*$|[,.])"
)
_NOT = r"(?: not|n't)(?: \w+ly)?"
# "It does not say" is about a source in any sentence, and "it does not cover" only if one is named.
_SOURCE_IS_SILENT = (
    rf"\b(?:does|do){_NOT} (?:say|mention|specify|discuss|"
    rf"(?:contain|provide|include|give|have|offer) (?:[\w-]+ ){{0,3}}?{_ABOUT})\b",
    rf"\b{_SOURCE}(?: \w+){{0,3}} (?:does|do){_NOT} (?:{_TELLS}|contain|provide|include|"
    r"cover|give)\b",
    rf"(?:\bnot|n't) (?:\w+ly )?(?:{_TOLD}|provided|found|given|available|included|covered|"
    r"listed|present) "
    rf"(?:anywhere )?(?:in|by) (?:\w+ ){{0,4}}{_SOURCE}",
    rf"\b(?:there is|there's|there are|contains?|provides?|gives?|has|have|makes?|found|see) no "
    rf"(?:\w+ )?{_ABOUT}\b|\b(?:says?|mentions?) nothing\b|\bis silent (?:on|about)\b",
    rf"\b(?:none of the|neither|nothing in the) (?:\w+ )?{_SOURCE}(?: \w+){{0,2}} "
    rf"(?:{_TELLS}|provide|contain|cover)|"
    r"(?:\A\W*|(?<=, ))unable to (?:answer|determine|find)\b|"
    r"\bis (?:not |im)possible to (?:answer|say|provide (?:\w+ ){1,2}answer)\b",
    rf"\b{_SOURCE}(?: \d+)? (?:is|are) (?:not (?:\w+ly )?|ir|un)(?:relevant|related)\b",
    rf"\bno\b.{{1,100}}\b(?:is|are) (?:{_TOLD}|provided|given) in (?:\w+ ){{0,4}}{_SOURCE}",
    r"\bkeine (?:\w+ )?(?:angaben?|informationen?|hinweise?)\b|\bnicht (?:erwähnt|angegeben|"
    r"genannt)|"
    r"\b(?:erwähn(?:t|en)|nenn(?:t|en)) (?:\S+ ){0,5}(?:nicht|kein\w*)\b|\b(?:steht|"
    r"sagt) (?:\S+ ){0,5}nichts",
    r"\bne (?:\w+ )?(?:mentionne|précise|dit|parle|traite)(?:nt)? (?:pas|rien|aucun)|"
    r"\bn'indique(?:nt)? pas|\baucune (?:information|mention|indication)|\bpas d'information|"
    r"\bpas (?:mentionné|précisé|indiqué)",
    r"\b(?:no|não|non) (?:se |si )?(?:men[cz]ion|espec?ific|specific|indic|di[cz]e?\b)|"
    r"\b(?:no|não|non) (?:\w+ ){1,2}informa[cçz]|\bgeen informatie|\bniet vermeld",
    r"\bне (?:упомина|указан|говорится|содерж\w+ (?:\w+ )?информац)|\bнет (?:информации|сведений)",
    r"(?:[没沒]有|未)(?:明确)?(?:提[到及]|说明|說明|涉及|记载)|[没沒]有.{0,20}(?:信息|资料|資訊)|"
    r"(?:記載|記述|言及|情報).{0,6}(?:ありません|いません)|(?:언급|정보|나와).{0,8}(?:없|않)",
)
_DECLINES = _any_of(
    r"\b(?:i|we)(?: \w+ly| just| still)? (?:do not|don'?t|did not|didn't)(?: \w+ly)? "
    r"(?:know|recall|remember|(?:have|possess|see) (?:[\w-]+ ){0,4}?(?:information|access|data|"
    r"knowledge|answers?|context|details|ability|capability|way|idea|clue|records?|mention))\b",
    r"\bi(?: \w+ly)?(?: cannot| can ?not| can'?t| could not| couldn't| won't| will not|"
    r"(?: am|'m| was) (?:unable|not able|not allowed|not going) to| wasn't able to)"
    r"(?: be able to)?(?: \w+ly)? (?:answer|help|assist|provide|say|tell|find|determine|give|"
    r"confirm|verify|share|comply|fulfill?|access|browse|locate|offer|identify|predict|recall|"
    r"remember|disclose|discuss|comment|know|do that|be sure|be certain)\b",
    r"\bi(?: am|'m)(?: \w+ly)? (?:not (?:\w+ly |quite )?(?:sure|certain|aware|familiar)|"
    r"unsure|uncertain|unaware|unfamiliar)\b",
    r"\bi(?: have|'ve)(?: got)? no (?:\w+ )?(?:idea|clue|information|knowledge|way|access|data)\b",
    r"\bi (?:do not|don'?t) have (?:any )?personal (?:opinion|belief|experience|preference)",
    r"\bi (?:must|have to) decline\b|\b(?:beyond|outside) (?:of )?my (?:knowledge|expertise)",
    *_SOURCE_IS_SILENT,
    r"\b(?:not enough|n't enough|insufficient) (?:information|context|data|details)\b",
    r"\b(?:answer|this|that|it) (?:cannot|can't) be (?:determined|answered)\b",
    r"\bje ne (?:le |la )?(?:sais|connais) pas|\bje l'ignore|\bje n'en sais rien|"
    r"\bje ne (?:peux|suis) pas (?:vous |en mesure de )?(?:répondre|aider|fournir|sûr|certain)|"
    r"\bje (?:n'ai|ne dispose) pas (?:\S+ ){0,2}\S{0,2}(?:information|accès)|\baucune idée",
    r"\bno (?:lo )?sé\b|\bno lo se\b|\bno estoy segur|"
    r"\bno tengo (?:\w+ )?(?:informaci|acceso|idea)|"
    r"\bno puedo (?:responder|ayudar|proporcionar|decir)",
    r"\b(?:ich wei(?:ß|ss)|wei(?:ß|ss) ich) (?:\w+ ){0,2}nicht|\bkeine ahnung|"
    r"\b(?:ich kann|kann ich) (?:\w+ ){0,4}nicht (?:beantworten|helfen|sagen|weiterhelfen)|"
    r"\b(?:ich habe|habe ich) (?:\w+ ){0,2}keinen? (?:\w+ )?(?:information|zugriff|zugang)|"
    r"\bich bin (?:mir )?nicht sicher",
    r"\bnon (?:lo )?so\b|\bnon sono sicur|\bnon posso (?:rispondere|aiutar|fornire)|"
    r"\bnon ho (?:\w+ )?(?:informazioni|accesso|idea)",
    r"\bnão sei\b|\bnão tenho (?:\w+ )?(?:certeza|informaç|acesso|ideia)|"
    r"\bnão posso (?:responder|ajudar|fornecer)",
    r"\b(?:ik weet|weet ik) (?:\w+ ){0,2}niet|\bgeen idee|\bnie wiem\b|\bbilmiyorum|"
    r"\btidak tahu\b|\btôi không biết|\bjag vet inte|\bnevím\b|"
    r"\bnemám (?:\w+ ){0,4}(?:informac|údaj)|"
    r"\bnemohu (?:\w+ ){0,3}(?:říci|odpovědět|poskytnout|určit|potvrdit)|\bnejsem si jist",
    r"\bне знаю|\bне могу (?:\w+ ){0,3}(?:ответить|помочь|сказать)|\bу меня нет (?:\w+ )?"
    r"(?:информации|данных|доступа)|\bя не уверен",
    r"我(?:也|并|並|真的)?不(?:知道|清楚|确定|確定|了解)|^不知道|[无無]法(?:回答|提供|确定|確定)",
    r"(?:わか|分か)りません|(?:わか|分か)らない\W*$|知りません|お?答え(?:でき|られ)ません|存じません",
    r"모르겠|모릅니다|(?:알|답변할|답변드릴) 수 없|ไม่ทราบ|ไม่รู้|ไม่สามารถตอบ|لا أعرف|لا أعلم|"
    r"لا أستطيع|मुझे (?:\S+ )?(?:नहीं पता|पता नहीं|नहीं मालूम)",
)
_BARE = re.compile(
    r"\W*(?:(?:sorry|answer|it is|it's|the answer is)\W+)?(?:unknown|unsure|not sure|no idea|"
    r"no clue|idk|dunno|don't know|n/a|unanswerable|no answer|not known|unclear|"
    r"(?:cannot|can't|unable to) (?:answer|say|determine|be determined)|"
    r"no (?:\w+ )?information(?: \w+)?|not (?:mentioned|specified|stated|provided))"
    r"(?:\W+sorry)?\W*",
    re.IGNORECASE,
)
# Where a caveat ends and an answer may begin.
_TURN = _any_of(
    r"[;:—–]| - |\bso\b(?= (?:you|we|it|the|assume|expect)\b)|\b(?:but|however|though|"
    r"although|yet|mais|cependant|pero|aber|jedoch|ma|mas|"
    r"maar|но|однако)\b|但是?|不过|可是|が、|けど|하지만|지만|แต่|لكن|लेकिन",
    r",\s*(?=maybe|perhaps|probably|possibly|likely|i think|i believe|i'd |my (?:best )?guess|"
    r"it(?:'s| is| was| might| could| may)\b)",
)
_POINTS_ELSEWHERE = _any_of(
    r"[?？]\W*$",
    r"\b(?:please|(?:recommend|suggest)\w* (?:that )?(?:you )?(?:check|consult|contact|search|"
    r"look|visit|refer|ask|reach|speak|talk|seek|us)\w*|consult\w*|check\w*|look (?:it )?up|"
    r"refer to|contact\w*|let me know|feel free|if you (?:can|could|have|provide|give|share)|"
    r"(?:happy|glad) to|you (?:can|could|may|might) (?:\w+ ){0,3}(?:find|try|search|visit|ask)|"
    r"(?:should|may|might|will) be able to (?:tell|help|assist|answer|provide|confirm)|"
    r"try (?:search|ask|look)\w*|i can (?:help|try|assist))\b",
    r"\b(?:veuillez|consult\w+|vérifi\w+|por favor|recomiendo|bitte|empfehle|consiglio)\b|"
    r"пожалуйста|рекоменд|обратитесь|[请請]|建[议議]|ください|주세요|กรุณา|يرجى|कृपया",
)
_EXCUSES = _any_of(
    r"\b(?:sorry|apolog\w+|unfortunately|afraid|language model|an ai|my (?:knowledge|training)|"
    r"(?:good|great|interesting|difficult|tough|hard) (?:question|one)|it only|"
    r"désolée?|lo siento|tut mir leid|leider|mi dispiace|desculpe|sinto muito|omlouvám|bohužel)\b",
    r"извините|сожалению|抱歉|对不起|對不起|すみません|申し訳|죄송|ขอโทษ|ขออภัย|آسف|عذر|माफ|क्षमा",
)
# To these questions, the words of a refusal can be the answer.
_ASKS_FOR_WORDS = re.compile(
    r"\b(?:translat\w+|how (?:do|would) (?:you|i) say|stands? for|what does .{1,60} mean|"
    r"in (?:english|french|spanish|german|chinese|japanese)\W*$)|tradu[ci]|übersetz|翻[译訳]",
    re.IGNORECASE,
)
_ASKS_FOR_TITLE = re.compile(r"\b(?:song|single|hit|title|album|track|film|movie|book)\b", re.I)
# To "Does the contract mention a penalty?", that it does not is the answer.
_ASKS_WHAT_IS_SAID = re.compile(
    rf"(?i)\b(?:does|do|did|is|are|was)\b.{{0,80}}\b(?:{_TELLS}|{_TOLD})\b[^.?]*\?\W*$"
)
_ASKS_FOR_A_FACT = re.compile(r"(?i)\b(?:what|when|where|who|which|how)\b[^.?]*\?\W*$")
_SAYS_NO = re.compile(r"(?i)\W*(?:no|nein|non|não|нет)[,.!]")
_SILENCE = _any_of(*_SOURCE_IS_SILENT)
_WORD = re.compile(r"\w+")
_SMALL_WORDS = frozenset(
    "a an the is are was it that this to of in on for as i am be so well hmm um oh honest "  # noqa: SIM905
    "honestly answer question really s m regarding about therefore thus also".split()
)


def is_refusal(text: str, question: str) -> bool:
    """Whether `text` declines to answer, and offers no answer anyway."""
    text = text.strip().replace("’", "'")
    if len(text) > _LONGEST_REFUSAL:
        return False
    asked = question[-_OPENING_CHARS:].replace("’", "'")
    if len(text) < 60 and _BARE.fullmatch(text):
        offered_as_option = text.strip(" .").casefold() in asked.casefold()
        is_title = text.istitle() and _ASKS_FOR_TITLE.search(asked) and " " in text
        return not (offered_as_option or is_title)
    first = _DECLINES.search(text[:_OPENING_CHARS])
    if first is None:
        return False
    if _SILENCE.match(text, first.start()) and (_SAYS_NO.match(text) or _asks_what_is_said(asked)):
        return False
    if _ASKS_FOR_WORDS.search(asked) and not _EXCUSES.search(text) and len(text) < len(asked):
        return False
    return _only_declines(text, asked)


def _asks_what_is_said(question: str) -> bool:
    return bool(_ASKS_WHAT_IS_SAID.search(question)) and not _ASKS_FOR_A_FACT.search(question)


def _only_declines(text: str, question: str) -> bool:
    known = _SMALL_WORDS.union(_WORD.findall(question.casefold()))
    declined = listing_places = False
    for sentence in split_sentences(text):
        for part in _TURN.split(sentence):
            if _declines(part, question):
                declined = True
            elif declined and _POINTS_ELSEWHERE.search(part) and not _is_guess(part):
                listing_places = listing_places or sentence.endswith(":")
            elif not listing_places and _says_something(part, known):
                return False
    return declined


def _declines(part: str, question: str) -> bool:
    match = _DECLINES.search(part)
    if match is None:
        return False
    words = match.group().split()
    in_title_case = len(words) > 2 and words[-1].istitle()
    before = part[: match.start()]
    quoted = before.count('"') % 2 == 1 or before.endswith(("“", "«", "「", "'", "*"))
    is_named = bool(before.strip("\"“'* ")) or _ASKS_FOR_TITLE.search(question) is not None
    return not ((in_title_case or quoted) and (is_named or part[match.end() :].strip("\"”'*. ")))


def _is_guess(part: str) -> bool:
    """Whether a question is a guess, such as "Maybe Paris?", and asks nothing of the user."""
    return part.rstrip().endswith("?") and not re.search(r"\b(?:you|anything)\b", part, re.I)


def _says_something(part: str, known: frozenset[str]) -> bool:
    if _EXCUSES.search(part):
        # "According to my knowledge it opened in 1932" still answers.
        return re.search(r"\b(?:is|was|in|by) (?:the )?(?:\d|[A-Z][a-z])", part) is not None and (
            "cutoff" not in part and "training" not in part
        )
    return any(word not in known for word in _WORD.findall(part.casefold()))
