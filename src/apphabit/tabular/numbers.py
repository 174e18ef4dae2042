"""Numbers and lengths of time, as people and spreadsheets spell them."""

import polars as pl

_GROUPED = {mark: rf"^[+-]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+$".replace(r"\,", ",") for mark in ".,"}
_MISSING = r"(?i)^(#?n/?a|nan|null|none|unknown|\\N|[-?.])$"


def numbers(cells: pl.Series, *, thousands: bool = False, decimal_comma: bool = False) -> pl.Series:
    """Finite numbers, or null.

    With `thousands`, the column decides what `1,300` is. If it cannot, `decimal_comma` does, or the cell is null.
    """
    if cells.dtype.is_numeric():
        values = cells.cast(pl.Float64)
    elif cells.dtype != pl.String:
        values = pl.repeat(None, len(cells), dtype=pl.Float64, eager=True).alias(cells.name)
    elif (values := cells.cast(pl.Float64, strict=False)).null_count() > cells.null_count():
        text = cells.str.normalize("NFKC").str.replace_many(["−", " ", "'", "’", "°"], ["-", "", "", "", ""])
        text = text.str.replace(r"^\((.+)\)$|^(.+)-$", "-${1}${2}")
        text = _ungrouped(text, decimal_comma) if thousands else text
        values = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    return null_where(values, ~values.is_finite())


def amounts(cells: pl.Series, *, decimal_comma: bool, whole: bool = False) -> pl.Series:
    """As `numbers`, for a column whose digits may be grouped. `whole` says that it mostly holds whole numbers."""
    mark = "." if decimal_comma else ","
    if (decimal_comma or whole) and cells.dtype == pl.String and _groups_thousands(mark, cells, whole):
        cells = cells.str.replace_all(mark, "", literal=True)
    return numbers(cells, thousands=True, decimal_comma=decimal_comma)


def _groups_thousands(mark: str, cells: pl.Series, whole: bool) -> bool:
    """Whether `12.500` is a whole number. A program that writes 12.5 so would write 850 as `850.000`."""
    marked = cells.filter(cells.str.contains(mark, literal=True))
    if marked.is_empty() or not marked.str.contains(_GROUPED[mark]).all():
        return False
    return whole or (marked.str.ends_with("0").any() and cells.str.contains(r"^[1-9]\d{0,2}$").any())


def _ungrouped(text: pl.Series, decimal_comma: bool) -> pl.Series:
    grouped = {mark: text.str.contains(pattern) for mark, pattern in _GROUPED.items()}
    for decimal, group in (".,", ",."):
        ends_in_decimals = text.str.contains(rf"^[-+\d.,]*[{decimal}]\d+$") & ~grouped[decimal]
        if (ends_in_decimals | (grouped[group] & (text.str.count_matches(group, literal=True) > 1))).any():
            marks = text.str.contains(rf"^[-+\d{group}]+[{decimal}]\d+$") | grouped[group]
            return text.str.replace_all(group, "", literal=True).zip_with(marks.fill_null(False), text)
    return text if decimal_comma else null_where(text, grouped[","])


def null_where(values: pl.Series, condition: pl.Series) -> pl.Series:
    """The values, with null where the condition is true."""
    return values.set(condition.fill_null(False), None) if condition.any() else values


def count_unread(cells: pl.Series, values: pl.Series) -> int:
    """How many cells held text that gave no value, other than a usual mark for a missing one."""
    if cells.dtype != pl.String or values.null_count() == cells.null_count():
        return 0
    return int((~cells.filter(values.is_null()).str.contains(_MISSING)).sum())


def seconds(cells: pl.Series, *, unit: float = 1.0, decimal_comma: bool = False) -> pl.Series:
    """Lengths of time from `1:02:03`, `02:03`, `1h 2m 3s`, `PT2M3S` or counts of `unit` seconds. None is negative."""
    if cells.dtype == pl.Duration:
        values = cells.dt.total_microseconds() / 1e6
    else:
        values = amounts(cells, decimal_comma=decimal_comma, whole=unit < 1) * unit
        if values.null_count() > cells.null_count() and cells.dtype in (pl.String, pl.Time):
            values = values.fill_null(_spelled_seconds(cells.cast(pl.String)))
    return null_where(values, values < 0)


def _spelled_seconds(text: pl.Series) -> pl.Series:
    # pandas and workbooks put a day before a length of time.
    clock = r"^(?:0 days |1899-12-3\d )?(?:(\d+):)?(\d+):(\d\d(?:\.\d+)?)$"
    words = r"(?i)^(?:pt)?(?:(\d+)\s?h[a-z]*\s?)?(?:(\d+)\s?m(?:in[a-z]*)?\s?)?(?:(\d+(?:\.\d+)?)\s?s[a-z]*)?$"
    parts, spoken = (text.str.extract_groups(form).struct.unnest() for form in (clock, words))
    parts = parts.select(pl.col(column.name).fill_null(column).cast(pl.Float64, strict=False) for column in spoken)
    total = pl.sum_horizontal(pl.nth(0) * 3600, pl.nth(1) * 60, pl.nth(2))
    return parts.select(pl.when(pl.any_horizontal(pl.all().is_not_null())).then(total)).to_series()
