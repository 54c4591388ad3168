"""A timeout for a silent server. psycopg has none, and TCP's don't fire while the server's kernel lives."""

import selectors
from collections.abc import Generator
from typing import Any

import psycopg

_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)
"""`select` fails on a descriptor above 1,023, and Windows has no `poll`."""


class ServerSilent(psycopg.OperationalError):
    """The server, or the way to it, has stopped without closing the connection."""


class WatchedConnection:
    """Stands for a connection before our own cursor and transaction, which do all their I/O through `wait`.

    The connection may be the app's, so it is wrapped and never changed.
    """

    def __init__(self, connection: psycopg.Connection[Any], timeout: float) -> None:
        self._connection = connection
        self.timeout = timeout

    def __getattr__(self, name: str) -> Any:
        return getattr(self._connection, name)

    def wait(self, steps: Generator[int, int, Any], **_: object) -> Any:
        """Run one of psycopg's operations. It yields the events that it waits for, and is sent those that came."""
        try:
            wanted = next(steps)
            while True:
                wanted = steps.send(self._wait_for(wanted))
        except StopIteration as done:
            return done.value

    def _wait_for(self, events: int) -> int:
        try:
            with _Selector() as selector:
                selector.register(self._connection.pgconn.socket, events)
                for _, ready in selector.select(self.timeout):
                    return int(ready)
            raise ServerSilent("the server does not answer")
        except BaseException:  # Ctrl-C too. The connection is in the middle of a statement, so its pool must drop it.
            self._connection.pgconn.finish()
            raise
