"""The session that the runner is given: the app's own, with its changes recorded."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from functools import partial, update_wrapper
from typing import Any, TypeAlias

from .chat import Chat

_Method: TypeAlias = Callable[..., Awaitable[Any]]


class RecordedSession:
    """The runner probes a session for many optional and private methods, so all of them pass through."""

    def __init__(self, chat: Chat) -> None:
        vars(self).update(_chat=chat, __wrapped__=chat.session)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self.__wrapped__)

    def __setattr__(self, name: str, value: object) -> None:
        setattr(self.__wrapped__, name, value)

    def __getattr__(self, name: str) -> Any:
        if name == "session_settings":  # The runner asks for them when it reads the history, and only then.
            self._chat.was_read = True
        found = getattr(self.__wrapped__, name)
        if name not in _RECORDED:
            return found
        # The runner decides by a method's signature whether to pass `wrapper=`, so the signature is kept.
        return update_wrapper(partial(_RECORDED[name], self._chat, found), found)


async def _add_items(chat: Chat, add: _Method, items: list[Any], *args: Any, **options: Any) -> None:
    await add(items, *args, **options)
    await chat.added(items, options.get("wrapper"))


async def _pop_item(chat: Chat, pop: _Method, *args: Any, **options: Any) -> Any:
    item = await pop(*args, **options)
    await chat.rewritten(options.get("wrapper"))
    return item


async def _run_compaction(chat: Chat, compact: _Method, args: dict[str, Any] | None = None, **options: Any) -> None:
    wrapper = options.get("wrapper")
    if chat.may_have_recalled:
        # The server's copy of the last request holds the recalled text, which a compaction of that copy would keep.
        args = {**(args or {}), "compaction_mode": "input"}
    await chat.record(wrapper)  # First, so that not even a crash loses what is about to be deleted.
    last = await chat.read(1, wrapper)
    await compact(args, **options)
    if await chat.read(1, wrapper) != last:
        await chat.rewritten(wrapper)


_RECORDED: dict[str, _Method] = {"add_items": _add_items, "pop_item": _pop_item, "run_compaction": _run_compaction}
