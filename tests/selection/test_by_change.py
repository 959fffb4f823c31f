import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipegen.repository.paths import PathIndex, PathPattern
from tests.selection.support import EVERYTHING, changing, names, render
from tests.support.workspace import flatten


@pytest.mark.parametrize(
    ("files", "selected", "reason"),
    [
        ([], EVERYTHING, "everything runs: no file changed"),
        (["docs/a.txt", "src/README.md"], [], "nothing runs: every changed file is under"),
        (["docs/a.md", "src/b.py"], ["image", "src"], "selected 1 of 3 jobs"),
        (
            ["tools/hardcore.py", "core.py", "x/core/a"],
            EVERYTHING,
            "everything runs: no job watches core.py, tools/hardcore.py, x/core/a",
        ),
        (["core/a.py"], ["image", "core"], "1 file changed"),
        (["docker/x", "src/a.py"], EVERYTHING, "no job watches docker/x"),
        (["docker/y", "zz.txt"], EVERYTHING, "docker/y changed, under changes.run_all"),
        (["docker/notes.md"], EVERYTHING, "under changes.run_all"),
        (["platforms/amd.yml"], EVERYTHING, "selected 3 of 3"),
        (["platforms/jobs/deleted.yml"], EVERYTHING, "selected 3 of 3"),
        (["platforms/jobs/jobs.yml"], EVERYTHING, "git cannot tell what it held before"),
        (["platforms/cuda.yml", "src/platforms/amd.yml"], ["image", "src"], "selected 1 of 3"),
    ],
)
def test_files_select_jobs(shop, files, selected, reason):
    result = changing(shop, *files)
    assert names(result) == selected
    assert reason in result.stderr


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff./größe/a.py\r\n\r\n".encode(),
        "größe/a.py\r\n".encode("utf-16"),
        "docs/a.md\0größe/a\nb\0".encode(),
        "gro\u0308ße/a.py".encode(),
        rb'"gr\303\266\303\237e/a.py"',
        "R100\tgröße/a.py\tdocs/a.py\n".encode(),
    ],
)
def test_a_list_is_read_however_it_was_written(project, content):
    project.jobs("jobs: {a: {sources: [größe/], commands: [a]}, b: {sources: [b], commands: [b]}}")
    project.append("platforms/pipegen.yml", "changes: {ignore: [docs/]}\n")
    assert names(render(project, "--changed-files", project.write("list", content))) == ["a"]


def test_a_list_that_cannot_be_used_is_refused(shop):
    assert "cannot read" in shop.refused("amd", "ready", "--changed-files", "missing")[0]


def test_a_closed_stdin_is_refused(shop, monkeypatch):
    monkeypatch.setattr("sys.stdin", None)
    assert "cannot read stdin" in shop.refused("amd", "ready", "--changed-files", "-")[0]


def test_a_name_with_a_space_is_one_path(shop):
    shop.write("setup.py", "")
    shop.write("docs/about setup.py", "")
    assert names(changing(shop, "docs/about setup.py", "docs/deleted page.txt")) == []


def test_jobs_without_sources_always_run(project):
    project.jobs("""
        jobs:
          tagged: {sources: [a/], commands: [a]}
          untagged: {commands: [a]}
          empty: {sources: [], commands: [a]}
          all-but: {sources: ["!b/"], commands: [a]}
          in-submodule: {sources: [b/lib/src/], commands: [a]}
    """)
    assert names(changing(project, "b/x")) == ["untagged", "empty"]
    assert names(changing(project, "b/lib")) == ["untagged", "empty", "in-submodule"]


@pytest.mark.parametrize("options", [["--source", "schedule"], ["--env", "RUN_ALL=1"]])
def test_a_full_run_outranks_ignore_and_is_the_plain_render(shop, options):
    result = changing(shop, "docs/a.md", options=options)
    assert result.stdout == render(shop).stdout
    assert "sources" not in result.stdout
    assert "1 file changed" in result.stderr
    assert "all of ready runs" in result.stderr


def test_prerequisites_follow_edges_through_groups(project):
    project.jobs("""
        defaults: {sources: [other/]}
        groups: {Tests: {depends_on: Builds}}
        jobs:
          prepare-base: {commands: [a]}
          a: {group: Builds, depends_on: prepare-base, commands: [a]}
          b: {group: Builds, commands: [a]}
          c: {group: Tests, sources: [c/], commands: [a]}
          d: {group: Tests, commands: [a]}
          e: {group: Emptied, commands: [a]}
    """)
    result = changing(project, "c/x", level="ready,merge")
    groups = {
        step["key"]: step.get("depends_on") for step in result.json["steps"] if "group" in step
    }
    assert names(result)[:4] == ["prepare-base", "a", "b", "c"]
    assert len(names(result)) == 8
    assert groups == {
        "amd-ready-group-builds": None,
        "amd-ready-group-tests": ["amd-ready-group-builds"],
        "amd-merge-group-builds": None,
        "amd-merge-group-tests": ["amd-merge-group-builds"],
    }


def test_an_unknown_dependency_fails_even_if_its_job_is_not_selected(shop):
    shop.write(
        "platforms/jobs/b.yml", "jobs: {b: {sources: [b], depends_on: Kernel, commands: [a]}}"
    )
    assert 'did you mean "kernels"' in changing(shop, "src/a.py").findings[0]


def test_a_barrier_stays_only_for_what_stands_behind_it(project):
    project.jobs("""
        jobs:
          a: {sources: [a/], commands: [a]}
          b: {sources: [b/], commands: [a]}
          built: {wait: null}
          c: {sources: [c/], commands: [a]}
          approve: {block: Go on}
          d: {levels: [merge], sources: [d/], commands: [a]}
    """)
    assert names(changing(project, "a/x")) == ["a", "approve"]
    assert names(changing(project, "c/x")) == ["a", "b", "built", "c", "approve"]
    assert names(changing(project, "d/x")) == []


def test_setup_stays_if_a_job_needs_it_or_none_ever_does(project):
    project.append(
        "platforms/amd.yml",
        """
        setup:
          one: {queue: cpu, commands: [a]}
          two: {queue: cpu, commands: [a], sources: [two/]}
          lint: {queue: cpu, commands: [a]}
        """,
    )
    project.jobs("""
        jobs:
          a: {platforms: amd, sources: [a/], setup: [one], commands: [a]}
          b: {platforms: amd, sources: [b/], setup: [two], commands: [a]}
    """)
    assert names(changing(project, "a/x")) == ["one", "lint", "a"]
    assert names(changing(project, "two/x")) == ["two", "lint", "b"]


@pytest.mark.parametrize("unselected", ["drop", "block"])
def test_a_gate_in_the_setup_holds_a_job_that_names_no_setup(project, unselected):
    project.append("platforms/pipegen.yml", f"changes: {{unselected: {unselected}}}\n")
    project.append(
        "platforms/amd.yml",
        "setup: {approve: {block: Use the GPUs}, image: {queue: cpu, commands: [a]}}",
    )
    project.jobs("""
        defaults: {platforms: amd}
        jobs:
          a: {sources: [a/], setup: [], commands: [a]}
          b: {sources: [b/], commands: [a]}
    """)
    assert names(render(project, "--only", "a")) == ["approve", "a"]
    assert names(changing(project, "a/x"))[0] == "approve"
    if unselected == "block":
        offered = {step["key"]: step for step in flatten(changing(project, "b/x").json["steps"])}
        assert offered["amd-ready-a"]["depends_on"] == ["offer:amd-ready-a", "amd-approve"]


def test_only_takes_derived_keys_and_refuses_a_typo(shop):
    assert names(render(shop, "--only", "amd-ready-core")) == ["image", "core"]
    assert names(changing(shop, "src/a", "core/a", options=["--only", "core"])) == ["image", "core"]
    typo = changing(shop, "docs/a.md", options=["--only", "tpyo"])
    assert (typo.status, typo.stdout) == (1, "")
    assert shop.refused("amd", "ready", "--only", "image", "--no-setup")


def test_only_takes_labels_families_and_globs(project):
    project.jobs("""
        defaults: {commands: [test]}
        jobs:
          lora: {label: ":pytest: LoRA [fast]"}
          accuracy: {variants: [qwen, wan], group: End to end}
    """)
    for name, selected in {
        ":pytest: LoRA [fast]": ["lora"],
        "lora [FAST]": ["lora"],
        "accuracy": ["accuracy-qwen", "accuracy-wan"],
        "end*": ["accuracy-qwen", "accuracy-wan"],
        "*-wan,L?RA": ["lora", "accuracy-wan"],
    }.items():
        assert names(render(project, "--only", name)) == selected
    assert project.refused("amd", "ready", "--only", "speech*")


def test_unselected_jobs_can_be_offered(shop):
    shop.write(
        "platforms/pipegen.yml", shop.read("platforms/pipegen.yml") + "  unselected: block\n"
    )
    shop.jobs(f"""
        jobs:
          slow: {{sources: [{"long/" * 30}], if: build.tag == null, commands: [a]}}
          src: {{sources: [src/], commands: [a]}}
          approve: {{block: Deploy, allowed_teams: [ops]}}
          deploy: {{sources: [deploy/], commands: [a]}}
    """)
    steps = {step["key"]: step for step in flatten(changing(shop, "src/a").ok().json["steps"])}
    assert {key: step.get("depends_on") for key, step in steps.items()} == {
        "amd-image": None,
        "amd-ready-src": ["amd-image"],
        "offer:amd:ready": None,
        "offer:amd-ready-slow": None,
        "amd-ready-slow": ["amd-image", "offer:amd-ready-slow"],
        "amd-ready-approve": ["amd-image", "amd-ready-slow", "amd-ready-src"],
        "offer:amd-ready-deploy": None,
        "amd-ready-deploy": ["amd-image", "offer:amd-ready-deploy", "amd-ready-approve"],
    }
    assert steps["offer:amd-ready-slow"] == {
        "block": "Run slow",
        "key": "offer:amd-ready-slow",
        "depends_on": None,
        "if": "build.tag == null",
    }
    assert not any("skip" in step for step in steps.values())
    assert changing(shop, "docs/a.md").json == {"steps": []}


def test_a_job_that_two_levels_share_runs_once(project):
    project.jobs("""
        jobs:
          build: {group: Builds, commands: [build]}
          same: {depends_on: build, commands: [same]}
          differs: {depends_on: Builds, commands: ["test ${{ level }}"]}
          after: {depends_on: differs, commands: [same]}
    """)
    steps = project.steps("amd", "ready,merge", "--dedupe")
    assert {key: step["depends_on"] for key, step in steps.items() if "merge" in key} == {
        "amd-merge-differs": ["amd-ready-build"],
        "amd-merge-after": ["amd-merge-differs"],
    }


def test_hardware_can_be_swapped(shop):
    text = shop.read("platforms/amd.yml").replace("setup:", "  big: {queue: big}\nsetup:")
    shop.write("platforms/amd.yml", text)
    shop.commit()
    shop.write("src/a.py", "")
    shop.commit()
    steps = shop.steps("amd", "ready", "--hardware", "BIG", "--base", "HEAD~1").values()
    assert [step["agents"]["queue"] for step in steps] == ["cpu", "big"]
    assert 'did you mean "big"' in shop.refused("amd", "ready", "--hardware", "bigg")[0]


SEGMENTS = ["a", "b", "ab", "a.b", "a-", "c"]
GLOB_SEGMENTS = [*SEGMENTS, "*", "**", "a*", "*b", "?", "{a,b}", "{a/b,{c,}}", "[^a]", "\\a", "**b"]


def paths(segments):
    return st.lists(st.sampled_from(segments), min_size=1, max_size=3).map("/".join)


def covers(patterns, path):
    """Whether `path` is included and not excluded. Exclusions alone exclude from everything."""
    matching = [pattern for pattern in patterns if pattern.matches(path)]
    if any(pattern.excludes for pattern in matching):
        return False
    return bool(matching) or (bool(patterns) and all(pattern.excludes for pattern in patterns))


@given(
    st.lists(paths(SEGMENTS), max_size=12),
    st.lists(st.builds(PathPattern, paths(GLOB_SEGMENTS), st.booleans(), st.none()), max_size=3),
)
def test_the_index_agrees_with_judging_each_file_alone(files, patterns):
    index = PathIndex(files)
    chosen = index.covered(patterns)
    found = {path for bit, path in enumerate(index.paths) if chosen >> bit & 1}
    assert found == {file for file in files if covers(patterns, file)}
