"""Read one cell as a number or a date.

Each can be written in two conventions: decimal point or comma, and day or month first. A cell therefore has a pair
of readings, NaN under a convention that it does not fit. A missing cell is NaN under both; an unreadable one is None.
"""

import math
import re
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from hedgerow.encoding.cells import PLACEHOLDERS, cell_text, is_null
from hedgerow.encoding.values import is_from

Pair: TypeAlias = tuple[float, float]

MISSING: Pair = (math.nan, math.nan)
SECONDS_PER_DAY = 86_400

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_WORDS = {"true": 1.0, "false": 0.0} | {
    sign + word: float(sign + word) for sign in ("", "+", "-") for word in ("inf", "infinity")
}
_SYMBOLS = str.maketrans({"\N{MINUS SIGN}": "-", "\N{RIGHT SINGLE QUOTATION MARK}": "'"})
_CURRENCY_CODES = (
    "usd|eur|gbp|jpy|cny|rmb|chf|cad|aud|nzd|hkd|sgd|twd|krw|inr|pkr|bdt|lkr|idr|myr|thb|php|vnd|sek|nok|dkk|isk|pln|czk"
    "|huf|ron|bgn|rub|uah|kzt|try|ils|aed|sar|qar|kwd|egp|zar|ngn|kes|ghs|brl|mxn|ars|clp|cop|kr\\.?|rs\\.?|rp|zł|kč"
)
# The range is Unicode's block of currency signs. Dollars may have their country in front, as in R$ and US$.
_UNIT = rf"(?:[a-z]{{0,3}}\$|[£¥฿円元\uffe5\u20a0-\u20c0]|{_CURRENCY_CODES})"
_CURRENCY = re.compile(rf"^([-+(]?) ?{_UNIT} ?| ?{_UNIT}(?=\)?$)")
_NEGATIVE = re.compile(r"\((.+)\)|(.+)-")
_CLOCK = r"(\d{1,6}):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?(?: ?([ap])m)?"
# A time of day, or a duration as pandas and Python write it.
_DURATION = re.compile(rf"(?=.)(?:(-?\d+) days?(?:,? \+?|$))?(?:{_CLOCK})?")
_ISO_DURATION = re.compile(r"p(?=.*\d[dhms]$)(?:(\d+)d)?(?:t(?:(\d+)h)?(?:(\d+)m)?(?:(\d+(?:\.\d+)?)s)?)?")
# Hours ahead of UTC. CST, IST and BST are left out, because each names several zones.
_ZONES = {"est": -5, "edt": -4, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7, "wet": 0, "west": 1, "cet": 1}
_ZONES |= {"cest": 2, "eet": 2, "eest": 3, "msk": 3, "sgt": 8, "hkt": 8, "jst": 9, "kst": 9, "aest": 10, "aedt": 11}
_DATE = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?(\. |[-/. ])(\d{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?(?:[.,] |[-/. ])(\d{1,4})"
    rf"(?:(?:,? |t){_CLOCK} ?(?:({'|'.join(_ZONES)})|(?:z|utc|gmt)?(?:([-+]\d\d?):?(\d\d)?)?))?"
)
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:cut]: month for month, name in enumerate(_MONTH_NAMES.split(), 1) for cut in (3, 4, 9)}
_MONTH, _YEAR = f"({'|'.join(_MONTHS)})", r"((?:19|20)\d\d)"
# Forms that become one that ``_DATE`` knows: SAS's 11Jun2024:14:54, and months, which stand for their first day.
_RESPELLINGS = [
    (re.compile(rf"^(\d\d?){_MONTH}(\d{{4}}|\d\d)(?:[: ]|$)"), r"\1 \2 \3 "),
    (re.compile(rf"^{_YEAR}[-/m](\d\d|{_MONTH})$"), r"\1-\2-1"),
    (re.compile(rf"^(\d\d?)[-/]{_YEAR}$"), r"\2-\1-1"),
    (re.compile(rf"^{_MONTH}(?:[-/ ]?{_YEAR}|-(\d\d))$"), r"1 \1 \2\3"),
]


def _number_pattern(mark: str, thousands: str) -> re.Pattern[str]:
    # The middle groups may have two digits, as in India: 12,34,567.
    grouped = rf"[1-9]\d{{0,2}}(?P<gap>[{thousands} '])(?:(?:\d{{3}}(?P=gap))*|(?:\d\d(?P=gap))*)\d{{3}}"
    return re.compile(rf"[-+]?(?:(?:\d+|{grouped})(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[-+]?\d+)?", re.ASCII)


_POINT, _COMMA = _number_pattern(".", ","), _number_pattern(",", ".")
_POINT_TO_PLAIN, _COMMA_TO_PLAIN = str.maketrans("", "", ", '"), str.maketrans(",", ".", ". '")


def read_number(cell: Any) -> Pair | None:
    """The cell's value with a decimal point and with a decimal comma. Durations and times of day are seconds."""
    if isinstance(cell, str | bytes | time):
        return _number_in_text(cell_text(cell).lower())
    if is_null(cell):
        return MISSING
    if isinstance(cell, np.timedelta64):
        cell = cell.astype("timedelta64[us]").item()
    if isinstance(cell, timedelta):
        cell = (cell // _MICROSECOND) / 1e6
    return (float(cell), float(cell)) if isinstance(cell, Real | Decimal | np.bool_) else None


def _number_in_text(text: str) -> Pair | None:
    if text in PLACEHOLDERS:
        return MISSING
    if text in _WORDS:
        return _WORDS[text], _WORDS[text]
    if duration := _DURATION.fullmatch(text):
        days, hour, *clock = duration.groups()
        return (int(days or 0) * SECONDS_PER_DAY + (_clock_microseconds(hour, *clock) / 1e6 if hour else 0.0),) * 2
    if duration := _ISO_DURATION.fullmatch(text):
        units = zip(duration.groups("0"), (SECONDS_PER_DAY, 3600, 60, 1), strict=True)
        return (sum(float(count) * seconds for count, seconds in units),) * 2
    text, is_money = _CURRENCY.subn(r"\1", text.translate(_SYMBOLS))
    if is_money and text in ("-", "\N{EN DASH}"):  # Excel's accounting format writes zero so.
        return 0.0, 0.0
    if negative := _NEGATIVE.fullmatch(text):
        text = "-" + (negative[1] or negative[2])
    if text.endswith("%"):
        # Shifting the exponent makes 7% exactly the float 0.07, which dividing would not.
        text = text[:-1].rstrip() + "e-2"
    return _either(
        float(text.translate(_POINT_TO_PLAIN)) if _POINT.fullmatch(text) else math.nan,
        float(text.translate(_COMMA_TO_PLAIN)) if _COMMA.fullmatch(text) else math.nan,
    )


def read_date(cell: Any) -> Pair | None:
    """Seconds since 1970 with the day first and with the month first. A time with a zone is taken to UTC."""
    if is_null(cell):
        return MISSING
    if is_from("pandas", cell, "Period"):
        cell = cell.start_time
    if isinstance(cell, datetime):
        return (_epoch_microseconds(cell) / 1e6,) * 2
    if not isinstance(cell, str | bytes | date | np.datetime64):
        return None
    text = cell_text(cell).lower()
    if text in PLACEHOLDERS:
        return MISSING
    found = _DATE.fullmatch(text)
    for pattern, respelt in _RESPELLINGS:
        found = found or (_DATE.fullmatch(pattern.sub(respelt, text).rstrip()) if pattern.match(text) else None)
    return _date_in_parts(*found.groups()) if found else None


def _date_in_parts(first: str, gap: str, second: str, last: str, *clock: Any) -> Pair | None:
    hour, minute, seconds, half, zone, zone_hours, zone_minutes = clock
    shift = _clock_microseconds(hour, minute, seconds, half) if hour else 0
    if shift > SECONDS_PER_DAY * 10**6:
        return None
    if zone:
        shift -= _ZONES[zone] * 3600 * 10**6
    if zone_hours:
        shift -= (int(zone_hours) * 60 + int(zone_hours[0] + (zone_minutes or "0"))) * 60 * 10**6
    if len(first) == 4 and first.isdigit():
        return _either(*(_moment(first, second, last, shift),) * 2)
    if len(last) not in (2, 4):
        return None
    day_first, month_first = _moment(last, second, first, shift), _moment(last, first, second, shift)
    if second in _MONTHS:
        return _either(day_first, day_first)
    if first in _MONTHS:
        return _either(month_first, month_first)
    if gap == " " or (gap == "." and len(first + second + last) < 6):
        return None  # A list of numbers, or a version such as 1.2.10.
    if gap.startswith(".") and not math.isnan(day_first):
        return day_first, day_first  # Countries that write dots put the day first.
    return _either(day_first, month_first)


def _moment(year: str, month: str, day: str, microseconds: int) -> float:
    # Two-digit years follow POSIX: 69 is 1969 and 68 is 2068.
    century = 0 if len(year) == 4 else 1900 if int(year) >= 69 else 2000
    try:
        midnight = datetime(century + int(year), _MONTHS.get(month) or int(month), int(day))
    except ValueError:
        return math.nan
    return (_epoch_microseconds(midnight) + microseconds) / 1e6


def _epoch_microseconds(moment: datetime) -> int:
    return ((moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - _EPOCH) // _MICROSECOND


def _clock_microseconds(hour: str, minute: str, seconds: str | None, half: str | None) -> int:
    hours = int(hour) % 12 + 12 * (half == "p") if half else int(hour)
    whole, _, fraction = (seconds or "0").partition(".")
    return (hours * 3600 + int(minute) * 60 + int(whole)) * 10**6 + int(fraction[:6].ljust(6, "0"))


def _either(first: float, second: float) -> Pair | None:
    return None if math.isnan(first) and math.isnan(second) else (first, second)
