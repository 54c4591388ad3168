"""Coding agents' own files, read in place."""
