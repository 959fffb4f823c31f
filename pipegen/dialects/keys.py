"""The private keys that say when a step runs or counts, and not what it does."""

NOT_THE_WORK = frozenset({"source_file_dependencies", "automatic_shard", "grade", "optional"})
