import pytest

JOBS = """
jobs:
  unit:
    group: Core
    platforms: [amd, cuda]
    levels: [ready, merge]
    parallelism: 3
    env: {MODE: fast}
    artifact_paths: [logs/*, results/*.xml]
    retry: {automatic: [{exit_status: -1, limit: 1}]}
    commands: ["pytest unit --shard-id=$BUILDKITE_PARALLEL_JOB"]
  e2e-video:
    gpus: 4
    timeout_in_minutes: 60
    soft_fail: [{exit_status: 1}]
    runner: script
    platforms: {cuda: {}, amd: {unsupported: no codec}}
    commands: [export ALLOW_NO_TESTS=1, pytest video]
  e2e-audio:
    platforms: [cuda]
    commands: [pytest audio]
"""
EVERY = ["unit", "e2e-video", "e2e-audio"]


@pytest.fixture
def broken(check):
    return lambda contract, more="": check(JOBS, f"contracts: {{mine: {{{contract}}}}}\n{more}")


@pytest.mark.parametrize(
    ("contract", "offenders"),
    [
        ("require: [artifact_paths]", ["e2e-video", "e2e-audio"]),
        ("require: {artifact_paths: results/*.xml}", ["e2e-video", "e2e-audio"]),
        ("require: {timeout_in_minutes: {min: 5, max: 30}}", ["e2e-video"]),
        ("require: {gpus: [1, 2]}", ["e2e-video"]),
        ("require: {soft_fail: false}", ["e2e-video"]),
        ("require: {queue: l4-*}", ["unit"]),
        ("require: {hardware: [l4, mi300], runner: [shell, script]}", []),
        ("forbid: {soft_fail: true}", ["e2e-video"]),
        ("forbid: {env.MODE: fast}", ["unit"]),
        ("forbid: {env: MODE}", ["unit"]),
        ("forbid: {retry.automatic.exit_status: -1}", ["unit"]),
        ("require_command: ^pytest", []),
        ("require_command: --shard-id", ["e2e-video", "e2e-audio"]),
        ("forbid_command: ALLOW_NO_TESTS", ["e2e-video"]),
        ("counterpart_on: AMD", ["e2e-audio"]),
        ("forbid: [commands]", EVERY),
        ("forbid: [commands], match: {platform: amd}", ["unit"]),
        ("forbid: [commands], match: {level: Merge}", ["unit"]),
        ("forbid: [commands], match: {group: core}", ["unit"]),
        ("forbid: [commands], match: {name: e2e-*, level: [ready, merge]}", EVERY[1:]),
    ],
)
def test_a_contract_names_the_jobs_that_break_it(broken, contract, offenders):
    findings = broken(contract)
    assert {(finding.severity, finding.rule) for finding in findings} <= {("error", "mine")}
    assert [finding.message.split('"')[1] for finding in findings] == offenders


def test_a_finding_is_at_the_value_and_gives_the_reason(broken):
    [finding] = broken("reason: be quick, require: {timeout_in_minutes: {max: 30}}")
    assert finding.source_line.strip() == "timeout_in_minutes: 60"
    assert finding.message == (
        '"e2e-video" has timeout_in_minutes 60, but needs at most 30: be quick (in cuda/ready)'
    )


@pytest.mark.parametrize(
    ("contract", "messages"),
    [
        ("max_jobs: 5, max_gpu_minutes: 320", []),
        ("max_jobs: 4", ["5 jobs are over the cap of 4 (in cuda/ready)"]),
        ("max_gpu_minutes: 319", ["320 GPU-minutes are over the cap of 319 (in cuda/ready)"]),
        ("max_jobs: 1, match: {name: e2e-*}", ["2 jobs are over the cap of 1 (in cuda/ready)"]),
    ],
)
def test_caps_count_shards_in_each_pipeline(broken, contract, messages):
    assert [finding.message for finding in broken(contract)] == messages


def test_a_job_without_a_timeout_does_not_slip_under_a_cap(check):
    findings = check(
        "jobs: {a: {commands: make, timeout_in_minutes: null}}",
        "contracts: {cap: {max_gpu_minutes: 100}}",
    )
    assert [finding.rule for finding in findings] == ["cap", "no-timeout"]


def test_a_contract_has_a_severity_and_waivers_like_any_rule(check, broken):
    [finding] = broken("forbid: [soft_fail]", "rules: {mine: warning}")
    assert finding.severity == "warning"
    job = "jobs: {a: {commands: make, soft_fail: true, waive: {mine: being fixed}}}"
    assert not check(job, "contracts: {mine: {forbid: [soft_fail]}}")


@pytest.mark.parametrize(
    ("contract", "message"),
    [
        ("forbid: [soft_fial]", 'did you mean "soft_fail"?'),
        ("require: {env: {MODE: fast}}", "write env.NAME"),
        ("forbid_command: '('", "not a regular expression"),
        ("counterpart_on: amdd", 'did you mean "amd"?'),
        ("max_jobs: 9, match: {level: redy}", 'did you mean "ready"?'),
        ("max_jobs: 9, match: {platform: amd, name: e2e-audio}", "no job matches"),
    ],
)
def test_a_contract_that_could_never_fail_is_an_error(broken, contract, message):
    [finding] = broken(contract)
    assert (finding.file, finding.rule) == ("platforms/pipegen.yml", "bad-contract")
    assert message in finding.message


def test_a_contract_cannot_take_a_rules_name(check):
    [finding] = check(JOBS, "contracts: {no-timeout: {max_jobs: 9}}")
    assert finding.message == '"no-timeout" is already the name of a rule'


@pytest.mark.parametrize("field", ["before", "after"])
def test_a_forbidden_command_cannot_hide_in_the_harness(check, field):
    jobs = f"jobs: {{a: {{commands: make, {field}: sudo reboot}}}}"
    [finding] = check(jobs, "contracts: {mine: {forbid_command: sudo}}")
    assert finding.source_line[finding.column - 1 :].startswith("sudo")


@pytest.mark.parametrize(
    ("contract", "fields", "message"),
    [
        ("require: {priority: {min: -2, max: 2}}", "priority: -1", None),
        ("require: {label: costs $5}", "label: costs $5", None),
        ("require: {expect.junit: true}", "expect: {junit: a.xml}", None),
        ("forbid: {expect.junt: true}", "", 'expect has no field "junt"; did you mean "junit"?'),
        (
            "require: {retry.automatic.limit: {max: 2}}",
            "retry: {automatic: [{signal: kill, limit: 1}, {limit: 3}]}",
            "but needs at most 2",
        ),
        ("max_gpu_minutes: 10", "skip: broken", None),
        ("max_gpu_minutes: 30", "parallelism: $N", "no fixed number of shards"),
        ("counterpart_on: cuda", "platforms: {amd: {}, cuda: {skip: no kernels}}", None),
        (
            "counterpart_on: cuda, match: {platform: amd}",
            "platforms: {amd: {}, cuda: {skip: true}}",
            "neither runs on cuda",
        ),
    ],
)
def test_what_a_contract_says_of_one_job(check, contract, fields, message):
    jobs = f"jobs: {{a: {{commands: make, {fields}}}}}"
    findings = check(jobs, f"contracts: {{mine: {{{contract}}}}}")
    assert [message in finding.message for finding in findings] == [True] * bool(message)


@pytest.mark.parametrize(("cap", "rules"), [(0, ["mine"]), (1, []), (2, ["unused-waiver"])])
def test_a_job_that_waives_a_cap_does_not_count(check, cap, rules):
    jobs = "jobs: {a: {commands: a}, b: {commands: b, waive: {mine: it is short}}}"
    findings = check(jobs, f"contracts: {{mine: {{max_jobs: {cap}}}}}")
    assert [finding.rule for finding in findings] == rules
