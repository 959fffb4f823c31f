import pytest

from pipegen.findings import PipegenError

MASKED = "jobs: {a: {commands: pytest || true%s}}"


def summary(findings):
    return [(finding.severity, finding.rule) for finding in findings]


@pytest.mark.parametrize(
    ("setting", "expected"), [("error", ["error"]), ("Warning", ["warning"]), ("off", [])]
)
def test_a_project_sets_the_severity(check, setting, expected):
    findings = check(MASKED % "", f"rules: {{masked-failure: {setting}}}")
    assert [finding.severity for finding in findings] == expected


def test_a_misspelt_rule_or_severity_is_an_error(check):
    [finding] = check("jobs: {a: {commands: make}}", "rules: {no-timout: off}")
    assert finding.message.endswith('did you mean "no-timeout"?')
    with pytest.raises(PipegenError, match="'error', 'warning' or 'off'"):
        check("jobs: {a: {commands: make}}", "rules: {no-timeout: fatal}")


def test_a_waiver_holds_for_its_rule_and_its_job(check):
    findings = check(
        """
        jobs:
          a: {commands: pytest a || true, timeout_in_minutes: null, waive: {masked-failure: probe}}
          b: {commands: pytest b || true}
        """
    )
    assert [(f.line, f.rule) for f in findings] == [(3, "no-timeout"), (4, "masked-failure")]


def test_a_waiver_on_one_platform_leaves_the_others(check):
    [finding] = check(MASKED % ", platforms: {cuda: {}, amd: {waive: {masked-failure: flaky}}}")
    assert finding.message.endswith("(in cuda/ready)")


def test_a_waiver_needs_a_reason(check):
    findings = check(MASKED % ", waive: {masked-failure: }")
    assert sorted(summary(findings)) == [("error", "bad-waiver"), ("error", "masked-failure")]


def test_a_waiver_of_no_rule(check):
    [finding] = check("jobs: {a: {commands: make, waive: {masked: why}}}")
    assert (finding.severity, finding.rule) == ("error", "unknown-rule")


def test_a_waiver_that_waives_nothing_is_reported_once(check):
    jobs = "jobs: {a: {commands: make, levels: [ready, merge], waive: {no-timeout: why}}}"
    assert summary(check(jobs)) == [("warning", "unused-waiver")]
    assert summary(check(jobs, "rules: {unused-waiver: error}")) == [("error", "unused-waiver")]
    assert not check(jobs, "rules: {no-timeout: off}")


def test_a_waiver_is_used_if_any_pipeline_needs_it(check):
    levels = "{ready: {timeout_in_minutes: null}, merge: {}}"
    assert not check(f"jobs: {{a: {{commands: make, levels: {levels}, waive: {{no-timeout: x}}}}}}")


def test_either_of_two_duplicates_can_waive(check):
    assert not check("jobs: {a: {commands: make, waive: {duplicate-job: x}}, b: {commands: make}}")


def test_one_job_can_be_let_past_the_schema(check):
    job = "jobs: {a: {commands: make, passthrough: {%s}, waive: {%s}}}"
    with pytest.raises(PipegenError, match='unknown field "brand_new"'):
        check(job % ("brand_new: 1", ""))
    assert not check(job % ("brand_new: 1", "schema: newer than the schema"))
    assert summary(check(job % ("", "schema: no more"))) == [("warning", "unused-waiver")]
