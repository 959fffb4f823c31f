import pytest

from pipegen.catalog.files import ProjectFiles
from pipegen.project import LoadedProject
from pipegen.selection.cases import check_cases


def failures(shop, case):
    shop.append("platforms/pipegen.yml", f"selection_tests:\n  case: {{{case}}}\n")
    findings = check_cases(LoadedProject.load(ProjectFiles.read(shop.path)))
    assert all((f.file.endswith("pipegen.yml"), f.line) == (True, 9) for f in findings)
    return [finding.message for finding in findings]


@pytest.mark.parametrize(
    "case",
    [
        "labels: ready, files: [src/a.py], picks: ready, runs: [src, image], skips: core",
        "level: merge, files: [core/a, csrc/a], runs_only: [core, kernels]",
        "branch: main, files: [docs/a.md], runs_only: []",
        "branch: main, source: schedule, files: [docs/a.md], runs: core",
        "branch: main, pull_request: true, picks: [], skips: src",
    ],
)
def test_cases_that_hold(shop, case):
    assert failures(shop, case) == []


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (
            "labels: ready, files: [src/a], runs: core",
            '"core" does not run in amd/ready, cuda/ready: none of its sources changed',
        ),
        ("platforms: amd, level: ready, files: [src/a], skips: src", "runs in amd/ready: src/a"),
        ("level: ready, files: [src/a], runs_only: []", '"src" runs in'),
        ("platforms: amd, branch: main, picks: ready", "amd picks merge"),
        ("branch: topic, runs: src", "no picked level has it"),
        ("branch: main, skips: kernel", 'did you mean "kernels"'),
        ("level: redy, skips: src", 'did you mean "ready"'),
        ("source: scheduled, skips: src", 'did you mean "schedule"'),
        ("branch: main", "expects nothing"),
    ],
)
def test_cases_that_fail(shop, case, message):
    [found] = failures(shop, case)
    assert message in found


def test_the_environment_has_no_say(shop, monkeypatch):
    monkeypatch.setenv("RUN_ALL", "1")
    assert failures(shop, "level: ready, files: [src/a], skips: core") == []
