"""The options of well-known plugins. A plugin ignores an option that it does not know."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from pipegen.buildkite.interpolation import has_variables
from pipegen.buildkite.steps import plugins
from pipegen.findings import Problem, nearest
from pipegen.yaml.scalars import as_text


class KnownPlugin(NamedTuple):
    """The option names are separated by spaces. They come from the plugin's manifest and hooks."""

    version: tuple[int, int]
    """The newest release that was read."""
    text: str = ""
    """Numbers too, since the agent hands every option over as an environment variable."""
    flag: str = ""
    list: str = ""
    any: str = ""
    retired: str = ""
    """Options that only earlier major versions have."""

    def types(self) -> dict[str, str]:
        kinds = ("text", "flag", "list", "any")
        return {name: kind for kind in kinds for name in getattr(self, kind).split()}


KNOWN_PLUGINS = {
    "artifacts": KnownPlugin(
        (1, 9),
        text="build compressed gs-upload-acl job s3-upload-acl step workdir",
        flag="debug expand-download-vars expand-upload-vars ignore-missing",
        any="download skip-on-status upload",
    ),
    "aws-assume-role-with-web-identity": KnownPlugin(
        (1, 6),
        text="credential-name-prefix hook oidc-token-lifetime region role-arn"
        " role-session-duration role-session-name",
        list="session-tags",
    ),
    "cache": KnownPlugin(
        (1, 12),
        text="backend compression key-extra path restore retries",
        flag="force keep-compressed-artifacts soft-fail",
        any="manifest save",
        retired="level paths server username",
    ),
    "docker": KnownPlugin(
        (5, 13),
        text="chown-image cpus entrypoint env-propagation-list gpus image ipc load log-driver"
        " memory memory-swap memory-swappiness network pid platform pull-retries runtime shm-size"
        " storage-opt user userns workdir",
        flag="always-pull chown cleanup debug expand-image-vars expand-volume-vars init"
        " interactive leave-container mount-buildkite-agent mount-checkout privileged"
        " propagate-aws-auth-tokens propagate-environment propagate-gcp-auth-tokens"
        " propagate-uid-gid run-labels skip-checkout tty",
        list="add-caps add-host additional-groups command device-read-bps device-read-iops"
        " device-write-bps device-write-iops devices drop-caps env-file environment log-opt mounts"
        " publish security-opts sysctls tmpfs ulimits volumes",
        any="mount-ssh-agent shell",
        retired="interpreter storage-opts",
    ),
    "docker-compose": KnownPlugin(
        (5, 14),
        text="cli-version entrypoint env-propagation-list prebuilt-image-namespace progress"
        " pull-retries push-retries run run-image target upload-container-logs user workdir",
        flag="ansi build-parallel buildkit buildkit-inline-cache check-linked-containers cleanup"
        " collapse-logs compatibility dependencies disable-host-otel-tracing expand-push-vars"
        " expand-volume-vars graceful-shutdown leave-volumes mount-buildkite-agent no-cache"
        " pre-run-dependencies propagate-aws-auth-tokens propagate-environment"
        " propagate-gcp-auth-tokens propagate-uid-gid push-metadata quiet-pull quiet-push"
        " require-prebuild rm run-labels service-ports skip-checkout skip-pull tty use-aliases"
        " verbose wait with-dependencies",
        list="command",
        any="args build build-alias build-labels builder cache-from cache-to config env"
        " environment mount-checkout mount-ssh-agent pull push secrets shell ssh volumes",
        retired="collapse-run-log-group image-name image-repository labels separator-cache-from",
    ),
    "docker-login": KnownPlugin(
        (3, 0),
        text="password-env retries server username",
        flag="disable-logout isolate-config",
        retired="keep-config-file",
    ),
    "ecr": KnownPlugin(
        (2, 12),
        text="profile region registry-region retries",
        flag="credential-helper credential-helper-ignore-creds-storage login no-include-email",
        any="account-ids assume-role",
    ),
    "junit-annotate": KnownPlugin(
        (2, 7),
        text="artifacts context failed-download-exit-code failure-format job-uuid-file-pattern"
        " min-tests report-slowest ruby-image",
        flag="always-annotate fail-build-on-error report-skipped run-in-docker",
    ),
    "monorepo-diff": KnownPlugin(
        (1, 11),
        text="binary_folder diff log_level",
        flag="download interpolation verify_checksum wait",
        list="hooks notify watch",
        any="download_folder env meta_data",
    ),
    "secrets": KnownPlugin(
        (2, 5),
        text="aws-region aws-secret-version-id aws-secret-version-stage azure-secret-version"
        " azure-vault-name env gcp-project gcp-secret-version git-credentials git-credentials-file"
        " git-ssh-key git-ssh-known-hosts provider retry-base-delay retry-max-attempts",
        flag="mute-log skip-redaction",
        any="json-variables phases variables",
        retired="key",
    ),
    "shellcheck": KnownPlugin(
        (1, 4), text="image version", flag="extended_glob recursive_glob", any="files options"
    ),
    "test-collector": KnownPlugin(
        (1, 11),
        text="api-token-env-name api-url base-path branches exclude-branches format missing-error"
        " timeout upload-concurrency",
        flag="annotation-link debug follow-symlinks use-triggered-from",
        any="files tags",
    ),
}

_OFFICIAL = re.compile(
    r"(?:(?:(?:https://|ssh://git@|git@)?github\.com[/:])?buildkite-plugins/)?"
    r"([\w-]+?)(?:-buildkite-plugin)?(?:\.git)?(?:#.*)?"
)
_VERSION = re.compile(r"v?([0-9]{1,3})(?:\.([0-9]{1,9})|$)")
_FLAG_WORDS = ("true", "false", "on", "off", "1", "0", "no", "")
_SURELY_A_TYPO = 0.85


@lru_cache(maxsize=1024)
def plugin_name(reference: str) -> str:
    """`docker` for every way to write Buildkite's docker plugin. Others keep their owner."""
    official = _OFFICIAL.fullmatch(reference)
    return official[1] if official else reference.partition("#")[0]


def plugin_configs(fields: Mapping[str, Any], *names: str) -> Iterator[dict[str, Any]]:
    """The options of each of a step's plugins whose `plugin_name` is one of `names`."""
    for reference, config in plugins(fields):
        if plugin_name(reference) in names:
            yield config if isinstance(config, dict) else {}


def option_problems(reference: str, config: Mapping[str, Any]) -> Iterator[Problem]:
    """Paths start below the plugin's name. A plugin that is not known has no problems."""
    name = plugin_name(reference)
    if not (plugin := KNOWN_PLUGINS.get(name)):
        return
    version = _version(reference.partition("#")[2], plugin.version)
    types = plugin.types()
    if version[0] != plugin.version[0]:
        types = dict.fromkeys((*types, *plugin.retired.split()), "any")
    by_variable = {_variable(option): kind for option, kind in types.items()}
    for option, value in config.items():
        if kind := by_variable.get(_variable(option)):
            if expected := _expected(kind, value):
                message = f"the {name} plugin needs {expected} for {option}"
                yield Problem((option,), "bad-value", message, "warning")
        elif not has_variables(option):
            # A release that was not read may have more options, so only a near miss is certain.
            is_read = version <= plugin.version and version[0] == plugin.version[0]
            meant = nearest(option, types, 0.6 if is_read else _SURELY_A_TYPO)
            if meant or is_read:
                hint = f'; did you mean "{meant}"?' if meant else ""
                message = f'the {name} plugin has no option "{option}"{hint}'
                yield Problem((option,), "unknown-field", message, "warning")


def _version(ref: str, newest: tuple[int, int]) -> tuple[int, int]:
    """A commit, or a branch of somebody's own, may be of any age."""
    if tag := _VERSION.match(ref):
        return int(tag[1]), int(tag[2] or newest[1])
    return newest if ref in ("", "main", "master") else (0, 0)


def _variable(option: str) -> str:
    """The agent makes no difference between `shm-size`, `shm_size` and `SHM-SIZE`."""
    return re.sub("[- ]", "_", option.upper())


def _expected(kind: str, value: Any) -> str | None:
    is_single = not isinstance(value, dict | list)
    if kind == "list" and not isinstance(value, list | None):
        return "a list"
    if kind == "text" and not is_single:
        return "a single value"
    text = as_text(value)
    if kind == "flag" and not (is_single and (text in _FLAG_WORDS or "$" in text or "{{" in text)):
        return "true or false"
    return None
