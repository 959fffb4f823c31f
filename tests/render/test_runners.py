"""Each runner on each platform: what it asks of the machine, and that commands run alike."""

import json
import shlex

import pytest
from hypothesis import HealthCheck, given, settings

from pipegen.buildkite.emit import inline_json
from pipegen.buildkite.interpolation import escape
from pipegen.catalog.buildkite_fields import StepFields
from pipegen.catalog.expressions import literal
from pipegen.plan.kinds import FIELDS_OF_KIND
from pipegen.text.source import Source
from pipegen.yaml.reader import read_documents
from tests.support.job_runner import run_step, uploaded
from tests.support.strategies import awkward_text

RUNNERS = ["shell", "docker", "kubernetes", "script"]
PLATFORMS = ["cuda", "amd", "intel", "npu"]


def step_for(project, runner, job, platform="amd", hardware=""):
    project.write(
        f"platforms/{platform}.yml",
        "defaults: {hardware: m}\n"
        "hardware:\n"
        f"  m: {{gpu_counts: [0, 2], queue: q, runner: {runner}, image: app, {hardware}}}",
    )
    project.jobs(
        f"jobs: {{a: {inline_json({'platforms': [platform], 'gpus': 2, **job})}}}".encode()
    )
    [document] = read_documents(
        Source("", project.run("render", platform, "--level=ready").ok().stdout)
    )
    return document["steps"][0]


def plugin(step):
    [config] = step["plugins"][-1].values()
    return config


@pytest.mark.parametrize("runner", RUNNERS)
class TestInARealShell:
    def run(self, project, runner, commands, env=None, **job):
        return run_step(
            step_for(project, runner, {"commands": commands, **job}), project.path, env=env
        )

    def test_arguments(self, project, runner):
        done = self.run(
            project,
            runner,
            [
                "FLAG=--slow; codes=(7 8); _rc=3",
                "printf '<%s>' -m 'not slow' -k \"a or b\" $FLAG ${codes[0]} $_rc"
                " \\$x '\\$y' \\\n  last",
            ],
        )
        assert done.stdout == rb"<-m><not slow><-k><a or b><--slow><7><3><$x><\$y><last>"

    def test_dollars_are_not_expanded_a_second_time(self, project, runner):
        text = "$$ $$$ $(BUILDKITE_SHELL) $$(low) $(low) $(echo $$) \\$$ $("
        commands = ["kill -0 $$", f"printf %s '{text}'", "printf %s '$$)' '$$'"]
        done = self.run(project, runner, commands, kubernetes={"env": {"low": "x"}})
        assert done.stdout.decode() == text + "$$)$$"

    def test_dollars_of_an_interpolated_job_too(self, project, runner):
        commands = "echo '$$$$ \\$\\$ $(BUILDKITE_SHELL) $$$(x) $$$HOME'"
        done = self.run(project, runner, commands, interpolate=True)
        assert done.stdout == b"$$ $$ $(BUILDKITE_SHELL) $$(x) $/home/uploader\n"

    def test_the_first_failure_is_the_status(self, project, runner):
        done = self.run(project, runner, ["echo one", "(exit 7)", "echo two"])
        assert (done.returncode, done.stdout) == (7, b"one\n")

    def test_commands_share_one_shell(self, project, runner):
        done = self.run(project, runner, ["export A=1", "cd platforms", 'echo "$A" "${PWD##*/}"'])
        assert done.stdout == b"1 platforms\n"

    def test_env_and_shard_arrive(self, project, runner):
        step = step_for(
            project,
            runner,
            {
                "commands": 'echo "$MODE $BUILDKITE_PARALLEL_JOB/$BUILDKITE_PARALLEL_JOB_COUNT"',
                "env": {"MODE": "$$5 at $BUILDKITE_COMMIT"},
                "parallelism": 2,
                "docker": {"options": {"propagate-environment": False}},
            },
        )
        shard = {"BUILDKITE_PARALLEL_JOB": "1", "BUILDKITE_PARALLEL_JOB_COUNT": "2"}
        assert run_step(step, project.path, env=shard).stdout == b"$5 at 0f3c9e1 1/2\n"

    def test_interpolate_gives_buildkites_convention(self, project, runner):
        done = self.run(project, runner, ["X=late", "echo $HOME $$X [$X]"], interpolate=True)
        assert done.stdout == b"/home/uploader late []\n"

    @settings(max_examples=40, suppress_health_check=list(HealthCheck))
    @given(text=awkward_text.filter(str.strip))
    def test_any_text_reaches_the_job(self, project, runner, text):
        job = {
            "label": literal(text),
            "group": literal(text),
            "commands": [literal(f"printf %s {shlex.quote(text)}"), 'printf %s "$V"'],
            "env": {"V": literal(escape(text))},
        }
        group = step_for(project, runner, job)
        [step] = group["steps"]
        assert uploaded(group["group"]) == uploaded(step["label"]) == text
        assert run_step(step, project.path).stdout == (text * 2).encode()


def test_a_wrapper_script_gets_the_commands(project):
    project.write("wrap.sh", 'echo wrapped; exec sh -c "$SUITE"')
    wrapper = "wrapper: {command: sh $PWD/wrap.sh, variable: SUITE}"
    for runner in ("script", "docker", "kubernetes"):
        step = step_for(
            project, runner, {"commands": ["echo $0", "false", "true"]}, hardware=wrapper
        )
        done = run_step(step, project.path)
        assert (done.returncode, done.stdout) == (1, b"wrapped\nsh\n")


def test_a_pod_escapes_only_what_kubernetes_would_change(project):
    commands = ["make -j$(nproc) $A ${B}", "echo $(echo $$)"]
    step = step_for(project, "kubernetes", {"commands": commands})
    assert uploaded(step["commands"]) == commands


@pytest.mark.parametrize("shell", ["bash", "dash"])
def test_a_wrapper_that_forwards_nothing_can_still_pass_env(project, shell):
    project.append("platforms/pipegen.yml", "pipeline: {env: {SUITE: all, MODE: slow}}")
    env = {"MODE": "it's $$5 `x`", "AT": "(${HOME}", "N": 1, "not-a-name": "x"}
    wrapper = {"command": f'env -i {shell} -c "$TEST_COMMANDS"', "export_env": True}
    job = {"commands": "printenv SUITE MODE AT N", "env": env, "wrapper": wrapper}
    step = step_for(project, "script", job)
    step["env"]["TEST_COMMANDS"] = step["env"]["TEST_COMMANDS"].replace("${HOME}", "'\"$$(id)")
    assert run_step(step, project.path).stdout == b"all\nit's $5 `x`\n('\"$(id)\n1\n"


@pytest.mark.parametrize("secrets", ["[HF_TOKEN]", "{HF_TOKEN: hugging_face}"])
def test_docker_forwards_the_secrets_of_the_pipeline(project, secrets):
    project.append("platforms/pipegen.yml", f"pipeline: {{secrets: {secrets}}}")
    step = step_for(project, "docker", {"commands": "x", "secrets": ["OWN"]})
    assert plugin(step)["environment"] == ["OWN", "HF_TOKEN"]


@pytest.mark.parametrize(
    ("platform", "variable"),
    [
        ("cuda", "CUDA_VISIBLE_DEVICES"),
        ("amd", "ROCR_VISIBLE_DEVICES"),
        ("intel", "ZE_AFFINITY_MASK"),
        ("npu", "ASCEND_VISIBLE_DEVICES"),
    ],
)
def test_docker_can_use_the_cards_of_the_agent(project, platform, variable):
    job = {"commands": f"printenv {variable} A", "env": {"A": "b"}}
    options = "docker: {host_cards: true, chown: true, options: {propagate-environment: false}}"
    step = step_for(project, "docker", job, platform, options)
    assert run_step(step, project.path, env={variable: "2,3"}).stdout == b"2,3\nb\n"
    assert plugin(step).get("gpus", "all") == "all"
    assert "/dev/davinci0" not in plugin(step).get("devices", ())
    assert plugin(step)["chown"] is True


def test_a_wrapper_is_not_silently_ignored(project):
    project.jobs("jobs: {a: {commands: x, wrapper: {command: wrap.sh}}}")
    assert "runner: script" in project.refused()[0]


EVERY_FIELD = {
    "allow_dependency_failure": True,
    "artifact_paths": ["a/*", "b/*"],
    "cache": ["x"],
    "cancel_on_build_failing": True,
    "checkout": {"depth": 1},
    "concurrency": 1,
    "concurrency_group": "g",
    "concurrency_method": "eager",
    "depends_on": [],
    "if_changed": "src/**",
    "key": "k",
    "label": "L",
    "notify": ["github_check"],
    "priority": 0,
    "retry": {"automatic": True},
    "secrets": ["TOKEN"],
    "signature": {"value": "v"},
    "skip": "why",
    "soft_fail": [{"exit_status": 5}],
    "timeout_in_minutes": 5,
    "type": "command",
}
EITHER = [{"if": "true", "parallelism": 2}, {"branches": "main", "matrix": ["a", "b"]}]
ADDED_TO = {"env": {"A": "b"}, "agents": {"os": "linux"}, "plugins": [{"ecr#v2": {"login": True}}]}


def test_the_next_test_covers_every_field():
    covered = {*EVERY_FIELD, *EITHER[0], *EITHER[1], *ADDED_TO, "commands", "image"}
    assert covered == FIELDS_OF_KIND["command"].intersection(StepFields.spellings())


@pytest.mark.parametrize("runner", RUNNERS)
@pytest.mark.parametrize("platform", PLATFORMS)
def test_every_field_reaches_the_output(project, platform, runner):
    for either in EITHER:
        fields = EVERY_FIELD | either
        job = {**fields, **ADDED_TO, "commands": "the-command", "image": "the-image"}
        step = step_for(project, runner, job, platform)
        assert {name: step[name] for name in fields} == fields
        assert (step["env"]["A"], step["agents"]["os"]) == ("b", "linux")
        assert step["plugins"][0] == ADDED_TO["plugins"][0]
        assert "the-command" in json.dumps(step)
        assert "the-image" in json.dumps(step)


@pytest.mark.parametrize(
    ("platform", "option", "value"),
    [
        ("cuda", "gpus", "2"),
        ("amd", "devices", "/dev/kfd"),
        ("intel", "devices", "/dev/dri"),
        ("npu", "devices", "/dev/davinci1"),
    ],
)
def test_docker_passes_the_vendors_devices(project, platform, option, value):
    options = (
        "docker: {shm_size: '${{ 8 * gpus + 1 }}gb', volumes: 'a:b', devices: /dev/infiniband}"
    )
    config = plugin(step_for(project, "docker", {"commands": "x"}, platform, options))
    assert value in config[option]
    assert (config["shm-size"], config["volumes"][-1]) == ("17gb", "a:b")
    assert config["devices"][-1] == "/dev/infiniband"
    assert option not in plugin(step_for(project, "docker", {"commands": "x", "gpus": 0}, platform))


@pytest.mark.parametrize(
    ("platform", "options", "resource"),
    [
        ("cuda", "", "nvidia.com/gpu"),
        ("amd", "", "amd.com/gpu"),
        ("intel", "", "gpu.intel.com/i915"),
        ("intel", "resource: gpu.intel.com/xe", "gpu.intel.com/xe"),
        ("npu", "resource: huawei.com/Ascend910", "huawei.com/Ascend910"),
        ("tpu", "resource: google.com/tpu", "google.com/tpu"),
    ],
)
def test_kubernetes_asks_for_the_vendors_resource(project, platform, options, resource):
    step = step_for(
        project, "kubernetes", {"commands": "x"}, platform, f"kubernetes: {{{options}}}"
    )
    [container] = plugin(step)["podSpecPatch"]["containers"]
    assert container["resources"] == {"limits": {resource: 2}}
    assert step["agents"] == {"queue": "q"}


def test_a_container_never_goes_without_its_accelerator_silently(project):
    project.write("platforms/tpu.yml", "hardware: {m: {queue: q, runner: kubernetes, image: app}}")
    project.jobs("jobs: {a: {commands: x, platforms: {tpu: {hardware: m}}}}")
    assert "set kubernetes.resource" in project.refused("tpu")[0]
    project.write("platforms/tpu.yml", "hardware: {m: {queue: q, runner: docker, image: app}}")
    assert "set docker.devices" in project.run("render", "tpu", "--level=ready").findings[0]
    project.append("platforms/tpu.yml", "\n\ndefaults: {docker: {host_cards: true}}")
    assert "cannot pass in the host's cards" in project.refused("tpu")[0]


@pytest.mark.parametrize("minutes", [5, 360, 600])
def test_the_pod_outlives_the_timeout(project, minutes):
    step = step_for(project, "kubernetes", {"commands": "x", "timeout_in_minutes": minutes})
    assert plugin(step)["jobActiveDeadlineSeconds"] > minutes * 60


def test_an_option_that_replaces_the_image_is_reported_in_the_catalogue(project):
    job = "{commands: x, runner: docker, image: app:1, docker: {options: {image: other:2}}}"
    project.jobs(f"jobs: {{a: {job}}}")
    [finding] = project.refused()
    assert finding.startswith("platforms/jobs/jobs.yml:1:")
