"""Search the tables that an app already has, with no second copy.

pip install history-search "sqlalchemy[asyncio]" aiosqlite
python examples/sqlalchemy_source.py
"""

import asyncio

from sqlalchemy import JSON, Column, ForeignKey, Integer, MetaData, Table, Text, insert, select
from sqlalchemy.ext.asyncio import AsyncEngine, create_async_engine

from history_search import Branch, HistorySearch
from history_search.formats import from_openai

metadata = MetaData()
messages = Table(
    "messages",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("chat_id", Text, nullable=False, index=True),
    Column("parent_id", ForeignKey("messages.id")),
    Column("role", Text, nullable=False),
    Column("content", JSON),  # Text, or a list of content blocks.
)
summaries = Table(
    "summaries",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("chat_id", Text, nullable=False, index=True),
    Column("through_id", ForeignKey("messages.id"), nullable=False),  # The last message that it replaced.
    Column("text", Text, nullable=False),
)


class AppSource:
    def __init__(self, engine: AsyncEngine) -> None:
        self.engine = engine

    async def branch(self, chat_id: str, head_id: int | None) -> Branch:
        async with self.engine.connect() as db:
            summarised = await db.scalars(
                select(summaries.c.through_id).where(summaries.c.chat_id == chat_id).order_by(summaries.c.id.desc())
            )
            rows = {row.id: row for row in await db.execute(select(messages).where(messages.c.chat_id == chat_id))}
        path = {}
        at = max(rows, default=None) if head_id is None else head_id  # By default, the newest message is the head.
        while at is not None:
            path[at] = row = rows.pop(at)
            at = row.parent_id
        # A summary that was made on another branch hides nothing on this one.
        through_id = next((id for id in summarised if id in path), None)
        return Branch(from_openai(reversed(path.values())), through_id)


async def fill(engine: AsyncEngine) -> None:
    """A chat whose third message was edited, so that 3-4 and 5-7 are two branches."""
    chat = [
        (1, None, "user", "Help me set up staging."),
        (2, 1, "assistant", "Which server is it on?"),
        (3, 2, "user", "The staging server is 10.0.0.9"),
        (4, 3, "assistant", "That one does not answer."),
        (5, 2, "user", "The staging server is 10.0.0.5"),
        (6, 5, "assistant", "Connected."),
        (7, 6, "user", "What was that address again?"),
    ]
    async with engine.begin() as db:
        await db.run_sync(metadata.create_all)
        for id, parent_id, role, content in chat:
            await db.execute(
                insert(messages).values(id=id, chat_id="chat-1", parent_id=parent_id, role=role, content=content)
            )
        await db.execute(insert(summaries).values(chat_id="chat-1", through_id=6, text="Staging is set up."))


async def main() -> None:
    engine = create_async_engine("sqlite+aiosqlite://")
    await fill(engine)
    tool = HistorySearch(AppSource(engine)).tool("chat-1")
    print(await tool.acall("staging server"))
    await engine.dispose()


if __name__ == "__main__":
    asyncio.run(main())
