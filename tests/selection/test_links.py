"""Sources behind links and in submodules."""

import json

import pytest

from tests.selection.support import changing, edit, names, render
from tests.support.workspace import Workspace


def watching(workspace, **sources):
    jobs = {name: {"sources": [path], "commands": ["test"]} for name, path in sources.items()}
    workspace.jobs(json.dumps({"jobs": jobs}))


def link(workspace, name, target):
    path = workspace.path / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    path.symlink_to(target)


def add_submodule(workspace, source, path):
    workspace.git(
        "-c", "protocol.file.allow=always", "submodule", "--quiet", "add", source.path, path
    )
    return Workspace(workspace.path / path)


def since_last_commit(workspace):
    return names(render(workspace, "--base", "HEAD~1"))


def test_a_file_counts_under_every_name_that_links_give_it(project):
    watching(
        project,
        folder="app/",
        inside="app/lora/a.py",
        glob="a*/l*/*.py",
        chain="two/",
        file="one.py",
        other="app/lora/b.py",
    )
    project.write("real/lora/a.py", "")
    project.write("spare/b.py", "")
    link(project, "app/lora", "../real/lora")
    link(project, "two", project.path / "app")
    link(project, "one.py", "two/lora/a.py")
    link(project, "real/lora/circle", "..")
    project.commit()
    edit(project, "real/lora/a.py")
    assert since_last_commit(project) == ["folder", "inside", "glob", "chain", "file"]
    assert names(changing(project, "real/lora/a.py")) == since_last_commit(project)
    link(project, "app/lora", "../spare")
    project.commit()
    assert since_last_commit(project) == ["folder", "inside", "glob", "chain", "file", "other"]


def test_a_link_from_the_code_outranks_ignore(origin):
    link(origin, "src/example.py", "../docs/a.md")
    origin.commit()
    edit(origin, "docs/a.md")
    assert since_last_commit(origin) == ["image", "src"]


def test_a_submodule_selects_whatever_may_match_inside_it(project, tmp_path):
    library = Workspace(tmp_path / "library")
    library.write("src/k.cu", "")
    link(library, "config", "../../app/config")
    library.commit()
    watching(
        project,
        inside="third/lib/src",
        anywhere="**/*.cu",
        braces="{third,x}/*/src/*.cu",
        linked="kernels/",
        other="app/**/*.cu",
    )
    project.append("platforms/pipegen.yml", 'changes: {ignore: [third/, "!**/*.cu"]}\n')
    link(project, "kernels", "third/lib/src")
    project.write("app/config", "")
    project.commit()
    inner = add_submodule(project, library, "third/lib")
    project.git("config", "--file=.gitmodules", "submodule.third/lib.ignore", "all")
    project.commit()
    edit(inner, "src/k.cu")
    project.git("add", "--force", "third/lib")
    project.commit()
    assert since_last_commit(project) == ["inside", "anywhere", "braces", "linked"]
    watching(project, back="third/lib/config", other="app/other")
    project.commit()
    edit(project, "app/config")
    assert since_last_commit(project) == ["back"]


@pytest.mark.parametrize("start", [".", ".buildkite"])
def test_a_catalogue_in_a_submodule_serves_the_checkout(shop, tmp_path, start):
    shop.commit()
    top = Workspace(tmp_path / "top")
    top.write("src/a.py", "")
    top.commit()
    catalogue = add_submodule(top, shop, ".buildkite")
    top.commit()
    edit(top, "src/a.py")
    here = Workspace(top.path / start)
    assert since_last_commit(here) == ["image", "src"]
    catalogue.jobs(catalogue.read("platforms/jobs/jobs.yml").replace("test core", "test more"))
    catalogue.commit()
    top.commit()
    assert since_last_commit(here) == ["image", "core"]
    assert "core" in names(changing(here, ".buildkite"))


def test_a_whole_project_may_be_somebodys_submodule(origin, tmp_path):
    edit(origin, "src/a.py")
    top = Workspace(tmp_path / "top")
    top.commit()
    assert since_last_commit(add_submodule(top, origin, "vendor")) == ["image", "src"]
