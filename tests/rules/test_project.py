from pipegen.catalog.files import ProjectFiles
from pipegen.project import LoadedProject
from pipegen.rules.facts.tracked import listed_tree
from pipegen.rules.run import check_project
from tests.support.paths import REPOSITORY


def test_the_example_is_clean():
    project = LoadedProject.load(ProjectFiles.read(REPOSITORY, ["platforms"]))
    assert check_project(project, project.pipelines(), listed_tree(["README.md"])) == []


def test_a_key_that_two_levels_share(check):
    [finding] = check("jobs: {a: {commands: make, key: image, levels: [ready, merge]}}")
    assert (finding.severity, finding.rule) == ("error", "duplicate-key")
    assert 'amd/ready and amd/merge both have the key "image"' in finding.message


def test_platforms_may_share_a_key(check):
    assert not check("jobs: {a: {commands: make, key: image, platforms: [amd, cuda]}}")


def test_levels_share_their_setup_and_may_differ_in_env(check, project):
    project.append(
        "platforms/amd.yml",
        """
        setup: {image: {commands: build, queue: cpu, group: Images, timeout_in_minutes: 5}}
        levels: {ready: {pipeline: {env: {A: 1}}}, merge: {pipeline: {env: {A: 2}}}}
        """,
    )
    assert not check("jobs: {a: {commands: make, levels: [ready, merge]}}")


def test_levels_that_fit_in_a_build_only_one_at_a_time(check):
    jobs = "jobs: {a: {commands: make, parallelism: 6, levels: [ready, merge]}}"
    [finding] = check(jobs, "limits: {jobs_per_build: 10}")
    assert finding.message == "amd/ready, amd/merge add up to 12 jobs; a build takes 10"


def test_a_line_that_feeds_many_pipelines_is_reported_once(check):
    everywhere = "levels: [ready, merge], platforms: [amd, cuda]"
    [finding] = check(f"jobs: {{a: {{commands: make, timeout_in_minutes: null, {everywhere}}}}}")
    assert finding.message == '"a" has no timeout_in_minutes (in amd/ready and 3 more)'


def test_a_pipeline_without_levels_is_checked_too(check, project):
    project.write("templates/pipelines/release.yml.j2", "steps: [{label: Ship, command: ship}]")
    [finding] = check("jobs: {a: {commands: make}}", "pipelines: {release: {}}")
    assert finding.message == '"Ship" has no timeout_in_minutes (in release)'
