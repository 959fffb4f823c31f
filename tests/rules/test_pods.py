"""Where and how pod mistakes are reported. test_real_api_server.py checks the verdicts."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipegen.buildkite.kubernetes.fields import fields_of
from pipegen.buildkite.kubernetes.pod import Pod
from pipegen.render.docker_run import docker_run


def step(config, **fields):
    return {"command": "make", "plugins": [{"kubernetes": config}], **fields}


def patch(**container):
    return {"podSpecPatch": {"containers": [{"name": "container-0", **container}]}}


@pytest.mark.parametrize(
    ("options", "wrong", "message"),
    [
        ("shm: 8gb", "8gb", 'write "8Gi"'),
        ("memory: '${{ 96 * gpus }}GB'", "'$", 'write "96Gi"'),
        ("resource: gpu", "gpu", "a full name such as nvidia.com/gpu"),
        ("secrets: {A: {name: HF_token, key: k}}", "HF_token", 'did you mean "hf-token"?'),
        ("node_selector: {card: H100 SXM}", "H100", "not a label's value"),
        ("container: {env: [{name: A, value: b}, {name: B, value: 1}]}", "1}", 'write "1"'),
        ("container: {command: [sleep]}", "command", "replaces the step's commands"),
        ("container: {securityContext: {privleged: true}}", "privleged", '"privileged"?'),
        ("container: {tolerations: []}", "tolerations", "a field of the pod"),
        ("container: {resources: {requests: {amd.com/gpu: 2}}}", "2}", "must be equal"),
        ("pod: {runtimeClass: nvidia}", "runtimeClass", '"runtimeClassName"?'),
        ("pod: {tolerations: [{key: a, value: true}]}", "true", 'write "true"'),
        ("options: {sidecar: []}", "sidecar", '"sidecars"?'),
    ],
)
def test_a_mistake_in_shared_options_is_reported_once_at_its_place(check, options, wrong, message):
    line = f"  a: &a {{runner: kubernetes, image: app, command: x, kubernetes: {{{options}}}}}"
    [finding] = check(f"jobs:\n{line}\n  b: {{<<: *a, command: y}}\n")
    assert (finding.severity, finding.line) == ("warning", 3)
    assert line[finding.column - 1 :].startswith(wrong)
    assert message in finding.message


def test_lint_reports_at_the_line(lint):
    findings = lint("""
        steps:
          - command: make
            timeout_in_minutes: 5
            plugins:
              - kubernetes:
                  podSpec:
                    containers:
                      - image: app
                        resources:
                          limits: {memory: 1Gi}
                          requests: {memory: 2Gi}
                        volumeMount: []
    """)
    assert [(f["line"], f["rule"]) for f in findings] == [(11, "bad-pod"), (12, "bad-pod")]


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"podSpecPatch": {"containers": [{"name": "main", "tty": True}]}}, "patches no container"),
        ({"podSpecPatch": {"containers": [{"image": "a"}]}}, "needs a name"),
        ({"podSpec": {}, "podTemplate": "a"}, "ignores podTemplate"),
        ({"sidecars": [{"name": "db"}]}, "needs an image"),
        ({"jobActiveDeadlineSeconds": "600"}, "without quotes"),
        ({"commandParams": {"interposer": "vectr"}}, '"vector"?'),
        ({"checkout": {"skip": "true"}}, "true or false"),
        ("text", "must be a map"),
    ],
)
def test_the_stacks_own_fields(said, config, message):
    [found] = said("bad-pod", step(config))
    assert message in found


@pytest.mark.parametrize(
    "config",
    [
        None,
        patch(ImagePullPolicy="Always", workingDir=None),
        patch(resources={"limits": {"memory": "${MEMORY}", "cpu": "{{matrix}}"}}),
        {"podTemplate": "gpu", **patch(volumeMounts=[{"name": "its", "mountPath": "/a"}])},
        {"podSpecPatch": {"containers": [{"name": "checkout", "tty": True}]}},
        {
            "podSpec": {"containers": [{"resources": {"limits": {"amd.com/gpu": 1}}}]},
            **patch(resources={"requests": {"amd.com/gpu": 1}}),
        },
    ],
)
def test_what_may_be_right_is_not_reported(said, config):
    assert said("bad-pod", step(config)) == []


def variable(name, value="x"):
    return patch(env=[{"name": name, "value": value}])


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        (step(patch(args=["-v"])), "args replaces"),
        (step(variable("BUILDKITE_COMMAND")), "BUILDKITE_COMMAND replaces"),
        (step({"podSpec": {"containers": [{"command": ["a"]}]}}), "command replaces"),
        (step({"podSpec": {"containers": [{"command": ["a"]}, {"image": "b"}]}}), None),
        (step(patch(command=["make"]), command=None), None),
        (step({"sidecars": [{"image": "db", "command": ["serve"]}]}), None),
        (step(None, env={"PATH": "/opt"}), "ignores PATH"),
        (step(variable("PATH", "/opt"), env={"PATH": "/opt"}), None),
        (step(variable("MODE"), env={"MODE": "y"}), "MODE has another value"),
        (step(variable("MODE"), env={"MODE": "x"}), None),
        (step(None, command="kill -0 $$$$"), "turns $$ into $"),
        (step(None, command="make -j$(nproc) $$A"), None),
    ],
)
def test_overrides(said, fields, message):
    found = said("pod-override", {name: value for name, value in fields.items() if value})
    assert [message in each for each in found] == ([True] if message else [])


def test_a_variable_of_the_pipeline_is_reported_there(check):
    jobs = "jobs: {a: {runner: kubernetes, image: app, command: kill -0 $$}}"
    [finding] = check(jobs, "pipeline: {env: {HOME: /cache}}")
    assert (finding.file, finding.rule) == ("platforms/pipegen.yml", "pod-override")


JUNK = st.sampled_from([None, "", "a", "1e999", "${A}", "${", 0, 1.5, True, [], {}, [None], [{}]])


def near(type_name, depth=0):
    """Data that has the type's shape in part, and anything at all in the rest."""
    if type_name[0] == "[":
        return JUNK | st.lists(near(type_name[1:-1], depth), max_size=2)
    if type_name[0] == "{":
        return JUNK | st.dictionaries(st.sampled_from(["cpu", "nvidia.com/gpu"]), JUNK)
    if not (fields := fields_of(type_name)) or depth > 4:
        return JUNK
    entries = [st.tuples(st.just(f.name), near(f.type, depth + 1)) for f in fields.values()]
    return st.lists(st.one_of(entries), max_size=8).map(dict) | JUNK


@settings(max_examples=60)
@given(config=st.deferred(lambda: near("Plugin")))
def test_no_options_crash_the_reader(config):
    assert all(problem.message for problem in Pod(config).problems())
    assert docker_run(step(config, image="app"), {}).startswith("docker run")
