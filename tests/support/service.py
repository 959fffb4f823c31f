"""Buildkite's service on loopback: the REST API, and the API that real agents call.

    build = buildkite.run(project, "pipegen upload amd --level auto --changed", pull_request=7)
    assert build.state == "passed", build.logs
    build.job("amd-ready-unit").log, build.annotations, build.record
    project.run("qualify", "amd", "--level=ready", "--api-url", buildkite.url, build.url)

Only the service is played. Checkouts, uploads, scripts and artifacts are the agent's own work.
"""

import email
import fnmatch
import gzip
import json
import re
import threading
from urllib.parse import parse_qs, unquote, urlsplit

from tests.support.fake_api import FakeApi
from tests.support.real_agent import kill
from tests.support.service_build import ServiceBuild
from tests.support.upload_rules import all_steps

# The handler of each call, by method and path. The first group is a job's id, where there is one.
_CALLS = {
    "POST register": "_register",
    "(?:POST (?:connect|disconnect|heartbeat)|GET ping)": "_acknowledge",
    "(?:POST jobs/[^/]+/header_times|PUT jobs/[^/]+/(?:artifacts|start))": "_acknowledge",
    "PUT jobs/(?P<job>[^/]+)/acquire": "_acquire",
    "GET jobs/(?P<job>[^/]+)": "_job_state",
    "POST jobs/(?P<job>[^/]+)/chunks": "_log_chunk",
    "PUT jobs/(?P<job>[^/]+)/finish": "_finish",
    "POST jobs/(?P<job>[^/]+)/pipelines": "_upload",
    "POST jobs/(?P<job>[^/]+)/annotations": "_annotate",
    "POST jobs/(?P<job>[^/]+)/data/(?P<action>set|get|exists)": "_meta_data",
    "POST jobs/(?P<job>[^/]+)/artifacts": "_announce_artifacts",
    "POST jobs/(?P<job>[^/]+)/files": "_store_artifact",
    "GET builds/(?P<build_id>[^/]+)/artifacts/search": "_search_artifacts",
    "POST steps/(?P<key>[^/]+)/export": "_step_attribute",
}


class Service(FakeApi):
    def __init__(self, storage, agent):
        super().__init__(storage)
        self.agent = agent
        self.agent.env["BUILDKITE_AGENT_ENDPOINT"] = f"{self.url}/v3"
        self.changed = threading.Condition()
        """Held while a build changes, and notified afterwards."""
        self.jobs_per_upload = 500
        self.forbidden = None
        """A pattern for the calls that fail, such as `annotations`."""
        self.calls = []
        self.all_builds = []

    def __exit__(self, *_):
        with self.changed:
            self.closing.set()
            agents = [job.agent for job in self._jobs() if job.agent]
        for agent in agents:
            kill(agent)
            agent.wait()
        super().__exit__()

    def run(self, *arguments, **options):
        """`start` a build, and wait until nothing more can run."""
        return self.start(*arguments, **options).wait()

    def start(
        self,
        project,
        command="buildkite-agent pipeline upload",
        *,
        pull_request=None,
        labels=(),
        before=None,
        env=None,
    ):
        """Build the commit and branch that `project` has checked out. The default branch is main.

        `command` is the first step, as in a pipeline's settings. `before` is the commit that a push
        started from, which its webhook names.
        """
        commit, branch = project.git("rev-parse", "HEAD"), project.git("branch", "--show-current")
        facts = {"REPO": project.path.as_uri(), "COMMIT": commit, "BRANCH": branch}
        facts |= {"SOURCE": "webhook", "MESSAGE": project.git("log", "-1", "--format=%s")}
        facts |= {"PULL_REQUEST": str(pull_request or "false"), "PIPELINE_PROVIDER": "github"}
        facts |= {"PIPELINE_DEFAULT_BRANCH": "main"}
        if pull_request:
            project.git("update-ref", f"refs/pull/{pull_request}/head", commit)
            facts |= {"PULL_REQUEST_BASE_BRANCH": "main", "PULL_REQUEST_REPO": facts["REPO"]}
            facts |= {"PULL_REQUEST_LABELS": ",".join(labels)}
        with self.changed:
            build = self.new_build({f"BUILDKITE_{name}": value for name, value in facts.items()})
            build.env |= env or {}
            if before:
                build.set_webhook(
                    {"ref": f"refs/heads/{branch}", "before": before, "after": commit}
                )
            build.add_steps({"steps": [{"key": "first", "command": command}]})
        return build

    def new_build(self, env):
        self.all_builds.append(ServiceBuild(self, len(self.all_builds) + 1, env))
        return self.all_builds[-1]

    def artifacts_of(self, record):
        jobs = {job["id"] for job in record["jobs"]}
        return [artifact for artifact in self.artifacts if artifact["job_id"] in jobs]

    def answer(self, exchange):
        exchange.body = exchange.rfile.read(int(exchange.headers["Content-Length"] or 0))
        with self.changed:
            if exchange.path.startswith("/v3/"):
                exchange.send(*self._answer_agent(exchange))
                self.changed.notify_all()
            else:
                for build in self.all_builds:
                    self.publish(build.record)
                super().answer(exchange)

    def _answer_agent(self, exchange):
        """The agent retries a 5xx for minutes, so whatever fails here is a 4xx."""
        url = urlsplit(exchange.path)
        call = f"{exchange.command} {url.path.removeprefix('/v3/')}"
        self.calls.append(call)
        if self.forbidden and re.search(self.forbidden, call):
            return 403, {"message": "this call is forbidden"}
        exchange.query = {name: values[0] for name, values in parse_qs(url.query).items()}
        is_json = exchange.headers["Content-Type"] == "application/json"
        exchange.json = json.loads(exchange.body) if is_json and exchange.body else {}
        for pattern, handler in _CALLS.items():
            if match := re.fullmatch(pattern, call):
                parts = {name: unquote(part) for name, part in match.groupdict().items()}
                if "job" in parts:
                    parts["job"] = next(job for job in self._jobs() if job.id == parts["job"])
                return getattr(self, handler)(exchange, **parts)
        return 404, {"message": f"no such call: {call}"}

    def _jobs(self):
        return [job for build in self.all_builds for job in build.jobs]

    def _build(self, build_id):
        return next(build for build in self.all_builds if build.id == build_id)

    def _acknowledge(self, request):
        return 200, {}

    def _register(self, request):
        agent = {"id": request.json["name"], "name": request.json["name"]}
        seconds = {"ping_interval": 1, "heartbeat_interval": 60, "job_status_interval": 1}
        return 200, agent | seconds | {"access_token": f"token-of-{request.json['name']}"}

    def _acquire(self, request, job):
        job.begin()
        return 200, {"id": job.id, "env": job.env, "chunks_max_size_bytes": 100_000}

    def _job_state(self, request, job):
        return 200, {"state": job.state}

    def _log_chunk(self, request, job):
        job.chunks[int(request.query["sequence"])] = gzip.decompress(request.body)
        return 200, {}

    def _finish(self, request, job):
        ending = {name: request.json.get(name) for name in ("signal", "signal_reason")}
        job.end(int(request.json["exit_status"]), **ending)
        return 200, {}

    def _upload(self, request, job):
        reason = job.build.upload(job, request.json["pipeline"], request.json.get("replace"))
        return (422, {"message": reason}) if reason else (201, {})

    def _annotate(self, request, job):
        context = request.json.get("context", "default")
        if len(context) > 100 or len(request.json["body"].encode()) > 2**20:
            return 422, {"message": "the annotation or its context is too long"}
        job.build.annotations_by_context[context] = request.json
        return 200, {}

    def _meta_data(self, request, job, action):
        data, key = job.build.meta_data, request.json["key"]
        if action == "set":
            data[key] = request.json["value"]
        if action == "exists":
            return 200, {"exists": key in data}
        return (200, {"key": key, "value": data[key]}) if key in data else (404, {})

    def _announce_artifacts(self, request, job):
        action = {"url": self.url, "method": "POST", "path": f"/v3/jobs/{job.id}/files"}
        instructions = {
            "data": {"path": "${artifact:path}"},
            "action": action | {"file_input": "f"},
        }
        ids = [f"{job.id}/{artifact['path']}" for artifact in request.json["artifacts"]]
        return 200, {"id": "batch", "artifact_ids": ids, "upload_instructions": instructions}

    def _store_artifact(self, request, job):
        header = f"Content-Type: {request.headers['Content-Type']}\r\n\r\n".encode()
        parts = email.message_from_bytes(header + request.body).get_payload()
        path, content = (part.get_payload(decode=True) for part in parts)
        self.upload(job.id, path.decode(), content)
        return 200, {}

    def _search_artifacts(self, request, build_id):
        return 200, [
            artifact | {"url": artifact["download_url"].replace(self.url, self.storage.url)}
            for artifact in self.artifacts_of(self._build(build_id).record)
            if fnmatch.fnmatchcase(artifact["path"], request.query["query"])
        ]

    def _step_attribute(self, request, key):
        for step in all_steps(self._build(request.json["build_id"]).steps):
            if step.get("key") == key:
                return 200, {"output": step[request.json["attribute"]]}
        return 404, {"message": "no such step"}
