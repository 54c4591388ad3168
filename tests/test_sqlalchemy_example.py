import asyncio
import subprocess
import sys

import pytest
from sqlalchemy import insert
from sqlalchemy.ext.asyncio import create_async_engine

from examples import sqlalchemy_source as example
from history_search import HistorySearch


def test_it_runs():
    done = subprocess.run([sys.executable, example.__file__], capture_output=True, text=True, check=True)
    assert "10.0.0.5" in done.stdout
    assert "10.0.0.9" not in done.stdout


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_branches_and_chats_stay_apart(database, request):
    url = "sqlite+aiosqlite://"
    if database == "postgres":
        url = request.getfixturevalue("postgres_address").replace("postgresql:", "postgresql+psycopg:")

    async def scenario(engine):
        await example.fill(engine)
        search = HistorySearch(example.AppSource(engine))

        async def found(query, chat="chat-1", head_id=None):
            result = await search.asearch(chat, query, head_id=head_id)
            return [hit.message_id for hit in result.hits] or result.status

        assert await found("10.0.0.5") == [5]
        assert await found("10.0.0.9") == "no_match"
        assert await found("address") == "no_match"
        assert await found("10.0.0.9", head_id=4) == "not_compacted"
        assert await found("10.0.0.5", chat="chat-2") == "not_compacted"
        assert await found("10.0.0.5", chat="chat-2", head_id=7) == "unavailable"

        async with engine.begin() as db:
            await db.execute(insert(example.summaries).values(chat_id="chat-1", through_id=3, text="…"))
        assert await found("10.0.0.9", head_id=4) == [3]
        assert await found("10.0.0.5") == [5]

    async def run():
        engine = create_async_engine(url)
        try:
            await scenario(engine)
        finally:
            await engine.dispose()

    asyncio.run(run())
