"""The tool's title for chat UIs. Importing this loads no search code and no dependency."""

from collections.abc import Mapping

__all__ = ["ENGLISH_HISTORY_SEARCH_TITLES", "HISTORY_SEARCH_TITLES", "with_history_search_titles"]

TOOL_NAME = "search_earlier_conversation"

HISTORY_SEARCH_TITLES = {TOOL_NAME: "Поиск по старой переписке"}
ENGLISH_HISTORY_SEARCH_TITLES = {TOOL_NAME: "Search earlier conversation"}


def with_history_search_titles(
    labels: Mapping[str, str], titles: Mapping[str, str] = HISTORY_SEARCH_TITLES
) -> dict[str, str]:
    """Return a copy of the app's tool-name-to-title mapping with ours added. A title the app has set is kept."""
    return {**titles, **labels}
