"""Chat ids that name their user, so that no user can reach another's chats and one user's chats can be found."""

import json
import re

from .messages import Id, id_text

_INTEGER = re.compile(r"0|-?[1-9][0-9]*")
"""An int as Python writes it: 42, but not 042."""


def make_chat_id(user_id: Id, *parts: Id) -> str:
    """A chat id from the authenticated user and whatever else names the chat, such as a thread id.

        make_chat_id("ann", "t1") == '["ann", "t1"]'

    It is a JSON list, because with a plain separator ("a:b", "c") and ("a", "b:c") would be one chat.
    `store.forget_user(user_id)` erases every chat whose id was made here.
    """
    id_text(user_id, "the user id")
    for part in parts:
        id_text(part, "each part of a chat id")
    return json.dumps([user_id, *parts], default=str)


def user_prefixes(user_id: Id) -> list[str]:
    """The ways in which this user's chat ids begin, and no other user's do: `["ann",` and `["ann"]`.

    Ids are compared as text, so 7 and "7" are one user.
    """
    text = id_text(user_id, "the user id")
    spellings = [json.dumps(text)]
    if _INTEGER.fullmatch(text):
        spellings.append(text)
    return [f"[{spelling}{end}" for spelling in spellings for end in ",]"]
