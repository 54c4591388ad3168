"""Which files are text."""

from pathlib import PurePosixPath

UNKNOWN = "application/octet-stream"

_TEXT_SUBTYPES = frozenset("json jsonl ndjson xml yaml toml sql javascript typescript sh".split())

# Not the `mimetypes` module: it reads the machine's own tables, and a message must read the same everywhere.
_BY_EXTENSION = {
    **dict.fromkeys("txt log ini cfg conf rst tex py js ts java c h cpp cs go rs rb php sh sql".split(), "text/plain"),
    "csv": "text/csv",
    "html": "text/html",
    "json": "application/json",
    "jsonl": "application/jsonl",
    "md": "text/markdown",
    "pdf": "application/pdf",
    "toml": "application/toml",
    "tsv": "text/tab-separated-values",
    "xml": "application/xml",
    "yaml": "application/yaml",
    "yml": "application/yaml",
}


def is_text(media_type: str) -> bool:
    """True for `text/csv; charset=utf-8`, `application/x-yaml` and `application/ld+json`; false for any image."""
    family, _, subtype = media_type.partition(";")[0].strip().lower().partition("/")
    syntax = subtype.rpartition("+")[2].removeprefix("x-")
    return family == "text" or (family == "application" and syntax in _TEXT_SUBTYPES)


def of_extension(extension: str) -> str:
    """The media type for `csv`, or "" if we know none."""
    return _BY_EXTENSION.get(extension.lower(), "")


def of_file_name(name: str) -> str:
    return of_extension(PurePosixPath(name).suffix.removeprefix("."))
