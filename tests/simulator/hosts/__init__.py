"""One module for each host, named after it. Its class `Host` is made with the `World`, and has:

hides                             the ways in which it can hide messages; one is chosen for each chat
empty                             the state of a new chat. A state is what the app keeps between turns; it never changes
limits(config)                    optional and static: options to fix, where the host cannot have some
restart()                         begin again, as a new process would
turn(state, text)                 run one turn and return the new state. With no text, answer the state as it stands
cut(state, n, keep_prompt=False)  the state without its last n turns, or None if it no longer holds them
mask(state, marker)               the state with MASK in place of the marker, or None if it no longer holds it
"""

import pkgutil
from importlib import import_module

NAMES = sorted(module.name for module in pkgutil.iter_modules(__path__))


def host_class(name):
    return import_module(f"{__name__}.{name}").Host
