"""Removes citation marks, and phrases such as "according to the context", from a sentence."""

from __future__ import annotations

import re

SOURCE = (
    r"(?:context|documents?|documentation|docs?|passages?|texts?|sources?|information|excerpts?|"
    r"articles?|results?|data|materials?|snippets?|chunks?|knowledge base)"
)
_NUMBERS = r"#?\d{1,3}(?:(?:, ?and |, ?| and | ?[&–-] ?)\d{1,3}){0,9}"
_NUMBERED = (
    r"(?:passages?|doc(?:ument)?s?|sources?|refs?|references?|chunks?|context|quelle|fuente|"
    rf"dokument|来源|文档|资料|出典)[ _:-]{{0,2}}{_NUMBERS}"
)
_SEVERAL = rf"{_NUMBERED}(?:(?:[,;&]| and| &) ?{_NUMBERED}){{0,9}}"
_THE_SOURCE = (
    rf"(?:{_SEVERAL}|\[\d{{1,3}}\]|(?:the|these|this|your|both|all) "
    rf"(?:(?:provided|given|above|available|structured|retrieved|first|second|third) ){{0,2}}"
    rf"{SOURCE}(?: (?:provided|given|above))?(?: in the (?:\w+ )?{SOURCE})?)"
)
_MARKER = re.compile(
    rf" ?(?:【[^【】\n]{{0,80}}†[^【】\n]{{0,80}}】|【{_NUMBERS}】|\[\^\w{{1,8}}\^?\]|"
    rf"[\[(](?:(?:see|from|in|per|as|also|\w+ly|stated|mentioned|sources?:) ){{0,4}}{_SEVERAL}"
    rf"(?:,? (?:p+\.|pages?|steps?|method|section) ?{_NUMBERS}){{0,2}}[\])]|"
    r"[\[(](?:source|cite|citation)s?: (?![^\[\]()\n]{0,120}(?-i:(?: [a-z]+){4}))"
    r"[^\[\]()\n]{1,120}[\])]|"
    r"\[[\w./-]{1,80}\.(?:pdf|md|docx?|txt|html?)(?:[,#:][^\[\]\n]{0,20})?\])(?:\(http\S{1,300}\))?",
    re.IGNORECASE,
)
_BRACKETED = re.compile(rf"(?: ?\[{_NUMBERS}\](?:\(http\S{{1,300}}\))?){{1,12}}")
# After these, numbers in brackets are the answer: "returns [1, 2]".
_BEFORE_DATA = re.compile(
    r"(?i)(?:[=:,(\[\]`]|\b(?:is|are|be|was|returns?|gives?|yields?|prints?|outputs?|becomes?|to|"
    r"get|list|array|vector|interval|range|in|on|of|and|or))[ *]*\Z"
)
_ATTRIBUTION = re.compile(
    rf"(?:,? ?\b(?:based (?:\w+ly )?on|according to|as (?:\w+ed|shown|seen|per) (?:in|by)|laut) "
    rf"{_THE_SOURCE}(?=[,.:;]|$),?|"
    rf"\A(?:in|from|per) {_THE_SOURCE},|\A{_SEVERAL}:|根据\[\d+\]，?|\[\d+\]によると、?|"
    rf" ?\(as \w+ed in {_THE_SOURCE}\)|"
    rf"(?:\A|(?<=, )){_THE_SOURCE} (?:also |both |all |further )?(?:(?:states?|says?|"
    r"mentions?|notes?|"
    r"explains?|suggests?|indicates?|reports?|adds?|emphasi[sz]es?|highlights?) that\b|"
    r"(?=(?:suggests?|recommends?|advises?) \w+ing)\w+))",
    re.IGNORECASE,
)
NUMBERED_SOURCE = re.compile(rf"\b{_SEVERAL}", re.IGNORECASE)
SOURCES_LABEL = re.compile(
    r"[#*_ ]{0,8}(?:sources?|references?|citations?|quellen?|fuentes?|fonti|fontes?|bronnen|"
    r"источники?|来源|参考(?:资料|文献)?|出典|출처)[*_ ]{0,4}(?:[:：][*_ ]{0,4}|$)",
    re.IGNORECASE,
)


def without_citations(sentence: str) -> str:
    def unless_data(match: re.Match[str]) -> str:
        before = match.string[max(0, match.start() - 20) : match.start()]
        is_index = match[0][0] == "[" and before[-1:].isascii() and before[-2:-1] in ("", " ")
        is_data = not before.strip() or is_index or _BEFORE_DATA.search(before)
        return match[0] if is_data else ""

    bare = _ATTRIBUTION.sub(" ", _MARKER.sub("", sentence))
    return _BRACKETED.sub(unless_data, bare).strip()
