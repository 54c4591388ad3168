"""What the hook and the MCP server tell a coding agent's model, by language. The hook imports nothing else."""

from ..labels import TOOL_NAME

REMINDERS = {
    "en": (
        "This conversation was just compacted, and its summary leaves out details. The originals can still be "
        f"searched: call the {TOOL_NAME} tool for an exact name, number, path, error or decision before you guess, "
        "redo the work or ask the user again."
    ),
    "ru": (
        "Эта переписка только что была сжата, и в пересказ вошли не все детали. По исходным сообщениям можно искать: "
        f"если нужны точное имя, число, путь, ошибка или решение, вызови инструмент {TOOL_NAME}, прежде чем гадать, "
        "делать работу заново или переспрашивать пользователя."
    ),
}

TELL_THE_USER = {"en": "Tell the user why:", "ru": "Сообщи пользователю причину:"}
"""Goes before the reason why a search is unavailable, when only the user can put that right."""
