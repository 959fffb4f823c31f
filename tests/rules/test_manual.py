"""The examples of rules and contracts in the reference say what they claim to."""

import re

import pytest

from tests.support.paths import REPOSITORY


def page(name):
    return (REPOSITORY / "docs/reference" / name).read_text(encoding="utf-8")


EXAMPLES = [
    (section.partition("\n")[0], failing, clean)
    for section in page("rules.md").split("\n### ")[1:]
    for failing, clean in re.findall(r"# Fails\n(.*?)# Clean\n(.*?)```", section, re.DOTALL)
]


@pytest.mark.parametrize(("rule", "failing", "clean"), EXAMPLES, ids=[e[0] for e in EXAMPLES])
def test_a_rules_examples(lint, check, rule, failing, clean):
    def rules_broken(example):
        if re.search("^steps:", example, re.MULTILINE):
            return [finding["rule"] for finding in lint(example)]
        return [finding.rule for finding in check(example)]

    assert rules_broken(failing) == [rule]
    assert rules_broken(clean) == []


def test_the_contracts_hold_for_a_job_that_keeps_them(check):
    [contracts] = re.findall(r"```yaml\n(contracts:.*?)```", page("configuration.md"), re.DOTALL)
    job = """
        jobs:
          e2e-video:
            artifact_paths: [results/*.xml]
            commands: [pytest --junitxml results/video.xml]
        """
    assert check(job, contracts) == []
    assert [f.rule for f in check(job.replace("--junit", "--"), contracts)] == [
        "e2e-keeps-evidence"
    ]
