"""Google ADK's events: the objects, and their JSON in snake_case or camelCase."""

from ..chat.messages import SUMMARY
from . import gemini
from .entry import Entry, make_entry
from .fields import Fields, fields, string


def matches(source: Fields) -> bool:
    return "author" in source and ("invocation_id" in source or "invocationId" in source)


def read(source: Fields) -> list[Entry]:
    event = gemini._snake_case(source)
    compaction = gemini._snake_case(fields(event.get("actions")).get("compaction"))
    author = string(event, "author")
    role, content = "user" if author == "user" else "assistant", event.get("content")
    if compaction:
        role, content = SUMMARY, compaction.get("compacted_content")
    elif event.get("partial"):  # The whole answer follows in an event of its own.
        content = None
    elif not content and (spoken := string(fields(event.get("input_transcription")), "text")):
        role, content = "user", {"parts": spoken}
    elif not content:
        content = {"parts": string(fields(event.get("output_transcription")), "text")}
    elif fields(content).get("role") == "user":
        role = "user"
    [read] = gemini.read({"parts": fields(content).get("parts")})
    facts = {"id": event.get("id"), "timestamp": event.get("timestamp"), "name": author if role == "assistant" else ""}
    return [make_entry(facts, read.pieces, role)]
