"""Terms for numbers, amounts, quantities and phones. They match whole, however their digits were grouped."""

import re
from typing import NamedTuple

from ...limits import MAX_QUERY_WORDS
from .. import alphabet
from .terms import Confirm, Needle, Span, Term, Views, either, literal, loose, matching_around, matching_at

START = r"(?<![0-9a-zа-я])(?<![0-9]\.)"
"""Not the end of LH0456 or of 7.5."""
START_OR_V = r"(?:(?<![0-9a-zа-я])|(?<=[^0-9a-zа-я]v))(?<![0-9]\.)"
"""The same, but v2.4 holds 2.4."""
END = r"(?![a-zа-я]*+[0-9]|[a-f]{4,}+(?![a-z]))"
"""A unit or an ending may follow a number, as in 512mb and 1500рублей. The rest of a hash or a code may not."""

_NO_FRACTION = r"(?!\.0*[1-9]|[.,]0{3}|\.0+\.[0-9])"  # 417.00 is 417, but 417.5, 417.000 and 417.0.1 are not.
_NOT_A_LAST_GROUP = r"(?<![^0-9,][0-9],)(?<![^0-9,][0-9]{2},)"  # 500 is not in 1,500, but is a field of 1,2,500.
_NOT_A_FIRST_GROUP = r"(?!,[0-9]{3}(?![0-9]))"  # 1 is not in 1,500.
# In prose, between spaces, 7,5 holds neither 7 nor 5. In a row of a table or in f(7,5) it holds both.
_NOT_BEFORE_DECIMAL_COMMA = r"(?!(?<=[ \0])[0-9]+,(?!0+[ %])[0-9]{1,2}[ %])"
_NOT_AFTER_DECIMAL_COMMA = r"(?!(?:(?<=[ \0][0-9],)|(?<=[ \0][0-9]{2},))[0-9]{1,2}[ %])"
# Not after another country's code: +44 202…, +375 (29…
_NO_COUNTRY = "".join(rf"(?<!\+[0-9]{{{size}}}[ (-])(?<!\+[0-9]{{{size}}} \()" for size in (1, 2, 3))
_GAP = "[ ()_-]{0,3}"
"""What may stand between two digits of a long number."""

_LONG_DIGITS = 6
"""From this many on, digits are grouped in any way. Fewer would too often be neighbouring numbers: 20 23."""
_DOTTED_DIGITS = 7
"""With fewer, digits and dots are a version or an address."""
_MAX_GROUPED_DIGITS = 64
"""Longer than any account number. Trying every grouping takes time that grows as the square of this."""
HASH_DIGITS = 7
"""As git shortens them. From this many on, the start of a hash finds it."""
HASH = re.compile(f"(?=.*[a-fA-F])(?=.*[0-9])[0-9a-fA-F]{{{HASH_DIGITS},}}")  # 9f2c41a
_SHORT_UNIT = 2
"""Apart from its number, a unit this short is a whole word: 5m is not in "5 months", but 5min is in "5 minutes"."""

_AMOUNT = re.compile(
    r"""(?P<whole> [1-9][0-9]{0,2} (?P<mark>[ ,']) [0-9]{3} (?:(?P=mark)[0-9]{3})*       # 1,250,000
                 | [1-9][0-9]{0,2} (?: (?:\.[0-9]{3}){2} (?!\.) | (?:\.[0-9]{3})+ (?=,) )       # 1.250.000
                 | [0-9]{1,2} (?:,[0-9]{2})+ ,[0-9]{3}                                   # 12,50,000
                 | [0-9]+ )
        (?: [.,] (?P<fraction>[0-9]+) )?
        (?P<unit>[^\W\d_]+)?""",
    re.VERBOSE,
)
_GROUPS = re.compile("[0-9 ]+|[0-9]{4}-[0-9]{4}")  # 8080 9090 or 1914-1918: one number, or several.
# +7 (900) 555-01-42 or 900.555.0142, but not 2026-03 15 or 10.0.0.5.
_PHONE = re.compile(r"(?!.*\b(?:19|20)[0-9]{2}-[0-9]{2}\b)[0-9 ()+-]+|(?:\+[0-9]+[. ])?[0-9]{3}\.[0-9]{3}\.[0-9]{4}")
_COUNTRY = re.compile("[17]|2[07]|3[0-469]|4[013-9]|5[1-8]|6[0-6]|8[1246]|9[0-58]|[0-9]{3}")  # By ITU-T E.164.
_NATIONAL_DIGITS = range(7, 12)
_RUSSIAN_NUMBER = "[3-9][0-9]{9}"
_AMERICAN_NUMBER = "[2-9][0-9]{9}"
# 1920x1080 or 60x2,5см
_SIZE = re.compile(r"(?!0x)([0-9]+(?:[.,][0-9]+)?(?:[xх][0-9]+(?:[.,][0-9]+)?){1,2})[^\W\d_]{0,2}", re.IGNORECASE)

MONEY = re.compile(
    r"[$€£¥₽%]|(?<![^\W\d])(?:(?:usd|eur|gbp|rub|fees?|р)\b|dollar|euro|price|cost|total|amount|balance|paid"
    r"|руб|доллар|евро|цен[аеуы]|сто[ия]|сумм|итог|баланс)",
    re.IGNORECASE,
)
"""Near a number, it shows an amount, whose trailing zeros mean nothing."""
_BEFORE_VERSION = re.compile(r"(?i:(?:\bv|versions?|release|верси[а-я]+|релиз[а-я]*)\W{0,4}|[=~>]=|[@^~])$")
_AFTER_A_NAME = re.compile(r"(?:[A-Z]\w* |[a-z]-)$")  # Node 18.20, node-18.20
_LIKE_A_VERSION = re.compile(rb"[0-9](?:\.[0-3][0-9]*)?")  # 2, 1.1 and 3.20, but few programs reach 5.50.
_CONTEXT_BEFORE, _CONTEXT_AFTER = 24, 8


class _Phone(NamedTuple):
    """Patterns for its country's code and for a trunk prefix, and the digits that follow either."""

    country: str
    trunk: str
    national: str


def number(text: str, *, is_money: bool = False) -> Term | None:
    """The term for 417, 1,250.50, 512MB, 160x200 or a phone; None for anything else."""
    if size := _SIZE.fullmatch(text):
        return _size(text, size[1])
    groups = re.findall("[0-9]+", text)
    digits = "".join(groups)
    if len(digits) > _MAX_GROUPED_DIGITS:
        return Term(text, (_direct(digits, START + digits + END),)) if text == digits else None
    if text == digits:
        return _integer(text, digits, may_be_phone=True)
    if amount := _AMOUNT.fullmatch(text):
        return _amount(text, amount, groups, is_money)
    if _GROUPS.fullmatch(text):
        return _integer(text, digits, may_be_phone=True, pieces=_apart(groups))
    if _PHONE.fullmatch(text) and len(digits) >= _LONG_DIGITS:
        return _integer(text, digits, may_be_phone=True)
    return None


def _size(label: str, size: str) -> Term:
    sides = [re.split("[.,]", side) for side in re.split("[xх]", size.lower())]
    confirm = matching_at(START + " ?[xх*] ?".join(map("[.,]".join, sides)) + _NO_FRACTION + END)
    spellings = (times.join(map(" ".join, sides)) for times in ("x", " ", " x ", "   "))
    return Term(label, tuple(Needle(spelling.encode(), confirm) for spelling in spellings))


def _amount(label: str, amount: re.Match[str], groups: list[str], is_money: bool) -> Term:
    whole, fraction = re.sub("[^0-9]", "", amount["whole"]), amount["fraction"] or ""
    unit = alphabet.fold(amount["unit"] or "")
    if not fraction and not unit:
        may_be_several = " " in label and not any(group.startswith("0") for group in groups)  # 100 200
        return _integer(label, whole, pieces=_apart(groups) if may_be_several else ())
    start = START_OR_V if fraction else START
    if len(whole) <= 3:
        start += _NOT_A_LAST_GROUP if len(whole) == 3 else _NOT_AFTER_DECIMAL_COMMA
    start += _digits(whole)
    end = END
    if unit:
        unit_end = f"(?![0-9{alphabet.LETTER}])" if len(amount["unit"]) <= _SHORT_UNIT else ""
        end = either(literal(unit), f"[ '-]{literal(unit)}{unit_end}")
    significant = fraction.rstrip("0")
    # After a comma, three digits are thousands.
    with_any_zeros = _fraction(whole, f"(?!(?<=,)[0-9]{{3}}){significant}0*")
    if not significant:
        with_any_zeros = either(_fraction(whole, "00?"), "(?![.,]?[0-9])")
    confirm = matching_at(start + with_any_zeros + end)
    tails = [b" " + significant.encode() if significant else b""]
    if fraction:
        as_typed = matching_at(start + _fraction(whole, fraction) + end)
        confirm = _unless_a_version(as_typed, confirm, is_amount=is_money or not re.fullmatch(r"\d\d?\.\d+", label))
    else:
        tails = [loose(unit), b" " + loose(unit), b" 0"]
    needles = tuple(Needle(spelling + tail, confirm) for spelling in _spellings(whole) for tail in tails)
    is_list = re.fullmatch("[0-9]+,[0-9]{3,}", label)  # 8080,9090
    return Term(label, needles, pieces=_apart(groups) if is_list else ())


def _fraction(whole: str, digits: str) -> str:
    """After a point, or after a comma, but not as two fields of 1,7,5,2."""
    return either(rf"\.{digits}(?![0-9]|\.[0-9])", f"(?<!,{whole}),{digits}(?![0-9]|[.,][0-9])")


def _unless_a_version(as_typed: Confirm, with_any_zeros: Confirm, *, is_amount: bool) -> Confirm:
    """$49.90 is 49.9, but version 1.10 is not 1.1. `is_amount` is what the query shows; the text may show it too."""

    def confirm(views: Views, at: int) -> Span | None:
        if span := as_typed(views, at):
            return span
        if not (span := with_any_zeros(views, at)):
            return None
        text = views[None]
        before = alphabet.decode(text[max(at - _CONTEXT_BEFORE, 0) : at].rpartition(b"\0")[2])
        found, after = text[at : span[1]], alphabet.decode(text[span[1] : span[1] + _CONTEXT_AFTER].partition(b"\0")[0])
        if _BEFORE_VERSION.search(before):
            return None
        if is_amount or b"," in found or MONEY.search(before) or MONEY.search(after):
            return span
        return None if _LIKE_A_VERSION.fullmatch(found) or _AFTER_A_NAME.search(before) else span

    return confirm


def _integer(label: str, digits: str, *, may_be_phone: bool = False, pieces: tuple[Term, ...] = ()) -> Term:
    start, end = START + _NOT_BEFORE_DECIMAL_COMMA, _NO_FRACTION + END
    if len(digits) < 3:
        # One or two digits are in most numbers, so the needle has the start of a word too.
        pattern = start + _NOT_AFTER_DECIMAL_COMMA + digits + _NOT_A_FIRST_GROUP + end
        return Term(label, (Needle(b" " + digits.encode(), matching_at(pattern, 1)),), pieces=pieces)
    if len(digits) == 3:
        start += _NOT_A_LAST_GROUP
    confirm = matching_at(start + _digits(digits) + end)
    needles = [Needle(spelling, confirm) for spelling in _spellings(digits)]
    if len(digits) >= HASH_DIGITS:
        needles.append(_direct(digits, f"{START}{digits}[0-9]*[a-f][0-9a-f]*(?![a-z])"))
    if len(digits) >= _LONG_DIGITS:
        needles += _regrouped(digits, _phone(label, digits) if may_be_phone else None)
    return Term(label, tuple(needles), pieces=pieces)


def _apart(groups: list[str]) -> tuple[Term, ...]:
    return tuple(_integer(group, group) for group in list(dict.fromkeys(groups))[:MAX_QUERY_WORDS])


def _direct(digits: str, pattern: str) -> Needle:
    return Needle(digits.encode(), matching_at(pattern))


def _digits(digits: str) -> str:
    """The pattern for them: plain, or in the usual groups."""
    patterns = [digits]
    if len(digits) > 3:
        patterns += [_in_thousands(digits, mark) for mark in (",", " ", r"\.", "['_]")]
    if len(digits) > 5:
        patterns.append(f"(?<![0-9],){','.join(_lakhs(digits))}(?!,[0-9])")  # 12,50,000
    return either(*patterns)


def _in_thousands(digits: str, mark: str) -> str:
    """Not as a part of a longer number: 250,000 is not in 1,250,000 or in 250,000,000."""
    not_a_later_group = "".join(f"(?<![^+0-9][0-9]{{{size}}}{mark})" for size in (1, 2, 3))
    start = f"(?:(?![0-9]{{3}})|{not_a_later_group})(?=[0-9]+{mark})"
    return f"{start}{_thousands(digits)}(?!{mark}[0-9]{{3}}(?![0-9]))"


def _spellings(digits: str) -> list[bytes]:
    """What `_digits` matches, as the LOOSE view has it."""
    spellings = [digits, " ".join(_in_groups(digits, 3)), " ".join(_lakhs(digits))]
    return [spelling.encode() for spelling in dict.fromkeys(spellings)]


def _thousands(digits: str) -> str:
    return "[ ,.'_]".join(_in_groups(digits, 3))


def _lakhs(digits: str) -> list[str]:
    return [*_in_groups(digits[:-3], 2), digits[-3:]]


def _in_groups(digits: str, size: int) -> list[str]:
    """Counted from the end: 1, 250 and 000."""
    return [digits[max(stop - size, 0) : stop] for stop in reversed(range(len(digits), 0, -size))]


def _regrouped(digits: str, phone: _Phone | None) -> list[Needle]:
    """Needles for a long number in any groups, and for a phone with any prefix. They look for its last digits."""
    not_in_thousands = f"(?!{_thousands(digits)})"
    patterns = [not_in_thousands + _GAP.join(digits)]  # 125-00-00
    if len(digits) >= _DOTTED_DIGITS:
        patterns.append(not_in_thousands + r"(?=[0-9]+\.[0-9]+\.)" + r"\.?".join(digits))  # 900.555.0142
    shared = digits
    if phone:
        shared = phone.national
        international = rf"(?:\+|00){phone.country}{_GAP}(?:\(0\) ?)?"  # +44 (0)20…
        domestic = f"{_NO_COUNTRY}(?:{phone.trunk}{_GAP})?"  # 8 (900)… or 900…
        national = f"(?!{_thousands(shared)}(?<![0-9]{{4}}))" + r"[ ().-]{0,3}".join(shared)
        patterns.append(either(international, domestic) + national)
    pattern = START + either(*patterns) + _NO_FRACTION + END
    confirm = matching_around(pattern, 4 * len(digits) + len("+999 (0) "), hint=shared.encode())
    return [Needle(f"{digits[-3]}{gap}{digits[-2:]}".encode(), confirm) for gap in ("", " ", "   ")]


def _phone(label: str, digits: str) -> _Phone | None:
    """None if the digits can be no phone."""
    if label.lstrip("(").startswith(("+", "00")):
        international = digits.removeprefix("00")
    elif re.fullmatch(f"[78]{_RUSSIAN_NUMBER}", digits) or (len(digits) == 11 and re.match(r"[78][ (-]", label)):
        international = "7" + digits[1:]
    elif re.fullmatch(f"1{_AMERICAN_NUMBER}", digits):
        international = digits
    else:
        return _phone_without_country(digits)
    country = _COUNTRY.match(international)
    assert country
    national = international[country.end() :]
    if "(0)" in label:
        national = national.removeprefix("0")
    trunk = {"1": "1", "7": "[78]", "375": f"8{_GAP}0"}.get(country[0], "0")
    return _Phone(country[0], trunk, national) if len(national) in _NATIONAL_DIGITS else None


def _phone_without_country(digits: str) -> _Phone | None:
    """020 7946 0958 or 202-555-0143. With fewer than nine digits, it is a local number or no phone at all."""
    national = digits.removeprefix("0")
    if len(digits) < 9 or len(national) not in _NATIONAL_DIGITS:
        return None
    trunks = ["0"]
    if re.fullmatch(_RUSSIAN_NUMBER, digits):
        trunks.append("[78]")
    if re.fullmatch(_AMERICAN_NUMBER, digits):
        trunks.append("1")
    return _Phone(either(_COUNTRY.pattern), either(*trunks), national)
