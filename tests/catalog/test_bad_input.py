"""Bad input gets a finding with its place, exit status 1, and no output."""

import pytest

JOB = "jobs:\n  a:\n    commands: [make]\n"


@pytest.mark.parametrize(
    ("lines", "place", "message"),
    [
        ("timeout_minutes: 5", "4:5", 'did you mean "timeout_in_minutes"? [unknown-field]'),
        ("timeout: 5", "4:5", 'did you mean "timeout_in_minutes"?'),
        ("gpu: big", "4:5", 'did you mean "gpus"?'),
        ("docker: {shm-size: 1g}", "4:14", 'did you mean "shm_size"?'),
        ("levels: {ready: {soft_fial: true}}", "4:22", 'did you mean "soft_fail"?'),
        ("depends_on: [{stp: elsewhere}]", "4:19", 'did you mean "step"?'),
        ("retry: {automatc: true}", "4:13", 'did you mean "automatic"?'),
        ("platforms: [amd, cdua]", "4:22", 'did you mean "cuda"? [unknown-platform]'),
        ("levels: [ready, mrege]", "4:21", 'did you mean "merge"? [unknown-level]'),
        ("levels: []", "2:3", "[runs-nowhere]"),
        ("platforms: {amd: {hardware: mi30}}", "4:33", 'did you mean "mi300"? [unknown-hardware]'),
        ("platforms: {amd: {gpus: 3}}", "4:29", "mi300 on amd offers 1, 2, 4 GPUs, not 3"),
        ("platforms: {amd: {hardware: null}}", "2:3", "[no-queue]"),
        ("platforms: {amd: , cuda: {unsupported: }}", "4:31", "unsupported needs a reason"),
        ("runner: dokcer", "4:13", 'did you mean "docker"? [unknown-runner]'),
        ("gpus: two", "4:11", 'expected a whole number, not "two"'),
        ("gpus: true", "4:11", "expected a whole number"),
        ("timeout_in_minutes: 0", "4:25", "minimum of 1 [schema]"),
        ("soft_fail: yes", "4:16", "[schema]"),
        ("interpolate: maybe", "4:18", "expected true or false"),
        ("env: {A: [1]}", "4:11", "expected text"),
        ("env: {A: 1, A: 2}", "4:17", "[repeated-key]"),
        ("env: {A: '${B#x}'}", "4:15", "[bad-interpolation]"),
        ("command: other", "2:3", "commands and command are one field"),
        ("if: !build.pull_request.draft", "4:9", "quote this text"),
        ("label: ${{ vars.nope }}", "4:21", 'vars has no "nope" [expression]'),
        ("label: ${{ 1 + }}", "4:16", "bad expression"),
        ("priority: ${{ 'high' }}", "4:15", "expected a whole number"),
        ("wait: now", "4:5", "[misplaced-field]"),
        ("queue:", "2:3", "[no-queue]"),
        ("agents: {queue: ~}", "2:3", "[no-queue]"),
        ("queue: a\n    agents: {queue: b}", "4:12", "[conflicting-fields]"),
        ("skip: no", "4:11", "a reason to skip; write false"),
        ("passthrough: {depends_on: []}", "4:31", "would replace the job's depends_on"),
        ("priority: 1\n    passthrough: {priority: 2}", "5:29", "would replace the job's priority"),
        ("vars: {v: '${{ vars }}'}", "4:20", "defined by each other"),
        ("key: a/b", "4:10", "[bad-key]"),
        ("setup: [image]", "4:13", 'has no setup step "image"'),
        ("sources: ['src/[ab']", "4:15", "[bad-path]"),
        ("concurrency: 1", "4:18", "concurrency needs concurrency_group"),
        ("skip: " + "x" * 71, "4:11", "too long"),
    ],
)
def test_a_mistake_in_a_job(project, lines, place, message):
    project.jobs(f"{JOB}    {lines}\nexternal_keys: [elsewhere]")
    findings = project.refused()
    assert {finding.split(": ")[0] for finding in findings} == {f"platforms/jobs/jobs.yml:{place}"}
    assert message in findings[0]


def test_a_finding_shows_the_source_line(project):
    project.jobs("jobs:\n  a:\n    commands:\n      - echo result: ok\n")
    assert project.run("render", "amd", "--level", "ready").stderr == (
        'platforms/jobs/jobs.yml:4:9: error: commands[0]: YAML reads "echo result: ..." as a map;'
        " quote the whole text [bad-value]\n"
        "          - echo result: ok\n"
        "            ^\n"
    )


def test_all_findings_come_in_one_run_and_none_is_a_mere_consequence(project):
    project.append("platforms/cuda.yml", "default: {}")
    project.write("platforms/jobs/broken.yml", "jobs: [\n")
    project.write("platforms/jobs/more.yml", "jobs:\n  a: {commands: make}\n")
    project.jobs("""
        jobs:
          a: {comands: make, gpus: 3, platforms: [amd]}
          b: {commands: [{a: b}], hardware: none, platforms: [amd], retry: {manul: true}}
          c: {commands: make, depends_on: [b, in-the-broken-file]}
    """)
    rules = [finding.rpartition("[")[2][:-1] for finding in project.refused()]
    assert sorted(rules) == [
        "bad-value",
        "duplicate-name",
        "gpu-count",
        "unknown-dependency",  # b does not run on cuda
        "unknown-dependency",
        "unknown-field",
        "unknown-field",
        "unknown-field",
        "unknown-hardware",
        "yaml-syntax",
    ]


def test_a_typo_fails_a_render_that_does_not_include_its_job(project):
    project.jobs(JOB + "  b: {commands: make, levels: [merge], platforms: [cuda], retry: {x: 1}}")
    [finding] = project.refused("amd", "ready", "--only", "a")
    assert finding.startswith("platforms/jobs/jobs.yml:4:")


def test_a_finding_in_an_anchor_points_at_the_anchor(project):
    project.jobs("x-base: &base\n  timeout_minutes: 5\njobs:\n  a: {<<: *base, commands: make}\n")
    [finding] = project.refused()
    assert finding.startswith("platforms/jobs/jobs.yml:2:3:")


def test_a_job_with_nothing_to_run(project):
    project.write("platforms/amd.yml", project.read("platforms/amd.yml") + "    plugins: ecr#v2")
    project.jobs("jobs:\n  a: {label: Only a name}\n  b: {commands: ['']}\n  c: {plugins: [p#v1]}")
    assert [finding.split(": ", 2)[2] for finding in project.refused()] == [
        '"a" has no commands [no-commands]',
        '"b" has no commands [no-commands]',
    ]


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("pipegen.yml", "version: 2\nlevels: [ready]", "upgrade pipegen"),
        ("pipegen.yml", "version: 1", '"levels" is required'),
        ("pipegen.yml", "version: 1\nlevles: [ready]", 'did you mean "levels"?'),
        ("pipegen.yml", "version: 1\nlevels: [ready, Ready]", "only in case"),
        ("pipegen.yml", "version: 1\nlevels: [ready, auto]", "--level auto"),
        ("pipegen.yml", "version: 1\nlevels: [ready]\npaths: {a: [b], b: [a]}", "includes itself"),
        ("pipegen.yml", "version: 1\nlevels: [ready]\npipelines: {x: }", "[unknown-template]"),
        ("pipegen.yaml", "version: 1\nlevels: [ready]", "has the same name"),
        ("amd.yml", "vars: {}", '"hardware" is required'),
        ("amd.yml", "- a list", "expected a map"),
        (
            "tpu.yml",
            "{defaults: {hardware: v5}, hardware: {v5: {gpu_counts: []}}}",
            "cannot be empty",
        ),
        ("jobs/b.yml", "jobs: {}\n---\njobs: {}", "a second YAML document"),
        ("jobs/b.yml", "steps: []", 'unknown field "steps"'),
        ("job/b.yml", "jobs: {}", "[stray-file]"),
    ],
)
def test_a_mistake_in_a_file(project, file, text, message):
    project.jobs(JOB)
    project.write(f"platforms/{file}", text)
    [finding] = project.refused()
    assert finding.startswith("platforms/")
    assert message in finding


def test_a_misspelt_path_set_is_not_taken_for_a_path(project):
    project.append("platforms/pipegen.yml", "paths: {diffusion: [app/diffusion/]}\n")
    project.jobs(JOB + "    sources: [difusion]\n")
    [finding] = project.refused()
    assert 'did you mean "diffusion"?' in finding


def test_findings_cannot_steer_the_terminal(project):
    project.jobs('jobs:\n  a: {commands: make, "\\e[2J": 1}\n')
    stderr = project.run("render", "amd", "--level", "ready").stderr
    assert "\x1b" not in stderr
    assert r"\x1b[2J" in stderr
