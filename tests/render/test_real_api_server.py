"""pipegen warns about a pod exactly when a real kube-apiserver refuses it."""

import json
import random

import pytest

import pipegen
from pipegen.buildkite.kubernetes.fields import fields_of
from pipegen.buildkite.kubernetes.pod import Pod
from pipegen.catalog.bundled import BUNDLED
from tests.support import api_server
from tests.support.pods import pod_of
from tests.support.programs import needed
from tests.support.workspace import flatten


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    needed("openssl")
    programs = needed("etcd"), needed("kube-apiserver")
    with api_server.running(tmp_path_factory.mktemp("server"), *programs) as running:
        yield running


class OneOf:
    """A choice in a pod. The server has the last word; `wrong` only makes those values rarer."""

    def __init__(self, right, wrong=()):
        self.right, self.wrong = right, wrong


def draw(shape, chance, mistakes):
    if isinstance(shape, OneOf):
        is_wrong = shape.wrong and chance.random() < mistakes
        return draw(chance.choice(shape.wrong if is_wrong else shape.right), chance, mistakes)
    if isinstance(shape, dict):
        return {key: draw(value, chance, mistakes) for key, value in shape.items()}
    if isinstance(shape, list):
        return [draw(item, chance, mistakes) for item in shape]
    return shape


def variations(shape):
    """The shape with every first choice, and then with each other choice alone."""
    if isinstance(shape, OneOf):
        return [value for choice in (*shape.right, *shape.wrong) for value in variations(choice)]
    if isinstance(shape, list):
        return [list(value.values()) for value in variations(dict(enumerate(shape)))]
    if not isinstance(shape, dict):
        return [shape]
    choices = {key: variations(value) for key, value in shape.items()}
    first = {key: values[0] for key, values in choices.items()}
    return [first, *(first | {key: other} for key in choices for other in choices[key][1:])]


def variable(**fields):
    return {"env": [{"name": OneOf(["A", "a.b-c", "1 x"], ["A=B", "", "é"]), **fields}]}


def volume(**source):
    return {"volumes": [{"name": OneOf(["data"], ["Data", "my_data", "a.b", "shm"]), **source}]}


def node_affinity(**requirement):
    terms = [{"matchExpressions": [{"key": LABEL, **requirement}]}]
    required = {"nodeSelectorTerms": OneOf([terms], [[], terms[0]])}
    return {
        "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}
    }


SIZE = OneOf(["8Gi", "1.5G", "2e9", "512Mi", "1Ki", ".5Ti"], ["8gb", "96GB", "8 Gi", "1K", "-1Gi"])
NAME = OneOf(["hf", "hf-token.v2", "0"], ["HF", "hf_token", "-a", "a.", "a" * 254])
LABEL = OneOf(["gpu", "nvidia.com/gpu.product", "A_b"], ["a b", "A.com/x", "a/b/c", "x" * 64])
VALUE = OneOf(["h100", "NVIDIA-H100_80.GB", "", "1"], ["H100 SXM", "a/b", "-a", 1, True])
TEXT = OneOf(["x", "", "1"], [1, 1.5, False, ["a"], {"a": "b"}])
FLAG = OneOf([True, False], ["true", 1])
USER = OneOf([0, 1000], [-1, "1000", 2**31, 1.5])
PORT = OneOf([80, "http"], [0, 70000, "80", "Http"])
KEY = {"name": NAME, "key": OneOf(["token", "A_b.c"], ["a/b", "..", ""])}

OPTIONS = [
    {"shm": SIZE},
    {"memory": SIZE},
    {"cpu": OneOf(["2", "500m", "0.5"], ["2 cores", "two", "-1"])},
    {"resource": OneOf(["gpu.intel.com/xe", "huawei.com/Ascend910"], ["gpu", "Nvidia.com/gpu"])},
    {"secrets": {"HF_TOKEN": KEY}},
    {"node_selector": OneOf([{"a": "b"}, {"x.io/y": "Z"}], [{"a b": "c"}, {"a": "b c"}])},
    {"host_paths": {"/cache": OneOf(["/mnt/a", "/a..b"], ["/mnt/../a"])}},
    {"image_pull_secrets": ["Any_Name"]},
    {"options": {"metadata": {"labels": {"team": VALUE}, "annotations": {"A.com/b": TEXT}}}},
]
CONTAINER = [
    variable(value=TEXT),
    variable(valueFrom=OneOf([{"configMapKeyRef": KEY}], [{}, {"secretRef": KEY}])),
    variable(value=OneOf([""], ["x"]), valueFrom={"secretKeyRef": KEY}),
    variable(valueFrom={"fieldRef": {"fieldPath": OneOf(["spec.nodeName"], ["spec.node"])}}),
    {"envFrom": [OneOf([{"secretRef": {"name": NAME}}], [{"secretKeyRef": KEY}, {}, "a"])]},
    {"imagePullPolicy": OneOf(["Always", "Never", ""], ["always", True])},
    {"workingDir": TEXT, "tty": FLAG},
    {"securityContext": {"runAsUser": USER, "capabilities": {"add": OneOf([["A"]], ["A"])}}},
    {"securityContext": {"privileged": True, "allowPrivilegeEscalation": OneOf([True], [False])}},
    {"securityContext": {"seccompProfile": {"type": OneOf(["Unconfined"], ["Localhost", "a"])}}},
    {"resources": {"requests": {"amd.com/gpu": OneOf([1, "1", "1000m"], [2, 0, "a"])}}},
    {"resources": {"limits": {"rdma/ib": OneOf([1, "2"], [0.5, "500m", True])}}},
    {"resources": {"requests": OneOf([{"kubernetes.io/a": 1}], [{"rdma/other": 1}, {"disk": 1}])}},
    {
        "resources": {
            "requests": {"ephemeral-storage": OneOf(["1G", "1Gi", 10**9], ["1025Mi", "2G"])},
            "limits": {"ephemeral-storage": "1Gi"},
        }
    },
    OneOf([{"resources": {}}], [{"resource": {}}, {"resources": {"limit": {}}}, {"volumes": []}]),
    {"volumeMounts": [{"name": OneOf(["shm", "workspace"], ["none"]), "mountPath": "/a"}]},
    {"volumeMounts": [{"name": "shm", "mountPath": OneOf(["/b"], ["", "/dev/shm"])}]},
    {"volumeMounts": [{"name": "shm", "mountPath": "/c", "subPath": OneOf(["a"], ["/a", "../a"])}]},
    {"ports": [{"containerPort": OneOf([80], [0, "80"]), "protocol": OneOf(["TCP"], ["tcp"])}]},
    {"readinessProbe": OneOf([{"httpGet": {"port": PORT}}], [{}, {"exec": {}}, {"http": {}}])},
    {"lifecycle": {"preStop": {"exec": {"command": OneOf([["a"]], ["a", []])}}}},
]
POD = [
    OneOf([{"runtimeClassName": NAME}], [{"runtimeClass": "a"}, {"env": []}, {"node_name": "a"}]),
    {"serviceAccountName": NAME},
    {"priorityClassName": NAME},
    {"hostIPC": FLAG, "dnsPolicy": OneOf(["Default"], ["None", "default"])},
    {"nodeSelector": {"pool": VALUE}},
    {"securityContext": {"fsGroup": USER, "supplementalGroups": [USER]}},
    {"securityContext": OneOf([{}], [{"privileged": True}, {"capabilities": {}}])},
    {"tolerations": [{"key": LABEL, "value": VALUE, "effect": OneOf(["NoSchedule"], ["No"])}]},
    {"tolerations": [{"operator": OneOf(["Exists"], ["Equal", "exists"])}]},
    {"tolerations": [{"operator": "Exists", "value": OneOf([""], ["a"])}]},
    {"tolerations": [{"key": "a", "tolerationSeconds": 1, "effect": OneOf(["NoExecute"], [""])}]},
    {"tolerations": OneOf([[]], [{"key": "a"}])},
    node_affinity(operator=OneOf(["In", "NotIn"], ["Exists", "in"]), values=[VALUE]),
    node_affinity(operator=OneOf(["Exists"], ["In", "Gt"])),
    {"hostAliases": [{"ip": OneOf(["10.0.0.1", "::1"], ["a", ""]), "hostnames": [NAME]}]},
    {"activeDeadlineSeconds": OneOf([60], [0, "60"])},
    {"initContainers": [OneOf([{"name": "warm", "image": "a"}], [{"name": "a"}, {"image": "a"}])]},
    {"containers": [{"name": OneOf(["db"], ["My_db", ""]), "image": OneOf(["a"], [None])}]},
    volume(emptyDir={"sizeLimit": SIZE}),
    volume(emptyDir={}, hostPath=OneOf([None], [{"path": "/a"}])),
    volume(hostPath={"path": OneOf(["/a"], [""]), "type": OneOf(["Directory", ""], ["Dir"])}),
    volume(persistentVolumeClaim=OneOf([{"claimName": "A"}], [{}, {"name": "a"}])),
    volume(secret=OneOf([{"secretName": "a", "defaultMode": OneOf([0o644], [644])}], [KEY])),
    volume(configMap={"name": "a", "items": [{"key": "a", "path": OneOf(["a"], ["/a"])}]}),
    volume(nfs={"server": OneOf(["a"], [""]), "path": OneOf(["/a"], ["a"])}),
]


def random_options(chance):
    mistakes = chance.choice([0, 0.15, 0.3])
    options = draw(chance.choice(OPTIONS), chance, mistakes)
    options["container"] = draw(chance.choice(CONTAINER), chance, mistakes)
    return options | {"pod": draw(chance.choice(POD), chance, mistakes)}


def test_the_server_accepts_every_pod_of_the_example(server):
    example = pipegen.load(BUNDLED)
    pods = {
        json.dumps(pod_of(step)): step["key"]
        for platform in example.platforms
        for level in example.levels
        for step in flatten(json.loads(example.render(platform, level).to_json())["steps"])
        if any("kubernetes" in plugin for plugin in step.get("plugins", ()))
    }
    assert len(pods) > 3
    for pod, key in pods.items():
        assert server.refusal(*json.loads(pod)) is None, key


def assert_same_verdicts(server, project, all_options):
    base = {"runner": "kubernetes", "image": "app", "commands": "make", "platforms": ["amd"]}
    jobs = {f"job-{n}": {**base, "kubernetes": options} for n, options in enumerate(all_options)}
    project.jobs(json.dumps({"jobs": jobs}).encode())
    refused, disagreements = 0, []
    for step in project.steps().values():
        problems = Pod(step["plugins"][0]["kubernetes"]).problems()
        refusal = server.refusal(*pod_of(step))
        refused += bool(refusal)
        if bool(problems) != bool(refusal):
            disagreements.append((jobs[step["label"]]["kubernetes"], refusal, problems))
    assert not disagreements, "\n".join(map(str, disagreements))
    assert len(jobs) / 5 < refused < len(jobs) * 4 / 5


def test_pipegen_and_the_server_agree_on_each_choice(server, project):
    shapes = [*OPTIONS, *({"container": c} for c in CONTAINER), *({"pod": pod} for pod in POD)]
    assert_same_verdicts(server, project, variations(OneOf(shapes)))


def test_pipegen_and_the_server_agree_on_random_pods(server, project):
    chance = random.Random(1)
    assert_same_verdicts(server, project, [random_options(chance) for _ in range(150)])


def test_the_table_has_the_fields_and_types_of_the_server(server):
    schemas = server.schemas()
    compared = set()

    def compare(own, schema):
        schema = schema.get("allOf", [schema])[0]
        if own == "any":
            return
        if reference := schema.get("$ref", "").rpartition("/")[2]:
            schema = schemas[reference]
        if own[0] == "[":
            compare(own[1:-1], schema["items"])
        elif own[0] == "{":
            compare(own[1:-1].rpartition("=")[2], schema["additionalProperties"])
        elif fields := fields_of(own):
            compared.add(own)
            known = {field.name: field.type for field in fields.values()}
            assert known.keys() - {"workloadRef", "schedulingGroup"} == schema["properties"].keys()
            for name, inner in schema["properties"].items():
                compare(known[name], inner)
        elif "|" in own:
            assert set(own.split("|")) == set(schema.get("enum", own.split("|"))) - {""}
        elif own in ("quantity", "port"):
            assert reference.endswith((".Quantity", ".IntOrString"))
        else:
            kinds = {"flag": "boolean", "int": "integer"}
            assert schema["type"] == kinds.get("int" if ".." in own else own, "string")

    compare("PodSpec", {"$ref": "io.k8s.api.core.v1.PodSpec"})
    assert len(compared) > 50
