"""A build and its jobs, as the stand-in service keeps them.

Each job gets an agent of its own, with a new name and so a new checkout. No container starts: a
job's plugins are left out, and its script runs on this machine. A trigger step passes at once.
Queues, concurrency groups, matrices and timeouts are not played.
"""

import json
import threading
import uuid
from datetime import datetime, timezone

from pipegen.buildkite.build import Build
from pipegen.buildkite.conditions import holds
from tests.support import fake_api
from tests.support.real_agent import kill
from tests.support.scheduler import FAILED, PASSED, PENDING, started
from tests.support.upload_rules import listed, refusal

_ACTIVE = ("scheduled", "running", "canceling")
_LONGEST_WAIT = 300


class ServiceBuild:
    def __init__(self, service, number, env):
        self.service, self.number, self.id = service, number, str(uuid.uuid4())
        self.url = f"https://buildkite.com/acme/ci/builds/{number}"
        own = {"BUILD_ID": self.id, "BUILD_NUMBER": str(number), "BUILD_URL": self.url}
        own |= {"ORGANIZATION_SLUG": "acme", "PIPELINE_SLUG": "ci"}
        self.env = {f"BUILDKITE_{name}": value for name, value in own.items()} | env
        self.jobs, self.meta_data, self.annotations_by_context = [], {}, {}
        self.replacements = 0
        self.uploads = []
        """The documents that the service took, as the agent sent them."""
        self.before_upload = self.after_upload = lambda job: None
        """A test may replace these, to cause a failure. Text that they return is the refusal."""
        self._documents, self._unblocked, self._is_joined = [], set(), False

    def wait(self, until=None):
        """Wait until `until()` is true, or else until nothing more can run."""
        with self.service.changed:
            done = until or (lambda: self.state != "running")
            assert self.service.changed.wait_for(done, _LONGEST_WAIT), self.logs
        return self

    def join(self):
        """The variables of a job that the test itself plays. No other job of the build runs."""
        self._is_joined = True
        job = ServiceJob(self, {"key": "test", "id": str(uuid.uuid4())})
        self.jobs.append(job)
        ids = {"BUILDKITE_JOB_ID": job.id, "BUILDKITE_STEP_ID": job.step["id"]}
        return self.service.agent.env | self.env | ids

    def set_webhook(self, body):
        """None is a build that no webhook started."""
        self.meta_data.pop("buildkite:webhook", None)
        if body is not None:
            self.meta_data["buildkite:webhook"] = (
                body if isinstance(body, str) else json.dumps(body)
            )

    def unblock(self, key):
        with self.service.changed:
            self._unblocked.add(key)
            self.advance()
        return self

    def job(self, key):
        """The last run of a step that has one job."""
        [job] = self.jobs_of(key)
        return job

    def jobs_of(self, key):
        return [job for job in self.jobs if job.step["key"] == key and not job.retried]

    @property
    def results(self):
        """The state of each uploaded command step by key. Shards that differ are joined by `/`."""
        keys = dict.fromkeys(job.step["key"] for job in self.jobs[1:] if job.step["key"] != "first")
        return {key: "/".join(sorted({job.state for job in self.jobs_of(key)})) for key in keys}

    @property
    def state(self):
        if any(job.state in _ACTIVE for job in self.jobs):
            return "running"
        return "failed" if any(job.result == FAILED for job in self.jobs) else "passed"

    @property
    def steps(self):
        """As the build's page lists them."""
        return listed(self.uploads)

    @property
    def annotations(self):
        return [annotation["body"] for annotation in self.annotations_by_context.values()]

    @property
    def artifacts(self):
        """The content of each file, by path."""
        files = self.service.storage.files
        return {
            artifact["path"]: files[artifact["download_url"].removeprefix(self.service.url)]
            for artifact in self.service.artifacts_of(self.record)
        }

    @property
    def logs(self):
        return "\n".join(f"=== {job.step['key']}: {job.state}\n{job.log}" for job in self.jobs)

    @property
    def record(self):
        """The build in the REST API."""
        facts = {name: self.env.get(f"BUILDKITE_{name.upper()}") for name in ("branch", "source")}
        number = Build(self.env).pull_request
        return fake_api.build(
            *(job.record for job in self.jobs),
            number=self.number,
            state=self.state,
            commit=self.env.get("BUILDKITE_COMMIT"),
            blocked=any(job.state == "blocked" for job in self.jobs),
            pull_request=number and {"id": number},
            meta_data=self.meta_data,
            **facts,
        )

    def upload(self, job, document, replace):
        """Take an upload, or say why not."""
        earlier = [] if replace else self.uploads
        limit = self.service.jobs_per_upload
        if reason := self.before_upload(job) or refusal(document, earlier, limit):
            return reason
        self.uploads = [*earlier, document]
        self.replacements += bool(replace)
        if not self._is_joined:
            self.env |= document.get("env") or {}
            self.add_steps(document)
        return self.after_upload(job)

    def add_steps(self, document):
        self._documents.append({"steps": [self._added(step) for step in document["steps"]]})
        self.advance()

    def advance(self):
        """Start the jobs that may start now, and note why the others wait."""
        ready = started(self._documents, self._result)
        hopeful = started(self._documents, lambda step: self._result(step, pending=PASSED))
        for job in self.jobs:
            if job.state not in ("waiting", "waiting_failed", "blocked"):
                continue
            if job.step["key"] in ready and not self.service.closing.is_set():
                job.start()
            else:
                job.state = "blocked" if job.step["key"] in hopeful else "waiting_failed"
        if self.state == "running":
            for job in self.jobs:
                job.state = "waiting" if job.state == "blocked" else job.state
        self.service.changed.notify_all()

    def _added(self, step, is_skipped=False):
        """The step in the one form that the scheduler reads. A command step gets its jobs."""
        step = {step: None} if isinstance(step, str) else dict(step)
        step["id"] = str(uuid.uuid4())
        step.setdefault("key", step["id"])
        if isinstance(step.get("depends_on"), str):
            step["depends_on"] = [step["depends_on"]]
        is_excluded = "if" in step and not holds(step["if"], Build(self.env))
        step["skip"] = is_skipped or is_excluded or bool(step.get("skip"))
        if "group" in step:
            step["steps"] = [self._added(member, step["skip"]) for member in step["steps"]]
        elif "command" in step:
            step["commands"] = [step["command"]]
            shards = range(step["parallelism"]) if "parallelism" in step else [None]
            self.jobs += [ServiceJob(self, step, shard) for shard in shards]
        return step

    def _result(self, step, pending=PENDING):
        results = {job.result for job in self.jobs_of(step["key"])}
        is_closed = step["key"] not in self._unblocked and not step["skip"]
        if PENDING in results or (is_closed and ("block" in step or "input" in step)):
            return pending
        return FAILED if FAILED in results else PASSED


class ServiceJob:
    def __init__(self, build, step, shard=None, retries=0):
        self.build, self.step, self.shard, self.retries = build, step, shard, retries
        self.id = str(uuid.uuid4())
        self.state = "broken" if step.get("skip") else "waiting"
        self.agent, self.agent_name = None, f"agent-{self.id[:8]}"
        self.retried, self.chunks, self._facts = False, {}, {"soft_failed": False}

    @property
    def log(self):
        return b"".join(chunk for _, chunk in sorted(self.chunks.items())).decode(errors="replace")

    @property
    def exit_status(self):
        return self._facts.get("exit_status")

    @property
    def result(self):
        if self.retried or self._facts["soft_failed"] or self.state in ("passed", "broken"):
            return PASSED
        return FAILED if self.state in ("failed", "canceled") else PENDING

    @property
    def env(self):
        step = self.step
        own = {"JOB_ID": self.id, "AGENT_NAME": self.agent_name, "COMMAND": step["command"]}
        own |= {"STEP_ID": step["id"], "STEP_KEY": step["key"], "LABEL": step.get("label", "")}
        own |= {"RETRY_COUNT": self.retries}
        paths = step.get("artifact_paths", "")
        own |= {"ARTIFACT_PATHS": paths if isinstance(paths, str) else ";".join(paths)}
        if self.shard is not None:
            own |= {"PARALLEL_JOB": self.shard, "PARALLEL_JOB_COUNT": step["parallelism"]}
        named = {f"BUILDKITE_{name}": str(value) for name, value in own.items()}
        return {"BUILDKITE": "true", "CI": "true", **self.build.env, **step.get("env", {}), **named}

    @property
    def record(self):
        """The job in the REST API."""
        fields = {"id": self.id, "name": self.step.get("label"), "state": self.state}
        fields |= {"retried": self.retried, "retries_count": self.retries}
        fields |= {"web_url": f"{self.build.url}#{self.id}", "command": self.step.get("command")}
        if self.shard is not None:
            total = self.step["parallelism"]
            fields |= {"parallel_group_index": self.shard, "parallel_group_total": total}
        return fake_api.job(self.step["key"], start=None, **fields, **self._facts)

    def start(self):
        self.state = "scheduled"
        self.agent = self.build.service.agent.start(self.agent_name, self.id)
        threading.Thread(target=self._watch_agent, daemon=True).start()

    def begin(self):
        self.state = "running"
        self._facts["started_at"] = _now()

    def cancel(self):
        """The agent notices within two seconds."""
        self.state = "canceling"

    def lose_agent(self):
        kill(self.agent)

    def end(self, status, signal=None, signal_reason=None):
        self._facts |= {"exit_status": status, "signal": signal, "signal_reason": signal_reason}
        self._facts["finished_at"] = _now()
        if self.state == "canceling":
            self.state = "canceled"
        elif status == 0:
            self.state = "passed"
        else:
            self.state = "failed"
            self._facts["soft_failed"] = (
                _matching_rule(self.step.get("soft_fail"), status) is not None
            )
            rule = _matching_rule(self.step.get("retry", {}).get("automatic"), status)
            if rule is not None and self.retries < rule.get("limit", 2):
                self.retry()
        self.build.advance()

    def retry(self):
        with self.build.service.changed:
            again = ServiceJob(self.build, self.step, self.shard, self.retries + 1)
            self.retried, self._facts["retried_in_job_id"] = True, again.id
            self.build.jobs.append(again)
            self.build.advance()

    def _watch_agent(self):
        self.agent.wait()
        with self.build.service.changed:
            if self.state in _ACTIVE:
                log = self.build.service.agent.folder / f"{self.agent_name}.log"
                self.chunks[len(self.chunks) + 1] = b"The agent was lost:\n" + log.read_bytes()
                self.end(-1)


def _matching_rule(setting, status):
    """The first rule of `soft_fail` or `retry.automatic` that covers an exit status."""
    rules = [{}] if setting is True else [setting] if isinstance(setting, dict) else setting or []
    for rule in rules:
        wanted = rule.get("exit_status", "*")
        if (
            status > 0
            if wanted == "*"
            else status in (wanted if type(wanted) is list else [wanted])
        ):
            return rule
    return None


def _now():
    return datetime.now(timezone.utc).isoformat(timespec="milliseconds").replace("+00:00", "Z")
