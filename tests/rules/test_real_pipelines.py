"""Pipelines that run in production. The expected lines come from an audit made without pipegen."""

from collections import Counter

from pipegen.catalog.files import ProjectFiles
from pipegen.project import LoadedProject
from pipegen.rules.facts.tracked import listed_tree
from pipegen.rules.run import check_project


def lint(folder, *arguments):
    return folder.run("lint", "--format=json", *arguments).ok().json


def test_the_corpus_has_no_errors(folder, shared):
    files = sorted((shared / "corpus").glob("*/*.y*ml"))
    assert len(files) == 18
    rules = {finding["rule"] for finding in lint(folder, *files)}
    assert rules == {
        *("no-timeout", "masked-failure", "upload-variable"),
        *("unknown-dependency", "no-effect", "plugin-option", "hidden-retry"),
    }


def test_the_defects_of_vllm_omni(folder, shared):
    omni = shared / "omni"
    findings = lint(folder, *omni.glob("*.y*ml"), "--tracked-files", omni / "tracked-files.txt")
    places = {}
    for finding in findings:
        name = finding["file"].rpartition("/")[2].partition(".")[0].removeprefix("test-")
        places.setdefault(finding["rule"], []).append(f"{name}:{finding['line']}")
    untimed = Counter(place.partition(":")[0] for place in places.pop("no-timeout"))
    assert {untimed[name] for name in ("ready", "merge", "nightly", "amd-ready", "amd-merge")} == {
        1
    }
    assert places == {
        "duplicate-job": ["amd-merge:22", "amd-ready:21"],
        "inner-timeout": [
            *(f"merge:{line}" for line in (167, 243, 270, 318, 453, 481, 814, 900)),
            *("nightly:455", "ready:349"),
        ],
        "masked-failure": ["amd-merge:62", "amd-ready:188"],
        "dead-path": ["ready:289"],
        "amd-suite": ["amd-merge:137"],
        "upload-variable": ["release-pipeline:15"] * 2,
        "secret-in-pipeline": ["npu-nightly:22", "npu-ready:19"],
        "unknown-dependency": ["weekly:10", "weekly:50", "weekly:90"],
    }


def test_the_same_defects_after_import(folder, shared):
    omni = shared / "omni"
    for file, platform, level in [
        ("test-ready.yml", "cuda", "ready"),
        ("test-merge.yml", "cuda", "merge"),
        ("test-amd-ready.yaml", "amd", "ready"),
        ("test-amd-merge.yml", "amd", "merge"),
    ]:
        folder.run("import", omni / file, "--platform", platform, "--level", level).ok()
    project = LoadedProject.load(ProjectFiles.read(folder.path))
    tracked = (omni / "tracked-files.txt").read_text(encoding="utf-8").splitlines()

    found = {
        pipeline.name: Counter(
            f.rule for f in check_project(project, [pipeline], listed_tree(tracked))
        )
        for pipeline in project.pipelines()
    }
    # Until the cut-over, the keys of the old bootstrap pipeline are in no file of this folder.
    assert {counts.pop("external-key") for counts in found.values()} == {3}
    assert found == {
        "cuda/ready": {"no-timeout": 5, "inner-timeout": 1, "dead-path": 1},
        "cuda/merge": {"no-timeout": 2, "inner-timeout": 8},
        "amd/ready": {"no-timeout": 7, "duplicate-job": 1, "masked-failure": 1},
        "amd/merge": {"no-timeout": 4, "duplicate-job": 1, "masked-failure": 1},
    }
