"""What a checkpointer does for a thread that our store would not do for its copy."""

from langgraph.checkpoint.serde.encrypted import EncryptedSerializer


def encrypts(checkpointer: object) -> bool:
    serializer = getattr(checkpointer, "serde", None)
    while serializer is not None:
        if isinstance(serializer, EncryptedSerializer):
            return True
        serializer = getattr(serializer, "serde", None)  # One serializer may wrap another.
    return False


def expires(checkpointer: object) -> bool:
    """Checkpointers have no common setting for a time to live, so this reads that of each one that has any."""
    redis = (getattr(checkpointer, "ttl_config", None) or {}).get("default_ttl")
    mongodb_or_valkey = getattr(checkpointer, "ttl", None)
    dynamodb = getattr(getattr(checkpointer, "storage", None), "ttl_seconds", None)
    return any(ttl and ttl != -1 for ttl in (redis, mongodb_or_valkey, dynamodb))  # For Redis, -1 is "never".
