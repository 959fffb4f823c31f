"""Whether the shard plugin can split a job's commands so that each test runs exactly once."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence

from pipegen.shell.calls import Call, Launcher, Word
from pipegen.shell.programs import is_test_file, is_test_run, only_prints
from pipegen.shell.tracer import trace

_PYTEST = re.compile(r"py\.?test(?:-?3)?")
_KEEPS_ENVIRONMENT = re.compile(
    r"(?:ba|da|z|k|a)?sh|timeout|env|exec|time|nice|ionice|nohup|setsid|stdbuf|taskset|numactl"
    r"|flock|xvfb-run|xargs|find|torchrun|accelerate launch"
    r"|(?:uv|coverage|poetry|pdm|pipenv|conda|mamba|micromamba) run"
)
_SPLITS_ITSELF = re.compile(
    r"--(?:shard[-_]\w+|num[-_]shards|splits|test-group(?:-count)?|cdist-group)(?:=|\Z)"
)
_REPORT_OPTION = re.compile(r"--(?:junit-?xml|html|log-file|report-log|cov-report|basetemp)[= ]\S+")
_PLUGIN_VARIABLES = ("PYTHONPATH", "PYTEST_PLUGINS", "PIPEGEN_SHARD")
# What the plugin's variables hold while the commands are read, to see whether they keep it.
_MARK = "pipegen_shard"


def split_problem(
    commands: Sequence[str],
    before: Sequence[str] = (),
    after: Sequence[str] = (),
    env: Mapping[str, str] | None = None,
) -> str | None:
    """Why the job cannot be split, or None."""
    return next(_problems(commands, before, after, env or {}), None)


def _problems(
    commands: Sequence[str], before: Sequence[str], after: Sequence[str], env: Mapping[str, str]
) -> Iterator[str]:
    first, last = trace("\n".join(before)), trace("\n".join(after))
    traced = trace("\n".join(commands), env={**env, **dict.fromkeys(_PLUGIN_VARIABLES, _MARK)})
    for call in filter(_runs_tests, first.calls + last.calls):
        yield f"`{call.name}` in before or after would run its tests in every shard"
    for call in filter(_depends_on_its_shard, (*first.commands(), *traced.commands())):
        yield f"`{call.text[:60]}` depends on the shard, but all must select the same tests"
    for unread in traced.unread:
        if unread.is_syntax_error:
            yield f"pipegen cannot read its commands ({unread.reason})"
    runs = list(filter(_runs_tests, traced.calls))
    for call in runs:
        if _PYTEST.fullmatch(call.name):
            yield from _pytest_problems(call)
        else:
            yield f"`{call.name}` would run its tests in every shard; move it to another job"
    if not runs:
        yield "it has no pytest command of its own"


def _runs_tests(call: Call) -> bool:
    return is_test_run(call.texts) or is_test_file(call)


def _pytest_problems(call: Call) -> Iterator[str]:
    for launcher in filter(_may_drop_environment, call.launchers):
        yield f"`{launcher.name}` may not pass pipegen's plugin on to pytest"
    for name in _PLUGIN_VARIABLES:
        if _MARK not in call.env.get(name, Word("")).text:
            yield f"it replaces {name}; set that in env or before, or keep ${name} in its value"
    for word in (*call.texts[1:], *call.env.get("PYTEST_ADDOPTS", Word("")).text.split()):
        if _SPLITS_ITSELF.match(word):
            yield f"`{word}` splits the tests already, and two splits would lose some"
        if word.startswith("--cov-fail-under"):
            yield "one shard cannot reach the whole job's --cov-fail-under"


def _depends_on_its_shard(call: Call) -> bool:
    """The shard's number may be printed, or be part of the name of a report."""
    is_harmless = only_prints(call) or (call.inner and call.inner.kind != "guess")
    return not is_harmless and "BUILDKITE_PARALLEL_JOB" in _REPORT_OPTION.sub("", call.text)


def _may_drop_environment(launcher: Launcher) -> bool:
    options = [word.text for word in launcher.options]
    if launcher.name == "python" or options == ["-m"]:  # or `$PYTHON -m`
        # With -E or -I, Python ignores PYTHONPATH.
        return any(re.fullmatch(r"-[A-Za-z]*[EI][A-Za-z]*", option) for option in options)
    return not _KEEPS_ENVIRONMENT.fullmatch(launcher.name)
