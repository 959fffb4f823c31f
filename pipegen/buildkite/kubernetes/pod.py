"""The pod that the agent stack builds from `podSpec`, `podSpecPatch` and `sidecars` together."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from pipegen.buildkite.kubernetes.constraints import resource_errors
from pipegen.buildkite.kubernetes.reader import PluginReader, refused
from pipegen.buildkite.kubernetes.values import is_known
from pipegen.data import KeyPath, merged
from pipegen.findings import Problem, nearest, suggest

DEFAULT_CONTAINER = "container-0"
_SPECS = ("podSpec", "podSpecPatch")
_STACK_CONTAINERS = ("agent", "checkout", "copy-agent")
_STACK_VOLUMES = ("workspace",)
_GPU_RESOURCE = re.compile(r".*/(?:gpu|gaudi|npu|[Aa]scend[\w-]+)|gpu\.intel\.com/(?:i915|xe)")


class Container(NamedTuple):
    """One entry of the options. A patch of a container is a second entry with the same name."""

    path: KeyPath
    name: str
    fields: dict[str, Any]

    @property
    def is_patch(self) -> bool:
        return self.path[0] == "podSpecPatch"


def _hides_a_name(problem: Problem) -> bool:
    last = problem.path[-1] if problem.path else 0
    return isinstance(last, int) or last in ("name", "image", "containers", "volumes", *_SPECS)


class Pod:
    def __init__(self, config: Any, has_resource_class: bool = False) -> None:
        self._reader = PluginReader(config)
        self.options = self._reader.options
        self.containers = list(self._containers())
        # A pod template is stored in the cluster, so we cannot see what it defines.
        self._is_whole = "podSpec" in self.options or "podTemplate" not in self.options
        self._has_all_limits = self._is_whole and not has_resource_class

    def command_containers(self) -> list[Container]:
        """The entries of the containers in which the agent runs commands."""
        names = [c.name for c in self.containers if c.path[:2] == ("podSpec", "containers")]
        return [c for c in self.containers if c.name in (names or [DEFAULT_CONTAINER])]

    def volumes(self) -> list[tuple[KeyPath, dict[str, Any]]]:
        return [entry for spec in _SPECS for entry in self._entries(spec, "volumes")]

    def gpus_without_shm(self) -> KeyPath | None:
        """Where a container that does not mount /dev/shm asks for several GPUs."""
        if not self._is_whole or any(self.options.get(spec, {}).get("hostIPC") for spec in _SPECS):
            return None
        mounts = ((c.name, m) for c in self.containers for m in c.fields.get("volumeMounts", ()))
        with_shm = {
            name
            for name, mount in mounts
            if (path := mount.get("mountPath", "$")).rstrip("/") in ("/dev/shm", "/dev")
            or not is_known(path)
        }
        for path, name, fields in self.containers:
            for resource, count in fields.get("resources", {}).get("limits", {}).items():
                are_several = str(count).isdecimal() and str(count).lstrip("0") not in ("", "1")
                if are_several and _GPU_RESOURCE.fullmatch(resource) and name not in with_shm:
                    return (*path, "resources", "limits", resource)
        return None

    def problems(self) -> list[Problem]:
        """What the stack ignores, and what makes it or the API server refuse the pod."""
        checks = [self._resources]
        # The reader leaves a wrong value out. It must not be reported again as missing.
        if not any(map(_hides_a_name, self._reader.problems)):
            checks += [self._names, self._patches, self._mounts]
        found = [refused(path, reason) for check in checks for path, reason in check()]
        return [*self._reader.problems, *found, *self._ignored()]

    def _entries(self, *path: str) -> list[tuple[KeyPath, dict[str, Any]]]:
        value: Any = self.options
        for key in path:
            value = value.get(key, {})
        return [((*path, index), entry) for index, entry in enumerate(value)]

    def _containers(self) -> Iterator[Container]:
        defaults = {("podSpec", "containers"): "container-{}", ("sidecars",): "sidecar-{}"}
        lists = [(spec, kind) for spec in _SPECS for kind in ("containers", "initContainers")]
        for where in [("sidecars",), *lists]:
            for path, fields in self._entries(*where):
                name = fields.get("name") or defaults.get(where, "").format(path[-1])
                yield Container(path, name, fields)

    def _names(self) -> Iterator[tuple[KeyPath, str]]:
        containers = [c for c in self.containers if not c.is_patch]
        taken = ["agent"]
        for container in containers:
            if container.name in taken:
                yield (*container.path, "name"), f'two containers are named "{container.name}"'
            taken.append(container.name)
        for spec in _SPECS:
            taken = []
            for path, volume in self._entries(spec, "volumes"):
                if volume.get("name", path) in taken:
                    yield (*path, "name"), f'two volumes are named "{volume["name"]}"'
                taken.append(volume.get("name", ""))

    def _patches(self) -> Iterator[tuple[KeyPath, str]]:
        names = [c.name for c in self.containers if not c.is_patch] + list(_STACK_CONTAINERS)
        names += [] if self._entries("podSpec", "containers") else [DEFAULT_CONTAINER]
        for path, name, fields in self.containers:
            if not name:
                yield path, f'this container needs a name, such as "{DEFAULT_CONTAINER}"'
            elif path[0] != "podSpecPatch" or name.startswith("imagecheck-") or not is_known(name):
                continue
            elif name not in names and "image" not in fields and self._is_whole:
                reason = f'"{name}" patches no container, so it is a new one and needs an image'
                yield (*path, "name"), reason + suggest(name, names)
        for path, name, _ in self.containers:
            is_new = path[0] == "sidecars" or path[:2] == ("podSpec", "initContainers")
            if is_new and not any(c.fields.get("image") for c in self.containers if c.name == name):
                yield path, f'the container "{name}" needs an image'

    def _mounts(self) -> Iterator[tuple[KeyPath, str]]:
        names = [volume.get("name", "") for _, volume in self.volumes()] + list(_STACK_VOLUMES)
        if not self._is_whole or not all(map(is_known, names)):
            return
        for container in self.containers:
            for index, mount in enumerate(container.fields.get("volumeMounts", ())):
                if (name := mount.get("name")) and name not in names and is_known(name):
                    like = nearest(name, names)
                    hint = f'; did you mean "{like}"?' if like else ", unless the cluster adds it"
                    path = (*container.path, "volumeMounts", index, "name")
                    yield path, f'it has no volume "{name}"{hint}'

    def _resources(self) -> Iterator[tuple[KeyPath, str]]:
        for container in self.containers:
            own = container.fields.get("resources", {})
            total: dict[str, Any] = {}
            for part in self.containers:
                if part.name == container.name:
                    total = merged(total, part.fields.get("resources", {}))
            for (bound, name), reason in resource_errors(total, self._has_all_limits):
                if name in own.get(bound, ()):
                    yield (*container.path, "resources", bound, name), reason

    def _ignored(self) -> Iterator[Problem]:
        if "podSpec" in self.options and "podTemplate" in self.options:
            message = "the agent stack ignores podTemplate when there is a podSpec"
            yield Problem(("podTemplate",), "conflicting-fields", message)
        for container in self.containers:
            paths = [mount.get("mountPath") for mount in container.fields.get("volumeMounts", ())]
            for index, path in enumerate(paths):
                if path and path in paths[:index]:
                    message = f"{path} is mounted twice, and the agent stack keeps only one mount"
                    at = (*container.path, "volumeMounts", index, "mountPath")
                    yield Problem(at, "conflicting-fields", message)
