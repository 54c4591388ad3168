"""Terms for names that match whole: addresses, versions, paths, file names, links, flags and codes."""

import re
from itertools import pairwise, product
from urllib.parse import unquote

from .. import alphabet
from . import numbers
from .terms import Needle, Span, Term, Views, literal, loose, matching_at

_WHOLE = re.compile(
    r"""  [.@]                  # report.pdf, ops@example.com
        | ^/ | [/\\].*[/\\]     # /etc, src/app/main
        | [0-9][:/][0-9]        # 16:9
        | [+#]$                 # C++
        | ^[0-9][0-9-]+$        # 2026-03
    """,
    re.VERBOSE,
)
_VERSION = re.compile("[vV]?[0-9]+(?:[.:/-][0-9]+)+")  # v2.4.1, and also 10.0.0.5:5432
_NAME_AND_VERSION = re.compile(r"([^\W\d_]{2,})-?([0-9]+(?:\.[0-9]+)+)")  # python3.11, GPT-4.1
_CODE_NAME = re.compile(r"^(?:self|this)\.|\.(?:[A-Z]\w*[a-z]\w*|\w*_\w*|[a-z]+[A-Z]\w*)$")  # models.CharField
_DOTTED_NAME = re.compile(r"(?![0-9]+\.[0-9])[\w-]+(?:\.[\w-]+)*\.(?P<last>[^\W\d]\w*)(?:[:/].*)?")  # example.org/a
_FILE_EXTENSIONS = frozenset(
    """
    bak bin c cfg conf cpp cs css csv db doc docx exe gif go gz h html ini ipynb jar java jpeg jpg js json jsonl jsx
    kt lock log md mp3 mp4 pdf pem php png ppt pptx py rb rs sh sql svg tar toml ts tsv tsx txt vue wav xls xlsx xml
    yaml yml zip
    """.split()
)
"""They tell a file from a host: api.example.org holds example.org, but old.report.pdf doesn't hold report.pdf."""
_MAX_VARIED_JOINTS = 3
"""Each place where a code may be joined or apart doubles the passes. A code with more is tried in three spellings."""
_MAC_OR_UUID = r"(?:[0-9a-f]{2}[:-]){5}[0-9a-f]{2}|(?:[0-9a-f]{4}\.){2}[0-9a-f]{4}|[0-9a-f]{8}(?:-[0-9a-f]{4,12}){4}"
_SERIAL = re.compile(
    r"""(?=.*[0-9]) (?=.*[^\W\d]) (?= (?:[ -]?[^\W_]){8,64} $ )       # Eight or more digits and letters,
        [^\W_]{2,} (?:[ -][^\W_]{2,})* (?:\ \w)?                      # in groups of two or more.
    """,
    re.VERBOSE,
)
"""A code so long that its groups mean nothing: an IBAN, a licence key."""
_SERIAL_START = (b" %c%c%c%c", b" %c%c%c %c", b" %c%c %c%c", b" %c %c%c%c")

_ALNUM = "0-9" + alphabet.LETTER


def whole(text: str) -> Term | None:
    """The term for an address, a version, a path, a link or a file name; None for anything else."""
    if re.search("[, (]", text) or not _WHOLE.search(text):
        return None
    if _VERSION.fullmatch(text):
        version = text.lstrip("vV")
        # 2.4.1rc1 is another version, but 2.4ghz holds 2.4.
        end = "(?![0-9a-z])" if version.count(".") > 1 else numbers.END
        needles = [_needle(version, numbers.START_OR_V, rf"(?!\.[0-9]){end}")]
    else:
        path = text.replace("\\", "/")
        spellings = [unquote(path), path]
        if versioned := _NAME_AND_VERSION.fullmatch(text):
            spellings += [joint.join(versioned.groups()) for joint in ("", " ", "-")]
        needles = [_name_needle(spelling) for spelling in dict.fromkeys(spellings)]
    return Term(text, tuple(needles), pieces=_file_or_host(text))


def flag(text: str) -> Term:
    """--force is not in --force-with-lease, but -j is in -j4."""
    end = "(?![a-z_]|-[0-9a-z])" if len(text) == len("-j") else "(?![0-9a-z_]|-[0-9a-z])"
    folded = alphabet.fold(text)
    confirm = matching_at(f"(?<![{_ALNUM}_-]){alphabet.escape(folded)}{end}")
    return Term(text, (Needle(folded, confirm, alphabet.PLAIN),))


def code_needles(text: str) -> list[Needle]:
    """For letters and digits, such as SU1234 or GPT-4o: its runs in order, joined or apart."""
    found = list(re.finditer(rb"[0-9]+|[^0-9 ]+", alphabet.bare(text)))
    runs = [run[0] for run in found]
    typed = [b"" if one.end() == other.start() else b" " for one, other in pairwise(found)]
    # Two numbers are never joined: 1-23 is not 12-3.
    tightest = [b" " if one.isdigit() and other.isdigit() else b"" for one, other in pairwise(runs)]
    pattern = numbers.START if runs[0].isdigit() else "(?<![0-9a-zа-я])"
    pattern += literal(runs[0])
    for joint, least, run in zip(typed, tightest, runs[1:], strict=True):
        if joint:
            pattern += rf"[^{_ALNUM}\0]" if least else rf"[^{_ALNUM}\0]?"
        else:
            pattern += "[-^]?" if len(runs) == 2 and len(runs[0]) == 1 else "[ _^-]?"  # B12 is not in «в 12 часов».
        pattern += literal(run)
    if not runs[-1].isdigit():
        # It is the start of a word, as typed. Set apart, it is whole: x5m is not in "x5 months".
        pattern += f"(?:(?<=[0-9]{literal(runs[-1])})|(?![{_ALNUM}]))" if not any(typed[-1:]) else ""
    else:
        pattern += "(?![0-9a-z])" if any(typed) else "(?![0-9])"
    if tightest.count(b"") <= _MAX_VARIED_JOINTS:
        joints = list(product(*({least: None, b" ": None} for least in tightest)))
    else:
        joints = [tuple(typed), tuple(tightest), (b" ",) * len(typed)]
    confirm = matching_at(pattern)
    spellings = (b"".join(map(bytes.__add__, runs, [*spaces, b""])) for spaces in dict.fromkeys(joints))
    return [Needle(loose(spelling), confirm) for spelling in spellings]


def is_mac_or_uuid(text: str) -> bool:
    return re.fullmatch(_MAC_OR_UUID, text, re.IGNORECASE) is not None


def serial_needles(text: str) -> list[Needle]:
    """For a long code, a MAC address or a UUID, in any groups or none. They look for its first characters."""
    code = alphabet.bare(text).replace(b" ", b"")
    is_serial = _SERIAL.fullmatch(text) or is_mac_or_uuid(text)
    if not is_serial or len(alphabet.decode(code)) != len(code):  # Only English and Russian take a byte a letter.
        return []
    joint = "[ :.-]?" if re.fullmatch(b"[0-9a-f]{12,}", code) else "[ -]?"
    confirm = matching_at(joint.join(literal(bytes([char])) for char in code) + f"(?![{_ALNUM}])", 1)
    return [Needle(start % tuple(loose(code[:4])), confirm) for start in _SERIAL_START]


def short_hash_needle(text: str) -> Needle:
    """Finds any start of a hash that git might print for it, but not the first group of another UUID."""
    full = text.lower().encode()
    hexadecimal = matching_at(f"[0-9a-f]++(?![{_ALNUM}]|-[0-9a-f]{{4}}-)", 1)

    def confirm(views: Views, at: int) -> Span | None:
        span = hexadecimal(views, at)
        return span if span and full.startswith(views[alphabet.PLAIN][span[0] : span[1]]) else None

    return Needle(b" " + full[: numbers.HASH_DIGITS], confirm)


def glued_needle(first: str, second: str, *, finds_first: bool) -> Needle:
    """For neighbours in a query, a word and a number in either order: one of them, where the text has them joined."""
    if first[-1].isdigit():
        first = re.split("[^0-9]", first)[-1][-3:]  # All the rest may be grouped in another way.
        start, end = "", f"(?![{_ALNUM}])" if len(second) <= 2 else ""
    else:
        start, end = f"(?<![{_ALNUM}])", r"(?![0-9]|\.[0-9])"
    one, other = alphabet.fold(first), alphabet.fold(second)
    pair = f"({literal(one)}){literal(other)}" if finds_first else f"{literal(one)}({literal(other)})"
    return Needle(loose(one + other), matching_at(start + pair + end))


def _name_needle(text: str) -> Needle:
    if text[-1] in "+#":
        return _needle(text, f"(?<![{_ALNUM}])", "(?![+#])")
    # Letters of another script don't lengthen a Latin name. They are an ending: config.yamlом, config.yaml을.
    before = "0-9a-zа-я" if text[0].isascii() else _ALNUM
    after = "0-9a-z" if text[-1].isascii() else _ALNUM
    start = f"(?<![{before}_])"
    if _CODE_NAME.search(text) and "/" not in text:
        return _needle(text, start, f"(?![{after}_])")
    # report.pdf.bak is another file, but os.path.join( still holds os.path.
    end = rf"(?![{after}_]|-[{after}]|\.[{after}_]++(?!\())"
    if text[0] == ".":
        return _needle(text, r"(?<!\.)", end)
    if text[0] == "/":
        return _needle(text, "", end)
    start += f"(?<![{before}][+-])"
    not_under_a_name = rf"(?<![{before}]\.)"
    dotted = _DOTTED_NAME.fullmatch(text)
    if not dotted:
        return _needle(text, start + not_under_a_name, end)
    if text.lower().startswith("www.") and text.count(".") > 1:
        return _needle(text[len("www.") :], rf"{start}(?:(?<=www\.)|{not_under_a_name})", end)
    if dotted["last"].lower() in _FILE_EXTENSIONS and "/" not in text:
        # Unless it is called or set, and so no file: self.response.json(), spring.jpa.sql=true.
        return _needle(text, rf"{start}(?:{not_under_a_name}|(?=[^ (]{{{len(text)}}}(?:\(| ?=)))", end)
    return _needle(text, start, end)


def _needle(text: str, start: str, end: str) -> Needle:
    folded = alphabet.fold(text)
    return Needle(loose(folded), matching_at(start + literal(folded).replace("/", r"[/\\]") + end))


def _file_or_host(text: str) -> tuple[Term, ...]:
    """With no such path or host:port in the chat, the file or the host alone is worth showing."""
    parts = re.split(r"[/\\]", text)[-1:] if re.search(r"[/\\]", text) else text.split(":")
    return tuple(filter(None, (whole(part) for part in parts if part != text and "." in part)))
