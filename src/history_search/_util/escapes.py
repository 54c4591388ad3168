r"""What a program or a markup puts between a reader and the words: \n in a repr, &nbsp;, **bold**, %20.

A search reads the text without all of it. A quote keeps what is ASCII as it was written, since in code it is meant.
"""

import html
import re
from collections.abc import Iterable, Iterator
from typing import TypeAlias
from urllib.parse import unquote

from .threads import check_cancelled

_Edit: TypeAlias = tuple[int, int, str]
"""The start and stop of an escape, and what it stands for."""

_BACKSLASHED = re.compile(
    r"""\\ (?: (?P<colour> (?:x1b|033|u001b) \[ [0-9;]* [A-Za-z] )
             | (?P<bytes> x[c-f][0-9a-f] (?:\\x[89ab][0-9a-f]){1,3} | 3[0-7]{2} (?:\\2[0-7]{2}){1,3} )   # UTF-8
             | (?P<code> (?-i: ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2} | U000[0-9a-fA-F]{5} )
                       | u[0-9a-f]{4} | x[01a-f][0-9a-f] )          # Not the folders x64 and x86.
             | (?P<blank> (?-i:[nrt]) )
             | [!-/:-@\[-`{-~]                                      # Markdown's my\_file, and a repr's \\ and \'
           )""",
    re.VERBOSE | re.IGNORECASE,
)
_PATH = re.compile(
    r"""  (?<!\\) \\ (?! [nrt] | x[0-9a-fA-F]{2} | u(?![1-9][0-9]{4})[0-9a-fA-F]{4} | U000 ) [^\W\d_]
        | \\__                                                                      # src\__init__.py
        | (?<![^\s'"`(\[=:]) (?: [C-Zc-e]: | \.\.? ) \\ (?! \\ | [nrt](?![a-z]) )       # C:\new, ..\new
    """,
    re.VERBOSE,
)
r"""A backslash that can be no escape, as in src\billing. Then none on its line is."""
_PRINTED = re.compile(
    r"""  \\[nrt](?![a-z_])                                 # \nTotal, \t7315, \r\n
        | (?: [.,:;!?\ ] | \w\.[a-z]{2,4} ) \\[nrt]         # No folder's name ends so.
        | \\n (?: [^\\\ ]*+\ [^\\]*+ | [^\\]*+\\n[^\\]*+ ) \\n
        | (?<!\w) b? (?! ['"] [\w.\\-]+ \.[a-z]\w{0,4} ['"] )
          (?: '[^']* | "[^"]* ) \\[nrt]                     # Inside a string, unless it is a path: 'docs\notes.txt'.
    """,
    re.VERBOSE,
)
r"""What tells a line with printed line breaks and tabs from one with src\tests."""

_ENTITY = re.compile(r"&(?:[a-zA-Z][a-zA-Z0-9]{1,30}|#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6});")

# Chats are full of bold headings, which hide nothing. Only a line where a star may split a value is read.
_STAR_IN_A_VALUE = re.compile(
    r"""\* (?: [0-9](?!\.\ ) | (?<=[0-9]\*)                     # **512** MB, but not **1. Title**
             | \*\ [0-9] | [.@/-]\w                             # **March** 14, **report**.pdf
             | \*\w (?<![\n(]\*\*\w) (?: (?<!\ \*\*\w) | (?<=[0-9]\ \*\*\w) \w*+\* )    # **Pay**ment, 14 **March**
           )""",
    re.VERBOSE,
)
_STARS = re.compile(
    r"""\* (?: (?P<inside_word> (?<=[^\W_]\*) ) \* | (?<![^\W_]\*) (?<![*)\]]\*) \*{0,2}+ )
        (?P<text> [^\s*] [^*\n]{0,200}+ ) (?<!\s)
        \*{1,3}+ (?![0-9(]) (?(inside_word) (?![\w-]) )     # Not 2**10 + x**n.
    """,
    re.VERBOSE,
)
# _report.pdf_, but not __init__ or _config.yml.
_UNDERSCORES = re.compile(
    r"_(?<![\w./\\]_)_{0,2}+(?![^\W\d]\w*_\b)(?P<text>[^\s_](?:[^_\n]|_(?=[^\W_])(?<!\s_)){0,200}+)(?<!\s)_{1,3}+(?!\w)"
)

# From where a link shows itself to its end. A percent sign elsewhere is left alone: LIKE '%2024%', printf("%2d").
_LINK = re.compile(
    r"""(?: [/?] [^\s"'<>%/?]*+ %           # /wiki/Annual%20leave
          | % [C-F][0-9A-F] % [89AB]        # %D0%9E, a letter outside ASCII
          | %20 [a-z]{2}                    # annual%20leave.pdf
        ) [^\s"'<>]*+""",
    re.VERBOSE | re.IGNORECASE,
)
_PERCENT_ENCODED = re.compile(
    r"""% (?: [2-7][0-9A-F]                               # %20
            | [CD][0-9A-F] %[89AB][0-9A-F]                # %D0%9E
            | E[0-9A-F] (?: %[89AB][0-9A-F] ){2}          # %E5%8F%91
            | F[0-4] (?: %[89AB][0-9A-F] ){3}             # %F0%9F%9A%80
          )""",
    re.VERBOSE | re.IGNORECASE,
)


def decode(text: str, *, links: bool = True) -> str:
    for sign, pattern, find in _STEPS:
        if sign in text and pattern.search(text) and (links or find is not in_links):
            text = _edited(text, find(text))
    return text


def decode_letters(text: str) -> str:
    r"""Only the escapes for characters outside ASCII, which nobody can read: \321\201 or &#1078;."""
    for find in (_backslashed, _entities):
        text = _edited(text, (edit for edit in find(text) if not edit[2].isascii()))
    return text


def original_offsets(text: str, offsets: Iterable[int]) -> dict[int, int]:
    """For offsets into `decode(text)`, the offsets into the text."""
    steps = []
    for sign, pattern, find in _STEPS:
        if sign in text and pattern.search(text):
            steps.append(list(find(text)))
            text = _edited(text, steps[-1])
    decoded = original = sorted(offsets)
    for edits in reversed(steps):
        original = list(_before_edits(original, iter(edits)))
    return dict(zip(decoded, original, strict=True))


def in_links(text: str) -> Iterator[_Edit]:
    for link in _LINK.finditer(text):
        for escape in _PERCENT_ENCODED.finditer(text, *link.span()):
            yield *escape.span(), unquote(escape[0])


def _backslashed(text: str) -> Iterator[_Edit]:
    for start, stop in _lines_with(_BACKSLASHED, text):
        line = text[start:stop]
        if _PATH.search(line):
            continue
        is_printed = _PRINTED.search(line) is not None
        for escape in _BACKSLASHED.finditer(text, start, stop):
            if is_printed or not escape["blank"]:
                yield *escape.span(), _unescaped(escape)


def _unescaped(escape: re.Match[str]) -> str:
    if escape["colour"]:
        return ""
    if not escape.lastgroup:
        return escape[0][1]
    spelled = escape[0].encode().decode("unicode_escape", "replace")
    if escape["bytes"]:
        return spelled.encode("latin-1", "replace").decode(errors="replace")
    return spelled.encode("utf-16", "surrogatepass").decode("utf-16", "replace") if escape["code"] else spelled


def _entities(text: str) -> Iterator[_Edit]:
    """Only with the semicolon: the &copy of ?a=1&copy=2 is none."""
    for entity in _ENTITY.finditer(text):
        character = html.unescape(entity[0])
        if not character[1:].endswith(";"):
            yield *entity.span(), character


def _stars(text: str) -> Iterator[_Edit]:
    for start, stop in _lines_with(_STAR_IN_A_VALUE, text):
        yield from _marks(_STARS.finditer(text, start, stop))


def _underscores(text: str) -> Iterator[_Edit]:
    return _marks(_UNDERSCORES.finditer(text))


def _marks(emphasised: Iterable[re.Match[str]]) -> Iterator[_Edit]:
    for found in emphasised:
        yield found.start(), found.start("text"), ""
        yield found.end("text"), found.end(), ""


def _lines_with(pattern: re.Pattern[str], text: str) -> Iterator[tuple[int, int]]:
    stop = 0
    while found := pattern.search(text, stop):
        check_cancelled()
        stop = text.find("\n", found.start()) + 1 or len(text)
        yield text.rfind("\n", 0, found.start()) + 1, stop


_STEPS = (
    ("\\", _BACKSLASHED, _backslashed),
    ("&", _ENTITY, _entities),
    ("*", _STAR_IN_A_VALUE, _stars),
    ("_", _UNDERSCORES, _underscores),
    ("%", _PERCENT_ENCODED, in_links),
)
"""Every message goes through these, so each has two quick ways to be ruled out: a character, and then a pattern."""


def _edited(text: str, edits: Iterable[_Edit]) -> str:
    pieces: list[str] = []
    done = 0
    for start, stop, replacement in edits:
        pieces += text[done:start], replacement
        done = stop
    return "".join([*pieces, text[done:]]) if pieces else text


def _before_edits(offsets: list[int], edits: Iterator[_Edit]) -> Iterator[int]:
    """Both are in order."""
    shift = 0
    edit = next(edits, None)
    for offset in offsets:
        while edit and edit[0] + len(edit[2]) <= offset + shift:
            shift += edit[1] - edit[0] - len(edit[2])
            edit = next(edits, None)
        yield offset + shift
