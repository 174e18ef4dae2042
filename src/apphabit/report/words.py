"""Numbers, dates and contexts as the page writes them."""

import calendar
from datetime import date

_LONGEST = 80
PLACES = {"home": "at home", "work": "at work", "moving": "on the move", "other": "at other places"}
_PERIODS = {"night": "at night"}
_WEEKEND = {"yes": "at weekends", "no": "on weekdays"}


def clip(text: str, length: int = _LONGEST) -> str:
    """A name cut to a length that a layout can hold."""
    return text if len(text) <= length else f"{text[: length - 1]}…"


def number(value: float | None) -> str:
    """A count or a mean, with a decimal only where it matters."""
    if value is None:
        return "–"
    return f"{value:,.0f}" if value >= 10 or value == round(value) else f"{value:.1f}"


def counted(count: float, one: str, many: str | None = None) -> str:
    """Such as "1 app" or "2,048 launches"."""
    return f"{number(count)} {one if number(count) == '1' else many or one + 's'}"


def percent(share: float | None, decimals: int = 0) -> str:
    """A share. Rounding never turns some into none, or most into all."""
    if share is None:
        return "–"
    rounded, least = round(100 * share, decimals), 10**-decimals
    if rounded == 0 and share > 0:
        return f"<{least}%"
    return f">{100 - least}%" if rounded == 100 and share < 1 else f"{rounded:.{decimals}f}%"


def day(when: date, *, year: bool = True) -> str:
    """Such as "3 March 2025", or "3 Mar"."""
    return f"{when.day} {when:%B %Y}" if year else f"{when.day} {when:%b}"


def weekday(index: int) -> str:
    """The name of a weekday, from Monday as 0."""
    return calendar.day_name[index]


def context(pattern: str) -> str:
    """A context such as `day=Monday & place=home` in words: "on Mondays, at home"."""
    # A label is the user's own text and may hold anything, but it always comes last.
    features, _, label = pattern.partition("place_label=")
    parts = []
    for name, _, value in (pair.partition("=") for pair in features.split(" & ") if pair):
        parts.append(
            {
                "day": f"on {value}s",
                "weekend": _WEEKEND.get(value),
                "hour": f"from {value.replace('-', ' to ')}",
                "period": _PERIODS.get(value, f"in the {value}"),
                "place": PLACES.get(value),
            }.get(name)
            or f"{name} {value}"
        )
    return ", ".join([*parts, *([f"at “{clip(label)}”"] if label else [])])
