"""How the docker plugin reads its options."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from pipegen.data import listed
from pipegen.yaml.scalars import as_text

# Options that the plugin passes to `docker run` as they are, once for each item.
_SAME_NAME = (
    "gpus runtime platform shm-size ipc network pid user userns cpus memory memory-swap "
    "memory-swappiness storage-opt tmpfs add-host publish env-file log-driver log-opt "
    "device-read-bps device-read-iops device-write-bps device-write-iops entrypoint"
)
_FLAGS = {name: f"--{name}" for name in _SAME_NAME.split()} | {
    "devices": "--device",
    "additional-groups": "--group-add",
    "add-caps": "--cap-add",
    "drop-caps": "--cap-drop",
    "security-opts": "--security-opt",
    "sysctls": "--sysctl",
    "ulimits": "--ulimit",
}


def docker_options(config: Any) -> dict[str, Any]:
    """The options with normalised names: `shm_size` and `SHM-SIZE` become `shm-size`."""
    options = config if isinstance(config, dict) else {}
    return {name.lower().replace("_", "-"): value for name, value in options.items()}


def secret_names(fields: Mapping[str, Any]) -> list[str]:
    """The variables that `secrets` sets. A container gets only those that are named to it."""
    secrets = fields.get("secrets")
    return list(map(as_text, secrets if isinstance(secrets, dict) else listed(secrets)))


def is_on(value: Any) -> bool:
    return as_text(value) in ("true", "on", "1")


def plain_flags(options: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """The flags of `docker run` that need no knowledge of the job or the machine."""
    for name, flag in _FLAGS.items():
        for value in map(as_text, listed(options.get(name))):
            if value or name == "entrypoint":
                yield flag, value
