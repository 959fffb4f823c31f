"""Buildkite's REST API on the loopback interface, as documented, and records for it to serve."""

import contextlib
import hashlib
import json
import threading
from datetime import datetime, timedelta, timezone
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

TOKEN = "bkua_0123456789abcdef"
COMMIT = "c0ffee" + "0" * 34
BUILDS = "/v2/organizations/acme/pipelines/ci/builds"

_START = datetime(2026, 1, 9, 21, tzinfo=timezone.utc)


def job(key, start=0, minutes=5, **fields):
    """A job that passed, unless `fields` say otherwise. With `start=None` it never ran."""
    record = {"id": f"{key}.{fields.get('parallel_group_index', 0)}", "type": "script"}
    record |= {"step_key": key, "state": "passed", "soft_failed": False, "retried": False}
    if start is not None:
        for field, offset in (("started_at", start), ("finished_at", start + minutes)):
            record[field] = f"{_START + timedelta(minutes=offset):%Y-%m-%dT%H:%M:%S}.000Z"
        record["exit_status"] = 0
    return record | fields


def shards(key, *minutes):
    return [
        job(key, minutes=own, parallel_group_index=index, parallel_group_total=len(minutes))
        for index, own in enumerate(minutes)
    ]


def build(*jobs, number=7, **fields):
    page = f"https://buildkite.com/acme/ci/builds/{number}"
    record = {"number": number, "state": "passed", "commit": COMMIT, "web_url": page}
    return {**record, "jobs": list(jobs), **fields}


def artifact(job_id, path, content, **fields):
    record = {"job_id": job_id, "path": path, "state": "finished", "file_size": len(content)}
    return {**record, "sha1sum": hashlib.sha1(content).hexdigest(), **fields}


class Server:
    """Answers with the functions in `faults`, one for each request, and then with `answer`."""

    def __init__(self):
        self.faults = []
        self.files = {}
        self.requests = []
        self.closing = threading.Event()
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Exchange)
        self._http.owner = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._http.shutdown()
        self._http.server_close()

    @property
    def authorizations(self):
        return [request.headers["Authorization"] for request in self.requests]

    def answer(self, exchange):
        content = self.files.get(urlsplit(exchange.path).path)
        exchange.send(404 if content is None else 200, content or b"")


class FakeApi(Server):
    def __init__(self, storage):
        super().__init__()
        self.storage = storage
        self.builds = {}
        self.artifacts = []

    def publish(self, record):
        self.builds[f"{BUILDS}/{record['number']}"] = record
        return f"{self.url}{BUILDS}/{record['number']}"

    def upload(self, job_id, path, content, **fields):
        download = f"/downloads/{len(self.artifacts)}"
        self.storage.files[download] = content
        fields = {"download_url": self.url + download, **fields}
        self.artifacts.append(artifact(job_id, path, content, **fields))

    def artifacts_of(self, record):
        return self.artifacts

    def answer(self, exchange):
        url = urlsplit(exchange.path)
        query = {name: values[0] for name, values in parse_qs(url.query).items()}
        if exchange.headers["Authorization"] != f"Bearer {TOKEN}":
            exchange.send(401, {"message": "Authentication required"})
        elif record := self.builds.get(url.path):
            everything = query.get("include_retried_jobs") == "true"
            jobs = [job for job in record["jobs"] if everything or not job["retried"]]
            exchange.send(200, {**record, "jobs": jobs})
        elif url.path == BUILDS:
            wanted = {name: query[name] for name in ("branch", "state") if name in query}
            found = [record for record in self.builds.values() if wanted.items() <= record.items()]
            exchange.send(200, sorted(found, key=lambda record: -record["number"]))
        elif record := self.builds.get(url.path.removesuffix("/artifacts")):
            artifacts = self.artifacts_of(record)
            page, size = int(query.get("page", 1)), min(100, int(query.get("per_page", 30)))
            link = f'<{self.url}{url.path}?page={page + 1}&per_page={size}>; rel="next"'
            headers = {"Link": link} if page * size < len(artifacts) else {}
            exchange.send(200, artifacts[(page - 1) * size : page * size], headers)
        elif url.path.startswith("/downloads/"):
            exchange.send(302, b"", {"Location": f"{self.storage.url}{url.path}?signature=s3cr3t"})
        else:
            exchange.send(404, {"message": "Not Found"})


class _Exchange(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server.owner
        server.requests.append(self)
        with contextlib.suppress(ConnectionError):
            (server.faults.pop(0) if server.faults else server.answer)(self)

    do_POST = do_PUT = do_GET  # noqa: N815

    def send(self, status, body, headers=None):
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


def reply(status, body=b"", headers=None):
    return lambda exchange: exchange.send(status, body, headers)


def raw(content):
    return lambda exchange: exchange.wfile.write(content)


def stall(exchange):
    exchange.server.owner.closing.wait()


def drip(start):
    """`start`, and then a byte at a time for as long as anyone listens."""

    def answer(exchange):
        exchange.wfile.write(start)
        while not exchange.server.owner.closing.wait(0.02):
            exchange.wfile.write(b"a")

    return answer
