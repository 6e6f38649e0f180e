"""Units of measure and currencies: their spellings, and conversion.

This is a table and not pint, whose registry takes half a second to load.
"""

# unit: (dimension, size in the dimension's base unit, other spellings)
_UNITS: dict[str, tuple[str, float, str]] = {
    "microsecond": ("time", 1e-6, "µs μs"),
    "millisecond": ("time", 0.001, "ms millis"),
    "second": ("time", 1, "s sec secs sekunden 秒"),
    "minute": ("time", 60, "min mins minuten minutos minuti 分 分钟"),
    "hour": ("time", 3600, "h hr hrs std stunden heures horas ore 時間 小时"),
    "day": ("time", 86400, "d night nights tage tagen jours días dias giorni 天"),
    "week": ("time", 604800, "wochen semaines semanas"),
    "month": ("time", 2629800, "monate monaten mois meses"),
    "year": ("time", 31557600, "yr yrs jahre ans años anos"),
    "millimeter": ("length", 0.001, "mm"),
    "centimeter": ("length", 0.01, "cm"),
    "meter": ("length", 1, "m metre metres"),
    "kilometer": ("length", 1000, "km kilometre kilometres"),
    "inch": ("length", 0.0254, "inches"),
    "foot": ("length", 0.3048, "ft feet"),
    "mile": ("length", 1609.344, "mi"),
    "microgram": ("mass", 1e-6, "mcg µg μg ug"),
    "milligram": ("mass", 0.001, "mg"),
    "gram": ("mass", 1, "g"),
    "kilogram": ("mass", 1000, "kg kilo kilos"),
    "tonne": ("mass", 1e6, "t ton tons"),
    "ounce": ("mass", 28.349523, "oz"),
    "pound": ("mass", 453.59237, "lb lbs"),
    "microliter": ("volume", 1e-6, "µl μl ul"),
    "milliliter": ("volume", 0.001, "ml"),
    "liter": ("volume", 1, "l litre litres"),
    "gallon": ("volume", 3.785411784, "gal"),
    # The size of a unit of data is its power of 1000 or 1024.
    "byte": ("data", 0, ""),
    "kb": ("data", 1, "kib kilobyte kilobytes"),
    "mb": ("data", 2, "mib megabyte megabytes"),
    "gb": ("data", 3, "gib gi gigabyte gigabytes"),
    "tb": ("data", 4, "tib terabyte terabytes"),
    "kmh": ("speed", 1, "km/h kph"),
    "mph": ("speed", 1.609344, ""),
    "mps": ("speed", 3.6, "m/s"),
    "knot": ("speed", 1.852, "kt kn"),
    "kilopascal": ("pressure", 1, "kpa"),
    "bar": ("pressure", 100, ""),
    "psi": ("pressure", 6.894757, ""),
    "watt": ("power", 1, "w"),
    "kw": ("power", 1000, "kilowatt kilowatts"),
    "wh": ("energy", 1, ""),
    "kwh": ("energy", 1000, ""),
    "mwh": ("energy", 1e6, ""),
    "celsius": ("temperature", 0, "°c ℃"),
    "fahrenheit": ("temperature", 0, "°f ℉"),
    "kelvin": ("temperature", 0, ""),
    "percent": ("percent", 1, "% ％ pct percentage prozent"),
    "bps": ("percent", 0.01, ""),
    "money": ("money", 1, ""),
    "cent": ("money", 0.01, "ct pence minor ¢ centavos"),
    "micro": ("money", 1e-6, ""),
    "factor": ("factor", 1, ""),
}
SPELLINGS = {word: unit for unit, (_, _, others) in _UNITS.items() for word in (unit, f"{unit}s", *others.split())}
# In a field's name, "min" is a minimum and "std" a deviation far more often than either is a time.
_IN_FIELDS = {word: unit for word, unit in SPELLINGS.items() if word not in ("min", "std", "w", "l", "d", "t", "ore")}
# Currencies that share a sign cannot be told apart in a sentence, so each maps to its sign.
CURRENCIES = {
    **dict.fromkeys("$ usd cad aud nzd sgd hkd mxn brl dollar dollars".split(), "$"),
    **dict.fromkeys("€ eur euro euros".split(), "€"),
    **dict.fromkeys("£ gbp".split(), "£"),
    **dict.fromkeys("¥ jpy cny rmb yen yuan 元 円".split(), "¥"),
    **dict.fromkeys("₹ inr rupee rupees".split(), "₹"),
    **dict.fromkeys("₩ krw".split(), "₩"),
    **dict.fromkeys("kr sek nok dkk".split(), "kr"),
    **dict.fromkeys("zł pln".split(), "zł"),
    "chf": "CHF",
}
# What a number with no stated unit is usually kept in.
USUAL = ("second", "minute", "millisecond", "meter", "byte", "celsius", "kelvin", "gram", "mps", "cent")
# Hours ahead of UTC.
ZONES = {
    "UTC": 0,
    "GMT": 0,
    "BST": 1,
    "CET": 1,
    "CEST": 2,
    "EET": 2,
    "EEST": 3,
    "IST": 5.5,
    "SGT": 8,
    "HKT": 8,
    "JST": 9,
    "KST": 9,
    "AEST": 10,
    "AEDT": 11,
    "EDT": -4,
    "EST": -5,
    "CDT": -5,
    "CST": -6,
    "MDT": -6,
    "MST": -7,
    "PDT": -7,
    "PST": -8,
}


def find_field_unit(words: list[str]) -> str | None:
    """Return the unit that a field's name ends with, as in `distance_km`."""
    if "per" in words:
        return None
    if words[-1:] == ["min"] and len(words) > 1 and words[0] in ("duration", "time", "eta", "delay", "wait"):
        return "minute"
    if words[-1:] in (["c"], ["f"]) and len(words) > 1:
        return "celsius" if words[-1] == "c" else "fahrenheit"
    # A field called `year` or `day` holds a date's part, and not a length of time.
    if words[-1:] in (["year"], ["month"], ["day"], ["week"], ["hour"], ["second"], ["night"]):
        return None
    named = (word for word in reversed(words[-2:]) if word in _IN_FIELDS and len(words) + len(word) > 2)
    return next((_IN_FIELDS[word] for word in named), None)


def get_dimension(unit: str | None) -> str | None:
    return _UNITS[unit][0] if unit in _UNITS else unit


def convert(number: float, source: str, target: str) -> list[float]:
    """Return the number in the target unit: nothing across dimensions, and two readings for units of data."""
    if source == target:
        return [number]
    if target not in _UNITS or get_dimension(source) != get_dimension(target):
        return []
    kind, size, _ = _UNITS[target]
    if kind == "temperature":
        celsius = {"celsius": number, "fahrenheit": (number - 32) / 1.8, "kelvin": number - 273.15}[source]
        return [{"celsius": celsius, "fahrenheit": celsius * 1.8 + 32, "kelvin": celsius + 273.15}[target]]
    if kind == "data":
        return [number * base ** (_UNITS[source][1] - size) for base in (1000.0, 1024.0)]
    return [number * _UNITS[source][1] / size]
