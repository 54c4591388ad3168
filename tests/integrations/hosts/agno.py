import copy
import json
from dataclasses import dataclass
from typing import Any

from agno.agent import Agent
from agno.compaction.prompts import SUMMARY_PREFIX
from agno.db.in_memory import InMemoryDb
from agno.models.base import Model
from agno.models.message import Message
from agno.models.response import ModelResponse
from agno.run.agent import RunOutput
from agno.run.base import HISTORY_SKIP_STATUSES, RunStatus
from agno.run.team import TeamRunOutput
from agno.session import AgentSession, TeamSession
from agno.session.summary import SessionSummaryManager
from agno.team import Team
from agno.tools import tool

from history_search import testing
from history_search.integrations.agno import SessionHistory, with_history_search
from history_search.testing import NAME, Item, Request, new_id, respond

from ..script import APP_PROMPT, ModelDown
from ..wire import spelled
from .base import InPlaceHost, wait_for


@dataclass
class Scripted(Model):
    """`decide` takes the messages, the tools and whether results are compressed, and gives the answer or the calls."""

    id: str = "scripted"
    decide: Any = None

    def invoke(self, messages, tools=None, compress_tool_results=False, **rest):
        step = (self.decide or follow_the_script)(messages, tools or [], compress_tool_results)
        if isinstance(step, str):
            return ModelResponse(role="assistant", content=step)
        calls = [
            {"id": it.id, "type": "function", "function": {"name": it.name, "arguments": spelled(it)}} for it in step
        ]
        return ModelResponse(role="assistant", tool_calls=calls)

    async def ainvoke(self, **call):
        return self.invoke(**call)

    def invoke_stream(self, **call):
        yield self.invoke(**call)

    async def ainvoke_stream(self, **call):
        yield self.invoke(**call)

    def _parse_provider_response(self, response, **rest):
        return response

    _parse_provider_response_delta = _parse_provider_response


def saying(words):
    return Scripted(decide=lambda *request: words())


def items_of(message, compressed=False):
    content = message.get_content(use_compressed_content=compressed)
    if message.role == "tool":
        return [Item("result", str(content), message.tool_call_id)]
    text = "\n".join(part["text"] for part in content) if isinstance(content, list) else content
    items = [Item("summary" if text.startswith(SUMMARY_PREFIX) else message.role, text)] if text else []
    calls = [(call["id"], call["function"]) for call in message.tool_calls or []]
    return items + [Item("call", function["arguments"], id, function["name"]) for id, function in calls]


def follow_the_script(messages, tools, compressed):
    ours = [json.dumps(tool) for tool in tools if tool["function"]["name"] == NAME]
    items = [item for message in messages if message.role != "system" for item in items_of(message, compressed)]
    instructions = "".join(message.content for message in messages if message.role == "system")
    return respond(Request(items, instructions, "".join(ours), messages))


def lookup(key: str) -> str:
    return testing.run_tool(key)


def live_runs(session):
    return [run for run in session.runs or [] if run.status not in HISTORY_SKIP_STATUSES] if session else []


def with_hook(change):
    """Agno has no hook on a request. An app that needs one overrides the model's step that makes the request."""

    class Hooked(Scripted):
        def _process_model_response(self, messages, **rest):
            return super()._process_model_response(changed(messages), **rest)

        def _aprocess_model_response(self, messages, **rest):
            return super()._aprocess_model_response(changed(messages), **rest)

        def process_response_stream(self, messages, **rest):
            return super().process_response_stream(changed(messages), **rest)

        def aprocess_response_stream(self, messages, **rest):
            return super().aprocess_response_stream(changed(messages), **rest)

    def changed(messages):
        system = [message for message in messages if message.role == "system"]
        return [*system, *change(messages[len(system) :])]

    return Hooked()


class Agno(InPlaceHost):
    """A chat's state is its session as JSON, which is in the database while a run lasts."""

    source = SessionHistory
    modes = ("sync", "async", "stream", "sync stream")
    can_hide = ("window", "summary", "clear")
    hook_places = ("model",)
    has_token = False
    cannot = (
        "compact_in_run",  # Within a run only results are compressed, and never their calls.
        "json_values",  # Agno refuses arguments that are not a JSON object.
        "bare_arguments",
        "omit_chat_id",  # The agent then makes one session of its own, for all its runs.
    )
    session_type, run_type = AgentSession, RunOutput

    def build(self):
        self.db = InMemoryDb()
        self.agent = self.agent_with()

    def compaction(self):
        runs = max(1, self.keep // 2)
        summaries = SessionSummaryManager(model=saying(lambda: json.dumps({"summary": self.summarise()})))
        return {
            "window": {"num_history_runs": runs},
            "summary": {"num_history_runs": runs, "session_summary_manager": summaries},
            "clear": {"max_tool_calls_from_history": 1},
        }.get(self.hides, {})

    def make(self, **settings):
        return Agent(**settings)

    def agent_with(self, **settings):
        agent = self.make(
            **{
                "model": with_hook(self.hook) if self.hook_at else Scripted(),
                "instructions": APP_PROMPT,
                "tools": [lookup, tool(name="deploy", requires_confirmation=True)(lookup)],
                "db": self.db,
                "add_history_to_context": True,
                "num_history_runs": 10_000,
                "add_session_summary_to_context": False,  # It would change the system prompt from turn to turn.
                "telemetry": False,
                **self.compaction(),
                **settings,
            }
        )
        return with_history_search(agent, self.search, **self.options) if self.search else agent

    def session(self, chat):
        return self.session_type.from_dict(json.loads(chat.state)) if chat.state else None

    def in_database(self, chat, action):
        if session := self.session(chat):
            self.db.upsert_session(session)
            for at, run in enumerate(session.runs or []):
                self.db.upsert_run(run, session_id=chat.id, run_index=at)
        try:
            chat.output = self.play(action)
        finally:
            if session := self.agent.get_session(chat.id):
                chat.state = json.dumps(session.to_dict())
            self.db.delete_session(chat.id)
        if chat.output is None or chat.output.status == RunStatus.error:  # Agno reports a failure, and raises none.
            raise ModelDown(chat.output.content if chat.output else "down")

    def play(self, action):
        """`action` takes the prefix of the method's name, "a" or "", and its options."""
        streaming = {"stream": True, "yield_run_output": True}

        def last(events):
            return next((it for it in reversed(events) if isinstance(it, self.run_type)), None)

        async def aplay():
            if self.mode == "async":
                return await action("a", {})
            return last([event async for event in action("a", streaming)])

        if self.mode in ("async", "stream"):
            return wait_for(aplay())
        return action("", {}) if self.mode == "sync" else last(list(action("", streaming)))

    def run(self, chat, text):
        if text is None:
            self.resume(chat, run_id=live_runs(self.session(chat))[-1].run_id, regenerate=True)
        else:
            self.in_database(chat, lambda a, how: getattr(self.agent, f"{a}run")(text, session_id=chat.id, **how))

    def resume(self, chat, **options):
        self.in_database(
            chat, lambda a, how: getattr(self.agent, f"{a}continue_run")(session_id=chat.id, **options, **how)
        )

    def approve(self, chat):
        paused = self.session(chat).runs[-1]
        for requirement in paused.active_requirements:
            requirement.confirm()
        self.resume(chat, run_id=paused.run_id, requirements=paused.requirements)

    def read(self, message):
        return items_of(message)

    def new_message(self, role, *texts):
        return Message(
            role=role, content=texts[0] if len(texts) == 1 else [{"type": "text", "text": it} for it in texts]
        )

    def history(self, chat):
        session = self.session(chat)
        chat.homes = {message.id: run for run in live_runs(session) for message in run.messages or []}
        return session.get_messages(skip_roles=["system"]) if session else []

    def set_history(self, chat, messages):
        """A message stays in the run that it was read from, and a new one is a new run. An empty run is deleted."""
        session = self.session(chat) if messages else None
        session = session or self.session_type(session_id=chat.id, session_data={}, created_at=1)
        session.runs = []
        for message in messages:
            home = chat.homes.get(message.id) or self.new_run(chat)
            if not session.runs or session.runs[-1].run_id != home.run_id:
                session.runs.append(copy.copy(home))
                session.runs[-1].messages = [it for it in home.messages or [] if it.role == "system"]
                session.runs[-1].tools = None
            session.runs[-1].messages.append(message)
        chat.state = json.dumps(session.to_dict()) if messages else None

    def new_run(self, chat):
        return RunOutput(run_id=new_id("run"), session_id=chat.id, agent_id="agent", status=RunStatus.completed)


class AgnoTeam(Agno):
    """The leader of a team, which answers by itself."""

    can_hide = ("window", "clear")
    session_type, run_type = TeamSession, TeamRunOutput

    def make(self, **settings):
        return Team(members=[Agent(name="Helper", telemetry=False)], **settings)

    def new_run(self, chat):
        return TeamRunOutput(run_id=new_id("run"), session_id=chat.id, team_id="team", status=RunStatus.completed)


HOSTS = [Agno]
VARIANTS = [AgnoTeam]
