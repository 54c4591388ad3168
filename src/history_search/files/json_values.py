"""JSON and JSON Lines, read alike: a file is a run of JSON values."""

import json
import re
from pathlib import Path
from typing import Any

from .._util.text_files import open_text
from ..errors import InvalidInput
from ..limits import MAX_NESTING

# A BOM is left in the middle by joining files, and Ctrl-Z at the end by Windows' `copy`.
_GAP = re.compile(r"[\s\ufeff\x1a]*")


def read_json_values(path: Path) -> list[Any]:
    """Every top-level value in the file."""
    text = _read_text(path)
    decode = json.JSONDecoder(strict=False).raw_decode  # Not strict: people leave real tabs and line breaks in strings.
    values = []
    position = 0
    while (gap := _GAP.match(text, position)) and (position := gap.end()) < len(text):
        try:
            value, position = decode(text, position)
        except json.JSONDecodeError as error:
            raise _broken(path, error) from None
        except RecursionError:
            raise nested_too_deep(path) from None
        except ValueError:
            raise InvalidInput(f"{path} holds a number of thousands of digits; put it in quotes") from None
        values.append(value)
    return values


def nested_too_deep(path: Path) -> InvalidInput:
    return InvalidInput(f"{path} nests JSON deeper than the limit of {MAX_NESTING} levels; flatten that value")


def _read_text(path: Path) -> str:
    with open_text(path, errors="surrogatepass") as file:
        try:
            return file.read()
        except UnicodeError:
            encoding = file.encoding.removesuffix("-sig").upper()
            raise InvalidInput(f"{path} is not {encoding} text; unpack it, or save it as UTF-8") from None


def _broken(path: Path, error: json.JSONDecodeError) -> InvalidInput:
    place = f"line {error.lineno}, column {error.colno}"
    if error.msg.startswith("Unterminated") or _GAP.fullmatch(error.doc, error.pos):
        return InvalidInput(f"{path} is not valid JSON: it is cut short at {place}; save it again, whole")
    cause = error.msg[0].lower() + error.msg[1:].removesuffix(" at")
    advice = "fix it there (JSON has no comments, code fences or trailing commas)"
    return InvalidInput(f"{path} is not valid JSON or JSON Lines: {cause} at {place}; {advice}")
