"""The databases behind a Store."""
