"""One module for each framework, with its adapters. The scenario suite and the simulator find them here.

A module lists in `HOSTS` the adapters that get every scenario, and in `VARIANTS` other setups of the same integration,
which get those on compaction and branches. `HISTORY_SEARCH_HOSTS=loops,strands` loads just those modules.
"""

import os
import pkgutil
from importlib import import_module

MODULES = sorted(module.name for module in pkgutil.iter_modules(__path__) if module.name != "base")


def adapters(listed_in, modules=None):
    modules = modules or os.environ.get("HISTORY_SEARCH_HOSTS", ",".join(MODULES)).split(",")
    return [kind for name in modules for kind in getattr(import_module(f"{__name__}.{name}"), listed_in, [])]
