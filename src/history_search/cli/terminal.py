"""Output. Chat text stays text: no escape code gets through, and no message shows a password."""

import io
import os
import re
import sys

import click

_UNPRINTABLE = r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
"""Control characters, line separators, changes of writing direction and halves of surrogate pairs."""

_PASSWORDS = (
    (r"(:/+[^\s:/@]*:)(?!\*+@).*@", r"\1***@"),
    (r":(?![/\s])\S*@", ":***@"),  # A mistyped address is taken for a path, and errors quote paths.
    (r"(?i)(password\s*=\s*)('(?:\\.|[^'\\])*'|[^\s&]+)", r"\1***"),
)


def prepare_streams() -> None:
    """Write what the terminal cannot show as escapes, and what a closed stream would get to nowhere."""
    for name in "stdout", "stderr":
        if (stream := getattr(sys, name)) is None:
            setattr(sys, name, open(os.devnull, "w", errors="replace"))  # noqa: SIM115
        elif isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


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
    import json

    return printable(json.dumps(value, ensure_ascii=False))


def echo_json(value: object) -> None:
    """JSON is for programs, so it is UTF-8 whatever the terminal is."""
    click.echo(json_line(value).encode())


def echo_reply(reply: str, query: str) -> None:
    """The tool's reply; on a terminal, with the matches highlighted."""
    colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    lines = ("\t".join(map(printable, line.split("\t"))) for line in reply.split("\n"))
    click.echo("\n".join(_highlighted(line, query) if colour and line.startswith("> ") else line for line in lines))


def _highlighted(line: str, query: str) -> str:
    from ..engine import matched_spans

    pieces: list[str] = []
    done = 0
    for start, end in sorted(matched_spans(line, query)):
        if (start := max(start, done)) < end:
            pieces += line[done:start], click.style(line[start:end], fg="red", bold=True)
            done = end
    return "".join(pieces) + line[done:]
