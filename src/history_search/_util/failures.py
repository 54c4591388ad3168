"""An exception as text for a log, which must hold nothing of any chat."""

from ..errors import HistorySearchError


def without_chat_text(error: Exception) -> str:
    """The message of an error of ours. Any other message may quote the chat, so only its class and traceback."""
    if isinstance(error, HistorySearchError):
        return str(error)
    import traceback

    return f"{type(error).__name__}\n{''.join(traceback.format_tb(error.__traceback__))}".rstrip()
