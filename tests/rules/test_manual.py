"""The examples in docs/rules.md say what they claim to."""

import re

import pytest

from pipegen.rules.registry import all_rules
from tests.support.paths import REPOSITORY

PAGE = (REPOSITORY / "docs/rules.md").read_text(encoding="utf-8")
EXAMPLES = [
    (section.partition("\n")[0], failing, clean)
    for section in PAGE.split("\n### ")[1:]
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


def test_the_table_is_the_registry():
    """Each row links to a section. tests/test_docs.py checks that the section exists."""
    rows = re.findall(r"(?m)^\| \[`([\w-]+)`\]\(\S+\) \| (.*) \| (\w+) \|$", PAGE)
    rules = sorted(all_rules(), key=lambda rule: (rule.severity, rule.name))
    assert rows == [(rule.name, rule.description, rule.severity) for rule in rules]


def test_the_contracts_hold_for_a_job_that_keeps_them(check):
    [contracts] = re.findall(r"```yaml\n(contracts:.*?)```", PAGE, re.DOTALL)
    job = """
        jobs:
          e2e-video:
            platforms: [amd, cuda]
            levels: [ready, merge]
            artifact_paths: [results/*.xml]
            commands: [pytest --junitxml results/video.xml]
        """
    assert check(job, contracts) == []
    assert [f.rule for f in check(job.replace("--junit", "--"), contracts)] == [
        "e2e-keeps-evidence"
    ]
