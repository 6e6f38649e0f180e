"""Units of measure: their spellings, and how one converts to another."""

# unit: (dimension, size in the dimension's base unit, other spellings)
_UNITS: dict[str, tuple[str, float, str]] = {
    "millisecond": ("time", 0.001, "ms"),
    "second": ("time", 1, "s sec secs sekunden"),
    "minute": ("time", 60, "min mins minuten minutos"),
    "hour": ("time", 3600, "h hr hrs std stunden heures horas"),
    "day": ("time", 86400, "tage tagen jours días"),
    "week": ("time", 604800, "wochen semaines semanas"),
    "month": ("time", 2629800, "monate mois meses"),
    "year": ("time", 31557600, "yr yrs jahre ans años"),
    "millimeter": ("length", 0.001, "mm"),
    "centimeter": ("length", 0.01, "cm"),
    "meter": ("length", 1, "m metre metres"),
    "kilometer": ("length", 1000, "km kilometre kilometres"),
    "inch": ("length", 0.0254, "inches"),
    "foot": ("length", 0.3048, "ft feet"),
    "mile": ("length", 1609.344, "mi"),
    "milligram": ("mass", 0.001, "mg"),
    "gram": ("mass", 1, "g"),
    "kilogram": ("mass", 1000, "kg kilo kilos"),
    "tonne": ("mass", 1e6, "ton tons"),
    "ounce": ("mass", 28.349523, "oz"),
    "pound": ("mass", 453.59237, "lb lbs"),
    "milliliter": ("volume", 0.001, "ml"),
    "liter": ("volume", 1, "l litre litres"),
    "gallon": ("volume", 3.785411784, "gal"),
    "byte": ("data", 0, ""),
    "kb": ("data", 1, "kib kilobyte kilobytes"),
    "mb": ("data", 2, "mib megabyte megabytes"),
    "gb": ("data", 3, "gib gigabyte gigabytes"),
    "tb": ("data", 4, "tib terabyte terabytes"),
    "kmh": ("speed", 1, "km/h kph"),
    "mph": ("speed", 1.609344, ""),
    "mps": ("speed", 3.6, "m/s"),
    "knot": ("speed", 1.852, "kt kn"),
    "watt": ("power", 1, "w"),
    "kw": ("power", 1000, "kilowatt kilowatts"),
    "wh": ("energy", 1, ""),
    "kwh": ("energy", 1000, ""),
    "mwh": ("energy", 1e6, ""),
    "celsius": ("temperature", 0, "°c ℃"),
    "fahrenheit": ("temperature", 0, "°f ℉"),
    "kelvin": ("temperature", 0, ""),
    "percent": ("percent", 1, "% ％ pct percentage prozent"),
}
SPELLINGS = {word: unit for unit, (_, _, others) in _UNITS.items() for word in (unit, f"{unit}s", *others.split())}
# In a field's name, "min" is a minimum and "std" a deviation far more often than either is a time.
_FIELD_SPELLINGS = {word: unit for word, unit in SPELLINGS.items() if word not in ("min", "std", "w", "l", "ans")}


def of_field(words: list[str]) -> str | None:
    """The unit that a field's name ends with, as in `distance_km`."""
    if "per" in words:
        return None
    if words[-1:] == ["min"] and len(words) > 1 and words[0] in ("duration", "time", "eta", "delay", "wait"):
        return "minute"
    return next(
        (_FIELD_SPELLINGS[w] for w in reversed(words[-2:]) if w in _FIELD_SPELLINGS and len(words + list(w)) > 2), None
    )


def dimension(unit: str | None) -> str | None:
    return _UNITS[unit][0] if unit in _UNITS else unit


def conversions(number: float, source: str | None, target: str) -> list[float]:
    """The number in the target unit. With no source unit, from each unit that data is usually kept in."""
    if target not in _UNITS:
        return []
    kind, size, _ = _UNITS[target]
    if source is None:
        usual = ("second", "minute", "millisecond", "meter", "byte", "celsius", "kelvin", "gram", "mps")
        return [
            n for unit in usual if unit != target and dimension(unit) == kind for n in conversions(number, unit, target)
        ]
    if dimension(source) != kind or source == target:
        return []
    if kind == "temperature":
        celsius = {"celsius": number, "fahrenheit": (number - 32) / 1.8, "kelvin": number - 273.15}[source]
        return [{"celsius": celsius, "fahrenheit": celsius * 1.8 + 32, "kelvin": celsius + 273.15}[target]]
    if kind == "data":
        return [number * base ** (_UNITS[source][1] - size) for base in (1000.0, 1024.0)]
    return [number * _UNITS[source][1] / size]
