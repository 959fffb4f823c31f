"""A job's script, put together from the pieces in `shell/` that its fields call for.

The result is part of users' render hashes: change it only to correct a wrong result.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

from pipegen.buildkite.interpolation import escape
from pipegen.plan.document import for_upload
from pipegen.render.harness.expectations import check_files, note_old_files
from pipegen.render.harness.paths import shell_globs, shell_word
from pipegen.render.harness.pieces import here_document, piece
from pipegen.render.harness.request import HarnessRequest


class _Verbatim(str):
    """Users' text. It is already escaped, and stays a separate item of the step's commands."""


def compose(request: HarnessRequest) -> list[str]:
    items: list[str] = []
    for kind, group in groupby(_Script(request).lines(), type):
        lines = list(map(str, group))
        items += lines if kind is _Verbatim else [escape("\n".join(lines))]
    return items


class _Script:
    def __init__(self, request: HarnessRequest) -> None:
        self._request = request
        self._spec = spec = request.job.spec
        self._commands = [_Verbatim(for_upload(request.job, c)) for c in spec.commands or ()]
        # `before` always runs under `set -e`. After it, the shell's own setting is restored.
        self._restores_errexit = request.may_lack_errexit and not request.needs_errexit

    def lines(self) -> Iterator[str]:
        request, spec = self._request, self._spec
        has_subshell = request.is_supervised or request.reads_files or request.is_split
        if self._restores_errexit and (has_subshell or spec.before):
            yield "pipegen_options=$-"
        if has_subshell:
            yield from self._user_scripts()
            yield from self._functions()
            yield from self._shard_plugin()
            yield from self._preparation()
            yield from self._run()
            yield from self._remove_scratch_files()
            yield from self._evidence()
            yield f'exit "{self._unless_cancelled("$pipegen_status")}"'
            return
        # Nothing runs after the commands, so they need no subshell.
        if spec.before and (
            request.may_lack_errexit or (spec.wrapper and not spec.wrapper.errexit)
        ):
            yield "set -e"
        if spec.working_dir:
            yield f"{self._cd()} || exit"
        yield from self._before_commands(has_set_errexit=bool(spec.before))
        yield from self._commands

    def _before_commands(self, has_set_errexit: bool) -> Iterator[str]:
        if self._spec.before:
            yield from self._section("before")
        yield from _verbatim(self._spec.before)
        if has_set_errexit and self._restores_errexit:
            yield "case $pipegen_options in *e*) ;; *) set +e ;; esac"
        yield from self._device_check()
        yield from self._section("commands")

    def _section(self, title: str) -> Iterator[str]:
        if self._spec.log_sections:
            yield f"echo '--- {title}'"

    def _device_check(self) -> Iterator[str]:
        if (devices := self._request.devices) is None:
            return
        yield from self._section("device check")
        message = f'expected {devices} devices, but the probe printed "%s" (status %s)'
        yield f"pipegen_probe() {{\n{(self._spec.device_probe or '').rstrip()}\n}}"
        yield "pipegen_probed=0; pipegen_devices=$(pipegen_probe) || pipegen_probed=$?"
        yield f'[ "$pipegen_probed" = 0 ] && [ "$pipegen_devices" -eq {devices} ] 2>/dev/null || {{'
        yield f"""  printf 'pipegen: {message}\\n' "$pipegen_devices" "$pipegen_probed" >&2"""
        yield "  exit 1\n}"

    def _user_scripts(self) -> Iterator[str]:
        """The user's commands come first, so that a reader need not read the harness."""
        spec = self._spec
        job = ["set -e"]
        if spec.after:
            job.append("trap pipegen_save EXIT; trap 'exit 143' TERM")
        job += self._before_commands(has_set_errexit=True)
        if spec.after and spec.before:
            job.append("pipegen_save")
        if self._request.is_split:
            job.append("pipegen_split")
            if self._request.may_source_files:
                job.append(piece("shard_source"))
        job += ['pipegen_keep_going; exit "$pipegen_failed"'] if spec.keep_going else self._commands
        yield "set +ef"
        yield piece("read")
        yield from here_document("pipegen_read pipegen_job", job)
        if spec.after:
            restore = 'command . "$pipegen_state" 2>/dev/null'
            yield from here_document(
                "pipegen_read pipegen_after", [restore, *_verbatim(spec.after)]
            )
        if spec.keep_going:
            yield piece("keep_going")
            for command in self._commands:
                yield from here_document("pipegen_add", [command])

    def _functions(self) -> Iterator[str]:
        request, expect = self._request, self._request.expect
        wanted = {
            "supervise": request.is_supervised,
            "deadline": self._spec.cleanup_minutes,
            "state": self._spec.after,
            "fail": request.reads_files,
            "each": request.reads_files,
            "copy": request.copied_globs,
            "expected": expect.junit or expect.artifacts,
            "tests": expect.junit,
            "shard_tests": expect.junit and request.is_split,
            "shard_total": (expect.junit or expect.artifacts) and request.is_split,
        }
        return (piece(name) for name, is_wanted in wanted.items() if is_wanted)

    def _shard_plugin(self) -> Iterator[str]:
        if not self._request.is_split:
            return
        from pipegen.plan.shards import shares_of  # other jobs do not pay for it

        shares = shares_of(self._request.job)
        yield f"pipegen_shards={len(shares)}"
        yield piece("shard")
        files = ",\n".join(json.dumps(share.files) for share in shares)
        yield from here_document('cat >"$pipegen_plugin/files.json"', [f"[{files}]"])
        source = (Path(__file__).parent / "pytest_shard.py").read_text("utf-8").splitlines()
        code = [line for line in source if line and not line.lstrip().startswith("#")]
        yield from here_document('cat >"$pipegen_plugin/pipegen_shard.py"', code)

    def _preparation(self) -> Iterator[str]:
        spec, expect = self._spec, self._request.expect
        if spec.after:
            yield f"pipegen_names='{' '.join(self._names_for_after())}'"
        if self._request.copied_globs or (spec.working_dir and expect.artifacts):
            if self._request.has_wrapper:
                yield "pipegen_checkout=${BUILDKITE_BUILD_CHECKOUT_PATH-}"
                yield '[ -d "$pipegen_checkout" ] || pipegen_checkout=$PWD'
            else:
                yield "pipegen_checkout=$PWD"
        if spec.working_dir:
            yield f"{self._cd()} || pipegen_job='exit 1'"
        yield from note_old_files(self._request)

    def _run(self) -> Iterator[str]:
        spec = self._spec
        timeout = spec.timeout_in_minutes if isinstance(spec.timeout_in_minutes, int) else 0
        if cleanup := spec.cleanup_minutes:
            minutes = timeout - cleanup
            yield f'pipegen_within {minutes * 60} "$pipegen_job" "the commands at minute {minutes}"'
        elif self._request.is_supervised:
            yield 'pipegen_start "$pipegen_job"; wait "$pipegen_pid"'
        else:
            yield '(eval "$pipegen_job")'
        yield f"pipegen_status={self._unless_cancelled('$?')}"
        if spec.log_sections:  # Buildkite opens only the last section of a failed job by itself
            yield """[ "$pipegen_status" = 0 ] || echo '^^^ +++'"""
        if not spec.after:
            return
        yield from self._section("after")
        yield 'export PIPEGEN_STATUS="$pipegen_status"'
        if cleanup:
            # If `after` hangs, half of the cleanup time is still left for the artifact upload.
            left = f"$((pipegen_began + {timeout * 60 - cleanup * 30} - $(date +%s)))"
            yield f'pipegen_within {left} "$pipegen_after" after'
        else:
            yield '(eval "$pipegen_after")'
        yield 'pipegen_ended=$?; [ "$pipegen_ended" = 0 ] ||'
        yield '  echo "pipegen: after failed with status $pipegen_ended, which is ignored" >&2'

    def _evidence(self) -> Iterator[str]:
        if self._request.reads_files:
            yield from self._section("results")
        if self._request.copied_globs:
            # Not escaped, so that upload expands their variables as it does in `artifact_paths`.
            patterns = [_Verbatim(p) for g in self._request.copied_globs for p in shell_globs(g)]
            loop = "while IFS= read -r pipegen_glob; do"
            yield from here_document(
                f"""{loop} pipegen_each pipegen_copy '' "$pipegen_glob"; done""", patterns
            )
        yield from check_files(self._request)

    def _remove_scratch_files(self) -> Iterator[str]:
        scratch = {"pipegen_state": self._spec.after, "pipegen_progress": self._spec.keep_going}
        if files := [f'"${name}"' for name, is_used in scratch.items() if is_used]:
            yield f"rm -f {' '.join(files)}"
        if self._request.is_split:
            yield "pipegen_end_split"

    def _unless_cancelled(self, status: str) -> str:
        """A cancelled job fails, even if its commands answer the signal with success."""
        return f"${{pipegen_cancelled:-{status}}}" if self._request.is_supervised else status

    def _cd(self) -> str:
        folder = self._spec.working_dir or ""
        # With `./` in front, cd ignores CDPATH and does not take a leading dash for an option.
        needs_no_dot = re.match(r"[/$]|(~|\.\.?)(/|\Z)", folder)
        return f"cd {shell_word(folder if needs_no_dot else f'./{folder}')}"

    def _names_for_after(self) -> list[str]:
        """The variables that `after` reads and the job may have set without exporting them."""
        spec = self._spec
        read = re.findall(r"\$\{?([A-Za-z_]\w*)", "\n".join(spec.after or ()), re.ASCII)
        earlier = "\n".join([*(spec.before or ()), *(spec.commands or ())])
        return sorted(set(read) & set(re.findall(r"(?<![\w${])\w+", earlier)))


def _verbatim(commands: Sequence[str] | None) -> list[str]:
    return [_Verbatim(escape(command)) for command in commands or ()]
