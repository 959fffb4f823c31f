"""Files as people really save them give the render of clean ones, or a message with the cause."""

import codecs

import pytest

from pipegen import limits

CLEAN = """\
jobs:
  größe:
    label: Größe 测试
    levels: [ready]
    platforms: [amd]
    hardware: mi300
    gpus: 2
    timeout_in_minutes: 20
    artifact_paths: [out/*.xml]
    commands:
      - |-
        make \\
          test
"""


@pytest.fixture
def expected(project):
    project.jobs(CLEAN)
    return project.render()


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        codecs.BOM_UTF8 + CLEAN.encode(),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        codecs.BOM_UTF16_BE + CLEAN.encode("utf-16-be"),
        CLEAN.encode("utf-32"),
        CLEAN.rstrip().encode(),
        f"%YAML 1.1\n---\n{CLEAN}...\n".encode(),
        f"---\n{CLEAN}---\n".encode(),
        ("x-two: &two 2\n" + CLEAN.replace("gpus: 2", "gpus: *two")).encode(),
        ("defaults:\ngroups:\n" + CLEAN).encode(),
        CLEAN.replace("[", "").replace("]", "").encode(),
        CLEAN.replace(": 2\n", ': "2"\n').replace(": 20", ": '20'").encode(),
        CLEAN.replace("ready", "Ready").replace("amd", "AMD").replace("mi300", "MI300").encode(),
    ],
    ids=lambda content: "",
)
def test_resaved_forms(project, expected, content):
    project.jobs(content)
    assert project.render() == expected


def test_other_names_and_litter(project, expected):
    platforms = project.path / "platforms"
    (platforms / "pipegen.yml").rename(platforms / "pipegen.yaml")
    (platforms / "amd.yml").rename(platforms / "AMD.YAML")
    (platforms / "jobs/jobs.yml").unlink()
    project.write("platforms/jobs/тесты 1/jobs.yaml", CLEAN)
    project.write("platforms/jobs/empty.yml", "")
    project.write("platforms/jobs/comments.yml", "# jobs:\n#   a:\n")
    for name in ("a.yml~", "a.yml.bak", "a.yml.orig", ".a.yml.swp", "#a.yml#", "._a.yml"):
        project.write(f"platforms/jobs/{name}", b"\xff\0")
    project.write("platforms/jobs/a_BACKUP_4711.yml", CLEAN)
    project.write("platforms/jobs/.ipynb_checkpoints/a.yml", CLEAN)
    (platforms / "jobs/.#a.yml").symlink_to("editor@host.4711")
    (platforms / "jobs/loop").symlink_to(".")
    assert project.render("Amd", "READY") == expected


def test_a_job_file_that_cannot_be_read_is_not_passed_over(project, expected):
    (project.path / "platforms/jobs/gone.yml").symlink_to("nowhere.yml")
    [finding] = project.refused()
    assert "cannot read platforms/jobs/gone.yml" in finding


@pytest.mark.parametrize(
    ("content", "line", "cause"),
    [
        (CLEAN.replace("    gpus", "\tgpus").encode(), 7, "a tab"),
        (CLEAN.replace(" 测试", "").encode("cp1252"), 2, "not UTF-8"),
        ("jobs: {}".encode("utf-16-le"), 1, "UTF-16"),
        (CLEAN.replace("    gpus", "<<<<<<< HEAD\n    gpus").encode(), 7, "conflict marker"),
        (CLEAN.replace("    gpus", "\xa0\xa0\xa0\xa0gpus").encode(), 7, "no-break space"),
        (CLEAN.replace("Größe", "\x1b[1m").encode(), 3, "control character"),
        (CLEAN.replace("Größe", '"open').encode(), 3, "never closed"),
        (CLEAN.replace("out/*", "*").encode(), 9, "quote text that starts with *"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_ambiguous_forms_name_the_cause_and_the_line(project, content, line, cause):
    project.jobs(content)
    [finding] = project.refused()
    assert finding.startswith(f"platforms/jobs/jobs.yml:{line}:")
    assert cause in finding


def doubling(first):
    return f"x-0: &a0 {first}\n" + "".join(
        f"x-{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40)
    )


@pytest.mark.parametrize(
    "content",
    [
        "#" * (limits.FILE_BYTES + 1),
        "jobs: " + "[" * 100_000,
        doubling("[x]"),
        "x-0: &a0 []\n" + "".join(f"x-{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 2000)),
        f"x-text: &text {'x' * 1_000_000}\nx-list: [{'*text,' * 1000}]",
        "jobs:\n" + "".join(f"  j{n}:\n" for n in range(limits.JOBS + 1)),
        "\n" * (limits.FILE_LINES + 1),
        f"x-list: [{'a,' * limits.YAML_WRITTEN_VALUES}]",
    ],
    ids=["size", "nesting", "aliases", "deep aliases", "text aliases", "jobs", "lines", "values"],
)
def test_limits(project, content):
    project.jobs(content.encode())
    [finding] = project.refused()
    assert finding.endswith("[input-limit]")


@pytest.mark.parametrize("entry", ["  a: {{command: x}}\n", "  j{}: {{command: x, tpyo: 1}}\n"])
def test_a_file_full_of_faults_is_given_up(project, entry):
    project.jobs("jobs:\n" + "".join(map(entry.format, range(2 * limits.FAULTS))))
    limit, *faults = project.refused()
    assert limit.endswith("[input-limit]")
    assert len(faults) == limits.FAULTS


@pytest.mark.parametrize(
    ("first", "message"), [("x", "over the limit"), ("'${{ vars.tpyo }}'", 'has no "tpyo"')]
)
def test_vars_that_double_each_other_are_refused(project, first, message):
    twice = ("${{ vars.vN }}".replace("N", str(n)) * 2 for n in range(40))
    chain = "".join(f"    v{n}: {text}\n" for n, text in enumerate(twice, 1))
    job = "jobs:\n  a:\n    command: ${{ vars.v40 }}\n"
    project.jobs(f"defaults:\n  vars:\n    v0: {first}\n{chain}{job}")
    assert message in project.refused()[0]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("```yaml\njobs: {}\n```\n", "1:1: error: a Markdown code fence"),
        ("jobs:\n  a:\n    label:\xa0A\n    command: x\n", "3:11: error: a no-break space"),
    ],
)
def test_text_pasted_from_a_page_is_named_as_that(project, content, cause):
    project.jobs(content)
    assert cause in project.refused()[0]


def test_path_sets_have_a_depth_limit(project):
    sets = "".join(f"  s{n}: [s{n + 1}]\n" for n in range(2000))
    project.append("platforms/pipegen.yml", f"paths:\n{sets}")
    [finding] = project.refused()
    assert finding.endswith("[input-limit]")


def test_a_matrix_too_large_to_count_is_refused(project):
    setup = ", ".join(f"d{n}: *ten" for n in range(4400))
    job = f"{{command: x, platforms: amd, levels: ready, matrix: {{setup: {{{setup}}}}}}}"
    project.jobs(f"x-ten: &ten {list(range(10))}\njobs: {{a: {job}}}")
    assert any("4400 dimensions" in finding for finding in project.refused())
