"""OpenTelemetry spans, when its API is installed."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from opentelemetry.trace import Tracer


@contextmanager
def span(name: str) -> Iterator[dict[str, str | int]]:
    """A span named `history_search.<name>`. Put counts in the dict that this yields, and never any chat text.

    Of an exception only the class is noted, because its message may quote the chat.
    """
    attributes: dict[str, str | int] = {}
    # An app that traces has loaded the API or named a provider. For any other, loading it would only cost time.
    may_trace = "opentelemetry.trace" in sys.modules or "OTEL_PYTHON_TRACER_PROVIDER" in os.environ
    tracer = _tracer() if may_trace else None
    if tracer is None:
        yield attributes
        return
    from opentelemetry.trace import StatusCode

    with tracer.start_as_current_span(
        f"history_search.{name}", record_exception=False, set_status_on_exception=False
    ) as current:
        try:
            yield attributes
        except Exception as error:
            attributes["error"] = type(error).__name__
            raise
        finally:
            current.set_attributes({f"history_search.{key}": value for key, value in attributes.items()})
            if "error" in attributes:
                current.set_status(StatusCode.ERROR)


@cache
def _tracer() -> Tracer | None:
    try:
        from opentelemetry.trace import get_tracer
    except ImportError:
        return None
    return get_tracer("history_search")
