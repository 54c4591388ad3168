"""Output. Chat text stays text: no escape code gets through, and no message shows a password."""

from __future__ import annotations

import io
import json
import os
import re
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from click._termui_impl import ProgressBar

ERROR = 2
"""The exit code. As in grep, 0 is found and 1 is not found."""

_UNPRINTABLE = r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
"""Control characters, line separators, changes of writing direction and halves of surrogate pairs."""

_PASSWORDS = (
    (r"(:/+[^\s:/@]*:)(?!\*+@).*@", r"\1***@"),  # postgresql://ann:secret@db
    (r":(?![/\s])\S*@", ":***@"),  # ann:secret@db, which a mistyped address leaves
    (r"(?i)(password\s*=\s*)('(?:\\.|[^'\\])*'|[^\s&]+)", r"\1***"),  # password=secret, password='top secret'
)
"""Each pattern, and what replaces it."""


def prepare_streams() -> None:
    """A pipe or a file gets UTF-8, since a code page may lack the chat's script. A closed stream gets nothing."""
    for name in "stdout", "stderr":
        stream = getattr(sys, name)
        if stream is None:
            setattr(sys, name, open(os.devnull, "w", errors="replace"))  # noqa: SIM115
        elif isinstance(stream, io.TextIOWrapper):
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")


def as_typed(argument: str) -> str:
    """Under an ASCII locale, Python leaves an argument's UTF-8 bytes undecoded."""
    return argument.encode(errors="surrogateescape").decode(errors="replace")


def printable(line: str) -> str:
    """The line with its unprintable characters spelled as JSON spells them."""
    return re.sub(_UNPRINTABLE, lambda found: f"\\u{ord(found[0]):04x}", line)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def complain(message: str) -> None:
    """One line on standard error."""
    message = " ".join(message.split())
    for pattern, mask in _PASSWORDS:
        message = re.sub(pattern, mask, message)
    click.echo(f"history-search: {printable(message)}", err=True)


def show_warnings(context: click.Context) -> None:
    """Print the library's warnings, a line each and with no traceback, until the command ends."""
    import logging

    class OneLine(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            complain(record.getMessage().partition('\n  File "')[0])

    logger, handler = logging.getLogger("history_search"), OneLine(logging.WARNING)
    logger.addHandler(handler)
    context.call_on_close(lambda: logger.removeHandler(handler))


def json_line(value: object) -> str:
    return printable(json.dumps(value, ensure_ascii=False))


def echo_json(value: object) -> None:
    """JSON is for programs, so it is UTF-8 whatever the terminal is."""
    click.echo(json_line(value).encode())


def echo_lines(lines: Iterable[str]) -> None:
    click.echo("\n".join(map(printable, lines)))


def progress_bar(label: str, length: int, items: Iterable[Any] | None = None) -> ProgressBar[Any]:
    """On standard error, if that is a terminal."""
    hidden = not sys.stderr.isatty()
    steps = 1 if items is None else length // 200 + 1  # Drawing the bar costs more than importing a message.
    return click.progressbar(items, length, label=label, file=sys.stderr, hidden=hidden, update_min_steps=steps)
