"""`diff` shows what changes no rendered step: selection rules, tests, and measured time."""

import json

import pytest

JOBS, SETTINGS, TESTS = "platforms/jobs/jobs.yml", "platforms/pipegen.yml", "tests/lora/test_a.py"


@pytest.fixture
def repo(project):
    project.write(
        SETTINGS,
        """
        version: 1
        levels:
          ready:
            when: build.pull_request.labels includes "ready"
            parts: {speech: build.pull_request.labels includes "tts"}
          merge: {when: build.branch == "main"}
        paths: {audio: [app/speech/]}
        changes: {ignore: [docs/], run_all: [setup.py]}
        """,
    )
    project.jobs("""
        defaults: {timeout_in_minutes: 20}
        jobs:
          lora: {sources: [app/lora/], commands: [pytest tests/lora -m gpu]}
          speech: {sources: [audio], platforms: [cuda], commands: [pytest tests/speech]}
    """)
    for path in ("app/lora/a.py", "app/lora/b.py", "app/speech/a.py", "docs/a.md", "setup.py"):
        project.write(path, "")
    project.write(
        TESTS,
        """
        import pytest

        @pytest.mark.gpu
        def test_load(model):
            assert model.load("adapter", strict=True).rank == 8

        @pytest.mark.gpu  # merge
        def test_merge():
            assert merge(1, 2)
        """,
    )
    project.write("tests/speech/test_b.py", "def test_speak(): say('hello')\n")
    project.commit()
    return project


def edit(repo, file, old, new):
    assert old in repo.read(file)
    repo.write(file, repo.read(file).replace(old, new))


@pytest.mark.parametrize(
    ("file", "old", "new", "sentence"),
    [
        (JOBS, "[app/lora/]", "[app/speech/]", "lora no longer runs for 2 files under app/lora/"),
        (JOBS, "[app/lora/]", "[app/]", "lora now runs for 1 file under app/speech/"),
        (
            SETTINGS,
            "[app/speech/]",
            "[app/x/]",
            "speech no longer runs for 1 file under app/speech/",
        ),
        (
            SETTINGS,
            "[docs/]",
            "[docs/, '**/b.py']",
            "lora no longer runs for 1 file under app/lora/",
        ),
        (SETTINGS, "[setup.py]", "[]", "lora, speech no longer run for 1 file under ./"),
        (SETTINGS, '"ready"', '"redy"', "no longer picked for a pull request with the label ready"),
        (SETTINGS, '"tts"', '"x"', "the part speech is no longer picked for a pull request"),
        (SETTINGS, '"main"', '"master"', "the level is no longer picked for a push to main"),
        (SETTINGS, "changes: {", "changes: {run_all_when: 'false', ", "no longer runs every job"),
    ],
)
def test_an_edit_to_a_rule_shows_with_its_effect(repo, file, old, new, sentence):
    edit(repo, file, old, new)
    text = repo.run("diff", "--exit-code")
    assert text.status == 1
    assert sentence in text.stdout
    assert sentence in repo.run("diff", "--format=markdown").stdout
    data = repo.run("diff", "--format=json").json
    assert (len(data["rules"]), data["pipelines"]) == (1, [])


def test_a_rule_that_is_only_spelt_differently_is_no_change(repo):
    edit(repo, JOBS, "[audio]", "[./app/speech]")
    edit(repo, SETTINGS, " == ", "  ==  ")
    assert repo.run("diff", "--exit-code").ok().stdout.startswith("No pipeline changes")


def test_a_job_still_runs_for_its_own_tests(repo):
    edit(repo, JOBS, "[app/lora/]", "[app/lora/, tests/]")
    [effect] = repo.run("diff", "--format=json").json["effects"]
    assert effect["examples"] == ["tests/speech/test_b.py"]


def test_renaming_a_job_does_not_hide_its_new_sources(repo):
    edit(repo, JOBS, "lora: {sources: [app/lora/]", "adapters: {sources: [app/x/]")
    [effect] = repo.run("diff", "--format=json").json["effects"]
    assert (effect["jobs"], effect["examples"]) == (
        ["adapters"],
        ["app/lora/a.py", "app/lora/b.py"],
    )


def changed_tests(repo, *revisions):
    changes = repo.run("diff", *revisions, "--format=json").ok().json["tests"]
    return [
        (c["kind"], len(c["pipelines"]), *(t["id"].partition("::")[2] for t in c["tests"]))
        for c in changes
    ]


NOWHERE = [("unrun", 0, "test_merge"), ("lost", 4, "test_merge")]


@pytest.mark.parametrize(
    ("file", "old", "new", "expected"),
    [
        (TESTS, "@pytest.mark.gpu  # merge", "", NOWHERE),
        (TESTS, "  # merge", "\n@pytest.mark.skip", NOWHERE),
        (JOBS, "-m gpu", "-m gpu -k load", NOWHERE),
        (TESTS, "def test_merge", "def check_merge", [("deleted", 4, "test_merge")]),
        (TESTS, "import pytest", "import", [("unread", 4, "test_load", "test_merge")]),
        (JOBS, "lora: {", "lora: {levels: [merge], ", [("lost", 2, "test_load", "test_merge")]),
        (
            JOBS,
            "[cuda]",
            "[cuda], skip: x",
            [("unrun", 0, "test_speak"), ("lost", 2, "test_speak")],
        ),
    ],
)
def test_a_lost_test_shows_whatever_the_cause(repo, file, old, new, expected):
    edit(repo, file, old, new)
    assert changed_tests(repo) == expected
    assert repo.run("diff", "--exit-code").status == 1


CASES = """
import pytest
gpu = pytest.mark.gpu
@pytest.mark.parametrize("n", [pytest.param(1, marks=gpu), pytest.param(2, marks=[gpu]), 3])
def test_sizes(n): ...
"""


@pytest.mark.parametrize(
    ("file", "old", "new", "lost"),
    [
        (TESTS, "[gpu]", "[]", "[2]"),
        (TESTS, "[gpu]", "[gpu, pytest.mark.skip]", "[2]"),
        (TESTS, "pytest.param(1, marks=gpu), ", "", "[1]"),
        (TESTS, "[gpu]), 3", "[]), pytest.param(3, marks=gpu)", "[2]"),
        (JOBS, "-m gpu", f"-m gpu --deselect '{TESTS}::test_sizes[1]'", "[1]"),
        (TESTS, "param(2", "param(20", None),
        (TESTS, ", 3]", "]", None),
        (TESTS, ", 3]", ", pytest.param(4, marks=[gpu, pytest.mark.skipif(X)])]", None),
    ],
)
def test_a_lost_case_shows(repo, file, old, new, lost):
    repo.write(TESTS, CASES)
    edit(repo, JOBS, "[pytest tests/lora -m gpu]", '["pytest tests/lora -m gpu"]')
    repo.commit()
    edit(repo, file, old, new)
    assert changed_tests(repo) == ([("lost-cases", 4, "test_sizes")] if lost else [])
    text = repo.run("diff").ok().stdout
    assert ("no longer run some cases of 1 test" in text and f"({lost})" in text) == bool(lost)


def test_cases_that_cannot_be_read_are_never_a_certain_loss(repo):
    def parametrize(values):
        marks = f"@pytest.mark.gpu\n@pytest.mark.parametrize('n', {values})"
        repo.write(TESTS, f"import pytest\n{marks}\ndef test_sizes(n): ...\n")

    parametrize("[A(), B()] if is_xpu() else [C()]")
    repo.commit()
    parametrize("[1]")
    assert changed_tests(repo) == []
    parametrize("[A(), B()]")
    repo.commit()
    parametrize("[A()]")
    text = repo.run("diff").ok().stdout
    assert "may no longer run some cases of 1 test" in text
    assert "test_sizes  (1 case)" in text


def test_a_new_way_to_skip_a_test_is_a_possible_loss(repo):
    edit(repo, TESTS, "  # merge", "\n@pytest.mark.skipif(is_slow(), reason='slow')")
    hook = "def pytest_collection_modifyitems(items):\n  for i in items: i.add_marker('skip')\n"
    repo.write("tests/speech/conftest.py", hook)
    text = repo.run("diff").ok().stdout
    assert text.startswith("2 tests lost or in doubt")
    assert "test_merge  (has a new condition that may skip it)" in text
    assert "test_speak  (`pytest_collection_modifyitems` in tests/speech/conftest.py is new" in text


def test_a_test_that_runs_nowhere_comes_first_with_its_reason(repo):
    edit(repo, TESTS, "@pytest.mark.gpu  # merge", "")
    edit(repo, JOBS, "20", "30")
    repo.commit()
    for format_ in ("text", "markdown"):
        lines = repo.run("diff", "HEAD~", "HEAD", "--format", format_).stdout.splitlines()
        assert "1 test in tests/lora now runs nowhere" in lines[2]
        assert any("test_merge  (has no `gpu` mark)" in line for line in lines[3:6])


def test_moved_and_renamed_tests_are_no_loss(repo):
    edit(repo, TESTS, "test_merge", "test_join")
    (repo.path / TESTS).rename(repo.path / "tests/lora/test_moved.py")
    edit(repo, "tests/lora/test_moved.py", "== 8", "== 16")
    assert changed_tests(repo) == []
    repo.run("diff", "--exit-code").ok()


def test_a_test_that_moves_out_of_its_jobs_is_lost(repo):
    (repo.path / "tests/speech/test_b.py").rename(repo.path / "tests/test_b.py")
    unrun, _ = repo.run("diff", "--format=json").json["tests"]
    assert unrun["tests"][0]["old_id"] == "tests/speech/test_b.py::test_speak"


def test_new_tests_are_shown_but_are_no_loss(repo):
    repo.write("tests/speech/test_c.py", "def test_sing(): sing()\n")
    repo.write("tests/other/test_d.py", "def test_dance(): dance()\n")
    assert changed_tests(repo) == [("new-unrun", 0, "test_dance"), ("gained", 2, "test_sing")]
    text = repo.run("diff", "--exit-code").ok().stdout
    assert "cuda/ready, cuda/merge now run 1 test in tests/speech" in text


@pytest.mark.parametrize("field", ["timeout_in_minutes: null", "parallelism: $N"])
def test_losing_a_limit_is_no_saving(repo, field):
    edit(repo, JOBS, "speech: {", f"speech: {{{field}, ")
    row = repo.run("diff").ok().stdout.splitlines()[-1]
    assert "+ 1 unbounded" in row
    assert "(-" not in row


def test_expected_time_stands_beside_the_worst_case(repo):
    timings = {"amd/ready/lora/mi300": {"seconds": 300}}
    repo.write("platforms/timings.json", json.dumps({"version": 1, "jobs": timings}))
    repo.commit()
    edit(repo, JOBS, "lora: {", "lora: {gpus: 2, ")
    after = repo.run("diff", "--format=json").json["pipelines"][0]["after"]
    figures = ("gpu_minutes", "expected_gpu_minutes", "expected_critical_path_minutes")
    assert [after[name] for name in figures] == [40, 10, 5]
    assert "20 -> 40 (+20)  5 -> 10 (+5)" in repo.run("diff").stdout


def test_a_secret_of_a_later_pipeline_is_hidden_in_an_earlier_one(repo):
    edit(repo, JOBS, "[cuda]", "[cuda], env: {PASSWORD: hush-hush}")
    repo.commit()
    edit(repo, JOBS, "-m gpu]", "-m gpu, login hush-hush]")
    text = repo.run("diff").ok().stdout
    assert "login [hidden 1]" in text
    assert "hush" not in text


def test_platform_and_level_narrow_steps_rules_and_tests(repo):
    edit(repo, JOBS, "[app/lora/], commands: [pytest tests/lora", "[app/], commands: [pytest t")
    data = repo.run("diff", "--platform=AMD", "--level=merge", "--format=json").ok().json
    named = [step["pipeline"] for change in data["changes"] for step in change["steps"]]
    named += (
        name for key in ("rules", "effects", "tests") for e in data[key] for name in e["pipelines"]
    )
    assert named == ["amd/merge"] * 4
    assert [pipeline["name"] for pipeline in data["pipelines"]] == ["amd/merge"]
    assert 'unknown level "merj"; did you mean "merge"?' in repo.run("diff", "--level=merj").stderr


def test_a_loss_in_other_pipelines_is_not_shown(repo):
    edit(repo, JOBS, "[cuda]", "[cuda], skip: x")
    assert repo.run("diff", "--platform=amd", "--exit-code").ok().stdout.count("\n") == 1


def test_a_test_that_other_pipelines_still_run_is_not_called_unrun(repo):
    edit(repo, JOBS, "lora: {", "lora: {platforms: [cuda], ")
    assert changed_tests(repo, "--platform=amd") == [("lost", 2, "test_load", "test_merge")]
