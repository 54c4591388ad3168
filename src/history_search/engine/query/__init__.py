"""A query's text → the terms to look for."""
