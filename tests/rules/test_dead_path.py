import pytest

TRACKED = ["kernels/new/a.cu", "app/outputs.py", "docs/index.md"]


def test_a_folder_that_has_moved(check):
    [finding] = check(
        """
        jobs:
          a:
            commands: pytest
            levels: [ready, merge]
            sources:
              - kernels/new/
              - "**/*.md"
              - "!app/legacy/"
              - app/outputs/
        """,
        tracked=TRACKED,
    )
    assert (finding.line, finding.severity, finding.rule) == (10, "error", "dead-path")
    assert finding.message == (
        '"app/outputs" matches no tracked file; did you mean "app/outputs.py"?'
        " (in amd/ready and amd/merge)"
    )


def test_path_sets_and_run_all_are_blamed_where_they_are_written(check):
    findings = check(
        "jobs: {a: {commands: pytest a, sources: [k]}, b: {commands: pytest b, sources: [k]}}",
        "paths: {k: [kernels/old/]}\nchanges: {run_all: [docker/], ignore: [site/]}",
        TRACKED,
    )
    assert [(f.file, f.line) for f in findings] == [("platforms/pipegen.yml", n) for n in (3, 4)]


@pytest.mark.parametrize("tracked", [None, []])
def test_without_a_tree_nothing_is_dead_and_no_waiver_is_unused(check, tracked):
    jobs = "jobs: {a: {commands: pytest, sources: [x/], waive: {dead-path: generated}}}"
    assert not check(jobs, tracked=tracked)


@pytest.mark.parametrize(
    ("glob", "fault"),
    [
        ("app/**", None),
        ("${DIR}/**", None),
        ({"include": "app/*.py", "exclude": "gone/**"}, None),
        ({"include": "gone/**"}, "matches no tracked file"),
        ("app", 'write "app/**"'),
        ("./app/**", "with nothing in front"),
        ("app/{a,b", "is not a glob"),
    ],
)
def test_lint_holds_if_changed_against_the_files_repository(said, folder, glob, fault):
    folder.write("app/a.py", "")
    folder.commit()
    messages = said("dead-path", {"command": "make", "if_changed": glob})
    assert [fault in message for message in messages] == [True] * bool(fault)
