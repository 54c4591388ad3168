"""A web chat that shows the search under its label. Needs gradio, and pydantic-ai-harness for the compaction.

python examples/web_chat.py [--lang ru]      a scripted model, no key
python examples/web_chat.py PROVIDER:MODEL   a real one
"""

import argparse
import asyncio
import html
import logging
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import gradio as gr
from pydantic_ai import Agent, UserError, messages as ai
from pydantic_ai.models.function import FunctionModel
from pydantic_ai_harness.compaction import SummarizingCompaction
from web_chat_script import SCRIPTS

from history_search import HistorySearch
from history_search.integrations.pydantic_ai import HistorySearchCapability
from history_search.labels import ENGLISH_HISTORY_SEARCH_TITLES, HISTORY_SEARCH_TITLES, with_history_search_titles

# The app's own titles for the steps that it shows, with the search's added.
TITLES = {
    "en": with_history_search_titles({"summary": "Older messages summarised"}, ENGLISH_HISTORY_SEARCH_TITLES),
    "ru": with_history_search_titles({"summary": "Старые сообщения заменены пересказом"}, HISTORY_SEARCH_TITLES),
}
CSS = ".message .md { white-space: pre-wrap; } .message-row.bubble { margin-block: 10px 0 !important; }"

# Gradio's own text box is emptied only when the server answers. That erases what was typed meanwhile, and lets a double
# click send twice. This form is emptied in the browser, at once.
FORM = '<form><input value="${value}" aria-label="${send}" autocomplete="off"><button>${send}</button></form>'
FORM_CSS = """
form { display: flex; gap: 8px; }
form > * { margin: 0 !important; padding: 10px 16px; border-radius: 8px; }
input { flex: 1; min-width: 0; border: 1px solid var(--border-color-primary); background: none; }
"""
FORM_JS = """
const input = element.querySelector("input");
input.focus();
element.addEventListener("submit", (event) => {
    event.preventDefault();
    const text = input.value.trim();
    input.value = "";
    input.focus();
    if (text) trigger("submit", { text });
});
"""


def make_agent(model: str | None, language: str) -> Agent:
    return Agent(
        model or FunctionModel(SCRIPTS[language].respond),
        instructions="Answer briefly, in plain text.",
        capabilities=[
            # Harsh on purpose, so that a short chat loses details the way a long one does.
            SummarizingCompaction(keep_messages=3, summary_prompt="Name the topics only, no details:\n{messages}"),
            HistorySearchCapability(HistorySearch("memory:", language=language)),
        ],
    )


def bubble(role: str, text: str, **metadata: str) -> gr.ChatMessage:
    # Gradio renders HTML even with Markdown off, and its sanitiser lets images and links through.
    return gr.ChatMessage({"type": "text", "text": html.escape(text)}, role, metadata)


def bubbles(messages: list[ai.ModelMessage], titles: Mapping[str, str]) -> Iterator[gr.ChatMessage]:
    arguments = {}
    for part in (part for message in messages for part in message.parts):
        match part:
            case ai.UserPromptPart():
                yield bubble("user", part.content)
            case ai.TextPart():
                yield bubble("assistant", part.content)
            case ai.CompactionPart():
                yield bubble("assistant", part.content, title=titles["summary"], status="done")
            case ai.ToolCallPart():
                arguments[part.tool_call_id] = part.args_as_json_str()
            case ai.ToolReturnPart():
                text = f"{arguments[part.tool_call_id]}\n\n{part.content}"
                yield bubble("assistant", text, title=titles[part.tool_name], status="done")


@dataclass
class Session:
    history: list[ai.ModelMessage]  # What the model sees.
    shown: list[gr.ChatMessage]
    waiting: list[str] = field(default_factory=list)
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)

    def bubbles(self) -> list[gr.ChatMessage]:
        pending = [bubble("assistant", "…")] if self.waiting else []
        return [*self.shown, *(bubble("user", text) for text in self.waiting), *pending]


def make_page(agent: Agent, language: str) -> gr.Blocks:
    script, titles = SCRIPTS[language], TITLES[language]
    opening = []
    for said, answered in script.opening:
        opening += [ai.ModelRequest([ai.UserPromptPart(said)]), ai.ModelResponse([ai.TextPart(answered)])]

    async def accept(session: Session, sent: gr.EventData):
        session.waiting.append(sent.text)
        return session.bubbles()

    async def answer(session: Session, request: gr.Request):
        async with session.lock:  # One turn at a time in each tab, in the order sent.
            if not session.waiting:
                return gr.skip()
            prompt = session.waiting[0]
            try:
                # The chat id comes from the browser's session, never from the model.
                result = await agent.run(
                    prompt, message_history=session.history, conversation_id=request.session_hash, compact=True
                )
            except Exception as error:
                logging.exception("The model failed")
                session.shown += [
                    bubble("user", prompt),
                    bubble("assistant", script.failed.format(type(error).__name__)),
                ]
            else:
                added = [message for message in result.all_messages() if message not in session.history]
                session.shown += bubbles(added, titles)  # The summary too.
                session.history = result.all_messages()
            session.waiting.pop(0)
            return session.bubbles()

    with gr.Blocks(title="history-search", analytics_enabled=False, fill_height=True) as page:
        session = gr.State(Session(opening, list(bubbles(opening, titles))))  # Each tab gets a copy.
        chat = gr.Chatbot(
            list(bubbles(opening, titles)),
            render_markdown=False,
            latex_delimiters=[],
            group_consecutive_messages=False,
            show_label=False,
            buttons=[],
            scale=1,
        )
        box = gr.HTML(script.question, html_template=FORM, css_template=FORM_CSS, js_on_load=FORM_JS, send=script.send)
        # By default Gradio drops a message that is sent during a reply, and answers one tab at a time.
        at_once = {"trigger_mode": "multiple", "concurrency_limit": None, "show_progress": "hidden"}
        box.submit(accept, session, chat, **at_once).then(answer, session, chat, **at_once)
        chat.clear(None, js="() => location.reload()")  # A new session, and so a new chat.
    return page


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="A web chat that shows the search under its label.")
    parser.add_argument("model", nargs="?", help="a Pydantic AI model, as PROVIDER:MODEL (default: a scripted one)")
    parser.add_argument("--lang", choices=list(TITLES), default="en")
    parser.add_argument("--port", type=int, help="default: the first free one from 7860")
    options = parser.parse_args()

    os.environ["PYDANTIC_AI_NO_VERSION_CHECK"] = "1"
    try:
        agent = make_agent(options.model, options.lang)
    except (UserError, ImportError) as error:  # An unknown model, or its key or client is missing.
        parser.error(str(error))
    make_page(agent, options.lang).launch(
        server_name="127.0.0.1", server_port=options.port, share=False, run_history=False, footer_links=[], css=CSS
    )
