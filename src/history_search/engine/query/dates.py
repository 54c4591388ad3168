"""Dates, months, ranges and times: read from a query in any notation, and found in a text in any other."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import date
from functools import cache
from itertools import product
from string import Template

from .. import alphabet
from .terms import Day, Needle, Period, Term, either, loose, matching_around

NOTATIONS = {
    "date": {
        "2026-03-14": r"(?<![0-9])$year[-./]$month[-./]$day(?![0-9])",
        "14.03.2026": r"$date_start$day[-./]$month[-./]$year(?![0-9])",
        "14.03.26": r"$date_start$day2[./]$month2[./]$year2$date_end",
        "3/14/2026": r"$date_start$month[-/]$day[-/]$year(?![0-9])",
        "3/14/26": r"$date_start$month/$day/$year2$date_end",
        "March 14th, 2026": r"(?<![$alnum])$month_name\.?[ -]{0,2}(?:the )?$day$ordinal(?![0-9a-z]|[:.][0-9])$any_year",
        "14 марта 2026": r"$date_start$day$ordinal[ ./-]{0,2}(?:of )?$month_name(?![a-zа-я])$any_year",
    },
    # These may be numbers as well, so a query that has one is not taken to name a day.
    "short date": {
        "20260314": r"(?<![0-9])$year$month2$day2(?![0-9])",
        "14.03": r"$date_start(?<![$$v])$day2[./]$month2$date_end(?!%)",
        "3/14": r"$date_start$month/$day2$date_end",
    },
    "month": {
        "March 2026": r"(?<![$alnum])$month_name(?![a-zа-я])$any_day$any_year",
        "2026-03": r"(?<![0-9])$year-$month2(?![0-9])",
        "03.2026": r"(?<![0-9])$month2[./]$year(?![0-9])",
    },
    "time": {
        "2:05 pm": r"$time_start$hour12$minutes12 ?$half\.?m(?![a-z])",
        "14:05:33": r"$time_start$hour:$minute$seconds(?![0-9])(?! ?$other_half\.?m(?![a-z]))",
    },
}
"""An example of each notation, and its regular expression for text in lower case.

A `$field` is filled in twice over: with a group, to read a value from the query, and with that value, to find it in
the text. So a notation that is added here works in both directions.
"""
_ORDINAL = "(?:st|nd|rd|th|-?(?:го|ого|е|ое))?"
_PARTS = {
    # Letters of other scripts are left out. Next to a number or a Latin name, they are an ending: 8080입니다.
    "alnum": "0-9a-zа-я",
    # No more digits, nor the rest of an address or a path: not 14.03 in 10.14.03.7.
    "date_start": r"(?<![0-9])(?<![0-9][./:])",
    "date_end": r"(?![0-9]|[./][0-9])",
    "ordinal": _ORDINAL,
    # Not the minutes and seconds of 10:14:05, nor the time zone of 14:05+03:00.
    "time_start": r"(?<![0-9+])(?<![0-9]\.)(?<![^0-9][0-9]:)(?<![^0-9][0-9]{2}:)(?<!:[0-9]{2}:[0-9]{2}-)",
}

_MONTHS = [
    names.split()
    for names in """
        january jan января январь январе янв, february feb февраля февраль феврале февр фев,
        march mar марта март марте мар, april apr апреля апрель апреле апр, may мая май мае,
        june jun июня июнь июне июн, july jul июля июль июле июл, august aug августа август августе авг,
        september sept sep сентября сентябрь сентябре сент сен, october oct октября октябрь октябре окт,
        november nov ноября ноябрь ноябре нояб ноя, december dec декабря декабрь декабре дек
    """.split(",")
]
_NOT_A_MONTH_ALONE = frozenset(
    """jan feb mar apr may jun jul aug sep sept oct nov dec
    янв фев февр мар апр июн июл авг сен сент окт ноя нояб дек""".split()
)
"""Without a day or a year, these are as often names or other words."""
_SHOWS_A_MONTH = re.compile(r"\b(?i:in|of|during|since|last|early|mid|late)[ -]\w+$|\w May$")  # in Jan, trip May
_MONTH_NUMBERS = {name: number for number, names in enumerate(_MONTHS, 1) for name in names}
_LEAP_YEAR = 2000
"""In which February 29 is a day too."""
_WHOLE_MONTH = 100
"""The last day of a period that was given in months: after any real day, and none that a query can name."""
_NEVER = "(?!)"
_YEAR = "(?:1[0-9]|20)[0-9]{2}"
_BEFORE_YEAR = r"\.?(?:,? +(?:of )?|[,/-])"  # Mar. 14, 2026 and 14/Mar/2026
_REACH = len("September the 14th")
"""From any part of a date, to its start and to the end of its day."""

# In a query, a date or a time is not a part of a name such as report-2026-03-14.pdf.
_ALONE_BEFORE = r"(?<![\w@/\\])(?<!\w[.-])"
_ALONE_AFTER = r"(?:(?:t|-)(?=[0-9]+[:.-][0-9])|(?![0-9a-z_]|[.@/\\-][0-9a-z]))"  # But 9:00-18:00 is two times.
_TIME_BEFORE, _TIME_AFTER = r"(?<![\w:]:)", r"(?!:\w)"  # Nor is a time in main.py:12:34 or in 00:11:22:33:44:55.
_YEAR_WORD = r"(?: ?г(?:ода|\.)?(?![а-я]))?"  # 2026 г.
_ZONE = r"(?:z|(?<=:[0-9]{2}:[0-9]{2})-[0-9]{2}:?[0-9]{2}|\+[0-9]{2}:?[0-9]{2})?"  # 14:05:33+03:00

_DATE_GROUPS = {
    "year": f"(?P<year>{_YEAR})",
    "year2": "(?P<year2>[0-9]{2})",
    "any_year": f"(?:{_BEFORE_YEAR}(?P<year>{_YEAR})(?![0-9]))?",
    "month": "(?P<month>[0-9]{1,2})",
    "month2": "(?P<month>[0-9]{2})",
    "month_name": f"(?P<month>{'|'.join(_MONTH_NUMBERS)})",
    "day": "(?P<day>[0-9]{1,2})",
    "day2": "(?P<day>[0-9]{2})",
    "any_day": "",
}
_SECONDS_GROUP = r"(?::(?P<seconds>[0-5][0-9](?:[.,][0-9]{1,9})?))?"
_TIME_GROUPS = {
    "hour": "(?P<hour>2[0-3]|[01]?[0-9])",
    "hour12": "(?P<hour>1[0-2]|0?[1-9])",
    "minute": "(?P<minute>[0-5][0-9])",
    "minutes12": f"(?:[:.](?P<minute>[0-5][0-9]){_SECONDS_GROUP})?",
    "seconds": _SECONDS_GROUP,
    "half": "(?P<half>[ap])",
    "other_half": _NEVER,
}


def split(text: str, word: Callable[[str], Term]) -> Iterator[str | Term]:
    """The terms for the dates and times of a query, and the text between them, in order.

    `word` makes the term for a month's name, which is looked for when no document holds the date.
    """
    while found := _first(text):
        start, stop = found[0].span("value")
        label = text[start:stop]
        yield text[:start]
        if "hour" in found[0].re.groupindex:
            yield _time(label, found[0])
        else:
            yield _date(label, tuple(dict.fromkeys(filter(None, map(_period, found)))), word)
        text = text[found[0].end() :]
    yield text


def short_date_needles(token: str) -> list[Needle]:
    """For 14.03 or 20260314, which may be a number or a date: the needles for that day."""
    if not re.fullmatch("[0-9]{1,2}[./][0-9]{2}|[0-9]{8}", token):
        return []
    readings = (re.fullmatch(pattern, token) for pattern in _patterns("short date", **_DATE_GROUPS))
    days = {_day(reading) for reading in readings if reading}
    # With two-digit years, version 10.11 would find version 10.11.12.
    return [needle for day in sorted(filter(_exists, days)) for needle in _date_needles(day, short_years=False)]


def _first(text: str) -> list[re.Match[str]]:
    """The readings of the first date or time, which are two for 03/04/2026."""
    lower = text.replace("İ", "i").lower()  # The one letter that would grow, and move the offsets.
    if not _may_hold_one(lower):
        return []
    readings = []
    for reader in _readers():
        valid = (found for found in reader.finditer(lower) if _is_valid(found, text))
        if reading := next(valid, None):
            readings.append(reading)
    first = min(readings, key=lambda reading: (reading.start(), -reading.end()), default=None)
    return [reading for reading in readings if first and reading.span() == first.span()]


def _is_valid(reading: re.Match[str], text: str) -> bool:
    if reading["value"] in _NOT_A_MONTH_ALONE:
        return _SHOWS_A_MONTH.search(text, 0, reading.end("value")) is not None
    return "hour" in reading.re.groupindex or _period(reading) is not None


def _may_hold_one(text: str) -> bool:
    """Spares most queries the time to compile the readers, which is that of a search."""
    if re.search(r"[0-9](?:[-./:][0-9]| ?[ap]\.?m)", text):  # 14.03, 14:05, 2 pm
        return True
    return any(word in _MONTH_NUMBERS for word in re.findall("[a-zа-я]+", text))


@cache
def _readers() -> list[re.Pattern[str]]:
    dates = [(pattern, _YEAR_WORD) for pattern in (*_patterns("date", "month", **_DATE_GROUPS), _range_pattern())]
    times = [(_TIME_BEFORE + pattern, _ZONE + _TIME_AFTER) for pattern in _patterns("time", **_TIME_GROUPS)]
    return [re.compile(f"{_ALONE_BEFORE}(?P<value>{value}){tail}{_ALONE_AFTER}") for value, tail in dates + times]


@cache
def _range_ends() -> list[str]:
    """One end may be a day alone, which takes its month from the other. "To 5 pm" is no day."""
    day = rf"(?:the )?{_DATE_GROUPS['day']}{_ORDINAL}(?![:.]?[0-9]| ?[ap]\.?m\b){_DATE_GROUPS['any_year']}"
    return [*_patterns("date", "month", **_DATE_GROUPS), day]


def _range_pattern() -> str:
    end = "(?:the )?" + re.sub(r"\?P<\w+>", "?:", either(*_range_ends()))
    joint = r"(?: ?- ?|\.\.| (?:to|through|until|till|по|до) |(?(between) (?:and|и) |(?!)))"
    return f"(?P<between>between |между )?(?P<first>{end}){_YEAR_WORD}{joint}(?P<last>{end})"


def _day(reading: re.Match[str]) -> Day:
    """With 0 for what was not written."""
    fields = reading.groupdict()
    year = int(fields.get("year") or 0)
    if fields.get("year2"):
        short = int(fields["year2"])
        year = short + (2000 if short < 69 else 1900)  # As strptime reads it.
    month = _MONTH_NUMBERS.get(fields.get("month", "")) or int(fields.get("month", 0))
    return Day(year, month, int(fields.get("day", 0)))


def _exists(day: Day) -> bool:
    try:
        date(day.year or _LEAP_YEAR, day.month, day.day)
    except ValueError:
        return False
    return True


def _period(reading: re.Match[str]) -> Period | None:
    if "first" not in reading.re.groupindex:
        day = _day(reading)
        return None if "day" in reading.re.groupindex and not day.day else _between(day, day)
    firsts, lasts = (
        [_day(end) for pattern in _range_ends() if (end := re.fullmatch(f"(?:the )?{pattern}", reading[name]))]
        for name in ("first", "last")
    )
    # Of the readings of 03/04/2026 - 03/09/2026, the one within a month.
    periods = filter(None, (_between(*ends) for ends in product(firsts, lasts)))
    return min(periods, key=lambda period: period.first.month != period.last.month, default=None)


def _between(first: Day, last: Day) -> Period | None:
    """Each end takes from the other the month and the year that it lacks. A month stands for all its days."""
    if bool(first.day) != bool(last.day):  # 14-Mar
        return None
    first = Day(first.year, first.month or last.month, first.day or 1)
    last = Day(last.year, last.month or first.month, last.day or _WHOLE_MONTH)
    new_years = int(first.month > last.month)  # December 28 to January 3, 2026
    if last.year and not first.year:
        first = first._replace(year=last.year - new_years)
    if first.year and not last.year:
        last = last._replace(year=first.year + new_years)
    if first > last and (first.year or not new_years):
        return None
    ends = (first, last._replace(day=1) if last.day == _WHOLE_MONTH else last)
    return Period(first, last) if all(map(_exists, ends)) else None


def _date(label: str, periods: tuple[Period, ...], word: Callable[[str], Term]) -> Term:
    """In a text, a range is found by either of its ends."""
    if label.isalpha():  # A month's name alone is also a word like any other.
        return replace(word(label), days=periods)
    ends = sorted({end for period in periods for end in period})
    if ends[-1].day == _WHOLE_MONTH:
        months = dict.fromkeys((end.year, end.month) for end in ends)
        needles = tuple(needle for month in months for needle in _month_needles(*month))
    else:
        needles = tuple(needle for end in ends for needle in _date_needles(end))
    names = [name for name in re.findall(r"[^\W\d]+", label) if name.lower() in _MONTH_NUMBERS]
    return Term(label, needles, pieces=tuple(map(word, dict.fromkeys(names))), days=periods)


def _any_year(year: str) -> str:
    """After a date in a text: that year, or none."""
    return either(f"{_BEFORE_YEAR}{year}(?![0-9])", f"(?!{_BEFORE_YEAR}{_YEAR}(?![0-9]))")


def _month_needles(wanted_year: int, wanted_month: int) -> list[Needle]:
    """The month's name, unless another year follows it, and the month in a date of digits."""
    year, month = str(wanted_year or _YEAR), f"{wanted_month:02}"
    names = _MONTHS[wanted_month - 1]
    beside_a_number = r"(?:(?<=[0-9] )|(?<=in )|(?=[a-zа-я]+\.?,? [0-9]))"
    patterns = _patterns(
        "month",
        year=year,
        month2=month,
        month_name=either(*(beside_a_number + name if name in _NOT_A_MONTH_ALONE else name for name in names)),
        any_day=rf"(?:\.? [0-9]{{1,2}}{_ORDINAL}(?![0-9]))?+",
        any_year=_any_year(year),
    )
    anchors = [f" {name[:3]}" for name in names]
    if wanted_year:
        anchors += [f"{year} {month}", f"{month} {year}"]
    confirm = matching_around(either(*patterns), 0)
    return [Needle(loose(alphabet.fold(anchor)), confirm) for anchor in dict.fromkeys(anchors)]


def _date_needles(wanted: Day, *, short_years: bool = True) -> list[Needle]:
    """A date without a year, in the query or in the text, is that day of any year."""
    year, month, day = wanted
    names = _MONTHS[month - 1]
    fields = {
        "year": str(year) if year else _YEAR,
        "month": _padded(month),
        "month2": f"{month:02}",
        "month_name": either(*names),
        "day": _padded(day),
        "day2": f"{day:02}",
    }
    fields["any_year"] = _any_year(fields["year"])
    if short_years:
        fields["year2"] = f"{year % 100:02}" if year else "[0-9]{2}"
    pattern = either(*_patterns("date", "short date", **fields))
    first_letters = "".join(name[0] for name in names)  # Ruling out the rest first is several times faster.
    confirm = matching_around(f"(?<![0-9])(?=[0-9{first_letters}]){pattern}", _REACH, hint=b"%d" % day)
    anchors = [f"{month} {day:02}", f"{month} {day}", f"{day} {month:02}", f"{day} {month}", f"{month:02}{day:02}"]
    anchors += [f"{before}{name[:3]}" for name in names for before in (" ", day)]
    return [Needle(loose(alphabet.fold(anchor)), confirm) for anchor in dict.fromkeys(anchors)]


def _time(label: str, reading: re.Match[str]) -> Term:
    """14:05 is also 2:05 pm. With no am or pm, 9:30 is either of them."""
    hour, minute, seconds = int(reading["hour"]), reading["minute"] or "00", reading["seconds"]
    half = reading.groupdict().get("half")
    if half:
        hour = hour % 12 + (12 if half == "p" else 0)
    hour12 = hour % 12 or 12
    fields = {"hour": _padded(hour), "hour12": _padded(hour12), "minute": minute, "seconds": _seconds(seconds)}
    if half == "p":
        fields["hour"] = either(str(hour), str(hour12))  # "At 2:05" may well be in the afternoon.
    if half or not 1 <= hour <= 12:
        fields["half"], fields["other_half"] = ("p", "a") if hour >= 12 else ("a", "p")
    else:
        fields["half"], fields["other_half"] = "[ap]", _NEVER
    fields["minutes12"] = f"[:.]{minute}{fields['seconds']}"
    anchors = [f"{hour} {minute}", f"{hour12} {minute}"]
    if minute == "00" and seconds in (None, "00"):
        fields["minutes12"] = f"(?:{fields['minutes12']})?"
        anchors += [f"{hour12}{space}{letter}" for space in ("", " ") for letter in "ap"]
    confirm = matching_around(either(*_patterns("time", **fields)), len("0"))
    return Term(label, tuple(Needle(anchor.encode(), confirm) for anchor in dict.fromkeys(anchors)))


def _seconds(seconds: str | None) -> str:
    if seconds is None:
        return "(?::[0-9]{2})?"
    if seconds == "00":
        return "(?::00|(?!:[0-9]))"
    return ":" + re.sub("[.,]", "[.,]", seconds)


def _padded(number: int) -> str:
    """With or without a leading zero."""
    return f"0?{number}" if number < 10 else str(number)


def _patterns(*kinds: str, **fields: str) -> list[str]:
    """Of the notations of these kinds, those that need no other fields."""
    templates = (Template(notation) for kind in kinds for notation in NOTATIONS[kind].values())
    known = _PARTS | fields
    return [template.substitute(known) for template in templates if set(template.get_identifiers()) <= known.keys()]
