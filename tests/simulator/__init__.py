"""Random chats with a known truth, played through any host. Run `python -m tests.simulator --help`.

Each text that is not a stock phrase holds markers such as marker7x. At every turn, a search for all markers must return
exactly those that the model got or wrote on this branch, that nobody has discarded, and that it can no longer see.

script.py draws a chat and shrinks it, texts.py makes its words, player.py plays it on a host's adapter, and oracle.py
keeps the truth. The oracle learns only from the model's log and the app's own edits, and never asks the library.
"""
