"""When messages were sent, and recordings that come late."""

from datetime import UTC, datetime, timedelta

import pytest

from history_search import Message, StoreUnavailable

from .support import PAST, summary, user, words

LONG_AGO = datetime(2024, 3, 1, tzinfo=UTC)


def times(chat):
    return [message.created_at for message in chat.store.branch("c").messages]


def test_a_new_message_gets_the_time_of_recording_and_keeps_it(chat):
    started = datetime.now(UTC)
    chat.send(*PAST[:1])
    chat.send(*PAST[:3])
    first = times(chat)
    assert started <= first[0] <= first[1] == first[2] <= datetime.now(UTC)
    chat.send(user("apricot"), *PAST[1:3])
    assert times(chat) == first


def test_of_a_backlog_only_the_prompt_being_sent_gets_it(chat):
    chat.send(*PAST)
    assert [time is None for time in times(chat)] == [True, True, True, True, False]


def test_loading_old_messages_keeps_their_times_and_the_chat_stays_idle(chat):
    old = [Message("", message.role, message.parts, created_at=LONG_AGO) for message in PAST]
    chat.send(*old)
    chat.send(summary("s"), *old[3:])
    assert times(chat) == [LONG_AGO] * 5
    assert chat.store.forget_idle(LONG_AGO + timedelta(days=1)) == 1


@pytest.fixture
def failed(chat, monkeypatch):
    """Tracks a list while the store is down, and returns its tool."""

    def refuse(**_):
        raise StoreUnavailable("down")

    def track(*messages):
        with monkeypatch.context() as patch:
            patch.setattr(chat.store._database, "transaction", refuse)
            return chat.search.track("c", messages)

    return track


def test_a_retry_records_the_turn_that_failed(chat, failed):
    chat.send(*PAST[:3])
    assert "apple" in failed(*PAST[2:])("apple")
    assert chat.branch == words(PAST)


def test_a_late_retry_leaves_the_head_and_the_view_of_the_later_turn(chat, failed):
    chat.send(*PAST[:2])
    late = failed(*PAST[1:3])
    chat.send(*PAST[1:])
    chat.send(*PAST[3:])
    assert "> apple" in late("apple") and "> banana" not in late("banana")
    assert chat.branch == words(PAST)
    assert chat.search.search("c", "cherry").status == "found"


def test_a_recording_makes_a_span_with_counts_and_no_text(chat, monkeypatch):
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    monkeypatch.delenv("OTEL_SDK_DISABLED")
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    chat.send(*PAST[:3])
    monkeypatch.setattr("history_search._util.tracing._tracer", lambda: provider.get_tracer("test"))
    chat.send(*PAST[1:])
    [span] = exporter.get_finished_spans()
    counts = {name.removeprefix("history_search."): value for name, value in span.attributes.items()}
    assert (span.name, counts) == ("history_search.record", {"messages": 4, "added": 2, "hidden": 1})
