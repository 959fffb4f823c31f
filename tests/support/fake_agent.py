"""A `buildkite-agent` on PATH that records its calls and keeps one build in a folder.

It follows the documented behaviour of the agent and the service: it interpolates, puts each upload
above the earlier ones, and refuses what they refuse. It also refuses a dependency on a key that
has not arrived yet, which the documentation leaves open.
"""

import json
import os
import re
import shlex
import sys
from pathlib import Path

import yaml

from tests.support.job_runner import uploaded
from tests.support.paths import REPOSITORY

# Starting Python for each call would be most of the tests' time.
_PROGRAM = """\
#!/bin/sh
build={build}
echo "$*" >> "$build/calls"
if [ -f "$build/broken/$1" ]; then echo "fatal: $1 is down" >&2; exit 1; fi
case "$1 $2" in
  "pipeline upload")
    PYTHONPATH={repository} exec {python} -m tests.support.fake_agent "$build" "$@" ;;
  "meta-data set") [ -n "$4" ] && printf %s "$4" > "$build/meta-data/$3" ;;
  "meta-data get")
    cat "$build/meta-data/$3" 2> /dev/null || {{ [ "$4" = --default ] && printf %s "$5"; }} ;;
  "step get") grep -Fx -e "${{4#--step=}}" "$build/keys" || {{ echo "fatal: 404" >&2; exit 1; }} ;;
  "annotate --context") [ ${{#3}} -le 100 ] && cat > "$build/annotations/$3" ;;
  "artifact download") mkdir -p "$4/dist" && (cd "$build/artifacts" && cp $3 "$4/dist") ;;
  "artifact upload") cp "$3" "$build/artifacts/$3" ;;
  *) echo "unknown command: $*" >&2; exit 3 ;;
esac
"""
_KINDS = {"command", "commands", "plugins", "wait", "block", "input", "trigger", "group", "type"}


class FakeAgent:
    def __init__(self, build):
        self.build = Path(build)

    def install(self, monkeypatch):
        for name in ("bin", "broken", "meta-data", "annotations", "artifacts/dist"):
            (self.build / name).mkdir(parents=True)
        for name in ("calls", "keys"):
            (self.build / name).touch()
        self._save({"uploads": [], "tries": 0, "limit": 500, "failure": None})
        paths = {"build": self.build, "repository": REPOSITORY, "python": sys.executable}
        program = self.build / "bin/buildkite-agent"
        program.write_text(_PROGRAM.format(**{k: shlex.quote(str(p)) for k, p in paths.items()}))
        program.chmod(0o755)
        monkeypatch.setenv("PATH", f"{program.parent}{os.pathsep}{os.environ['PATH']}")
        return self

    def set_limit(self, jobs):
        self._save(self._state | {"limit": jobs})

    def fail_upload(self, number, status=1, arrives=False):
        """With `arrives`, the service takes the upload but the agent never hears so."""
        self._save(self._state | {"failure": [number, status, arrives]})

    def set_webhook(self, body):
        """None is a build that no webhook started."""
        path = self.build / "meta-data/buildkite:webhook"
        path.unlink(missing_ok=True)
        if body is not None:
            path.write_text(body if isinstance(body, str) else json.dumps(body))

    def break_command(self, command):
        (self.build / "broken" / command).touch()

    def forget_uploads(self):
        self._save(self._state | {"uploads": []})

    def forget_meta_data(self):
        for entry in (self.build / "meta-data").iterdir():
            entry.unlink()

    @property
    def calls(self):
        return (self.build / "calls").read_text().splitlines()

    @property
    def uploads(self):
        """The documents that the service took, after interpolation."""
        return self._state["uploads"]

    @property
    def steps(self):
        """As the build's page lists them."""
        return listed(self.uploads)

    @property
    def annotations(self):
        return [path.read_text(encoding="utf-8") for path in (self.build / "annotations").iterdir()]

    def pipeline_upload(self, options):
        document = yaml.load(sys.stdin.buffer, yaml.CSafeLoader)
        if document is None:
            return
        if os.environ.get("BUILDKITE_PIPELINE_NO_INTERPOLATION") != "true":
            env = dict(os.environ)
            for name, value in document.get("env", {}).items():
                env[name] = uploaded(str(value), env)
            document = uploaded(document, env)
        if os.environ.get("BUILDKITE_PIPELINE_UPLOAD_DRY_RUN") == "true":
            print(json.dumps(document))
            return
        state = self._state
        state["tries"] += 1
        self._save(state)
        if "--replace" in options or os.environ.get("BUILDKITE_PIPELINE_REPLACE") == "true":
            state["uploads"] = []
        number, status, arrives = state["failure"] or (None, 0, True)
        if number != state["tries"] or arrives:
            if reason := refusal(document, state["uploads"], state["limit"]):
                sys.exit(f"fatal: 422 {reason}")
            state["uploads"].append(document)
            self._save(state)
        if number == state["tries"]:
            print("fatal: the connection was reset", file=sys.stderr)
            sys.exit(status)
        print("INFO Successfully uploaded and parsed pipeline config", file=sys.stderr)

    @property
    def _state(self):
        return json.loads((self.build / "state.json").read_text())

    def _save(self, state):
        (self.build / "state.json").write_text(json.dumps(state))
        keys = _keys(listed(state["uploads"]))
        (self.build / "keys").write_text("".join(f"{key}\n" for key in keys))


def listed(uploads):
    """Each upload lands right after the job that made it, and so above the earlier ones."""
    return [step for document in reversed(uploads) for step in document["steps"]]


def refusal(document, earlier, limit):
    """Why the service would not take `document` after the `earlier` uploads, if it would not."""
    steps, known = list(_all(document["steps"])), set(_keys(listed(earlier)))
    if (jobs := sum(map(_jobs, steps))) > limit:
        return f"{jobs} jobs in one upload"
    if sum(map(_jobs, _all(listed([*earlier, document])))) > 4000:
        return "too many jobs in the build"
    for key in _keys(document["steps"]):
        if key in known:
            return f'The key "{key}" has already been used by another step in this build'
        if not re.fullmatch(r"[\w:-]{1,100}", key, re.ASCII):
            return f'bad key "{key}"'
        known.add(key)
    for step in steps:
        if _KINDS.isdisjoint(step):
            return "a step of no type"
        if "group" in step and (not step["steps"] or any("group" in s for s in step["steps"])):
            return "an empty or nested group"
        if unknown := {key for key, _ in edges(step)} - known:
            return f"unknown dependency {min(unknown)}"
    return None


def edges(step):
    """The key of each dependency, and whether it may fail."""
    given = step.get("depends_on") or []
    return [
        (edge, False) if isinstance(edge, str) else (edge["step"], edge.get("allow_failure", False))
        for edge in (given if isinstance(given, list) else [given])
    ]


def _all(steps):
    for step in steps:
        yield {step: None} if isinstance(step, str) else step
        yield from _all(step["steps"]) if "group" in step else ()


def _keys(steps):
    return [step["key"] for step in _all(steps) if "key" in step]


def _jobs(step):
    return step.get("parallelism", 1) * len(step.get("matrix", [None]))


if __name__ == "__main__":
    FakeAgent(sys.argv[1]).pipeline_upload(sys.argv[4:])
