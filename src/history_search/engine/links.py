"""Percent-encoded links, read as a browser's address bar shows them."""

import re
from collections.abc import Iterable, Iterator
from urllib.parse import unquote

# From where a link shows itself to its end. A percent sign elsewhere is left alone: LIKE '%2024%', printf("%2d").
_LINK = re.compile(
    r"""(?: [/?] [^\s"'<>%/?]*+ %           # /wiki/Annual%20leave
          | % [C-F][0-9A-F] % [89AB]        # %D0%9E, a letter outside ASCII
          | %20 [a-z]{2}                    # annual%20leave.pdf
        ) [^\s"'<>]*+""",
    re.VERBOSE | re.IGNORECASE,
)
_ESCAPED_CHARACTER = re.compile(
    r"""% (?: [2-7][0-9A-F]                               # %20
            | [CD][0-9A-F] %[89AB][0-9A-F]                # %D0%9E
            | E[0-9A-F] (?: %[89AB][0-9A-F] ){2}          # %E5%8F%91
            | F[0-4] (?: %[89AB][0-9A-F] ){3}             # %F0%9F%9A%80
          )""",
    re.VERBOSE | re.IGNORECASE,
)
_ANY_ESCAPE = re.compile("%[2-7C-Fc-f][0-9A-Fa-f]")


def decode(text: str) -> str:
    if not _has_escapes(text):
        return text
    return _LINK.sub(lambda link: _ESCAPED_CHARACTER.sub(_character, link[0]), text)


def original_offsets(text: str, offsets: Iterable[int]) -> dict[int, int]:
    """For offsets into `decode(text)`, the offsets into the text."""
    pending = escapes(text)
    escape = next(pending, None)
    shift = 0
    found = {}
    for offset in sorted(offsets):
        while escape and escape.start() < offset + shift:
            shift += len(escape[0]) - 1
            escape = next(pending, None)
        found[offset] = offset + shift
    return found


def _has_escapes(text: str) -> bool:
    return "%" in text and _ANY_ESCAPE.search(text) is not None


def escapes(text: str) -> Iterator[re.Match[str]]:
    if _has_escapes(text):
        for link in _LINK.finditer(text):
            yield from _ESCAPED_CHARACTER.finditer(text, *link.span())


def _character(escape: re.Match[str]) -> str:
    """Always one character, also for bytes that are not UTF-8."""
    return unquote(escape[0])[0]
