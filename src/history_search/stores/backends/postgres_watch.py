"""A timeout for a silent server. psycopg has none, and TCP's don't fire while the server's kernel lives."""

import time
from collections.abc import Generator
from typing import Any

import psycopg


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

    def wait(self, steps: Generator[Any, Any, Any], *args: Any, **kwargs: Any) -> Any:
        try:
            return self._connection.wait(self._until_silent(steps), *args, **kwargs)
        except ServerSilent:
            self._connection.pgconn.finish()  # It is in the middle of a statement, so its pool must replace it.
            raise

    def _until_silent(self, steps: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
        """Pass on each step of I/O. psycopg resumes a step several times a second, saying if the socket is ready."""
        last_heard = time.monotonic()
        try:
            wanted = next(steps)
            while True:
                ready = yield wanted
                if ready:
                    last_heard = time.monotonic()
                elif time.monotonic() - last_heard > self.timeout:
                    raise ServerSilent("the server does not answer")
                wanted = steps.send(ready)
        except StopIteration as done:
            return done.value
