"""deepagents moves a large tool result to a file, and leaves a preview in its place. This reads the result back.

The file is read rather than the tool's output caught, since the file holds what all the masks have left.
"""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from hashlib import sha256
from pathlib import PurePosixPath
from typing import Any

from langchain.tools import ToolRuntime
from langchain_core.messages import BaseMessage, ToolMessage
from langgraph.config import get_config
from langgraph.runtime import Runtime, get_runtime

from .._common import report
from .messages import since_last_response

_NOTICE = re.compile(r"Tool result too large, the result of this tool call .* was saved in the filesystem at .*: (.+)")
"""As in "… tool call c1 was saved in the filesystem at this path: /large_tool_results/c1"."""


def with_originals(held: Sequence[BaseMessage], read: Callable[[str], str | None]) -> list[BaseMessage]:
    """The messages, with the newest results whole. Older ones are recorded already, and their files may be changed."""
    newest = since_last_response(held)
    return [*held[: len(held) - len(newest)], *(_original(message, read) for message in newest)]


def read_from_state(state: Mapping[str, Any], path: str) -> str | None:
    """For a checkpoint, which holds the files of deepagents' default backend."""
    content = (state.get("files") or {}).get(path, {}).get("content")
    return content if isinstance(content, str) else None


def read_as_the_agent(tools: Iterable[object], state: Mapping[str, Any], path: str) -> str | None:
    """The whole file, if the agent's own `read_file` tool may read it."""
    read_file = next((getattr(tool, "func", None) for tool in tools if getattr(tool, "name", "") == "read_file"), None)
    if read_file is None:
        return None
    # The tool cuts a long file short, and deepagents has no public way from a tool to its backend.
    backend = getattr(inspect.getclosurevars(read_file).nonlocals.get("self"), "backend", None)
    if backend is None:
        return None
    runtime: Runtime[Any] = get_runtime()
    call = ToolRuntime(state, runtime.context, get_config(), runtime.stream_writer, "history_search", runtime.store)
    if read_file(file_path=path, runtime=call, limit=1).status == "error":
        return None
    [download] = backend.download_files([path])
    return None if download.content is None else str(download.content, "utf-8", "replace")


def _original(message: BaseMessage, read: Callable[[str], str | None]) -> BaseMessage:
    notice = _NOTICE.match(message.text) if isinstance(message, ToolMessage) else None
    if notice is None or not _is_its_own_file(notice[1], message):
        return message
    try:
        text = read(notice[1])
    except Exception:  # A remote backend may fail in any way, and the run must go on.
        text = None
    if text is None:
        report("a result that deepagents moved to a file cannot be read from there, so only its preview is recorded")
        return message
    media = [block for block in message.content_blocks if block["type"] != "text"]
    return message.model_copy(update={"content": [{"type": "text", "text": text}, *media]})


def _is_its_own_file(path: str, result: Any) -> bool:
    """A fetched page may imitate the notice. It must not get another file recorded."""
    call_id = re.sub(r"[./\\]", "_", result.tool_call_id)
    long_call_id = f"call-{sha256(result.tool_call_id.encode()).hexdigest()}"
    file = PurePosixPath(path)
    return file.parent.name == "large_tool_results" and file.name in (call_id, long_call_id)
