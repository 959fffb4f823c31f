"""A real kube-apiserver and etcd on loopback. They judge pods, and never start one."""

import contextlib
import socket
import ssl
import subprocess
import time

import httpx

TOKEN = "test"


class ApiServer:
    def __init__(self, client):
        self._client = client

    def refusal(self, spec, metadata=None):
        """Why the server refuses the pod, or None. A field that it does not know counts too."""
        pod = {"metadata": {**(metadata or {}), "name": "job"}, "spec": spec}
        answer = self._client.post(
            "/api/v1/namespaces/default/pods?dryRun=All&fieldValidation=Strict",
            json={"apiVersion": "v1", "kind": "Pod", **pod},
        )
        assert answer.status_code in (201, 400, 422), answer.text
        return None if answer.status_code == 201 else answer.json()["message"]

    def schemas(self):
        return self._client.get("/openapi/v3/api/v1").json()["components"]["schemas"]


@contextlib.contextmanager
def running(folder, etcd, kube_apiserver):
    store, peers, port = _free_ports(3)
    store_url, peer_url = f"http://127.0.0.1:{store}", f"http://127.0.0.1:{peers}"
    key = folder / "accounts.key"
    subprocess.run(["openssl", "genrsa", "-out", key, "2048"], check=True, capture_output=True)
    (folder / "tokens.csv").write_text(f"{TOKEN},test,test,system:masters\n")
    commands = {
        "etcd": [
            etcd,
            f"--data-dir={folder / 'data'}",
            "--unsafe-no-fsync",
            f"--listen-client-urls={store_url}",
            f"--advertise-client-urls={store_url}",
            f"--listen-peer-urls={peer_url}",
            f"--initial-advertise-peer-urls={peer_url}",
            f"--initial-cluster=default={peer_url}",
        ],
        "server": [
            kube_apiserver,
            f"--etcd-servers={store_url}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            f"--secure-port={port}",
            f"--cert-dir={folder}",
            f"--token-auth-file={folder / 'tokens.csv'}",
            f"--service-account-key-file={key}",
            f"--service-account-signing-key-file={key}",
            "--service-account-issuer=tests",
            "--service-cluster-ip-range=10.0.0.0/24",
            "--allow-privileged",
            # These look up other objects, which a real cluster would have.
            "--disable-admission-plugins=ServiceAccount,Priority,RuntimeClass",
        ],
    }
    with contextlib.ExitStack() as stack:
        processes = [
            stack.enter_context(_process(command, folder / f"{name}.log"))
            for name, command in commands.items()
        ]
        yield ApiServer(stack.enter_context(_client_when_ready(folder, port, processes)))


@contextlib.contextmanager
def _process(command, log):
    with log.open("wb") as output, subprocess.Popen(command, stdout=output, stderr=output) as child:
        try:
            yield child
        finally:
            child.kill()


def _client_when_ready(folder, port, processes):
    deadline = time.monotonic() + 120
    while time.monotonic() < deadline and all(child.poll() is None for child in processes):
        time.sleep(0.2)
        with contextlib.suppress(OSError, httpx.TransportError):
            options = {
                "base_url": f"https://127.0.0.1:{port}",
                "headers": {"Authorization": f"Bearer {TOKEN}"},
                "verify": ssl.create_default_context(cafile=folder / "apiserver.crt"),
                "trust_env": False,  # no proxy
                "timeout": 60,
            }
            with httpx.Client(**options) as probe:
                if probe.get("/api/v1/namespaces/default").is_success:
                    return httpx.Client(**options)
    raise AssertionError((folder / "server.log").read_text()[-3000:])


def _free_ports(count):
    with contextlib.ExitStack() as stack:
        sockets = [stack.enter_context(socket.socket()) for _ in range(count)]
        for one in sockets:
            one.bind(("127.0.0.1", 0))
        return [one.getsockname()[1] for one in sockets]
