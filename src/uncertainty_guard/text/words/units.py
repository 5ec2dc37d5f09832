"""Units of measure: their names come from the Unicode CLDR, and their sizes from Pint."""

from __future__ import annotations

import re
import threading
import unicodedata
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Literal


@dataclass(frozen=True)
class Unit:
    dimension: str
    size: float = 1.0
    offset: float = 0.0
    above: Unit | None = field(default=None, compare=False)
    """The numerator, if this is a rate: the km of km/h."""

    def per(self, other: Unit) -> Unit:
        return Unit(f"{self.dimension}/{other.dimension}", self.size / other.size, above=self)


_MEASURES = {
    "length": "kilometer meter centimeter millimeter micrometer nanometer mile yard foot inch "
    "light-year",
    "mass": "kilogram gram milligram microgram tonne pound ounce",
    "duration": "year month week day hour minute second millisecond",
    "volume": "liter milliliter gallon cup tablespoon teaspoon",
    "area": "square-kilometer square-meter square-mile square-foot hectare acre",
    "temperature": "celsius fahrenheit kelvin",
    "digital": "terabyte gigabyte megabyte kilobyte byte bit",
    "energy": "joule kilojoule kilocalorie kilowatt-hour",
    "power": "watt kilowatt megawatt",
    "frequency": "hertz kilohertz megahertz gigahertz",
    "electric": "volt ampere milliampere ohm",
    "pressure": "bar kilopascal atmosphere pound-force-per-square-inch",
    "concentr": "percent",
}
_OTHER_SPELLINGS = {
    "mcg": "μg",
    "ug": "μg",
    "lbs": "lb",
    "hrs": "hr",
    "mins": "min",
    "secs": "sec",
    "kilos": "kg",
    "percent": "%",
    "per cent": "%",
    "celsius": "°c",
    "degrees c": "°c",
    "fahrenheit": "°f",
    "degrees f": "°f",
}
_CURRENCIES = {
    "usd": "$ usd dollar dollars dólares 美元 ドル долларов",
    "eur": "€ eur euro euros 欧元 ユーロ евро",
    "gbp": "£ gbp",
    "jpy": "¥ jpy yen 円 日元",
    "inr": "₹ inr rupees",
    "cny": "cny yuan 元",
    "chf": "chf francs franken",
}
# In these symbols, case tells milli from mega and bits from bytes.
_PREFIXES = {"m": 1e-3, "k": 1e3, "M": 1e6, "G": 1e9, "T": 1e12}
_CASED = {"W": "watt", "Hz": "hertz", "V": "volt", "J": "joule", "b": "bit", "B": "byte"}
CASED_SYMBOLS = frozenset(
    symbol
    for prefix in _PREFIXES
    for base in (*_CASED, "Wh", "bps", "Bps")
    if not (symbol := prefix + base).islower() and symbol not in ("mB", "mBps", "TV")
)
_LENGTHS: tuple[Literal["long", "short"], ...] = ("long", "short")
_building = threading.Lock()


def spelling(name: str) -> str:
    """The form in which a unit's name is looked up: no case, spaces or dots."""
    return re.sub(r"[\s.]", "", unicodedata.normalize("NFKC", name).lower())


@cache
def unit_names(code: str) -> dict[str, Unit]:
    """Every name of a unit in one language. English names and symbols hold everywhere."""
    if code != "en":
        return unit_names("en") | _cldr_names(code)
    names = _cldr_names("en_GB") | _cldr_names("en")
    names |= {spelling(other): names[spelling(usual)] for other, usual in _OTHER_SPELLINGS.items()}
    names |= {"mph": names["mi"].per(names["hr"]), "kph": names["km"].per(names["hr"])}
    names |= {"h": names["hr"], "s": names["sec"], "c": names["°c"], "f": names["°f"]}
    names |= {"cent": Unit("usd", 0.01), "cents": Unit("usd", 0.01)}
    names |= dict.fromkeys(("bc", "bce"), Unit("era", -1.0))
    names |= dict.fromkeys(("ad", "ce"), Unit("era"))
    bases = {symbol: names[name] for symbol, name in _CASED.items()}
    bases |= {f"{symbol}ps": bases[symbol].per(names["s"]) for symbol in "bB"}
    bases["Wh"] = replace(names["kwh"], size=names["kwh"].size / 1000)
    for symbol in CASED_SYMBOLS:
        base = bases[symbol[1:]]
        names[symbol] = replace(base, size=base.size * _PREFIXES[symbol[0]])
    names |= {f"{prefix.lower()}bps": names[f"{prefix}bps"] for prefix in "MG"}
    for currency, words in _CURRENCIES.items():
        names |= dict.fromkeys(words.split(), Unit(currency))
    # After a number these are nearly always words.
    del names["in"], names["a"]
    return names


def _cldr_names(code: str) -> dict[str, Unit]:
    from babel.units import format_unit

    with _building:
        sizes = _sizes()
    return {
        spelling(re.sub(r"\d", "", format_unit(count, name, length, locale=code))): unit
        for name, unit in sizes.items()
        for length in _LENGTHS
        for count in (1, 2, 5)
    }


@cache
def _sizes() -> dict[str, Unit]:
    import pint

    registry: pint.UnitRegistry[float] = pint.UnitRegistry()
    sizes = {}
    for measure, names in _MEASURES.items():
        for name in names.split():
            known_as = name.replace("-per-", "/").replace("square-", "square ").replace("-", "_")
            zero, one = (registry.Quantity(x, known_as).to_base_units() for x in (0.0, 1.0))
            dimension = name[-3:] if measure == "electric" else measure
            size = one.magnitude - zero.magnitude
            sizes[f"{measure}-{name}"] = Unit(dimension, size, zero.magnitude)
    return sizes
