"""Addresses, the format's version, and reading without writing."""

import logging
import os
import sqlite3
import subprocess
import sys
import traceback
from contextlib import closing
from pathlib import Path
from urllib.parse import quote

import pytest
from psycopg import ClientCursor
from psycopg.rows import dict_row
from psycopg_pool import AsyncConnectionPool, ConnectionPool
from sqlalchemy import URL, create_engine

from history_search import HistorySearch, HistorySearchError, InvalidInput, StoreUnavailable, open_store
from history_search.stores import is_database
from tests.postgres_server import execute, free_port
from tests.stores.support import found, hide, path, said, user


def sql(address, statement):
    if "://" in address:
        return execute(address, statement)
    with closing(sqlite3.connect(address, isolation_level=None)) as connection:
        return connection.execute(statement).fetchall()


def files(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def test_a_file_has_several_spellings_and_is_private(home, monkeypatch):
    monkeypatch.chdir(home)
    name = "чат 100%25 ?#@.db"
    urls = [f"sqlite:///{quote(name)}", f"sqlite:///{home}/{name.replace('%', '%25')}"]
    for number, address in enumerate([name, home / name, f"~/{name}", *urls]):
        with open_store(address) as store:
            store.append("c", said(str(number)))
            assert len(path(store)) == number + 1
            assert {file.stat().st_mode & 0o777 for file in home.iterdir()} == {0o600}
    assert os.listdir(home) == [name]


def test_postgresql_has_several_spellings(postgres, postgres_address):
    schema = postgres_address.rpartition("%3D")[2]
    spellings = [postgres_address.replace("postgresql:", scheme) for scheme in ("postgres:", "postgresql+asyncpg:")]
    spellings.append(f"host=127.0.0.1 port={postgres.port} user=postgres options=-csearch_path={schema}")
    for number, address in enumerate(spellings):
        with open_store(address) as store:
            store.append("c", said(str(number)))
            assert len(path(store)) == number + 1


@pytest.mark.parametrize(
    "address",
    [
        "sqlite:///a.db?timeout=30",
        "sqlite+aiosqlite:///{home}/a.db?check_same_thread=false&timeout=5",
        "sqlite:///file:a.db?mode=rwc&uri=true",
        "file:a.db",
        "file:a.db?mode=rwc&cache=shared",
        "file:%61.db#fragment",
        "file://{home}/a.db",
        "file://localhost{home}/a.db",
    ],
)
def test_sqlites_and_sqlalchemys_addresses_name_the_file(home, monkeypatch, address):
    monkeypatch.chdir(home)
    with open_store(address.format(home=home)) as store:
        store.append("c", said("walrus"))
    assert is_database(address)
    assert os.listdir() == ["a.db"]


def test_an_addresss_mode_is_obeyed(home):
    for mode in ("ro", "rw"):
        with pytest.raises(InvalidInput, match="no such file"):
            open_store(f"file:{home}/a.db?mode={mode}")
    open_store(home / "a.db").close()
    with open_store(f"file:{home}/a.db?mode=ro") as store, pytest.raises(StoreUnavailable, match="read-only"):
        store.append("c", said("walrus"))


@pytest.mark.parametrize(
    ("address", "advice"),
    [
        ("a.db?timeout=30", "no options"),
        ("./a.db?mode=rwc", "no options"),
        ("sqlite:a.db", "plain file path"),
        ("jdbc:sqlite:a.db", "plain file path"),
        ("Data Source=a.db", "plain file path"),
        ("Server=db;Database=app", "plain file path"),
        ("DATABASE_URL=a.db", "plain file path"),
        ("db.internal:5432", "postgresql://"),
        ("'a.db'", "quotes"),
        ("${DATABASE}", "plain file path"),
        ("a.db\n", "plain file path"),
        ("memory:chats", "memory:"),
        (":memory", "memory:"),
        ("file::memory:?cache=shared", "memory:"),
        ("file:a?mode=memory", "memory:"),
        ("sqlite://", "names no file"),
        ("file:a.db?mode=new", "ro, rw or rwc"),
        ("file:a.db?vfs=unix-none", "'vfs' is not supported"),
        ("file://server/share/a.db", "another machine"),
        ("sqlite+libsql://server", "no store for sqlite.libsql"),
        ("postgresql+asyncpg://db/app?command_timeout=5", "no option 'command_timeout'"),
        ("postgresql://db/app?schema=app", "search_path"),
    ],
)
def test_what_is_no_plain_path_is_refused_and_makes_no_file(home, monkeypatch, address, advice):
    monkeypatch.chdir(home)
    with pytest.raises(InvalidInput, match=advice):
        HistorySearch(address)
    assert os.listdir() == []


@pytest.mark.parametrize(
    "name", ["./tenant:7.db", "year=2026/a.db", "chats-2026-01-01T10:00.db", "why?.db", "user 1.db"]
)
def test_an_unusual_path_is_still_a_path(home, monkeypatch, name):
    monkeypatch.chdir(home)
    os.mkdir("year=2026")
    open_store(name).close()
    assert os.path.isfile(name)


@pytest.mark.parametrize("name", ["чаты 100%25+?.db", "file:чаты.db", ":memory:"])
def test_a_sqlite_address_that_sqlalchemy_prints_names_the_same_file(home, monkeypatch, name):
    monkeypatch.chdir(home)
    engine = create_engine(URL.create("sqlite", database=name, query={"uri": "true"} if "file:" in name else {}))
    with engine.begin() as connection:
        connection.exec_driver_sql("CREATE TABLE orders (id INTEGER)")
    engine.dispose()
    made = os.listdir()
    open_store(str(engine.url)).close()
    assert os.listdir() == made


@pytest.mark.parametrize("driver", ["postgresql", "postgresql+psycopg"])
@pytest.mark.parametrize("hosts", ["{up}", "{up} {down}", "{down} {up}"])
def test_a_postgresql_address_that_sqlalchemy_prints_names_the_same_tables(postgres, postgres_address, driver, hosts):
    hosts = hosts.format(up=f"127.0.0.1:{postgres.port}", down=f"127.0.0.1:{free_port()}").split()
    options = f"-c search_path={postgres_address.rpartition('%3D')[2]} -c timezone=Etc/GMT+3"
    url = URL.create(driver, "postgres", "a b+c", database="postgres", query={"host": hosts, "options": options})
    with open_store(url.render_as_string(hide_password=False)) as store:
        store.append("c", said("walrus"))
    with open_store(postgres_address) as store:
        assert path(store) == ["walrus"]


def test_a_path_that_starts_as_a_unc_path_does(tmp_path, monkeypatch):
    """On Windows, `realpath` keeps the two slashes. Here it must be told to."""
    monkeypatch.setattr(os.path, "realpath", str)
    with open_store(f"/{tmp_path}/a.db") as store:
        store.append("c", said("walrus"))
    assert is_database(f"/{tmp_path}/a.db")


def test_a_service_name_and_other_drivers_options(postgres, postgres_address, home, monkeypatch):
    monkeypatch.chdir(home)
    schema = postgres_address.rpartition("%3D")[2]
    service = f"[mydb]\nhost=127.0.0.1\nport={postgres.port}\nuser=postgres\noptions=-csearch_path={schema}\n"
    (home / "services").write_text(service)
    monkeypatch.setenv("PGSERVICEFILE", str(home / "services"))
    with open_store("service=mydb") as store:
        store.append("c", said("walrus"))
    asyncpg = postgres_address.replace("postgresql:", "postgresql+asyncpg:")
    for options in ("ssl=disable", "ssl=False&timeout=3", "ssl=prefer&prepared_statement_cache_size=0"):
        with open_store(f"{asyncpg}&{options}") as store:
            assert path(store) == ["walrus"]
    for required in ("require", "true"):  # This server has no certificate.
        with pytest.raises(StoreUnavailable, match="SSL was required"):
            open_store(f"{asyncpg}&ssl={required}")
    assert os.listdir() == ["services"]


@pytest.mark.parametrize("address", ["", " ", None, 5, "mysql://host/db", "postgresql://host:port/db", "nul\0.db"])
def test_a_wrong_address_is_an_error_at_once(address):
    with pytest.raises(InvalidInput):
        HistorySearch(address)


def test_a_wrong_path_is_explained(tmp_path):
    with pytest.raises(InvalidInput, match="is a folder"):
        open_store(tmp_path)
    with pytest.raises(StoreUnavailable, match="check the path"):
        open_store(tmp_path / "absent" / "chats.db")


def test_no_error_log_or_repr_shows_a_password(postgres, caplog, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    caplog.set_level(logging.DEBUG)
    down, up, word = f"127.0.0.1:{free_port()}", f"127.0.0.1:{postgres.port}", "hunter" + "2"
    addresses = [
        f"postgresql://ann:{word}@{down}/db",
        f"postgresql://ann:{word}@{up}/postgres",
        f"postgresql://{up}/absent?user=postgres&password={word}",
        f"postgresql://ann:{word}%zz@{down}/db",
        f"postgresql://ann:x@{word}@{down}/db",
        f"postgresql://ann:{word}/x@{down}/db",
        f"postgresql://ann:12/{word}@{down}/db",
        f"postgresql://ann:{word}@{down}/db?nonsense=1",
        f"postgresql://ann:x/y?{word}=z@{down}/db",
        f"sqlite:///a.db?password={word}",
        f"postgresql:/ann:{word}@{down}/db",
        f"postgresql//ann:{word}@{down}/db",
        f"ann:{word}@{down}/db",
        f"'postgresql://ann:{word}@{down}/db'",
        f"jdbc:postgresql://{down}/db?password={word}",
        f"mysql://ann:{word}@{down}/db",
        f"host=127.0.0.1 port={down.partition(':')[2]} password={word}",
        f"host=127.0.0.1 password=x {word}",
        Path(f"postgresql://ann:{word}@{down}/db"),
    ]
    for address in addresses:
        with pytest.raises(HistorySearchError) as caught:
            open_store(address)
        assert word not in "".join(traceback.format_exception(caught.value))
        assert "\n" not in str(caught.value)
    assert HistorySearch(addresses[0]).track("c", [user("hello")])("hello")
    with open_store(postgres.new_schema("with_password").replace("postgres@", f"postgres:{word}@")) as store:
        assert word not in repr(store)
    assert "not recorded" in caplog.text
    assert word not in caplog.text
    assert os.listdir() == []


def test_opening_to_read_creates_nothing(shared_address, tmp_path):
    for options in ({"read_only": True}, {"create": False}):
        with pytest.raises(InvalidInput, match=r"no such file|no history-search tables"):
            open_store(shared_address, **options)
    assert os.listdir(tmp_path) == []


def test_a_store_opened_to_read_refuses_to_write(shared_address):
    with open_store(shared_address) as writer, open_store(shared_address, read_only=True) as reader:
        hide(writer, "walrus")
        assert found(reader, "walrus") == ["walrus"]
        with pytest.raises(StoreUnavailable, match="read-only"):
            reader.forget("c")


def test_the_apps_own_tables_are_left_alone(shared_address):
    sql(shared_address, "CREATE TABLE messages AS SELECT 'mine' AS body")
    with open_store(shared_address) as store:
        hide(store, "walrus")
        store.forget("c")
    assert sql(shared_address, "SELECT * FROM messages") == [("mine",)]


def test_a_newer_format_is_refused_and_left_untouched(shared_address, tmp_path):
    sql(shared_address, "CREATE TABLE history_search_format AS SELECT 3 AS version")
    before = files(tmp_path)
    with pytest.raises(StoreUnavailable, match=r"format 3, newer .* upgrade"):
        open_store(shared_address)
    search = HistorySearch(shared_address)
    search.track("c", [user("hello")])
    assert search.search("c", "hello").status == "unavailable"
    assert files(tmp_path) == before
    with pytest.raises(Exception, match=r"no such table|does not exist"):
        sql(shared_address, "SELECT * FROM history_search_chats")


@pytest.mark.parametrize("read_only", [False, True])
def test_searching_leaves_the_folder_as_it_was(tmp_path, read_only):
    with open_store(tmp_path / "chats.db") as store:
        hide(store, "walrus")
    before = files(tmp_path)
    with open_store(tmp_path / "chats.db", read_only=read_only) as store:
        assert found(store, "walrus") == found(store, "read:1") == ["walrus"]
    assert files(tmp_path) == before


@pytest.mark.parametrize(
    "options", [{"row_factory": dict_row}, {"autocommit": True, "cursor_factory": ClientCursor, "prepare_threshold": 0}]
)
def test_the_apps_own_pool_is_used_and_given_back_as_it_was(postgres_address, options):
    def state():
        with pool.connection() as connection:
            settings = connection.execute("SELECT array_agg(setting ORDER BY name) FROM pg_settings").fetchone()
            return settings, connection.autocommit, connection.row_factory, connection.wait

    with ConnectionPool(postgres_address, kwargs=options, min_size=1, open=True) as pool:
        before = state()
        with open_store(pool) as store:
            hide(store, "walrus", "nul\0")
            HistorySearch(store).track("tracked", [user("hello")])
            with pytest.raises(InvalidInput):
                store.append("c", said("more"), parent_id="absent")
            assert found(store, "walrus") == ["walrus"]
        assert state() == before
    assert execute(postgres_address, "SELECT count(*) FROM history_search_messages") == [(3,)]


def test_the_apps_connection_is_unchanged_even_while_it_is_used(postgres_address):
    with ConnectionPool(postgres_address, min_size=1, open=True) as pool, open_store(pool) as store:
        with pool.connection() as connection:
            before = set(vars(connection))
        with store._chat("c"):
            assert set(vars(connection)) == before


def test_an_async_pool_is_refused_with_advice(postgres_address):
    with pytest.raises(InvalidInput, match="not async, or the address"):
        HistorySearch(AsyncConnectionPool(postgres_address, open=False))


def test_a_database_is_told_from_a_chat_file(tmp_path):
    open_store(tmp_path / "whole").close()
    contents = {"empty": b"", "newline": b"\n", "short": b"[]", "long": b'{"role": "user"}\n' * 1000}
    for name, content in {**contents, "cut": (tmp_path / "whole").read_bytes()[:5000]}.items():
        (tmp_path / name).write_bytes(content)
    names = sorted(os.listdir(tmp_path))
    assert [name for name in [*names, "absent", "."] if is_database(str(tmp_path / name))] == ["cut", "whole"]
    assert sorted(os.listdir(tmp_path)) == names


def test_looking_at_a_file_keeps_the_locks_that_this_process_has_on_it(tmp_path):
    def is_locked():
        probe = "import sqlite3, sys; sqlite3.connect(sys.argv[1], timeout=0).execute('BEGIN IMMEDIATE')"
        return b"locked" in subprocess.run([sys.executable, "-c", probe, file], capture_output=True).stderr

    file = str(tmp_path / "app.db")
    with closing(sqlite3.connect(file, isolation_level=None)) as apps:
        apps.execute("CREATE TABLE mine (x)")
        apps.execute("BEGIN IMMEDIATE")
        assert is_database(file)
        with pytest.raises(InvalidInput):
            open_store(file, create=False)
        assert is_locked()
        open(file).close()
        assert not is_locked()
