"""A server that restarts, hangs or fills up, and the ways in which PostgreSQL is deployed."""

import itertools
import os
import random
import shutil
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, nullcontext, suppress

import psycopg
import pytest
from psycopg_pool import ConnectionPool

from history_search import HistorySearch, Message, StoreUnavailable, open_store
from tests.postgres_server import PostgresServer, execute, free_port
from tests.stores.support import assistant, eventually, found, hide, path, said, user

_numbers = itertools.count()


@pytest.fixture(scope="module")
def server(postgres):
    """One that these tests may stop. Its log's files are small, so that a limit on file size hits a table first."""
    with PostgresServer(log_megabytes=1) as server:
        yield server


@pytest.fixture
def address(server):
    yield server.new_schema(f"faults_{next(_numbers)}")
    if not (server.data / "postmaster.pid").exists():
        server.start()


def status(search):
    return search.search("c", "walrus").status


def fill_the_pool(store):
    def hold(_):
        with store._chat("c"):
            together.wait(30)

    together = threading.Barrier(6)
    with ThreadPoolExecutor(6) as threads:
        list(threads.map(hold, range(6)))


def test_a_restart_under_load_loses_nothing(server, store):
    def work(thread):
        for number in itertools.takewhile(lambda _: not done.is_set(), itertools.count()):
            while True:
                with suppress(StoreUnavailable):
                    store.append("c", said(f"{thread}-{number}"))
                    break
                time.sleep(0.02)
            acknowledged.append(f"{thread}-{number}")
            assert status(search) in ("found", "unavailable")

    hide(store, "walrus")
    search, acknowledged, done = HistorySearch(store), [], threading.Event()
    with ThreadPoolExecutor(4) as threads:
        workers = [threads.submit(work, thread) for thread in range(4)]
        try:
            for mode in ("fast", "immediate", None):
                eventually(lambda wanted=len(acknowledged) + 20: len(acknowledged) > wanted)  # noqa: B008
                if mode:
                    server.stop(mode)
                    server.start()
                    assert status(search) == "found"
        finally:
            done.set()
    assert [worker.result() for worker in workers] == [None] * 4
    assert sorted(path(store)[1:]) == sorted(acknowledged)


@pytest.mark.parametrize("apps_pool", [False, True])
def test_the_first_call_after_a_restart_works(server, address, apps_pool):
    with ConnectionPool(address, min_size=6, open=False) if apps_pool else nullcontext() as pool:
        store = open_store(pool or address)
        hide(store, "walrus")
        fill_the_pool(store)
        server.stop()
        server.start()
        store.append("c", said("more"))
        assert status(HistorySearch(store)) == "found"
        store.close()


def test_a_down_server_refuses_every_turn_and_recording_catches_up(server, store, caplog):
    search, chat = HistorySearch(store), [user("the walrus is in room 12"), assistant("noted")]
    search.track("c", chat[:1])
    fill_the_pool(store)
    server.stop()
    for _ in range(30):
        # A refusal, and not a timeout: no turn waited.
        with pytest.raises(StoreUnavailable, match=r"refused.*that the server is running"):
            store.append("c", said("lost"))
        tool = search.track("c", [*chat, user("and then?")])
        assert status(search) == "unavailable"
    time.sleep(1.5)  # Long enough for the pool to give up on every connection.
    server.start()
    tool("walrus")
    assert len(path(store)) == 3
    assert "room 12" in search.track("c", [chat[1], user("and then?")])("walrus")
    assert "room 12" not in caplog.text


def test_an_app_may_start_while_the_server_is_down(server, address):
    server.stop()
    search = HistorySearch(address)
    assert status(search) == "unavailable"
    server.start()
    assert status(search) == "not_compacted"
    search.close()


@pytest.mark.parametrize("apps_pool", [False, True])
def test_a_silent_server_is_given_up_on_and_taken_back(server, address, apps_pool, short_waits):
    with ConnectionPool(address, min_size=6, open=False) if apps_pool else nullcontext() as pool:
        store = open_store(pool or address)
        search = HistorySearch(store)
        hide(store, "walrus")
        fill_the_pool(store)
        with server.frozen():
            with pytest.raises(StoreUnavailable, match="does not answer"):
                store.append("c", said("lost"))
            assert [status(search) for _ in range(8)] == ["unavailable"] * 8
        eventually(lambda: status(search) == "found", seconds=5)
        assert path(store) == ["walrus"]
        store.close()


def test_a_server_that_goes_silent_within_a_transaction(server, store, short_waits):
    store.append("c", [Message(number, "user", "x" * 100_000) for number in range(300)])
    with pytest.raises(StoreUnavailable, match="does not answer"), store._chat("c") as chat:
        rows = chat.stream("body", 1, 300)
        next(rows)
        with server.frozen():
            list(rows)
    eventually(lambda: status(HistorySearch(store)) == "not_compacted", seconds=5)


def test_a_held_lock_stops_only_that_chats_writes(store, address, short_waits):
    hide(store, "walrus")
    with psycopg.connect(address) as other:
        other.execute("SELECT * FROM history_search_chats FOR UPDATE")
        store.append("other", said("more"))
        assert found(store, "walrus") == ["walrus"]
        with pytest.raises(StoreUnavailable, match=r"lock timeout.*try again"):
            store.append("c", said("more"))


def test_a_pool_with_no_free_connection(address, short_waits):
    with ConnectionPool(address, min_size=1, open=True) as pool, open_store(pool) as store:
        with pool.connection(), pytest.raises(StoreUnavailable, match="pool is large enough"):
            store.chat_ids()
        assert store.chat_ids() == []


def test_a_server_with_no_room_for_another_connection_still_serves_the_open_one(server, short_waits):
    execute(server.address, "CREATE ROLE crowded LOGIN")
    execute(server.address, "CREATE DATABASE crowded OWNER crowded")
    with open_store(f"postgresql://crowded@127.0.0.1:{server.port}/crowded") as store, ExitStack() as held:
        hide(store, "walrus")
        execute(server.address, "ALTER ROLE crowded CONNECTION LIMIT 0")
        with pytest.raises(StoreUnavailable, match="too many connections"):
            for _ in range(10):
                held.enter_context(store._chat("c"))
        held.close()
        assert found(store, "walrus") == ["walrus"]


def test_a_full_disk(server, store):
    large = [Message(number, "user", random.Random(number).randbytes(50_000).hex()) for number in range(40)]
    hide(store, "walrus")
    server.stop()
    server.start(max_file_bytes=2 * 2**20)
    try:
        with pytest.raises(StoreUnavailable, match="could not extend file"):
            store.append("c", large)
        assert path(store) == found(store, "walrus") == ["walrus"]
    finally:
        server.stop()
        server.start()
    store.append("c", large)
    assert len(path(store)) == 41


def test_a_role_that_may_only_select(store, address):
    hide(store, "walrus")
    schema = address.rpartition("%3D")[2]
    grants = f"GRANT USAGE ON SCHEMA {schema} TO reader; GRANT SELECT ON ALL TABLES IN SCHEMA {schema} TO reader"
    execute(address, f"CREATE ROLE reader LOGIN; {grants}")
    with open_store(address.replace("postgres@", "reader@")) as reader:
        assert found(reader, "walrus") == ["walrus"]
        assert list(reader.export_chat("c")) == list(store.export_chat("c"))
        with pytest.raises(StoreUnavailable, match=r"permission denied.*grant"):
            reader.append("c", said("more"))


def test_a_read_replica(server, store, address):
    hide(store, "walrus")
    with (
        PostgresServer(copy_of=server) as replica,
        open_store(address.replace(server.address, replica.address)) as reader,
    ):
        search = HistorySearch(reader)
        assert found(search, "walrus") == ["walrus"]
        with pytest.raises(StoreUnavailable, match="write to the primary"):
            reader.append("c", said("more"))
        store.forget_message("c", "walrus")
        eventually(lambda: status(search) == "no_match")


@pytest.fixture
def pgbouncer(server):
    """In transaction mode, with two server connections that it hands out in turn."""
    program = shutil.which("pgbouncer", path=f"{os.environ.get('PATH', '')}:/usr/sbin")
    if program is None:
        pytest.skip("PgBouncer was not found: `apt install pgbouncer` or `brew install pgbouncer`")
    port, settings = free_port(), server.folder / "pgbouncer.ini"
    execute(server.address, "CREATE DATABASE bounced")
    settings.write_text(
        f"[databases]\nbounced = host=127.0.0.1 port={server.port} user=postgres\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
        "pool_mode = transaction\ndefault_pool_size = 2\nserver_round_robin = 1\n"
    )
    settings.chmod(0o644)
    address = f"postgresql://postgres@127.0.0.1:{port}/bounced"

    def is_up():
        with suppress(psycopg.OperationalError):
            return execute(address, "SELECT 1")

    with subprocess.Popen([program, "-q", settings], user=server.user, cwd=server.folder) as process:
        try:
            eventually(is_up)
            yield address
        finally:
            process.kill()


def test_pgbouncer_in_transaction_mode(pgbouncer):
    def work(thread):
        with ConnectionPool(pgbouncer, min_size=1, open=False) if thread % 2 else nullcontext() as pool:
            search, chat = HistorySearch(pool or pgbouncer), []
            for number in range(12):
                chat += [user(f"question{number}x"), assistant(f"answer{number}x")]
                tool = search.track(thread, chat[-5:])
            assert "answer0x" in tool("question0x")
            assert len(path(search.store, thread)) == 24
            search.store.forget(thread)
            search.close()

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(work, range(4)))
    left_behind = "SELECT current_setting('enable_sort'), count(*) FROM pg_prepared_statements"
    assert [execute(pgbouncer, left_behind) for _ in range(2)] == [[("on", 0)]] * 2
