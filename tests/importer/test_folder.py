"""A whole folder at once: what each file is, which steps become one job, and their order."""

import random

import pytest
import yaml

from tests.importer.helpers import catalogue, loaded, rendered
from tests.importer.test_any_pipeline import random_pipeline
from tests.support.workspace import flatten


def import_folder(folder, files, *options):
    for name, content in files.items():
        folder.write(f"ci/{name}", content)
    return folder.run("import", "ci", *options)


def steps(*labels, more=""):
    """One line a step. `wait` is a wait step."""
    job = "- {{label: {0}, command: run-{0}, agents: {{queue: q}}{1}}}\n"
    return "".join("- wait\n" if label == "wait" else job.format(label, more) for label in labels)


def labels(folder, *target):
    return [step.get("label", "wait") for step in flatten(folder.render(*target)["steps"])]


def test_each_file_is_named_for_what_its_path_says(folder):
    files = {
        "test-ready.yml": steps("A"),
        "rocm/nightly.yaml": steps("B"),
        "pipeline-intel.yml": steps("C"),
        "release.yml": steps("D"),
        "old/test-ready.yml": steps("E"),
        "smoke.yml": steps("F"),
        "test-weekly.yml": steps("G"),
        "labels.yml": "bug: red",
        "times.json": "{}",
    }
    options = ["--platform=cuda", "--as=smoke.yml=tpu/smoke", "--as=ci/test-weekly.yml=none"]
    lines = import_folder(folder, files, *options).ok().stderr.splitlines()
    assert [line.removeprefix("pipegen: ci/") for line in lines if ": ci/" in line] == [
        "labels.yml: left out (it has no steps)",
        "pipeline-intel.yml: intel/ready (a guess: its path names no level)",
        "release.yml: left out (its path names no level; see --as)",
        "smoke.yml: tpu/smoke",
        "test-ready.yml: cuda/ready",
        "test-weekly.yml: left out (as you asked)",
        "old/test-ready.yml: left out (another file is cuda/ready; see --as)",
        "rocm/nightly.yaml: amd/nightly",
    ]
    assert loaded(folder, "pipegen")["levels"] == ["ready", "nightly", "smoke"]
    assert (labels(folder, "cuda"), labels(folder, "amd", "nightly")) == (["A"], ["B"])


@pytest.mark.parametrize(
    ("files", "options", "status", "words"),
    [
        ({"ready.yml": steps("A")}, [], 1, "names no platform; pass --platform"),
        ({"amd-ready.yml": steps("A"), "amd-merge.yml": "a: ["}, [], 1, "amd-merge.yml:"),
        ({"a.yml": steps("A")}, [], 1, "no file is a pipeline"),
        ({"a.yml": steps("A")}, ["--as=b.yml=amd/ready"], 2, 'did you mean "a.yml"'),
        ({"a.yml": steps("A")}, ["--as=a.yml=amd"], 2, "FILE=PLATFORM/LEVEL"),
        ({"amd-ready.yml": steps("A")}, ["--cut-over"], 1, "no file uploads these pipelines"),
    ],
)
def test_a_folder_that_is_unclear_is_refused_whole(folder, files, options, status, words):
    result = import_folder(folder, files, *options)
    assert (result.status, catalogue(folder)) == (status, {})
    assert words in result.stderr


def test_two_files_of_one_pipeline_add_up(folder):
    import_folder(folder, {"amd/ready/a.yml": steps("A"), "amd/ready/b.yml": steps("B")}).ok()
    assert labels(folder) == ["A", "B"]


def test_a_single_files_path_may_tell_its_platform_and_level(folder):
    folder.write("amd-merge.yml", steps("A"))
    folder.write("other.yml", steps("A"))
    assert "amd/merge matches" in folder.run("import", "amd-merge.yml").ok().stderr
    assert folder.run("import", "other.yml", "--platform=amd").status == 2


def test_the_same_tests_become_one_job_with_the_marker_as_a_var(folder):
    job = "env: {{HF: /hf}}\nsteps:\n- {{label: {}, command: pytest tests/test_lora.py -m {}}}"
    files = {
        "cuda-ready.yml": job.format("LoRA Test", "fast"),
        "cuda-merge.yml": job.format("LoRA Test", "slow"),
        "amd-merge.yml": job.format("LoRA on ROCm", "slow"),
    }
    import_folder(folder, files).ok()
    [(name, definition)] = loaded(folder)["jobs"].items()
    assert (name, definition["command"]) == (
        "lora",
        "pytest tests/test_lora.py -m ${{ vars.marker }}",
    )
    assert loaded(folder, "pipegen")["pipeline"] == {"env": {"HF": "/hf"}}
    assert folder.render("cuda")["steps"][0]["commands"] == ["pytest tests/test_lora.py -m fast"]


def test_other_tests_in_one_folder_stay_other_jobs(folder):
    job = "- {{label: {0} on one H100 GPU, command: pytest tests/e2e -m {0}}}"
    import_folder(
        folder, {"cuda-ready.yml": job.format("speech"), "amd-ready.yml": job.format("image")}
    ).ok()
    assert sorted(loaded(folder)["jobs"]) == ["image-one-h100-gpu", "speech-one-h100-gpu"]


def test_one_machine_is_one_entry_with_its_variations_as_extends(folder):
    def job(label, gpus, more=""):
        docker = f"{{image: ci, pull: true, volumes: [/a, /b]{more}}}"
        where = f"agents: {{queue: gpu_{gpus}}}, plugins: [{{docker#v5: {docker}}}]"
        return f"- {{label: {label}, command: t{label}, soft_fail: false, {where}}}\n"

    source = (
        job("A on L4", 1)
        + job("B", 4)
        + job("C", 1)
        + job("D", 1, ", shm: 8g")
        + job("E", 4, ", shm: 8g")
    )
    import_folder(folder, {"cuda-ready.yml": source}).ok()
    hardware = loaded(folder, "cuda")["hardware"]
    assert list(hardware) == ["l4", "l4-shm"]
    assert hardware["l4-shm"] == {"extends": "l4", "vars": {"docker": {"shm": "8g"}}}
    assert b"soft_fail" not in b"".join(catalogue(folder).values())


def test_a_long_script_that_jobs_share_becomes_a_base(folder):
    script = "set +e\npytest bench.py --config {}.json\ncode=$?\na\nb\nc\nexit 0"
    source = [{"label": f"Perf {name}", "command": script.format(name)} for name in "xyzw"]
    import_folder(folder, {"cuda-ready.yml": yaml.safe_dump(source)}).ok()
    assert list(loaded(folder)["bases"]) == ["perf"]
    assert loaded(folder)["jobs"]["perf-y"]["vars"] == {"config": "y.json"}


def test_each_group_gets_a_file_and_one_definition(folder):
    def pipeline(level):
        groups = [
            {"group": name, "depends_on": f"up-{level}", "steps": yaml.safe_load(steps(*members))}
            for name, members in (("Speech Tests", "abcdef"), ("Core Tests", "ghijkl"))
        ]
        return yaml.safe_dump(groups)

    files = {f"amd-{level}.yml": pipeline(level) for level in ("ready", "merge")}
    assert "jobs/1-speech.yml" in import_folder(folder, files, "--dry-run").ok().stderr
    import_folder(folder, files, "--reorder").ok()
    assert loaded(folder, "jobs/speech")["groups"] == {
        "speech": {"label": "Speech Tests", "depends_on": "up-${{ level }}"}
    }
    assert list(loaded(folder, "jobs/core")["jobs"]) == list("ghijkl")


def test_without_reorder_only_the_job_that_is_out_of_place_is_kept_apart(folder):
    files = {"amd-ready.yml": steps(*"ABCD"), "amd-merge.yml": steps(*"DABC")}
    result = import_folder(folder, files).ok()
    assert "keeps these jobs apart: d, d-ready" in result.stderr
    assert (labels(folder), labels(folder, "amd", "merge")) == (list("ABCD"), list("DABC"))
    assert len(loaded(folder)["jobs"]) == 5


@pytest.mark.parametrize(
    ("ready", "merge", "jobs"),
    [
        (steps("A", "B"), steps("B", "A"), 2),
        (steps("A", "wait", "B"), steps("B", "wait", "A"), 5),
        (*(steps(*o, more=", concurrency: 1, concurrency_group: g") for o in ("AB", "BA")), 3),
    ],
)
def test_reorder_joins_jobs_only_where_the_order_has_no_effect(folder, ready, merge, jobs):
    files = {"amd-ready.yml": ready, "amd-merge.yml": merge}
    import_folder(folder, files, "--reorder").ok()
    assert len(loaded(folder)["jobs"]) == jobs
    assert (labels(folder, "amd", "merge")[0] == "B") is (jobs > 2)
    assert import_folder(folder, files, "--reorder").ok().stderr.count("nothing to do") == 2


def test_the_proof_refuses_an_order_that_moves_a_step_across_a_barrier(folder, monkeypatch):
    monkeypatch.setattr("pipegen.importer.decide.ordering._required_order", lambda pipeline: [])
    files = {"amd-ready.yml": steps("A", "B"), "amd-merge.yml": steps("B", "wait", "A")}
    result = import_folder(folder, files, "--reorder")
    assert (result.status, catalogue(folder)) == (1, {})
    assert "would wait for other steps in the new order" in result.stderr


def test_a_folder_joins_the_jobs_of_an_existing_project(project):
    project.jobs("jobs:\n  mine: {label: A, command: run-A, levels: [ready], platforms: [cuda]}\n")
    before = rendered(project)
    files = {f"{name}.yml": steps("B", "A") for name in ("cuda-merge", "tpu-ready", "tpu-nightly")}
    import_folder(project, files).ok()
    assert list(loaded(project, "jobs/jobs")["jobs"]) == ["b", "mine"]
    assert (rendered(project), labels(project, "tpu", "nightly")) == (before, ["B", "A"])


@pytest.mark.parametrize("seed", range(15))
def test_a_random_folder_comes_back_the_same_and_can_be_reordered(folder, judge, seed):
    rng = random.Random(seed)
    targets = [(platform, level) for platform in ("cuda", "amd") for level in ("ready", "merge")]
    sources = {target: random_pipeline(rng) for target in targets}
    files = {"-".join(target) + ".yml": text.encode() for target, text in sources.items()}
    import_folder(folder, files, "--reorder", "--dry-run").ok()
    import_folder(folder, files).ok()
    for target, text in sources.items():
        assert judge(text, rendered(folder, *target)) == []


def test_the_proof_covers_the_sources_although_no_render_shows_them(folder, monkeypatch):
    defaults = {"platforms": ["amd"], "levels": ["ready"], "sources": ["app/"]}
    monkeypatch.setattr("pipegen.importer.decide.jobs.file_defaults", lambda jobs: defaults)
    monkeypatch.setattr(
        "pipegen.importer.decide.layering.FieldDiff.with_inherited", lambda need, values: need
    )
    result = import_folder(folder, {"amd-ready.yml": steps("A")})
    assert (result.status, catalogue(folder)) == (1, {})
    assert "sources would not be the same" in result.stderr


def test_a_job_that_others_extend_is_not_joined_but_the_rest_are(project):
    project.jobs("""
        jobs:
          a: {label: A, command: run-A}
          z: {extends: a, label: Z, command: run-Z}
          b: {label: B, command: run-B}
    """)
    result = import_folder(project, {"tpu-ready.yml": steps("A", "B")}).ok()
    assert "2 jobs, 1 that the project had" in result.stderr
    assert labels(project, "tpu") == ["A", "B"]


@pytest.mark.parametrize("name", ["pipeline.yml", "test-ready.yml"])
def test_a_release_pipeline_does_not_join_the_tests_beside_it(folder, name):
    files = {name: steps("Test"), "pipeline.release.yml": steps("Publish")}
    result = import_folder(folder, files, "--platform=cuda").ok()
    assert "pipeline.release.yml: left out (its path names no level; see --as)" in result.stderr
    assert "1 file with steps stayed out (ci/pipeline.release.yml)" in result.stderr
    assert labels(folder, "cuda") == ["Test"]


def test_a_file_that_a_bootstrap_uploads_gets_the_given_level(folder):
    upload = "- command: buildkite-agent pipeline upload ci/browser.yml"
    files = {"pipeline.yml": upload, "tests.yml": steps("A"), "browser.yml": steps("B")}
    import_folder(folder, files, "--platform=cuda", "--level=ready").ok()
    assert labels(folder, "cuda") == ["B", "A"]


def test_with_both_options_every_pipeline_file_goes_there(folder):
    names = ["amd.yml", "cuda.yml", "lora.yml", "nightly.yml", "sub/deep.yml"]
    files = {name: steps(label) for name, label in zip(names, "ABCDE", strict=True)}
    import_folder(folder, files, "--platform=cuda", "--level=ready").ok()
    assert labels(folder, "cuda") == list("ABCDE")


def test_as_takes_a_folder_and_a_later_one_corrects_it(folder):
    files = {f"models/{name}.yml": steps(name) for name in "ABC"} | {"models/data.yml": "a: 1"}
    import_folder(folder, files, "--as=models=tpu/nightly", "--as=B.yml=none").ok()
    assert labels(folder, "tpu", "nightly") == ["A", "C"]


@pytest.mark.parametrize(
    "other",
    [steps("B", "wait"), steps("B", more=", key: a"), "agents: {os: mac}\nsteps:\n" + steps("B")],
)
def test_a_file_that_cannot_share_its_level_names_the_option_that_mends_it(folder, other):
    files = {"a.yml": steps("A", more=", key: a"), "test-verify.yml": other}
    options = ["--platform=tpu", "--level=ready"]
    result = import_folder(folder, files, *options)
    assert (result.status, catalogue(folder)) == (1, {})
    assert "--as ci/test-verify.yml=tpu/verify" in result.stderr
    folder.run("import", "ci", *options, "--as", "ci/test-verify.yml=tpu/verify").ok()


def test_a_job_that_uploads_a_file_is_listed(folder):
    upload = "{label: More, command: buildkite-agent pipeline upload ci/slow.yml}"
    files = {"amd-ready.yml": f"- {{group: G, steps: [{upload}]}}", "slow.yml": steps("S")}
    assert (
        "still uploads ci/slow.yml; keep" in import_folder(folder, files, "--dry-run").ok().stderr
    )
    assert "may run twice" in import_folder(folder, files, "--as=slow.yml=amd/ready").ok().stderr


@pytest.mark.parametrize("options", [[], ["--reorder"]])
def test_a_second_import_puts_new_jobs_in_the_files_of_their_own_groups(folder, options):
    def group(name, *members):
        return {"group": name, "steps": yaml.safe_load(steps(*members))}

    folder.write("ready.yml", yaml.safe_dump([group("Fast", *"abcdefghijkl")]))
    later = [group("Zoo", *"mnopq"), group("Fast", "a", "r"), group("Big", *"stuvw")]
    folder.write("nightly.yml", yaml.safe_dump(later))
    for name in ("ready.yml", "nightly.yml"):
        folder.run("import", name, "--platform=amd", *options).ok()
    files = [loaded(folder, f"jobs/{p.stem}") for p in folder.path.glob("platforms/jobs/*")]
    assert {file["defaults"]["group"]: "".join(sorted(file["jobs"])) for file in files} == {
        "fast": "abcdefghijklr",
        "zoo": "mnopq",
        "big": "stuvw",
    }


def test_one_folder_of_tests_joins_steps_only_if_their_labels_agree_well(folder):
    job = "- {{label: {}, command: pytest tests/models -m {}}}"
    files = {
        "cuda-ready.yml": job.format("Diffusion Model Test", "cuda"),
        "cuda-merge.yml": job.format("Simple Diffusion Models Test", "cpu"),
        "amd-ready.yml": job.format("Diffusion Model Shard %N", "rocm"),
    }
    assert "3 steps became 2 jobs, 1 on several" in import_folder(folder, files).ok().stderr


def test_a_comment_on_a_queue_stands_once_and_with_the_queue(folder):
    def job(label, more=""):
        docker = f"[{{docker#v5: {{image: ci, pull: true, volumes: [/a, /b]{more}}}}}]"
        return f"- command: {label}\n  agents:\n    queue: l4_1 # rented\n  plugins: {docker}\n"

    source = job("a") + job("b") + job("c") + job("d", ", shm: 8g") + job("e", ", shm: 8g")
    import_folder(folder, {"cuda-ready.yml": source}).ok()
    text = folder.read("platforms/cuda.yml")
    assert text.count("# rented") == 1
    assert text.index("# rented") < text.index("queue:") < text.index("extends:")


def test_an_unknown_key_at_the_top_is_kept_with_a_warning(folder):
    top = "dag: true\nretry: {manual: false}\nsteps:\n"
    files = {"amd-ready.yml": top + steps("A"), "amd-merge.yml": "steps:\n" + steps("A")}
    result = import_folder(folder, files).ok()
    assert '"dag" is no field' in result.stderr
    rendered = folder.render("amd", "ready")
    assert (rendered["dag"], rendered["retry"]) == (True, {"manual": False})
    assert list(folder.render("amd", "merge")) == ["steps"]
