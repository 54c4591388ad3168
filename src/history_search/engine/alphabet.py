"""Text as bytes that can be scanned at memory speed.

English and Russian take one byte a character, so one table lookup folds case and another turns punctuation into
spaces. Any other letter is folded on its own and spelled with three escape bytes. A letter of an unspaced script
gets a space on each side, which makes every place in such a sentence the start of a word.
"""

import codecs
import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import accumulate

_RUSSIAN = "абвгдежзийклмнопрстуфхцчшщъыьэюяё"
_PUNCTUATION = {"\xa0\u202f«»“”„•·°×→€₽№…—": " ", "’‘": "'", "–−": "-"}
_CHARACTERS = "".join([*map(chr, range(128)), _RUSSIAN, _RUSSIAN.upper(), *_PUNCTUATION])
_ESCAPES = range(len(_CHARACTERS), 256)  # 41 of them, and three cover 16 bits.
_ENCODING = codecs.charmap_build(_CHARACTERS.ljust(256, "\ufffe"))
_DECODING = {code: char for code, char in enumerate(_CHARACTERS) if char.isalpha()}
_ESCAPED = re.compile(f"[{chr(_ESCAPES.start)}-\xff]{{3}}")

_UNSPACED = (
    *(0x0E00, 0x0F00, 0x1000, 0x10A0, 0x1780, 0x1800, 0x3005, 0x3008, 0x3040, 0x3100, 0x3400, 0xA000),
    *(0xF900, 0xFB00, 0xFF66, 0xFFA0, 0x20000, 0x323B0),
)
"""Where Thai, Lao, Burmese, Khmer, kana and Han start and stop."""

_JOINING = "\u0300-\u036f\u1160-\u11ff\u3099\u309a\uff9e\uff9f"
_CLUSTER = re.compile(f".[{_JOINING}]{{0,8}}", re.DOTALL)
_FOREIGN_RUN = re.compile(r"[^A-Za-zЁА-яё]{1,4096}+" f"[{_JOINING}]*")
_PIECE = re.compile(f".{{1,2048}}[{_JOINING}]*", re.DOTALL)
_STARTS_WITH_ACCENT = re.compile("[\u0300-\u036f]")
# Letters that only Vietnamese has keep their marks: without them, most of its syllables would be the same word.
_VIETNAMESE = re.compile("[ƠơƯư\u1ea0-\u1ef9]")
# Marks that writers may leave out: accents and stress, Hebrew points, Arabic vowels and tatweel, the nukta.
_OPTIONAL = re.compile(
    "[\u0300-\u036f\u0483-\u0489\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7\u0610-\u061a\u0640\u064b-\u065f\u0670"
    "\u06d6-\u06ed\u093c\u09bc\u0a3c\u0abc\u0b3c\u1ab0-\u1aff\u1dc0-\u1dff\u20d0-\u20ff\ufe00-\ufe0f\ufe20-\ufe2f"
    "\xad\u200c-\u200f\u2060\ufeff]"
)
_VARIANTS = str.maketrans("ıđłøىةیکٱँ‐‑‒ʼ", "idloيهيكاं---'")


def _table(change: dict[str, str]) -> bytes:
    return bytes([_CHARACTERS.index(change.get(char, char)) for char in _CHARACTERS] + [*_ESCAPES])


_LOWER = {char: char.lower().replace("ё", "е") for char in _CHARACTERS if char.isalpha()}

PLAIN = _table({**_LOWER, **{char: plain for chars, plain in _PUNCTUATION.items() for char in chars}})
"""To lower case, with ASCII punctuation kept."""

WORDS = _table({char: _LOWER.get(char, char if char in "0123456789" else " ") for char in _CHARACTERS})
"""To lower case, with a space for all that is not a letter or a digit."""

UPPER = _table({lower: lower.upper() for lower in _LOWER.values()})


SHAPES = _table(
    {char: "A" if char.isupper() else "a" if char.islower() else "0" if char.isdigit() else " " for char in _CHARACTERS}
)


def encode(text: str) -> bytes:
    """The text in our alphabet. English and Russian letters keep their case."""
    if text.isascii():
        return text.encode()
    try:
        return codecs.charmap_encode(text, "history_search", _ENCODING)[0]
    except UnicodeEncodeError:  # An accent on its own, which may belong to a letter that is already encoded.
        return _spell_all(text)


def fold(text: str) -> bytes:
    return encode(text).translate(PLAIN)


def bare(text: str) -> bytes:
    """Only its letters and digits, in lower case, with spaces between words."""
    return encode(text).translate(WORDS).strip()


def is_unspaced(char: str) -> bool:
    return bisect_right(_UNSPACED, ord(char)) % 2 == 1 and unicodedata.category(char)[0] in "LMN"


def decode(word: bytes) -> str:
    """A prepared word as text again, in its folded spelling."""
    units = _ESCAPED.sub(lambda found: chr(_unit(found[0])), word.decode("latin-1").translate(_DECODING))
    return units.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _unit(escapes: str) -> int:
    return sum((ord(escape) - _ESCAPES.start) * len(_ESCAPES) ** place for place, escape in enumerate(escapes)) & 0xFFFF


def character_offsets(text: str, offsets: Iterable[int]) -> dict[int, int]:
    """For offsets into `encode(text)`, the offsets into the text."""
    if text.isascii():
        return {offset: offset for offset in offsets}
    found = {}
    pending = sorted(set(offsets), reverse=True)
    start = encoded_start = 0
    for piece in _pieces(text):
        if not pending:
            break
        encoded_stop = encoded_start + len(encode(piece))
        if pending[-1] < encoded_stop:
            clusters = _CLUSTER.findall(piece)
            encoded = list(accumulate(map(len, map(_SPELLINGS.__getitem__, clusters)), initial=encoded_start))
            original = list(accumulate(map(len, clusters), initial=start))
            while pending and pending[-1] < encoded_stop:
                offset = pending.pop()
                found[offset] = original[bisect_right(encoded, offset) - 1]
        start, encoded_start = start + len(piece), encoded_stop
    return {**dict.fromkeys(pending, len(text)), **found}


def _spell(char: str) -> bytes:
    if char in _CHARACTERS:
        return bytes([_CHARACTERS.index(char)])
    if char.isdecimal():
        return b"%d" % int(char)
    if unicodedata.category(char)[0] not in "LMN":
        return b" "
    units = [ord(char)] if ord(char) < 0x10000 else [0xD800 + (ord(char) >> 10) - 64, 0xDC00 + (ord(char) & 1023)]
    base = len(_ESCAPES)
    spelled = bytes(_ESCAPES[unit // base**place % base] for unit in units for place in (0, 1, 2))
    return b" %b " % spelled if is_unspaced(char) else spelled


class _Spellings(dict[str, bytes]):
    def __missing__(self, cluster: str) -> bytes:
        text = unicodedata.normalize("NFC", cluster)
        if text[0] in _CHARACTERS and text[1:] and not _OPTIONAL.sub("", text[1:]):
            text = text[0]  # A stress mark on й or ё must not take the letter apart.
        if text not in _CHARACTERS or len(text) > 1:
            if unicodedata.category(text[0]) in ("So", "No"):
                text = " "  # ™ and ² would else become letters and digits of the word before them.
            base = text[0] if _VIETNAMESE.match(text) else _OPTIONAL.sub("", unicodedata.normalize("NFKD", text))
            folded = base.casefold().translate(_VARIANTS)
            # A capital stays one, or Éclair in the middle of a name would not start a word of it.
            text = unicodedata.normalize("NFC", folded.upper() if base.isupper() and folded.isascii() else folded)
        spelled = b"".join(map(_spell, text))
        if len(self) < 50_000 and len(cluster) <= 4:
            self[cluster] = spelled
        return spelled


_SPELLINGS = _Spellings()


def _encode_foreign(error: UnicodeError) -> tuple[bytes, int]:
    assert isinstance(error, UnicodeEncodeError)
    if _STARTS_WITH_ACCENT.match(error.object, error.start):
        raise error
    run = _FOREIGN_RUN.match(error.object, error.start)
    assert run
    # The codec has already scanned to `error.end`, and would do so again for each piece left.
    stop = max(run.end(), error.end)
    return _spell_all(error.object[error.start : stop]), stop


def _spell_all(text: str) -> bytes:
    if len(text) == 1:
        return _SPELLINGS[text]
    return b"".join([b"".join(map(_SPELLINGS.__getitem__, _CLUSTER.findall(piece))) for piece in _pieces(text)])


def _pieces(text: str) -> Iterator[str]:
    return (piece[0] for piece in _PIECE.finditer(text))


codecs.register_error("history_search", _encode_foreign)
