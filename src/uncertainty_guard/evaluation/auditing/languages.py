"""The few words of each language that planting needs. Figures need none."""

from __future__ import annotations

import re
from dataclasses import dataclass

from uncertainty_guard.text.scripts import UNSPACED

_LETTER = rf"[^\W{UNSPACED}]"


def any_of(words: str) -> re.Pattern[str]:
    """Whole words, parted by bars. In a script without spaces they are found anywhere."""
    spaced = "|".join(one for one in words.split("|") if not re.match(f"[{UNSPACED}]", one))
    unspaced = "|".join(one for one in words.split("|") if re.match(f"[{UNSPACED}]", one))
    whole = rf"(?<!{_LETTER})(?:{spaced})(?!{_LETTER}|')" if spaced else ""
    return re.compile("|".join(filter(None, [whole, unspaced])) or "(?!)", re.IGNORECASE)


@dataclass(frozen=True)
class Language:
    code: str
    common: str = ""
    """Words that tell it from the others."""
    negators: str = ""
    verbs: str = ""
    """Each as it affirms and as it denies."""

    def is_negative(self, text: str) -> bool:
        return any_of(self.negators).search(text.replace("’", "'")) is not None

    def opposites(self, is_negative: bool) -> dict[str, str]:
        pairs = re.findall(r"([^|]+)>([^|]+)", self.verbs)
        return {no: yes for yes, no in pairs} if is_negative else dict(reversed(pairs))


_UNKNOWN = Language("")
_LANGUAGES = (
    Language(
        "en",
        "the|is|are|and|of|you|your|to|for|with|was|be|it|can",
        r"not|no|never|cannot|neither|nor|\w+n't",
        "is>is not|are>are not|was>was not|were>were not|can>cannot|will>will not|must>must not|"
        "is>isn't|are>aren't|can>can't|will>won't|is>is never|are>are never",
    ),
    Language(
        "de",
        "der|die|das|ist|und|sind|mit|für|ein|eine|nicht",
        r"nicht|kein\w*|nie",
        "ist>ist nicht|sind>sind nicht|war>war nicht|kann>kann nicht|wird>wird nicht|"
        "werden>werden nicht|beträgt>beträgt nicht",
    ),
    Language(
        "es",
        "el|los|las|es|y|del|una|son|por",
        "no|nunca|ni",
        "es>no es|son>no son|está>no está|puede>no puede|puedes>no puedes|tiene>no tiene",
    ),
    Language(
        "fr",
        "le|les|est|et|des|du|une|sont|vous|pour",
        "pas|jamais|aucun|aucune",
        "est>n'est pas|sont>ne sont pas|peut>ne peut pas|pouvez>ne pouvez pas",
    ),
    Language("it", "il|è|di|che|gli|sono|della", "non|mai", "è>non è|sono>non sono|può>non può"),
    Language(
        "pt",
        "é|os|do|da|não|uma|são|em|você",
        "não|nunca|nem",
        "é>não é|são>não são|está>não está|pode>não pode|tem>não tem",
    ),
    Language(
        "nl",
        "het|een|van|zijn|niet|voor|wordt|is",
        "niet|geen|nooit",
        "is>is niet|zijn>zijn niet|kan>kan niet|wordt>wordt niet",
    ),
    Language("pl", "jest|są|się|oraz|że|w", "nie", "jest>nie jest|są>nie są|można>nie można"),
    Language("cs", "je|jsou|byl|byla|že|v|ve", r"ne\w*", "je>není|jsou>nejsou|byl>nebyl|lze>nelze"),
    Language(
        "ru",
        "и|в|не|на|что|это|с|по",
        "не|нет|нельзя",
        "является>не является|можно>нельзя|может>не может|был>не был|составляет>не составляет",
    ),
    Language(
        "ja", "の|は|が|を|に|です|ます", "ません|ない", "です>ではありません|できます>できません"
    ),
    Language("zh", "的|是|了|在|可以|为", "不|没|未|无", "是>不是|可以>不可以|需要>不需要"),
)
LOOSE = any_of(
    "about|around|roughly|nearly|almost|approximately|than|over|under|least|most|above|below|"
    "between|etwa|rund|ca|als|über|mindestens|environ|plus de|moins de|aproximadamente|unos|"
    "más de|menos de|circa|cerca de|ongeveer|około|asi|около|более|менее|约|超过|至少|約"
)
"""After these, another figure may be true as well."""
SUPPOSES = any_of(
    "if|whether|when|unless|after|once|until|which|whichever|that|where|as|may|might|some|there|"
    "here|wenn|falls|si|se|als|если|如果|但是"
)
"""After these, a denial may be true as well."""


def language_of(text: str) -> Language:
    counts = {one: len(any_of(one.common).findall(text[:1000])) for one in _LANGUAGES}
    likeliest = max(counts, key=counts.__getitem__)
    return likeliest if counts[likeliest] else _UNKNOWN
