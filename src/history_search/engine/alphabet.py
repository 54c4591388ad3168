"""Text as bytes that can be scanned at memory speed.

English and Russian take one byte a character, so one table lookup folds case and another turns punctuation into
spaces. Any other letter is folded on its own and spelled with three escape bytes. An emoji, or a letter of an unspaced
script, gets a space on each side, which makes every place in a Chinese sentence the start of a word.

The invariant: a table maps one byte to one byte, so an offset means the same place in every view of encoded text.
UTF-8 has no such table for Russian. It would need a second, folded copy, each nearly twice as long to scan.
"""

import codecs
import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from itertools import accumulate
from typing import Any

from .._util import escapes

_RUSSIAN = "абвгдежзийклмнопрстуфхцчшщъыьэюяё"
_PUNCTUATION = {"\xa0\u202f«»“”„•·°→€₽№…—": " ", "×": "*", "’‘": "'", "–−": "-"}
_CHARACTERS = "".join([*map(chr, range(128)), _RUSSIAN, _RUSSIAN.upper(), *_PUNCTUATION])
_ESCAPES = range(len(_CHARACTERS), 256)  # 41 of them, and three cover 16 bits.
_ENCODING = codecs.charmap_build(_CHARACTERS.ljust(256, "\ufffe"))
_DECODING = _CHARACTERS + "".join(map(chr, _ESCAPES))
_ESCAPED = re.compile(f"[{chr(_ESCAPES.start)}-\xff]{{3}}")
_FOREIGN = re.compile(f"[^{re.escape(_CHARACTERS)}]")

LOOK_ALIKES = dict(zip("авекмнорстух", "abekmhopctyx", strict=True))
"""Russian letters, and the Latin ones that they look like, at least as capitals."""
TWINS = LOOK_ALIKES | {latin: russian for russian, latin in LOOK_ALIKES.items()}
"""The same, both ways."""

_UNSPACED = (
    *(0x0E00, 0x0F00, 0x1000, 0x10A0, 0x1780, 0x1800, 0x3005, 0x3008, 0x3040, 0x3100, 0x3400, 0xA000),
    *(0xF900, 0xFB00, 0xFF66, 0xFFA0, 0x20000, 0x323B0),
)
"""Where Thai, Lao, Burmese, Khmer, kana and Han start and stop."""
_EMOJI = (
    *(0x203C, 0x203D, 0x2049, 0x204A, 0x2139, 0x213A, 0x2194, 0x219A, 0x21A9, 0x21AB, 0x231A, 0x231C, 0x23E9, 0x23FB),
    *(0x25B6, 0x25B7, 0x25C0, 0x25C1, 0x25FB, 0x25FF, 0x2600, 0x2768, 0x2795, 0x27C0, 0x2B05, 0x2B08, 0x2B1B, 0x2B1D),
    *(0x2B50, 0x2B56, 0x1F170, 0x1F3FB, 0x1F400, 0x1FB00),
)
"""Where emoji start and stop. Skin tones are left out, so 👍🏽 is 👍."""

_JOINING = "\u0300-\u036f\u1160-\u11ff\u3099\u309a\uff9e\uff9f"
"""What may merge with the character before it: accents, parts of a Korean syllable, and kana's voicing marks."""
_CLUSTER = re.compile(f".[{_JOINING}]{{0,8}}", re.DOTALL)  # e and its accent
_JOINERS = re.compile(f"[{_JOINING}]*")
_PIECE = re.compile(f".{{1,2048}}[{_JOINING}]*", re.DOTALL)  # A bounded stretch that splits no cluster.
_ACCENT = re.compile("[\u0300-\u036f]")
# Letters that only Vietnamese has keep their marks: without them, most of its syllables would be the same word.
_VIETNAMESE = re.compile("[ƠơƯư\u1ea0-\u1ef9]")
# Marks that writers may leave out: accents and stress, Hebrew points, Arabic vowels and tatweel, the nukta;
# and characters of no width.
_OPTIONAL = re.compile(
    "[\u0300-\u036f\u0483-\u0489\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7\u0610-\u061a\u0640\u064b-\u065f\u0670"
    "\u06d6-\u06ed\u093c\u09bc\u0a3c\u0abc\u0b3c\u1ab0-\u1aff\u1dc0-\u1dff\u20d0-\u20ff\ufe00-\ufe0f\ufe20-\ufe2f"
    "\xad\u180e\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufeff]"
)
# Letters that writers use for each other. The second is the Ukrainian i, which is often typed as the Latin one.
_VARIANTS = str.maketrans("ı\u0456đłøىةیکٱँ‐‑‒ʼ⁄", "iidloيهيكاं---'/")


def _table(change: dict[str, str]) -> bytes:
    return bytes([_CHARACTERS.index(change.get(char, char)) for char in _CHARACTERS] + [*_ESCAPES])


def _shape(char: str) -> str:
    if char.isalpha():
        return "A" if char.isupper() else "a"
    return "0" if char.isdigit() else " "


_LOWER = {char: char.lower().replace("ё", "е") for char in _CHARACTERS if char.isalpha()}
_SPACES = {char: " " for char in _CHARACTERS if not char.isalnum()}

PLAIN = _table(_LOWER | {char: plain for chars, plain in _PUNCTUATION.items() for char in chars})
"""To lower case, with ASCII punctuation kept."""

WORDS = _table(_LOWER | _SPACES)
"""To lower case, with a space for all that is not a letter or a digit."""

LOOSE = _table({char: LOOK_ALIKES.get(lower, lower) for char, lower in _LOWER.items()} | _SPACES)
"""As WORDS, and Russian look-alikes become Latin. Nearly every needle is looked for in this view."""

UPPER = _table({lower: lower.upper() for lower in _LOWER.values()})

SHAPES = _table({char: _shape(char) for char in _CHARACTERS})
"""A for a capital, a for a small letter, 0 for a digit, and a space for the rest."""

LETTER = "a-zа-я" + rf"\x{_ESCAPES.start:x}-\xff"
"""Every letter of the PLAIN view, for a character class in `regex`."""


def encode(text: str) -> bytes:
    """The text in our alphabet, without escapes. English and Russian letters keep their case."""
    return _encode(escapes.decode(text))


def fold(text: str) -> bytes:
    return _encode(text).translate(PLAIN)


def bare(text: str) -> bytes:
    """Only its letters and digits, in lower case, with spaces between words."""
    return _encode(text).translate(WORDS).strip()


def decode(encoded: bytes) -> str:
    """Encoded text as a string again, in its folded spelling."""
    if encoded.isascii():
        return encoded.decode()
    units = _ESCAPED.sub(lambda unit: _unit(unit[0]), codecs.charmap_decode(encoded, "strict", _DECODING)[0])
    return units.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def regex(pattern: str) -> re.Pattern[bytes]:
    """A regular expression for encoded text. It may hold ASCII, Russian letters, and what `escape` gives."""
    return re.compile(codecs.charmap_encode(pattern, "strict", _ENCODING)[0])


def escape(encoded: bytes) -> str:
    """For `regex`: exactly these bytes."""
    return "".join(rf"\x{byte:x}" if byte in _ESCAPES else re.escape(_CHARACTERS[byte]) for byte in encoded)


def is_unspaced(char: str) -> bool:
    return _is_in(_UNSPACED, char) and unicodedata.category(char)[0] in "LMN"


def is_emoji(char: str) -> bool:
    return _is_in(_EMOJI, char)


def character_offsets(text: str, offsets: Iterable[int]) -> dict[int, int]:
    """For offsets into `encode(text)`, the offsets into the text."""
    decoded = _decoded_offsets(escapes.decode(text), offsets)
    original = escapes.original_offsets(text, decoded.values())
    return {offset: original[between] for offset, between in decoded.items()}


def spelling(text: str, start: int, stop: int) -> str:
    """How the text spells `encode(text)[start:stop]`."""
    text = escapes.decode(text)
    offsets = _decoded_offsets(text, (start, stop))
    return text[offsets[start] : offsets[stop]]


def _decoded_offsets(text: str, offsets: Iterable[int]) -> dict[int, int]:
    if text.isascii() or not _FOREIGN.search(text):
        return {offset: offset for offset in offsets}
    found = {}
    pending = sorted(set(offsets), reverse=True)
    start = encoded_start = 0
    for piece in _PIECE.findall(text):
        if not pending:
            break
        encoded_stop = encoded_start + len(_encode(piece))
        if pending[-1] < encoded_stop:
            clusters = _CLUSTER.findall(piece)
            encoded = list(accumulate(map(len, map(_spell_cluster, clusters)), initial=encoded_start))
            original = list(accumulate(map(len, clusters), initial=start))
            while pending and pending[-1] < encoded_stop:
                offset = pending.pop()
                found[offset] = original[bisect_right(encoded, offset) - 1]
        start, encoded_start = start + len(piece), encoded_stop
    return dict.fromkeys(pending, len(text)) | found


def _is_in(ranges: tuple[int, ...], char: str) -> bool:
    return bisect_right(ranges, ord(char)) % 2 == 1


def _encode(text: str) -> bytes:
    if text.isascii():
        return text.encode()
    try:
        return codecs.charmap_encode(text, "history_search", _ENCODING)[0]
    except UnicodeEncodeError:  # An accent on its own, which may belong to a letter that is already encoded.
        return _spell_clusters(text)


_AFTER_FOREIGN_WORD, _AFTER_FOREIGN_LETTER = 1_000, 30
"""In characters: about a message, and about as many as take the time of one more call."""


def _encode_foreign(error: UnicodeError) -> tuple[bytes, int]:
    """The codec's error handler: it gets the characters that have no byte of their own."""
    assert isinstance(error, UnicodeEncodeError)
    if _ACCENT.match(error.object, error.start):
        raise error
    # More are likely to follow. Taking some along costs less than being called for each.
    stop = error.end + (_AFTER_FOREIGN_WORD if error.end - error.start > 1 else _AFTER_FOREIGN_LETTER)
    joiners = _JOINERS.match(error.object, stop)
    assert joiners
    return _spell_run(error.object[error.start : joiners.end()]), joiners.end()


_KNOWN_CHARACTERS = 0x20000
"""Covers all but rare Han characters."""
_spellings: Any = [None] * _KNOWN_CHARACTERS
"""By code point, each character met so far that never merges. The codec reads it five times faster than we could."""


def _spell_run(text: str) -> bytes:
    with suppress(UnicodeEncodeError):
        return codecs.charmap_encode(text, "strict", _spellings)[0]
    new = [char for char in set(text) if ord(char) >= _KNOWN_CHARACTERS or _spellings[ord(char)] is None]
    if any(ord(char) >= _KNOWN_CHARACTERS or _JOINERS.fullmatch(char) for char in new):
        return _spell_clusters(text)
    for char in new:
        _spellings[ord(char)] = _spell_cluster(char)
    return _spell_run(text)


def _spell_clusters(text: str) -> bytes:
    return b"".join([b"".join(map(_spell_cluster, _CLUSTER.findall(piece))) for piece in _PIECE.findall(text)])


@lru_cache(maxsize=20_000)
def _spell_cluster(cluster: str) -> bytes:
    """A character and the marks that join it."""
    text = unicodedata.normalize("NFC", cluster)
    first = text[0]
    if first in _CHARACTERS and not _OPTIONAL.sub("", text[1:]):
        return _spell(first)  # A stress mark on й or ё must not take the letter apart.
    if is_emoji(first):
        return _spell(first)
    if unicodedata.category(first) in ("So", "No"):
        return _spell_sign(first)
    base = first if _VIETNAMESE.match(text) else _OPTIONAL.sub("", unicodedata.normalize("NFKD", text))
    folded = base.casefold().translate(_VARIANTS)
    if base.isupper() and folded.isascii():
        folded = folded.upper()  # Or Éclair in the middle of a name would not start a word of it.
    return b"".join(map(_spell, unicodedata.normalize("NFC", folded)))


def _spell_sign(sign: str) -> bytes:
    """CO₂ is CO2, but 10² is not 102, and ™, ½ or ㎏ is no part of the word before it."""
    plain = unicodedata.normalize("NFKC", sign)
    if plain == sign:
        return b" "
    spelled = b"".join(map(_spell, plain.translate(_VARIANTS)))
    kind = unicodedata.decomposition(sign)
    if plain.isdigit() and kind.startswith(("<sub>", "<super>")):
        return spelled if kind.startswith("<sub>") else b"^" + spelled
    return b" %b " % spelled


def _spell(char: str) -> bytes:
    if char in _CHARACTERS:
        return bytes([_CHARACTERS.index(char)])
    if char.isdecimal():
        return b"%d" % int(char)
    if is_emoji(char) or is_unspaced(char):
        return b" %b " % _as_escapes(char)
    return _as_escapes(char) if unicodedata.category(char)[0] in "LMN" else b" "


def _as_escapes(char: str) -> bytes:
    """Each UTF-16 unit as three digits in base 41, the lowest first."""
    base = len(_ESCAPES)
    units = memoryview(char.encode("utf-16")).cast("H")[1:]  # The first unit is the byte order mark.
    return bytes(_ESCAPES[unit // base**place % base] for unit in units for place in range(3))


@lru_cache(maxsize=20_000)
def _unit(spelled: str) -> str:
    digits = [ord(escape) - _ESCAPES.start for escape in spelled]
    return chr(sum(digit * len(_ESCAPES) ** place for place, digit in enumerate(digits)) & 0xFFFF)


codecs.register_error("history_search", _encode_foreign)
