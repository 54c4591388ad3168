"""The write path. Read it in this order: items, recorder, earlier, comparison (with lineup), writer (with changes)."""
