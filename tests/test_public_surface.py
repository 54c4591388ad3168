"""What users may rely on. A change that would break a caller needs an upgrade step in the changelog."""

import dataclasses
import enum
import inspect
import pkgutil
import re
from importlib import import_module
from pathlib import Path

import click
from typing_extensions import is_typeddict

import history_search
from history_search.cli import main
from history_search.host import Integration

PINNED = Path(__file__).with_name("public_surface.txt")
# Their constructors are ours alone: users get these from a call.
RETURNED = {
    "Chat",
    "ChatInfo",
    "ExplainedMessage",
    "Explanation",
    "Hit",
    "SearchResult",
    "SearchTool",
    "Source",
    "Store",
}
# An integration's other methods are its framework's hooks.
NOT_HOOKS = ("invoke", "ainvoke", "compaction", "acompaction", "load_thread", "aload_thread", "load_session")


def signature(function):
    """Names, kinds and defaults. Annotations may be respelled without breaking a caller."""
    parameters = inspect.signature(function).parameters.values()
    return str(inspect.Signature([p.replace(annotation=p.empty) for p in parameters if p.name != "self"]))


def describe_function(name, function):
    return f"{'async ' * inspect.iscoroutinefunction(function)}{name}{signature(function)}"


def describe_class(name, kind):
    if issubclass(kind, Exception):
        yield f"{name}: {', '.join(base.__name__ for base in kind.__bases__)}"
    elif issubclass(kind, enum.Enum):
        yield from (f"{name}.{member.name} = {member.value!r}" for member in kind)
    elif is_typeddict(kind):
        yield name
    elif "integrations" in kind.__module__:
        yield name + signature(kind)
        for attribute in filter(lambda attribute: hasattr(kind, attribute), NOT_HOOKS):
            yield describe_function(f"{name}.{attribute}", getattr(kind, attribute))
    else:
        yield name if kind.__name__ in RETURNED else name + signature(kind)
        if dataclasses.is_dataclass(kind):
            yield from (f"{name}.{field.name}" for field in dataclasses.fields(kind))
            return
        for attribute, value in vars(kind).items():
            if not attribute.startswith("_") or attribute in ("__call__", "__enter__"):
                yield describe_function(f"{name}.{attribute}", value) if callable(value) else f"{name}.{attribute}"


def python_names():
    walked = pkgutil.walk_packages(history_search.__path__, "history_search.")
    for module in [history_search, *(import_module(found.name) for found in walked if "__main__" not in found.name)]:
        for short in getattr(module, "__all__", ()):
            name, value = f"{module.__name__}.{short}", getattr(module, short)
            if inspect.isclass(value):
                yield from describe_class(name, value)
            else:
                yield describe_function(name, value) if inspect.isfunction(value) else name
    search = history_search.HistorySearch("memory:")
    integration = Integration(search)
    instances = {
        "history_search.HistorySearch": search,
        "history_search.SearchTool": search.tool("c"),
        "history_search.host.Integration": integration,
        "history_search.host.Chat": integration.chat("c"),
    }
    for owner, instance in instances.items():
        yield from (f"{owner}.{attribute}" for attribute in vars(instance) if not attribute.startswith("_"))


def commands():
    context = click.Context(main)
    for name in main.list_commands(context):
        parameters = main.get_command(context, name).params
        arguments = [p.human_readable_name for p in parameters if isinstance(p, click.Argument)]
        yield " ".join(["history-search", name, *arguments])
        yield from (
            f"history-search {name} {flag}" for p in parameters if isinstance(p, click.Option) for flag in p.opts
        )


def test_the_public_names_signatures_and_flags_are_the_pinned_ones():
    assert sorted([*python_names(), *commands()]) == PINNED.read_text("utf-8").splitlines()


def test_the_api_reference_has_every_public_name():
    page = (Path(__file__).parents[1] / "docs/api.md").read_text("utf-8")
    words = set(re.findall(r"\w+", " ".join(re.findall("`(.*?)`", page))))
    words |= {f"a{word}" for word in words}  # An async twin is marked on its sync one.
    names = [re.match(r"(?:async )?([\w.]+)", line)[1] for line in python_names()]
    # The members of the testing classes are left to their docstrings.
    names = [name for name in names if not re.match(r"history_search\.testing\.\w+\.", name)]
    assert [name for name in names if name.rpartition(".")[2] not in words and not name.endswith("__")] == []
