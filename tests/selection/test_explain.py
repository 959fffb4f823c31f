import subprocess

import pytest


@pytest.fixture
def lora(shop):
    shop.append("platforms/pipegen.yml", "vars: {suite: fast}\npipeline: {env: {WIDE: w}}\n")
    shop.jobs(r"""
        defaults: {timeout_in_minutes: 20, env: {KEPT: "it's $$5"}}
        jobs:
          lora:
            levels: [ready]
            sources: [src/]
            depends_on: [{step: image, allow_failure: true}]
            parallelism: 3
            commands:
              - A=${{ vars.suite }}
              - echo "$A \$A $KEPT $WIDE $COMMIT $BUILDKITE_PARALLEL_JOB_COUNT"
              - "false"
              - echo not reached
            platforms:
              amd: {env: {COMMIT: "${BUILDKITE_COMMIT:0:3}"}}
              cuda: {unsupported: no kernels}
          other: {sources: [other/], commands: ["test ${{ level }}"]}
    """)
    return shop


def explained(workspace, *arguments):
    return workspace.run("explain", *arguments, "--format=json").ok().json["pipelines"]


def test_says_where_a_job_runs_and_why_not(lora):
    assert [(each["runs"], each["reason"]) for each in explained(lora, "LoRA")] == [
        (True, 'it is in ready; auto picks ready when build.pull_request.labels includes "ready"'),
        (False, "its levels are ready (platforms/jobs/jobs.yml:4)"),
        (False, "unsupported: no kernels"),
        (False, "unsupported: no kernels"),
    ]


def test_each_reason_has_a_code(lora):
    codes = [each["code"] for each in explained(lora, "lora")]
    assert codes == ["in-level", "other-level", "unsupported", "unsupported"]
    rows = lora.run("list", "amd", "--level=ready", "--only=lora", "--format=json").json
    assert [row["code"] for row in rows] == ["named", "not-named"]


def test_follows_the_selection_options(lora):
    options = ["--level=auto", "--label=ready", "--changed-files", lora.write("list", "src/a.py")]
    assert [each["reason"] for each in explained(lora, "other", "--platform=amd", *options)] == [
        "none of its sources changed",
        'level merge does not match: build.branch == "main"',
    ]
    assert explained(lora, "amd-image", *options)[0]["reason"] == "lora needs it"
    rows = [row.split(maxsplit=7) for row in lora.run("list", "amd", *options).stdout.splitlines()]
    assert [(row[2], *row[6:]) for row in rows] == [
        ("JOB", "RUNS", "REASON"),
        ("lora", "yes", "src/a.py changed"),
        ("other", "no", "none of its sources changed"),
    ]


def test_traces_each_value_to_its_line(lora):
    values = {
        each.pop("field"): tuple(each.values()) for each in explained(lora, "lora")[0]["values"]
    }
    jobs = "platforms/jobs/jobs.yml"
    assert values["timeout_in_minutes"] == (20, "file defaults", jobs, 1)
    assert values["env.COMMIT"] == ("${BUILDKITE_COMMIT:0:3}", "job, amd", jobs, 14)
    assert values["depends_on"] == ([{"step": "image", "allow_failure": True}], "job", jobs, 6)
    assert values["agents.queue"] == ("mi300-1", "hardware", "platforms/amd.yml", 5)
    assert values["vars.suite"] == ("fast", "vars", "platforms/pipegen.yml", 8)
    assert values["pipeline.env.WIDE"] == ("w", "pipeline", "platforms/pipegen.yml", 9)


def test_the_script_can_be_pasted(lora):
    script = lora.run("explain", "lora", "--format=script").ok().stdout
    assert script in lora.run("explain", "lora").stdout
    pasted = f"BUILDKITE_COMMIT=abcdef\n{script}echo status $? ${{A-unset}}"
    output = subprocess.check_output(["bash"], input=pasted, text=True)
    assert output == "fast $A it's $5 w abc 3\nstatus 1 unset\n"


def test_refuses_a_typo_and_an_ambiguous_script(lora):
    assert 'did you mean "lora"' in lora.run("explain", "lorra").findings[0]
    assert 'did you mean "lora"' in lora.run("list", "--only", "lorra").findings[0]
    assert lora.run("explain", "other", "--format=script").status == 2


def test_a_condition_that_buildkite_evaluates_is_pointed_out(project):
    project.jobs("""
        groups: {Slow: {if: build.tag == null}}
        jobs: {a: {group: Slow, skip: $BROKEN, commands: [a]}, b: {skip: false, commands: [a]}}
    """)
    assert "Buildkite then applies `if` and `skip`" in project.run("explain", "a").ok().stdout
    assert "Buildkite" not in project.run("explain", "b").ok().stdout


@pytest.mark.parametrize("name", ["image", "pause"])
def test_a_step_without_hardware_is_not_given_any(shop, name):
    shop.jobs("jobs: {a: {commands: [a]}, pause: {wait: null}}")
    assert "hardware" not in shop.run("explain", name, "--platform", "amd").ok().stdout


def test_a_skipped_job_does_not_run(project):
    project.jobs("""
        groups: {Parked: {skip: true}}
        defaults: {commands: [a]}
        jobs: {a: {skip: flaky}, b: {group: Parked}, c: {}}
    """)
    rows = project.run("list", "amd", "--level=ready", "--format=json").json
    assert [(row["runs"], row["code"]) for row in rows] == [
        (False, "skipped"),
        (False, "skipped"),
        (True, "in-level"),
    ]
    assert {(each["runs"], each["reason"]) for each in explained(project, "a")} == {
        (False, "skipped: flaky")
    }


def test_a_step_key_names_its_pipeline(lora):
    assert "test merge" in lora.run("explain", "amd-merge-other", "--format=script").ok().stdout
    assert [each["level"] for each in explained(lora, "amd-merge-other")] == ["merge"]
    assert "key in amd/merge" in lora.run("explain", "amd-merge-other", "--level=ready").stderr


def test_a_family_with_bases_and_shared_hardware(project):
    project.append("platforms/pipegen.yml", "hardware: {cpu: {queue: cpu}, big: {extends: cpu}}\n")
    project.jobs("""
        bases:
          e2e: {hardware: big, before: [./token.sh], platforms: [amd]}
        jobs:
          accuracy:
            extends: e2e
            before: ["${{ inherited }}", ./warm.sh]
            commands: ["pytest ${{ variant }}"]
            quarantine: {reason: flaky, until: 2027-01-31}
            variants:
              qwen:
              wan: {timeout_in_minutes: 5, levels: [merge]}
          other: {commands: [make]}
    """)
    jobs = "platforms/jobs/jobs.yml"
    qwen, wan, _, wan_at_merge, on_cuda, *_ = explained(project, "accuracy")
    assert (qwen["job"], qwen["runs"]) == ("accuracy-qwen", True)
    assert wan["reason"] == f"its levels are merge ({jobs}:11)"
    assert on_cuda["reason"] == f"its platforms are amd ({jobs}:2)"
    values = {each["field"]: each for each in wan_at_merge["values"]}
    assert values["timeout_in_minutes"]["layer"] == "job, variant wan"
    assert values["agents.queue"]["file"] == "platforms/pipegen.yml"
    assert (values["soft_fail"]["layer"], values["soft_fail"]["line"]) == ("quarantine", 8)
    assert values["before"]["value"] == ["./token.sh", "./warm.sh"]
    [lower] = values["before"]["inherits"]
    assert (lower["value"], lower["layer"], lower["line"]) == (["./token.sh"], "base e2e", 2)
    assert "has variants" in project.run("explain", "accuracy", "--format=script").stderr
    assert "pytest wan" in project.run("explain", "accuracy-wan", "--format=script").ok().stdout


def test_a_container_job_has_its_docker_line(lora):
    assert "has no container" in lora.run("explain", "lora", "--format=docker").stderr
    fields = "runner: docker, image: 'app:1', depends_on: [other], env: {HF_TOKEN: hush}"
    lora.write("platforms/jobs/more.yml", f"jobs: {{boxed: {{{fields}, commands: [make]}}}}")
    line = lora.run("explain", "amd-ready-boxed", "--format=docker").ok().stdout
    assert all(word in line for word in ("docker run", "/dev/kfd", "-e HF_TOKEN ", "app:1"))
    assert "hush" not in line
    assert line in lora.run("explain", "boxed").stdout
