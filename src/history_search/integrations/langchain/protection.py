"""What a checkpointer does for a thread that our store would not do for its copy."""

from dataclasses import dataclass

from langgraph.checkpoint.serde.encrypted import EncryptedSerializer

from ... import Branch
from ...host import Id


@dataclass(frozen=True)
class Allowed:
    """The kinds of protected thread that the user has agreed to record."""

    encrypted: bool
    expiring: bool

    def objection_to(self, checkpointer: object) -> str | None:
        if _encrypts(checkpointer) and not self.encrypted:
            return "the checkpointer is encrypted and our copy is not. To allow that, pass record_encrypted=True"
        if _expires(checkpointer) and not self.expiring:
            return "the checkpointer's threads expire and our copy would not. To allow that, pass record_expiring=True"
        return None


class NothingRecorded:
    """The source for a thread that we may not record. Its replies say that the earlier part was not recorded."""

    def branch(self, chat_id: Id, head_id: Id | None) -> Branch:
        return Branch([], unrecorded=True)


def _encrypts(checkpointer: object) -> bool:
    serializer = getattr(checkpointer, "serde", None)
    while serializer is not None:
        if isinstance(serializer, EncryptedSerializer):
            return True
        serializer = getattr(serializer, "serde", None)  # One serializer may wrap another.
    return False


def _expires(checkpointer: object) -> bool:
    """Checkpointers have no common setting for a time to live, so this reads that of each one that has any."""
    redis = (getattr(checkpointer, "ttl_config", None) or {}).get("default_ttl")
    mongodb_or_valkey = getattr(checkpointer, "ttl", None)
    dynamodb = getattr(getattr(checkpointer, "storage", None), "ttl_seconds", None)
    return any(ttl and ttl != -1 for ttl in (redis, mongodb_or_valkey, dynamodb))  # For Redis, -1 is "never".
