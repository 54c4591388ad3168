"""The ways to write one value.

For each kind of value, the table has an example of each notation and its regular expression, for text in lower case.
A `$field` is filled in twice over: with a group, to read a value from the query, and with that value, to find it in
the text. So a notation that is added here works in both directions.
"""

import re
from string import Template

from .. import alphabet

GAP = "[ ()_-]{0,3}"
"""What may stand between two digits of a long number."""
ORDINAL = "(?:st|nd|rd|th|-?(?:го|ого|е|ое))?"

_PARTS = {
    # Letters of other scripts are left out. Next to a number or a Latin name, they are an ending: 8080입니다.
    "alnum": "0-9a-zа-я",
    # No more digits, nor the rest of an address or a path: not 14.03 in 10.14.03.7.
    "date_start": r"(?<![0-9])(?<![0-9][./:])",
    "date_end": r"(?![0-9]|[./][0-9])",
    "ordinal": ORDINAL,
    # Not the minutes and seconds of 10:14:05, nor the time zone of 14:05+03:00.
    "time_start": r"(?<![0-9+])(?<![0-9]\.)(?<![^0-9][0-9]:)(?<![^0-9][0-9]{2}:)(?<!:[0-9]{2}:[0-9]{2}-)",
    "gap": GAP,
    # Not after another country's code: +44 202…, +375 (29…
    "no_country": "".join(rf"(?<!\+[0-9]{{{size}}}[ (-])(?<!\+[0-9]{{{size}}} \()" for size in (1, 2, 3)),
}


def _thousands(mark: str) -> str:
    """Not a part of a longer number: 250,000 is not in 1,250,000 or in 250,000,000."""
    not_a_later_group = rf"(?<![^+0-9][0-9]{mark})(?<![^+0-9][0-9]{{2}}{mark})(?<![^+0-9][0-9]{{3}}{mark})"
    return rf"(?:(?![0-9]{{3}})|{not_a_later_group})(?=[0-9]+{mark})$thousands(?!{mark}[0-9]{{3}}(?![0-9]))"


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
    "digits": {
        "1250000": r"$digits",
        "1,250,000": _thousands(","),
        "1 250 000": _thousands(" "),
        "1.250.000": _thousands(r"\."),
        "1'250'000": _thousands("['_]"),
        "12,50,000": r"(?<![0-9],)$lakhs(?!,[0-9])",
    },
    "long digits": {
        "125-00-00": r"(?!$thousands)$gapped",
        "900.555.0142": r"(?!$thousands)(?=[0-9]+\.[0-9]+\.)$dotted",
    },
    "fraction": {
        "7.5": r"\.$fraction(?![0-9]|\.[0-9])",
        # Not two fields of 1,7,5,2.
        "7,5": r"(?<!,$digits),$fraction(?![0-9]|[.,][0-9])",
    },
    "unit": {
        "512MB": r"$unit",
        "512 MB": r"[ '-]$unit$unit_end",
    },
    "phone": {
        "+7 900 555-01-42": r"(?:\+|00)$country$gap(?:\(0\) ?)?$national",
        "8 (900) 555-01-42": r"$no_country$trunk$gap$national",
        "900 555-01-42": r"$no_country$national",
    },
}

_LOOK_ALIKE = re.compile(
    rf"\\x..|\\.|([{''.join(alphabet.TWINS)}])", re.DOTALL
)  # A letter, but not the x or the a of \xea.


def patterns(kind: str, **fields: str) -> list[str]:
    """Of the notations of a kind, those that need no other fields."""
    templates = map(Template, NOTATIONS[kind].values())
    known = _PARTS | fields
    return [template.substitute(known) for template in templates if set(template.get_identifiers()) <= known.keys()]


def any_of(kind: str, **fields: str) -> str:
    return either(*patterns(kind, **fields))


def either(*alternatives: str) -> str:
    return f"(?:{'|'.join(alternatives)})"


def literal(folded: bytes) -> str:
    """A pattern for these bytes, in which a Latin letter and its Russian look-alike are the same: 1C and 1С."""
    return _LOOK_ALIKE.sub(
        lambda found: f"[{found[1]}{alphabet.TWINS[found[1]]}]" if found[1] else found[0], alphabet.escape(folded)
    )
