from history_search import StoreUnavailable


def store_goes_down(store, monkeypatch):
    """Return a list that gets an entry for each try at the store, as each would wait for a timeout."""
    tries = []

    def refuse(*arguments, **options):
        tries.append(arguments)
        raise StoreUnavailable("the database is down")

    monkeypatch.setattr(store, "_chat", refuse)
    return tries
