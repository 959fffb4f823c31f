"""`extends` and `variants` multiply a small file, so the sum has limits."""

import pytest

DOUBLING = "".join(
    f'  b{n + 1}: {{extends: b{n}, before: ["${{{{ inherited }}}}", "${{{{ inherited }}}}"]}}\n'
    for n in range(10)
)


@pytest.mark.parametrize(
    ("limit", "value", "fields"),
    [
        ("JOB_SIZE_RESERVE", 200_000, ""),
        ("JOB_SIZE_RESERVE", 200_000, ', before: "${{ inherited[:1] }}"'),
        ("JOB_DEFINITIONS", 100, ""),
        ("PLANNED_JOBS", 50, ""),
    ],
)
def test_many_large_variants_are_refused(project, monkeypatch, limit, value, fields):
    monkeypatch.setattr(f"pipegen.limits.{limit}", value)
    variants = [f"v{number}" for number in range(20)]
    job = f"{{extends: b10, commands: [x], variants: {variants}{fields}}}"
    project.jobs(f"bases:\n  b0: {{before: [a]}}\n{DOUBLING}jobs:\n  u: {job}\n")
    [finding] = project.refused()
    assert finding.startswith("platforms/jobs/jobs.yml:14:") and "[input-limit]" in finding


def test_ordinary_jobs_take_nothing_from_the_reserve(project, monkeypatch):
    monkeypatch.setattr("pipegen.limits.JOB_SIZE_RESERVE", 0)
    variants = [f"v{number}" for number in range(20)]
    project.jobs(f"jobs: {{u: {{commands: {['x' * 80] * 50}, variants: {variants}}}}}")
    assert len(project.steps()) == 20
