"""What a session promises about its items, and a copy in our store would break."""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from typing import Any

from agents import Session

from ... import HistorySearch, StoreUnavailable
from .private import private_attribute

_EXPIRING = frozenset({"RedisSession", "DaprSession"})
"""The SDK's sessions that take `ttl=`. Classes are known by name, as each needs a package that may be missing."""


def reason_not_to_record(
    session: Session, *, record_encrypted: bool, record_expiring: bool, has_chat_id: bool
) -> str | None:
    for layer in _layers(session):
        if "EncryptedSession" in _class_names(layer):
            if not record_encrypted:
                return (
                    "an EncryptedSession would be copied in plain text, and the copy would not expire. "
                    "To accept that, pass record_encrypted=True"
                )
        elif _time_to_live(layer) and not record_expiring:
            return (
                f"the items of a {type(layer).__name__} expire, and their copy would not. "
                "To accept that, pass record_expiring=True"
            )
    if is_routed(session) and not has_chat_id:
        return (
            "the session takes wrapper=, so several tenants may share its session_id. "
            "Pass a chat_id= that names the tenant too"
        )
    return None


def is_copied_by(search: HistorySearch) -> bool:
    """False for an app's own source, which is only read."""
    try:
        return search.store is not None
    except StoreUnavailable:
        return True


def is_routed(session: Session) -> bool:
    """Whether the session's items depend on the run's context, which the runner passes to it as `wrapper=`."""
    # An EncryptedSession only passes the argument on to the session inside it.
    own_layers = (layer for layer in _layers(session) if type(layer).__name__ != "EncryptedSession")
    return _takes_wrapper(session) and any(map(_takes_wrapper, own_layers))


def _takes_wrapper(session: object) -> bool:
    """The runner's own rule: all four methods must name the parameter."""
    methods = [getattr(session, name, None) for name in ("get_items", "add_items", "pop_item", "clear_session")]
    return all(callable(method) and "wrapper" in inspect.signature(method).parameters for method in methods)


def _layers(session: object) -> list[object]:
    """The session, and every session inside it at any depth, whatever the attribute that holds it."""
    layers = [session]
    for layer in layers:  # It grows as it is read.
        for value in _held_values(layer):
            if hasattr(type(value), "get_items") and not any(value is known for known in layers):
                layers.append(value)
    return layers


def _held_values(owner: object) -> Iterator[object]:
    """An object's attributes, and what is in those that are collections, as a router's sessions may be."""
    state: Any = object.__getstate__(owner)  # Its `__dict__`; with `__slots__`, a pair of such dictionaries.
    for attributes in state if isinstance(state, tuple) else [state]:
        for value in (attributes or {}).values():
            if isinstance(value, dict):
                yield from list(value.values())
            elif isinstance(value, list | tuple):
                yield from value
            else:
                yield value


def _time_to_live(session: object) -> object:
    if _EXPIRING & _class_names(session):
        return private_attribute(session, "_ttl")
    return getattr(session, "ttl", None)


def _class_names(session: object) -> set[str]:
    return {kind.__name__ for kind in type(session).__mro__}
