"""The rules of `check` that look at the repository, or at the date."""

import json
from datetime import date
from pathlib import Path

import pytest

from pipegen.catalog.files import ProjectFiles
from pipegen.project import LoadedProject
from pipegen.rules.run import check_project

DEFAULTS = "defaults: {platforms: [amd], levels: [ready], timeout_in_minutes: 5}\n"


def found(project):
    project.run("lock").ok()
    return [(f["file"], f["line"], f["rule"]) for f in project.run("check", "--format=json").json]


def test_a_repository_that_git_refuses_is_a_warning(project):
    project.jobs(DEFAULTS + "jobs: {a: {commands: make, sources: [gone/]}}")
    project.write(".git", "gitdir: moved")
    assert found(project) == [("", 0, "rule-not-run")]
    assert "dead-path" in project.run("check").ok().stderr


def test_outside_a_repository_a_note_says_so(project):
    project.jobs(DEFAULTS + "jobs: {a: {commands: make, sources: [gone/]}}")
    assert found(project) == []
    assert "dead-path" in project.run("check", "--strict").ok().stderr


def test_paths_behind_a_link(project):
    project.write("real/a/b.py", "")
    (project.path / "link").symlink_to("real")
    project.jobs(
        DEFAULTS + "jobs:\n  a:\n    commands: make\n    sources:\n    - link/a/\n    - link/b/"
    )
    project.commit()
    assert [finding[1:] for finding in found(project)] == [(7, "dead-path")]


@pytest.mark.parametrize("name", ["a_BASE_123.yml", ".a.yml", "a.yml.orig"])
def test_a_tracked_file_that_is_taken_for_a_backup(project, name):
    project.jobs(DEFAULTS + "jobs: {a: {commands: make}}")
    project.write("platforms/.yamllint.yml", "rules: {}")
    project.commit()
    project.write(f"platforms/jobs/{name}", "jobs: {z: {commands: make z}}")
    assert found(project) == []
    project.commit()
    assert found(project) == [(f"platforms/jobs/{name}", 1, "ignored-file")]


def test_a_render_names_that_file_too(project):
    project.jobs(DEFAULTS + "jobs: {a: {commands: make}}")
    project.commit()
    project.write("platforms/jobs/llama_BASE_v2.yml", "jobs: {z: {commands: make z}}")
    assert project.run("render", "amd", "--level=ready").ok().findings == []
    project.commit()
    [warning] = project.run("render", "amd", "--level=ready").ok().findings
    assert warning.startswith("platforms/jobs/llama_BASE_v2.yml:1:1: warning")


def test_an_external_key_needs_a_tracked_file_that_defines_it(project):
    project.jobs(
        DEFAULTS + "external_keys:\n- image\njobs: {a: {commands: make, depends_on: image}}"
    )
    project.commit()
    project.write("ci/first.yml", "steps: [{command: make image, key: image}]")
    assert [finding[1:] for finding in found(project)] == [(3, "external-key")]
    project.commit()
    assert found(project) == []


@pytest.mark.parametrize(("day", "rules"), [(1, []), (2, ["expired-quarantine"])])
def test_a_quarantine_holds_through_its_last_day(project, day, rules):
    quarantine = "quarantine: {reason: flaky, until: 2030-03-01}"
    project.jobs(DEFAULTS + f"jobs: {{a: {{commands: make, {quarantine}}}}}")
    loaded = LoadedProject.load(ProjectFiles.read(Path(project.path)))
    findings = check_project(loaded, loaded.pipelines(), None, today=date(2030, 3, day))
    assert [finding.rule for finding in findings] == rules


def test_a_contract_may_be_older_than_a_rule_of_its_name(check):
    [finding] = check("jobs: {a: {commands: make}}", "contracts: {no-effect: {max_jobs: 0}}")
    assert "over the cap" in finding.message


def test_paths_inside_a_submodule(project):
    project.jobs(
        DEFAULTS + "jobs: {a: {commands: make, sources: [vendor/k/csrc/, 'vendor/*/a.cu']}}"
    )
    project.commit()
    assert [rule for *_, rule in found(project)] == ["dead-path"] * 2
    project.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},vendor/k")
    assert found(project) == []


def test_the_chosen_schema_decides_whether_a_schema_waiver_is_needed(project):
    waived = "passthrough: {brand_new: 1}, waive: {schema: not released yet}"
    project.jobs(DEFAULTS + f"jobs: {{a: {{commands: make, {waived}}}}}")
    assert found(project) == []
    kinds = ("command", "wait", "block", "input", "trigger", "group")
    project.write("newer.json", json.dumps({"definitions": {f"{kind}Step": {} for kind in kinds}}))
    [finding] = project.run("check", "--schema=newer.json", "--format=json").json
    assert finding["rule"] == "unused-waiver"
