"""`history-search labels`"""

import click

from ..labels import ENGLISH_HISTORY_SEARCH_TITLES, HISTORY_SEARCH_TITLES
from .terminal import echo_json

_TITLES = {"en": ENGLISH_HISTORY_SEARCH_TITLES, "ru": HISTORY_SEARCH_TITLES}


@click.command()
@click.option("--lang", type=click.Choice(list(_TITLES)), help="Print this language's mapping alone.")
@click.option("--json", is_flag=True, expose_value=False, hidden=True)
def labels(lang: str | None) -> None:
    """Print the tool's titles as JSON, for a front end."""
    echo_json(_TITLES[lang] if lang else _TITLES)
