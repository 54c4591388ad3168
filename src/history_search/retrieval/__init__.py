"""The read path: a request and a branch → quotes."""
