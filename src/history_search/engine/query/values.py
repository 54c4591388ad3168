"""Terms for values that must match whole: numbers, addresses, versions, paths and file names."""

import re

from ...limits import MAX_QUERY_WORDS
from .. import alphabet
from .terms import LETTER, Needle, Term, confirmed_by

_ALNUM = rb"0-9" + LETTER
_UNIT = rb"(?![%b]{4}|[%b]{0,3}[0-9])" % (LETTER, LETTER)
"""What may follow a number: 5th and 512mb hold one, a hash doesn't."""
_GROUPED_BY_THOUSANDS = re.compile(rb"\d{1,3}([ ,.'_])\d{3}(?:\1\d{3})*")
_ANY_GROUPING_DIGITS = 6
_MOST_GROUPED_DIGITS = 64
"""Longer than any account number. Trying every grouping takes time that grows as the square of this."""
_WHOLE = re.compile(r"[.@]|^/|[/\\].*[/\\]|\d[:/]\d|[+#]$|^\d[\d-]+$")
_AMOUNT = re.compile(
    r"(?P<units>\d{1,3}(?P<mark>[ ,'])\d{3}(?:(?P=mark)\d{3})*|\d{1,3}(?:\.\d{3}){2}|\d{4,}|\d{1,3}(?:\.\d{3})?(?=,))"
    r"(?:[.,](?P<cents>\d\d?))?"
)
_PHONE = rf"(?!.*\b\d{{4}}-\d\d\b|\d\d?-\d\d?-\d{{4}})(?=(?:\D*\d){{{_ANY_GROUPING_DIGITS}}})[0-9 ()+-]+"


def whole(text: str) -> Term | None:
    """The term for an address, a version, a date, a path or a file name; None for anything else."""
    if re.search("[, (]", text) or not _WHOLE.search(text):
        return None
    # With no such path or host:port in the chat, the file or the host alone is worth showing.
    parts = re.split(r"[/\\]", text)[-1:] if re.search(r"[/\\]", text) else text.split(":")
    pieces = tuple(filter(None, (whole(part) for part in parts if part != text and "." in part)))
    folded = alphabet.fold(text)
    if re.fullmatch(r"[vV]?\d+(?:[.:,/-]\d+)+", text):
        folded = folded.lstrip(b"v")
        before = rb"(?:(?<![%b])|(?<=[^%b]v))(?<![0-9]\.)" % (_ALNUM, _ALNUM)
        after = rb"(?!\.[0-9])(?:%b|(?=t[0-9]{2}:))" % (_UNIT if folded.count(b".") < 2 else rb"(?![%b])" % _ALNUM)
    elif re.search(r"^(?:self|this)\.|\.(?:[A-Z]\w*[a-z]\w*|\w*_\w*|[a-z]+[A-Z]\w*)$", text) and "/" not in text:
        # A dotted name in code, which may be a part of a longer one.
        before, after = rb"(?<![%b_])" % _ALNUM, rb"(?![%b_])" % _ALNUM
    else:
        before = rb"(?<![%b_])(?<![%b][.+-])" % (_ALNUM, _ALNUM) if text[0].isalnum() or text[0] == "_" else b""
        if text[0] == ".":
            before = rb"(?<!\.)"
        # report.pdf.bak is another file, but os.path.join( still holds os.path.
        after = rb"(?![%b_]|-[%b]|\.[%b_]++(?!\())" % (_ALNUM, _ALNUM, _ALNUM)
        if text[-1] in "+#":
            before, after = rb"(?<![%b])" % _ALNUM, rb"(?![+#])"
    return Term(
        text, (Needle(folded, alphabet.PLAIN, confirmed_by(before + re.escape(folded) + after)),), pieces=pieces
    )


def number(text: str) -> Term | None:
    """The term for a number, an amount or a phone, however it was grouped; None for anything else."""
    groups = re.findall("[0-9]+", text)
    if re.fullmatch("[0-9]+", text):
        return _number(text, text)
    if not re.fullmatch(r"[0-9 ()+.,'-]+", text) or sum(map(len, groups)) > _MOST_GROUPED_DIGITS:
        return None
    # Digits with only spaces or commas between them may be several numbers, and two years a range.
    if amount := _AMOUNT.fullmatch(text):
        may_be_several = " " in text and not amount["cents"] and not any(group[0] == "0" for group in groups)
        digits = re.sub(r"\D", "", amount["units"])
        return _number(text, digits, amount["cents"] or "", _apart(groups) if may_be_several or len(digits) < 4 else ())
    if re.fullmatch(r"[0-9 ]+|\d{4}-\d{4}", text):
        return _number(text, "".join(groups), pieces=_apart(groups))
    return _number(text, "".join(groups)) if re.fullmatch(_PHONE, text) else None


def _apart(groups: list[str]) -> tuple[Term, ...]:
    return tuple(_number(group, group) for group in list(dict.fromkeys(groups))[:MAX_QUERY_WORDS])


def _number(label: str, digits: str, cents: str = "", pieces: tuple[Term, ...] = ()) -> Term:
    plain = alphabet.fold(digits)
    before = rb"(?<![%b])(?<![0-9]\.)" % _ALNUM
    after = rb"[.,]%b(?![0-9]|\.[0-9])" % cents.encode() if cents else rb"(?!\.0*[1-9]|\.0{3}|\.0+\.[0-9])" + _UNIT
    if len(plain) == 3:
        before += rb"(?<![^0-9,][0-9],)(?<![^0-9,][0-9]{2},)"  # Not the end of 1,500, but a field of 1,2,500.
    elif len(plain) < 3:
        after += rb"(?!,[0-9]{3}(?![0-9]))"
    needles = [Needle(plain, alphabet.PLAIN, confirmed_by(before + plain + after))]
    if len(plain) >= 7 and not cents:
        needles.append(Needle(b" " + plain, confirm=confirmed_by(rb" (%b[0-9]*[a-f][0-9a-f]*) " % plain)))  # A hash.
    if 3 < len(plain) <= _MOST_GROUPED_DIGITS:
        needles.append(_grouped(plain, before, after))
    return Term(label, tuple(needles), pieces=pieces)


def _grouped(digits: bytes, before: bytes, after: bytes) -> Needle:
    if len(digits) < _ANY_GROUPING_DIGITS:
        end, body = digits[-3:], rb"%b[ ,.'_]%b" % (digits[:-3], digits[-3:])
    else:
        end, body = digits[-2:], rb"[ ,.'_()-]{0,3}".join(bytes([digit]) for digit in digits[:-1]) + digits[-1:]
    pattern = re.compile(rb"%b(%b)%b" % (before, body, after))
    reach = 4 * len(digits)

    def confirm(view: bytes, at: int) -> tuple[int, int] | None:
        stop = at + len(end)
        match = pattern.search(view, max(at - reach, 0), stop + 16)
        while match and match.end(1) < stop:
            match = pattern.search(view, match.start() + 1, stop + 16)
        if not match or match.end(1) != stop or match[1] == digits:
            return None
        start = match.start()
        if thousands := _GROUPED_BY_THOUSANDS.fullmatch(match[1]):
            mark = re.escape(thousands[1])
            longer = re.compile(rb"%b[0-9]{3}(?![0-9])" % mark).match(view, stop) or (
                match[1][:3].isdigit()
                and re.search(rb"(?<![+0-9])[0-9]{1,3}%b$" % mark, view[max(start - 5, 0) : start])
            )
            return None if longer else match.span()
        # 12500.00 is not 1250000, nor is a list; 555.010.4242 is a phone.
        return None if b", " in match[1] or re.search(rb"^[^.]*\.[^.]*$|,[0-9]{2}$", match[1]) else match.span()

    return Needle(end, alphabet.PLAIN, confirm)
