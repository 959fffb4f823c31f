import html
import json
import re

import pytest


@pytest.fixture
def report(project):
    def run(jobs, *options, form="json"):
        project.jobs(f"defaults: {{commands: [x], timeout_in_minutes: 30}}\njobs: {jobs}\n")
        result = project.run("report", "--format", form, *options).ok()
        return result.json if form == "json" else result.stdout

    return run


def critical_path(data):
    pipeline = data["pipelines"][0]
    path = pipeline["critical_path"]
    names = [pipeline["nodes"][step]["name"] for step in path["steps"]]
    return names, path["minutes"], path["unbounded"]


def test_parity_tells_declared_gaps_from_unexplained_ones(report):
    data = report("""{
        both: {parallelism: 3, soft_fail: true},
        declared: {platforms: {cuda: , amd: {unsupported: no kernels}}},
        later: {platforms: {cuda: , amd: {levels: [merge]}}},
        parked: {levels: [ready], platforms: {cuda: , amd: {skip: flaky}}},
        quiet: {levels: [ready], platforms: {cuda: , amd: {skip: true}}},
        extra: {platforms: [amd]}}""")
    [amd] = data["parity"]
    assert (amd["percent"], amd["covered"], amd["total"]) == (37.5, 3, 8)
    assert amd["levels"]["merge"]["percent"] == 66.6
    assert [tuple(gap.values()) for gap in amd["declared_gaps"]] == [
        ("declared", ["ready", "merge"], "no kernels"),
        ("parked", ["ready"], "skipped: flaky"),
    ]
    assert [gap["job"] for gap in amd["unexplained_gaps"]] == ["later", "quiet"]
    cell = data["matrix"][0]["platforms"]["amd"]["ready"]
    assert (cell["status"], cell["count"]) == ("soft-fail", 3)


def test_a_level_that_a_platform_lacks_is_a_declared_gap(project, report):
    project.append("platforms/amd.yml", "levels: {merge: {unsupported: too few machines}}\n")
    assert report("{a: {}}")["parity"][0]["declared_gaps"][0]["reason"] == "too few machines"
    assert report("{a: {}}", "--reference", "AMD")["parity"][0]["percent"] == 100
    assert 'did you mean "cuda"' in project.run("report", "--reference", "cdua").stderr


def test_cost_by_queue(report):
    jobs = """{
        a: {gpus: 2, parallelism: 3}, b: {gpus: 2}, parked: {skip: true},
        c: {queue: "on-{{matrix}}", matrix: [p, q]}}"""
    costs = report(jobs, "cuda", "--level", "ready")["cost"]
    hours = {entry["queue"]: entry["cost"]["gpu_hours"] for entry in costs}
    assert hours == {"l4-2": 4, "on-p": 0.5, "on-q": 0.5}


@pytest.mark.parametrize("field", ["timeout_in_minutes: null", "parallelism: $N"])
def test_an_unknown_limit_leaves_the_cost_unbounded(report, field):
    jobs = f"{{a: {{}}, open: {{{field}}}}}"
    total = report(jobs)["cost_by_level"]["ready"]
    assert (total["gpu_hours"], total["unbounded"]) == (None, ["open"])
    assert "amd/ready is unbounded: no known timeout or shard count for open" in report(
        jobs, form="text"
    )


def test_the_critical_path_crosses_groups_and_waits(project):
    project.jobs("""
        jobs:
          short: {group: G, commands: [x], timeout_in_minutes: 5}
          long: {group: G, commands: [x], timeout_in_minutes: 50}
          barrier: {wait: }
          last: {commands: [x], timeout_in_minutes: 10}
          aside: {commands: [x], timeout_in_minutes: 55, depends_on: []}
          open: {commands: [x], depends_on: []}
    """)
    data = project.run("report", "--format=json").ok().json
    assert critical_path(data) == (["long", "barrier", "last"], 60, ["open"])


def test_mermaid_has_one_arrow_to_a_group_and_none_that_is_implied(report):
    jobs = """{a: {}, b: {commands: [y], group: G, depends_on: [a]},
        c: {commands: [y], group: G, depends_on: [a]},
        d: {depends_on: [a, G]}}"""
    output = report(jobs, "cuda", "--level=ready", form="markdown")
    assert re.findall(r"n\d --> n\d", output) == ["n0 --> n1", "n1 --> n4"]


def test_a_graph_beyond_mermaids_limits_is_folded(report):
    members = (f"j{n}: {{commands: [y], group: G, label: {'x' * 1000}}}" for n in range(60))
    output = report(f"{{{', '.join(members)}}}", "cuda", "--level=ready", form="markdown")
    assert 'n0[["G, 60 steps"]]' in output


def test_labels_stay_text(report):
    jobs = r'{a: {commands: [y], label: "<script>|`b`\e[31m\"]", group: "``` direction TB"}}'
    assert r"<script>|`b`\x1b[31m" in report(jobs, form="text")
    output = report(jobs, form="markdown")
    assert "<script>" not in output
    assert r"&lt;script&gt;\|\`b\`" in output
    assert '["#60;script#62;#124;#96;b#96;#92;x1b#91;31m#34;#93;"]' in output
    assert '["#96;#96;#96; direction#32;TB"]' in output


@pytest.mark.parametrize("form", ["text", "markdown", "json", "html"])
def test_a_project_without_jobs(project, form):
    assert "amd" in project.run("report", "--format", form).ok().stdout.lower()


def test_a_level_that_a_platform_lacks_is_one_gap(report):
    jobs = "{a: {levels: [ready]}, b: {platforms: [cuda], levels: [merge]}, c: {extends: b}}"
    assert report(jobs)["parity"][0]["missing_levels"] == ["merge"]
    text = report(jobs, form="text")
    assert re.search(r"^amd +\(2 jobs\) +merge +amd has no merge pipeline$", text, re.M)
    assert re.search(r"^MERGE +LABEL +CUDA$", text, re.M)


def test_parity_by_tests_sees_through_job_names(project, report):
    project.write("tests/lora/test_a.py", "def test_a(): pass\ndef test_b(): pass\n")
    project.write("tests/video/test_v.py", "def test_a(): pass\ndef test_b(): pass\n")
    project.write("tests/manual/test_m.py", "def test_a(): pass\n")
    project.commit()
    jobs = """{
        lora: {platforms: [cuda], commands: [pytest tests/lora]},
        video: {platforms: [cuda], commands: [pytest tests/video]},
        rocm: {platforms: [amd], commands: [pytest tests/lora tests/video/test_v.py::test_a]}}"""
    data = report(jobs)
    [amd] = data["parity"]
    assert (amd["percent"], amd["same_tests"], amd["tests"]["percent"]) == (0, 2, 75)
    assert [
        (each["name"], each["platforms"]["amd"]["covered"], each["unrun"])
        for each in data["folders"]
    ] == [("tests/lora/", 2, 0), ("tests/manual/", 0, 1), ("tests/video/", 1, 0)]
    gaps, same_tests = report(jobs, form="text").split("UNEXPLAINED GAP")[1].split("RUN BY")
    assert "lora" not in gaps
    assert "other jobs run 1 of its 2 tests" in gaps
    assert re.search(r"amd +lora +ready, merge +rocm", same_tests)
    assert "tests/manual/" in html.unescape(report(jobs, form="html"))


@pytest.mark.parametrize("form", ["text", "markdown", "json", "html"])
def test_quarantined_variants_are_listed(report, form):
    jobs = "{a: {variants: {x: , y: {quarantine: {reason: hangs at exit, until: 2027-01-31}}}}}"
    output = str(report(jobs, form=form))
    assert all(text in output for text in ("a-y", "hangs at exit", "2027-01-31"))


def test_expected_time_stands_beside_the_worst_case(project, report):
    seconds = {"a": 600, "b": 1200, "c": 300}
    timings = {f"cuda/ready/{job}/l4": {"seconds": value} for job, value in seconds.items()}
    project.write("platforms/timings.json", json.dumps({"version": 1, "jobs": timings}))
    jobs = "{a: {gpus: 2, timeout_in_minutes: 90}, b: {}, c: {depends_on: [b]}, new: {}}"
    data = report(jobs, "cuda", "--level=ready")
    cost, path = data["cost_by_level"]["ready"], data["pipelines"][0]["expected_critical_path"]
    assert (cost["expected_gpu_minutes"], cost["unmeasured"]) == (45, ["new"])
    assert critical_path(data)[:2] == (["a"], 90)
    assert (path["steps"], path["minutes"]) == ([1, 2], 25)
    for form in ("text", "html"):
        assert "25m + 1 unmeasured" in report(jobs, form=form)


@pytest.mark.parametrize(
    ("label", "matrix", "shown"),
    [
        ("Of {{matrix}}", "[a, b, c, d]", "Of [a, b, c and 1 more]"),
        ("{{ matrix.os }} {{matrix.py}}", "{setup: {os: [x, y], py: [z]}}", "[x, y] [z]"),
    ],
)
def test_a_label_shows_the_values_of_its_matrix(report, label, matrix, shown):
    data = report(f"{{a: {{label: '{label}', matrix: {matrix}}}}}")
    assert data["matrix"][0]["label"] == data["pipelines"][0]["nodes"][0]["label"] == shown
