"""Random chats with a known truth, played through every host. Run `python -m tests.simulator --help`.

Each message that is not a stock phrase holds a marker such as zq7x. A search for all markers must return exactly
those that are on the live branch and were not sent to the model.
"""
